"""The chat protocol, in the `bladex` and `openai` dialects."""

from operator import attrgetter
from typing import Literal

from .._events import ChatEvent, ConversationId, Done, Finish, Usage
from .._framing import Schema
from .._framing.checks import MAX_EVENT_SIZE
from .._results import ChatResult, Choice, ErrorInfo
from .._status import Status
from . import ending, fields
from .chat_choice import DELTA_ROLES, PendingChoice
from .decoder import Decoder
from .fields import Object
from .model import MAX_OUTPUT_SIZE, RECORD_SIZE, SHARED_ROLES, Events, Model, Outcome, has_content

Dialect = Literal["bladex", "openai"]

#: Each spelling of a token count, and its place in `Usage`.
_COUNTS = {
    "prompt_tokens": 0,
    "promptTokens": 0,
    "completion_tokens": 1,
    "completionTokens": 1,
    "total_tokens": 2,
    "totalTokens": 2,
}
_ROLES = {
    "id": "label",
    "model": "label",
    "extra": "fixed",
    "result": "fixed",
    "x_groq.usage": "fixed",
    "choices.index": "fixed",
    "choices.error": "fixed",
    "choices.finish_reason": "fixed",
    "choices.message": "fixed",
    "choices.usage": "fixed",
    **{f"choices.delta.{path}": role for path, role in DELTA_ROLES.items()},
    **{f"usage.{key}": f"count{place}" for key, place in _COUNTS.items()},
}
_SCHEMA = Schema(SHARED_ROLES | {tuple(path.split(".")): role for path, role in _ROLES.items()})


def check_dialect(dialect: str) -> None:
    if dialect not in ("bladex", "openai"):
        raise ValueError(f"dialect must be 'bladex' or 'openai', not {dialect!r}")


class ChatModel(Model[ChatResult]):
    def __init__(self, dialect: Dialect, frames: bool, max_output_size: int) -> None:
        check_dialect(dialect)
        Model.__init__(self, frames, max_output_size)
        self._is_openai = dialect == "openai"
        self._choices: dict[int, PendingChoice] = {}
        self._counts: list[int | None] = [None, None, None]
        self._extra: Object = {}
        self._extra_reprs: dict[str, str] = {}
        self._model: str | None = None
        self._conversation_id: str | None = None
        self._done = False
        self._has_messages = False
        self._finished_choices = 0
        #: Usage came after a choice, in a later frame than any delta.
        self._usage_came_last = False
        #: `[DONE]` came when that was so.
        self._done_after_usage = False
        #: The verdict of the first finish reason that we don't know.
        self._unknown_reason: ending.Verdict | None = None

    def read_frame(self, name: str, frame: Object, data: bytes, events: Events) -> None:
        failed = "error" in frame and self.check_error(frame, frame, events)
        if name and name not in self.names and not (failed or has_content(frame)):
            self.pass_on(name, data, events)
            return
        if self.id is None:
            self.id = fields.identifier(frame.get("id"), "id")
        if self._model is None:
            self._model = fields.word(frame.get("model"), "model")

        has_usage = has_delta = has_reason = done = False
        had_choice = bool(self._choices)
        if "result" in frame or "extra" in frame or "x_groq" in frame:
            if result := fields.mapping(frame.get("result"), "result"):
                self.check_error(result, frame, events)
                done = fields.flag(result.get("done"), "result.done")
            if extra := fields.mapping(frame.get("extra"), "extra"):
                self._merge_extra(extra, events)
            if "x_groq" in frame:
                has_usage = self._read_side_usage(fields.mapping(frame["x_groq"], "x_groq"))

        choices = frame.get("choices")
        for item in choices if type(choices) is list else fields.items(choices, "choices"):
            if type(item) is not dict:
                fields.mapping(item, "choices[]")
            elif item:
                index = item.get("index")
                choice = (type(index) is int and self._choices.get(index)) or self._choice(index)
                if "message" in item or "error" in item or "usage" in item:
                    has_usage |= self._read_rare_choice_keys(choice, item, frame, events)
                delta = item.get("delta")
                if type(delta) is not dict:
                    fields.mapping(delta, "delta")
                elif delta and choice.read_delta(delta, self, events):
                    has_delta = True
                    self._usage_came_last = self._done_after_usage = False
                if (reason := item.get("finish_reason")) is not None and reason != "":
                    has_reason |= self._read_finish_reason(choice, reason, events)

        if (usage := frame.get("usage")) is not None:
            has_usage |= self._read_usage(usage)
        # A running count in the middle of an answer is recorded, but is not worth an event.
        if has_usage and (done or has_reason or not has_delta):
            self.lesson = False
            self._usage_came_last = had_choice and not has_delta
            events.append(Usage(*self._counts))
        if done:
            self.lesson = False
            self._done = True
            self.finished |= not self._is_openai
            events.append(Done())

    def _choice(self, sent_index: object) -> PendingChoice:
        index = fields.count(sent_index, "choices[].index") or 0
        choice = self._choices.get(index)
        if choice is None:
            self.spend(RECORD_SIZE)
            choice = self._choices[index] = PendingChoice(index)
        return choice

    def _read_rare_choice_keys(
        self, choice: PendingChoice, item: Object, frame: Object, events: Events
    ) -> bool:
        self.check_error(item, frame, events)
        if message := fields.mapping(item.get("message"), "message"):
            self._has_messages = True
            choice.keep_message(message, self)
        return self._read_side_usage(item)

    def _read_finish_reason(self, choice: PendingChoice, value: object, events: Events) -> bool:
        reason = fields.word(value, "finish_reason")
        if reason is None or reason.lower() == "null":
            return False
        self.lesson = False
        self.spend(len(reason) - len(choice.finish_reason or ""))
        self._finished_choices += choice.finish_reason is None
        choice.finish_reason = reason
        verdict = ending.by_word(reason, ending.FINISH_REASONS, "finish reason")
        if verdict is not ending.COMPLETED:
            if verdict[0] is Status.INCOMPLETE:
                self._unknown_reason = self._unknown_reason or verdict
            else:
                self.say(verdict)
        events.append(Finish(reason, choice.index))
        return True

    def _read_usage(self, value: object) -> bool:
        usage = fields.mapping(value, "usage")
        has_count = False
        for key, sent in usage.items():
            if key in _COUNTS and (count := fields.count(sent, key)) is not None:
                self._counts[_COUNTS[key]] = count
                has_count = True
        return has_count

    def _read_side_usage(self, holder: Object) -> bool:
        """Read usage from a place where the shortcut does not follow it."""
        if not self._read_usage(holder.get("usage")):
            return False
        self.lesson = False
        return True

    def _merge_extra(self, extra: Object, events: Events) -> None:
        for key, value in extra.items():
            # Unlike ==, repr tells 1 from true, and gives the size to count.
            new, old = repr(value), self._extra_reprs.get(key, "")
            if new == old or not fields.is_set(value):
                continue
            self.lesson = False
            self.spend(len(new) - len(old) + (0 if old else len(key) + 128))
            self._extra_reprs[key] = new
            self._extra[key] = value
            if key == "conversationId" and (sent := fields.identifier(value, "conversationId")):
                self._conversation_id = sent
                events.append(ConversationId(sent))

    def catch_up(self, spent: int, counts: tuple[int | None, ...]) -> None:
        self.room -= spent
        if counts != (None, None, None):
            self._counts = [
                old if new is None else new for old, new in zip(self._counts, counts, strict=True)
            ]

    def read_done(self) -> None:
        self._done_after_usage = self._usage_came_last
        self.finished |= self._is_openai

    def write_last(self, events: Events) -> None:
        Model.write_last(self, events)
        if self._has_messages:
            for choice in self._choices.values():
                try:
                    choice.write_message(self, events)
                except fields.Unreadable as problem:
                    self.fail(ErrorInfo(f"a choice's message cannot be read: {problem}"), events)
            Model.write_last(self, events)

    def end(self) -> tuple[ending.Verdict, bool]:
        if self._done and (self.is_whole_reply or not self._is_openai):
            return ending.COMPLETED, True
        has_reason = self._finished_choices > 0
        if not (self._is_openai or self.is_whole_reply):
            advice = '; for an OpenAI-compatible server, use the "openai" dialect'
            return ending.incomplete("no result.done arrived" + advice * has_reason), False
        if self._unknown_reason:
            return self._unknown_reason, False
        if self._finished_choices == len(self._choices) if has_reason else self._done_after_usage:
            return ending.COMPLETED, True
        unfinished = (c.index for c in self._choices.values() if c.finish_reason is None)
        whose = f" for choice {next(unfinished)}" if has_reason else ""
        return ending.incomplete(f"no finish reason arrived{whose}"), False

    def build_result(self, outcome: Outcome) -> ChatResult:
        choices = [*map(PendingChoice.result, self._choices.values())]
        if len(choices) > 1:
            choices.sort(key=attrgetter("index"))
        first = choices[0] if choices else Choice(0, "", "", "", None, [])
        return ChatResult(
            *outcome,
            first.text,
            first.reasoning,
            first.refusal,
            first.finish_reason,
            first.tool_calls,
            None if self._counts == [None, None, None] else Usage(*self._counts),
            self._conversation_id,
            self._extra,
            self._model,
            choices,
        )


class ChatDecoder(Decoder[ChatEvent, ChatResult]):
    """Reads one chat stream. With `frames=True` it also yields each frame's whole JSON."""

    def __init__(
        self,
        dialect: Dialect = "bladex",
        *,
        frames: bool = False,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
    ) -> None:
        Decoder.__init__(self, ChatModel(dialect, frames, max_output_size), _SCHEMA, max_event_size)
