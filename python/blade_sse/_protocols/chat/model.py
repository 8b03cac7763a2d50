"""What a chat's frames mean."""

from collections.abc import Sequence

from ..._diagnosis import ErrorInfo
from ..._events import ConversationId, Done
from ..._fields import Object, is_set
from ..._results import ChatResult
from ..ending import ChatEnding, Verdict
from ..failures import Mask, describe, has_error, mask_in_place
from ..model import Model, has_content
from ..output import RECORD_SIZE, LatestValues
from ..records import record_from
from .choice import PendingChoice
from .frames import FLOW_KEYS, FRAME, SCHEMA, ChatFrame, Delta, SentChoice
from .usage import RunningUsage

_OTHER_API = "read other APIs than chat with Parser; "
_A_FLOW = "these frames are a flow's, so use stream_execute or FlowDecoder; "


class ChatModel(Model[ChatResult]):
    __slots__ = ("_choices", "_conversation_id", "_extra", "_model", "_usage")

    ending: ChatEnding

    def __init__(
        self,
        ending: ChatEnding,
        frames: bool,
        max_event_size: int,
        max_output_size: int,
        mask: Mask,
    ) -> None:
        super().__init__(ending, frames, max_event_size, max_output_size, mask)
        self._choices: dict[int, PendingChoice] = {}
        self._usage = RunningUsage()
        self._extra: LatestValues | None = None
        self._model: str | None = None
        self._conversation_id: str | None = None

    def read_frame(self, name: str, frame: Object, data: bytes) -> bool:
        has_failed = "error" in frame and self.check_error(frame)
        if name not in self.names and not (has_failed or has_content(frame)):
            self.pass_on(name, data)
            return False
        if _is_flow_frame(frame):
            self.note_meaningless(name, data, _A_FLOW)
            return False
        choices = frame.get("choices")
        inner = (frame.get("result"), *(choices if isinstance(choices, list) else ()))
        if failed := [each for each in inner if isinstance(each, dict) and has_error(each)]:
            mask_in_place(frame, self.mask)
            for holder in failed:
                self.fail(describe(self.mask, holder, frame))
        # A whole reply's `data` may be an envelope around the frame.
        if not self.ending.is_whole_reply and (record := SCHEMA.record_of(data)):
            return self.read_record(name, record, data)
        return self.read_record(name, record_from(frame, FRAME, self.check), data)

    def read_record(self, name: str, frame: ChatFrame, data: bytes) -> bool:
        self.id, self._model = self.id or frame.id, self._model or frame.model
        if frame.extra:
            self._merge_extra(frame.extra)
        has_usage = has_output = has_reason = False
        if frame.x_groq and frame.x_groq.usage:
            has_usage = self._usage.read(frame.x_groq.usage, self.check)
        is_whole, choices = self.ending.is_whole_reply, frame.choices or ()
        is_unnumbered = is_whole and _are_unnumbered_answers(choices)
        for sent in choices:
            index = len(self._choices) if is_unnumbered else sent.index or 0
            choice = self._choices.get(index) or self._new_choice(index)
            if sent.native_finish_reason:
                self.ending.note_native_reason(sent.native_finish_reason)
            if sent.message is not None:
                choice.hold_message(self.check.mapping(sent.message, "message"))
            if sent.delta:
                has_output |= choice.read_delta(sent.delta)
            elif sent.text is not None and not sent.message:
                has_output |= choice.read_delta(Delta(content=sent.text))
            if is_whole:
                choice.read_held_message()
            if sent.finish_reason:
                has_reason |= choice.read_finish_reason(sent.finish_reason)
            if sent.usage:
                has_usage |= self._usage.read(sent.usage, self.check)
        if frame.usage:
            has_usage |= self._usage.read(frame.usage, self.check)

        is_done = frame.result and frame.result.done
        # A running count in the middle of an answer is recorded, but is not worth an event.
        if has_usage and (is_done or has_reason or not has_output):
            self.events.append(self._usage.so_far())
        if is_done:
            self.ending.note_result_done()
            self.events.append(Done())
        elif frame.choices is not None:
            return not has_reason
        elif not (frame.extra or (has_usage and self._choices)):
            looks_like_chat = b'"choices"' in data
            self.note_meaningless(name, data, "" if looks_like_chat else self.advice())
        return False

    def read_done_marker(self) -> None:
        self.ending.note_done_marker()

    def advice(self) -> str:
        return "" if self._choices else _OTHER_API

    def wrap_up(self) -> None:
        self.check.problem = None
        for choice in self._choices.values():
            choice.read_held_message()
        if problem := self.check.problem:
            self.fail(ErrorInfo(f"a choice's message cannot be read: {problem}"))

    def build_result(self, verdict: Verdict) -> ChatResult:
        self.output.join_texts()
        choices = [self._choices[index].result() for index in sorted(self._choices)]
        first = choices[0] if choices else self._empty_choice(0).result()
        return ChatResult(
            status=verdict.status,
            error=verdict.error,
            stopped_by_caller=verdict.stopped_by_caller,
            id=self.id,
            text=first.text,
            reasoning=first.reasoning,
            refusal=first.refusal,
            finish_reason=first.finish_reason,
            tool_calls=first.tool_calls,
            usage=self._usage.so_far(),
            conversation_id=self._conversation_id,
            extra=self._extra.values if self._extra else {},
            model=self._model,
            choices=choices,
            message=first.message,
        )

    def _new_choice(self, index: int) -> PendingChoice:
        self.output.keep(RECORD_SIZE, is_independent=True)
        self.ending.note_choice(index)
        choice = self._choices[index] = self._empty_choice(index)
        return choice

    def _empty_choice(self, index: int) -> PendingChoice:
        return PendingChoice(index, self.output, self.check, self.ending)

    def _merge_extra(self, extra: Object) -> None:
        self._extra = self._extra or LatestValues()
        self._extra.update(extra, self.output)
        sent_id = self.check.identifier(extra.get("conversationId"), "conversationId")
        if sent_id and sent_id != self._conversation_id:
            self._conversation_id = sent_id
            self.events.append(ConversationId(sent_id))


def _are_unnumbered_answers(choices: Sequence[SentChoice]) -> bool:
    """Whether a whole reply has several texts and no index, so that they must be counted."""
    return sum(map(_has_text, choices)) > 1 and all(sent.index is None for sent in choices)


def _has_text(sent: SentChoice) -> bool:
    in_message = sent.message.get("content") if isinstance(sent.message, dict) else None
    return any(map(is_set, (in_message, sent.text, sent.delta and sent.delta.content)))


def _is_flow_frame(frame: Object) -> bool:
    """A flow's `result` is the user's own output, in which `done` would mean nothing."""
    if "choices" in frame:
        return False
    return is_set(frame.get("executed")) and any(key in frame for key in FLOW_KEYS)
