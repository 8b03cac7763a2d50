"""One choice of a chat, put together from its deltas."""

from typing import Any

from ... import _fields as fields
from ..._events import Finish, ReasoningDelta, RefusalDelta, TextDelta
from ..._fields import Object
from ..._framing.contract import ITSELF, Fields, Role
from ..._results import Choice
from ..ending import ChatEnding
from ..output import LatestValues, Output, Text
from .content import Content
from .merging import FIXED_SCALAR, MERGED_FIELDS, merge, start
from .tool_calls import CALL_FIELDS, DETAIL_FIELDS, ToolCalls

#: In order of preference. Servers often send the same text under several keys.
REASONING_KEYS = ("reasoning_content", "reasoning")

DELTA_FIELDS: Fields = MERGED_FIELDS | {
    ITSELF: Role.UNSET,
    **dict.fromkeys(REASONING_KEYS, Role.TEXT),
    "role": FIXED_SCALAR,
    "refusal": Role.TEXT,
    "tool_calls": CALL_FIELDS,
    "function_call": DETAIL_FIELDS,
    "audio": MERGED_FIELDS | {"expires_at": Role.UNSET},
}
_USUAL_ROLE = "assistant"
_CONTENT_KEYS = frozenset(("content", *REASONING_KEYS))
_USUAL_KEYS = _CONTENT_KEYS | {"role"}


class PendingChoice:
    __slots__ = (
        "_content",
        "_ending",
        "_finish_reason",
        "_message",
        "_output",
        "_reasoning",
        "_text",
        "_tools",
        "_whole",
        "index",
    )

    def __init__(self, index: int, output: Output, ending: ChatEnding) -> None:
        self.index = index
        self._output = output
        self._ending = ending
        self._text = Text(TextDelta, (index, ""))
        # Most choices never need these three.
        self._reasoning: Text | None = None
        self._content: Content | None = None
        self._tools: ToolCalls | None = None
        self._finish_reason: str | None = None
        #: The content and the tool calls are added at the end.
        self._message: Object = {}
        #: The keys of a `message` that came whole.
        self._whole: LatestValues | None = None

    def read_delta(self, delta: Object, is_whole: bool = False) -> bool:
        """Take in a delta, and return whether it held output."""
        output, has_call = self._output, False
        writes_before = len(output.writes)
        if "reasoning_content" in delta or "reasoning" in delta or "reasoning_details" in delta:
            self._read_reasoning(delta)
        content = delta.get("content")
        if isinstance(content, str) and self._content is None:
            if content:
                output.write(self._text, content)
        elif content is not None:
            self._content = self._content or Content(output, self._text, self._reasoning_text())
            self._content.read(content)
        has_new_role = "role" in delta and (delta["role"] != _USUAL_ROLE or "role" in self._message)
        if has_new_role or not _USUAL_KEYS.issuperset(delta):
            has_call = self._read_other_keys(delta, is_whole)
        has_output = has_call or len(output.writes) > writes_before
        # A whole message is read last, but came with its finish reason or before it.
        if has_output and not is_whole:
            self._ending.note_output(self.index)
        if "audio" in delta and _has_expiry(delta["audio"]):
            self._ending.note_end_of_audio(self.index)
        return has_output

    def read_finish_reason(self, value: object) -> bool:
        """Take in a `finish_reason` field, and return whether it was set."""
        reason = fields.word(value, "finish_reason")
        if reason is None or reason.lower() == "null":
            return False
        self._output.keep(len(reason) - len(self._finish_reason or ""))
        self._finish_reason = reason
        self._ending.note_reason(self.index, reason)
        self._output.events.append(Finish(reason, self.index))
        return True

    def hold_message(self, message: Object) -> None:
        """Keep a whole `message`, to be used if no delta ever brings text."""
        if self._text:
            return
        self._ending.note_output(self.index)
        self._whole = self._whole or LatestValues()
        self._whole.update(message, self._output)

    def read_held_message(self) -> None:
        if not self._whole or self._text:
            return
        self._output.keep(-sum(self._whole.sizes.values()))
        brought = set(self._message)
        if self._reasoning:
            brought |= {*REASONING_KEYS, "reasoning_details"}
        if self._tools:
            brought |= {"tool_calls", "function_call"}
        message = {key: value for key, value in self._whole.values.items() if key not in brought}
        self.read_delta(message, is_whole=True)

    def result(self) -> Choice:
        """Call this once, after the output's texts are joined."""
        text = str(self._text)
        parts = self._content and self._content.parts
        message = {"role": _USUAL_ROLE, "content": parts or text or None, **self._message}
        return Choice(
            index=self.index,
            text=text,
            reasoning="" if self._reasoning is None else str(self._reasoning),
            refusal=message.get("refusal", ""),
            finish_reason=self._finish_reason,
            tool_calls=self._tools.results(message) if self._tools else [],
            message=message,
        )

    def _reasoning_text(self) -> Text:
        if self._reasoning is None:
            self._reasoning = Text(ReasoningDelta, (self.index, ""))
        return self._reasoning

    def _read_reasoning(self, delta: Object) -> None:
        """Report the reasoning once, and keep it in the message under each key that has it."""
        output, message, is_reported = self._output, self._message, False
        for key in REASONING_KEYS:
            if key in delta and (text := fields.text(delta[key], key)):
                if key not in message:
                    start(message, key, Text(), output)
                if is_reported:
                    output.write(message[key], text)
                else:
                    output.write(self._reasoning_text(), text, message[key])
                is_reported = True
        for item in fields.items(delta.get("reasoning_details"), "reasoning_details"):
            detail = fields.mapping(item, "reasoning_details[]")
            sent = detail.get("text") or detail.get("summary")
            if sent and isinstance(sent, str) and not is_reported:
                output.write(self._reasoning_text(), sent)

    def _read_other_keys(self, delta: Object, is_whole: bool) -> bool:
        """Return whether they held a tool call's output."""
        has_call, others = False, {}
        for key, value in delta.items():
            if key in _CONTENT_KEYS or value is None or not fields.is_set(value):
                continue
            if key in ("tool_calls", "function_call"):
                has_call |= self._read_calls(key, value, is_whole)
            elif key == "refusal":
                self._read_refusal(fields.text(value, key))
            elif key != "role" or value != self._message.get(key, _USUAL_ROLE):
                others[key] = value
        if others:
            merge(self._message, others, self._output, is_whole)
        return has_call

    def _read_refusal(self, text: str) -> None:
        if "refusal" not in self._message:
            start(self._message, "refusal", Text(RefusalDelta, (self.index,)), self._output)
            self._ending.note_refusal()
        self._output.write(self._message["refusal"], text)

    def _read_calls(self, key: str, value: Any, is_whole: bool) -> bool:
        tools = self._tools = self._tools or ToolCalls(self.index, self._output)
        if key == "function_call":
            return tools.read({"function": value}, is_legacy=True, is_whole=is_whole)
        has_output = False
        for item in [value] if isinstance(value, dict) else fields.items(value, key):
            has_output |= tools.read(fields.mapping(item, "tool_calls[]"), is_whole=is_whole)
        return has_output


def _has_expiry(audio: object) -> bool:
    return isinstance(audio, dict) and fields.is_set(audio.get("expires_at"))
