"""What a chat's frames mean."""

from ... import _fields as fields
from ..._diagnosis import ErrorInfo
from ..._events import ConversationId, Done
from ..._fields import Object
from ..._framing.contract import OTHER_KEYS, Fields, Role
from ..._results import ChatResult
from ..ending import ChatEnding, Verdict
from ..failures import Mask
from ..model import ERROR_FIELDS, SHARED_FIELDS, Model, has_content
from ..output import RECORD_SIZE, LatestValues
from .choice import DELTA_FIELDS, PendingChoice
from .usage import USAGE_FIELDS, RunningUsage

#: The keys that are read along with an `error` that is set.
_BESIDE_AN_ERROR: Fields = dict.fromkeys(("message", "msg", "code"), Role.IGNORED)
_RARE_CHOICE_KEYS = frozenset(("error", "native_finish_reason", "message", "text"))
_FLOW_KEYS = ("runs", "progress", "duration")

FIELDS: Fields = SHARED_FIELDS | {
    "id": Role.LABEL,
    "model": Role.LABEL,
    "choices": _BESIDE_AN_ERROR
    | {
        "index": Role.FIXED,
        "delta": DELTA_FIELDS,
        "text": Role.TEXT,
        "message": Role.UNSET,
        "finish_reason": Role.UNSET,
        "native_finish_reason": Role.UNSET,
        "usage": USAGE_FIELDS,
        "error": ERROR_FIELDS,
    },
    "result": _BESIDE_AN_ERROR | {"done": Role.UNSET, "error": ERROR_FIELDS},
    "extra": {"conversationId": Role.FIXED, OTHER_KEYS: Role.LATEST},
    "usage": USAGE_FIELDS,
    "x_groq": {"usage": USAGE_FIELDS},
    **dict.fromkeys(("executed", *_FLOW_KEYS), Role.IGNORED),
}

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
        self.needs_whole_frames = frames
        self._choices: dict[int, PendingChoice] = {}
        self._usage = RunningUsage()
        self._extra: LatestValues | None = None
        self._model: str | None = None
        self._conversation_id: str | None = None

    def read_frame(self, name: str, frame: Object, data: bytes) -> bool:
        has_failed = "error" in frame and self.check_error(frame)
        if name and name not in self.names and not (has_failed or has_content(frame)):
            self.pass_on(name, data)
            return False
        choices = fields.items(frame.get("choices"), "choices")
        if not choices and _is_flow_frame(frame):
            self.note_meaningless(name, data, _A_FLOW)
            return False
        if self.id is None:
            self.id = fields.identifier(frame.get("id"), "id")
        if self._model is None:
            self._model = fields.word(frame.get("model"), "model")

        is_done = "result" in frame and self._read_result(frame)
        has_extra = "extra" in frame and self._merge_extra(frame["extra"])
        has_usage = "x_groq" in frame and self._read_groq(frame["x_groq"])
        has_output = has_reason = False
        for item in choices:
            if not (sent := fields.mapping(item, "choices[]")):
                continue
            index = fields.count(sent.get("index"), "choices[].index") or 0
            choice = self._choices.get(index) or self._new_choice(index)
            if not _RARE_CHOICE_KEYS.isdisjoint(sent):
                has_output |= self._read_rare_keys(choice, sent, frame)
            if delta := fields.mapping(sent.get("delta"), "delta"):
                has_output |= choice.read_delta(delta)
            if (reason := sent.get("finish_reason")) is not None:
                has_reason |= choice.read_finish_reason(reason)
            if "usage" in sent:
                has_usage |= self._usage.read(sent["usage"])
        if (usage := frame.get("usage")) is not None:
            has_usage |= self._usage.read(usage)

        # A running count in the middle of an answer is recorded, but is not worth an event.
        if has_usage and (is_done or has_reason or not has_output):
            self.events.append(self._usage.so_far())
        if is_done:
            self.ending.note_result_done()
            self.events.append(Done())
        elif choices:
            return not has_reason
        elif not (has_extra or (has_usage and self._choices)):
            self.note_meaningless(name, data, "" if "choices" in frame else self.advice())
        return False

    def read_done_marker(self) -> None:
        self.ending.note_done_marker()

    def advice(self) -> str:
        return "" if self._choices else _OTHER_API

    def wrap_up(self) -> None:
        for choice in self._choices.values():
            try:
                choice.read_held_message()
            except fields.Unreadable as problem:
                self.fail(ErrorInfo(f"a choice's message cannot be read: {problem}"))

    def build_result(self, verdict: Verdict) -> ChatResult:
        self.output.join_texts()
        choices = [self._choices[index].result() for index in sorted(self._choices)]
        first = choices[0] if choices else PendingChoice(0, self.output, self.ending).result()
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
        choice = self._choices[index] = PendingChoice(index, self.output, self.ending)
        return choice

    def _read_rare_keys(self, choice: PendingChoice, sent: Object, frame: Object) -> bool:
        """Take in a choice's error, and any output outside its delta. Return whether it had any."""
        self.check_error(sent, frame)
        if isinstance(native_reason := sent.get("native_finish_reason"), str):
            self.ending.note_native_reason(native_reason)
        if message := fields.mapping(sent.get("message"), "message"):
            choice.hold_message(message)
        if "text" in sent and not (message or fields.is_set(sent.get("delta"))):
            return choice.read_delta({"content": sent["text"]})
        return False

    def _read_result(self, frame: Object) -> bool:
        """Take in `result`, and return whether it is the business end."""
        result = fields.mapping(frame["result"], "result")
        self.check_error(result, frame)
        return fields.flag(result.get("done"), "result.done")

    def _read_groq(self, value: object) -> bool:
        return self._usage.read(fields.mapping(value, "x_groq").get("usage"))

    def _merge_extra(self, value: object) -> bool:
        if not (extra := fields.mapping(value, "extra")):
            return False
        self._extra = self._extra or LatestValues()
        self._extra.update(extra, self.output)
        sent_id = fields.identifier(extra.get("conversationId"), "conversationId")
        if sent_id and sent_id != self._conversation_id:
            self._conversation_id = sent_id
            self.events.append(ConversationId(sent_id))
        return True


def _is_flow_frame(frame: Object) -> bool:
    """A flow's `result` is the user's own output, in which `done` would mean nothing."""
    has_flow_keys = fields.is_set(frame.get("executed")) and any(k in frame for k in _FLOW_KEYS)
    return has_flow_keys and "choices" not in frame
