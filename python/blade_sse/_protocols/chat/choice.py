"""One choice of a chat, put together from its deltas."""

from ..._events import Finish, ReasoningDelta, RefusalDelta, TextDelta
from ..._fields import Checker, Object, is_set, set_keys
from ..._results import Choice
from ..ending import ChatEnding
from ..output import LatestValues, Output, Text
from ..records import record_from
from .content import Content
from .frames import DELTA, CallFragment, Delta
from .merging import merge, start
from .tool_calls import ToolCalls

_USUAL_ROLE = "assistant"


class PendingChoice:
    __slots__ = (
        "_check",
        "_content",
        "_ending",
        "_finish_reason",
        "_message",
        "_output",
        "_reasoning",
        "_text",
        "_tools",
        "_uses_messages",
        "_whole",
        "index",
    )

    def __init__(self, index: int, output: Output, check: Checker, ending: ChatEnding) -> None:
        self.index = index
        self._output = output
        self._check = check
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
        #: A whole reply may spread one answer over several messages, which then add up.
        self._uses_messages = False

    def read_delta(self, delta: Delta, is_whole: bool = False) -> bool:
        """Take in a delta, and return whether it held output."""
        output, others, has_call = self._output, delta.others, False
        writes_before = len(output.writes)
        # Servers often send the same reasoning under several keys. Only the first is reported.
        if delta.reasoning_content:
            self._read_reasoning("reasoning_content", delta.reasoning_content, is_first=True)
        if delta.reasoning:
            self._read_reasoning("reasoning", delta.reasoning, not delta.reasoning_content)
        if others and "reasoning_details" in others:
            is_first = not (delta.reasoning_content or delta.reasoning)
            self._read_details(others, is_first)
        if delta.content is not None:
            if isinstance(delta.content, str) and self._content is None:
                output.write(self._text, delta.content)
            else:
                if self._content is None:
                    self._content = Content(output, self._check, self._text, self._reasoning_text())
                self._content.read(delta.content, is_whole)
        if delta.refusal:
            self._read_refusal(delta.refusal)
        if delta.tool_calls or delta.function_call:
            has_call = self._read_calls(delta, is_whole)
        if delta.role is not None and delta.role != self._message.get("role", _USUAL_ROLE):
            merge(self._message, {"role": delta.role}, output, is_whole)
        if others:
            merge(self._message, others, output, is_whole)
        has_output = has_call or len(output.writes) > writes_before
        # A whole message is read last, but came with its finish reason or before it.
        if has_output and not is_whole:
            self._ending.note_output(self.index)
        if others and "audio" in others and _has_expiry(others["audio"]):
            self._ending.note_end_of_audio(self.index)
        return has_output

    def read_finish_reason(self, reason: str) -> bool:
        """Return whether it is one, since some servers send the word `null`."""
        if reason.lower() == "null":
            return False
        self._output.keep(len(reason) - len(self._finish_reason or ""))
        self._finish_reason = reason
        self._ending.note_reason(self.index, reason)
        self._output.events.append(Finish(reason, self.index))
        return True

    def hold_message(self, message: Object) -> None:
        """Keep a whole `message`, to be used if no delta ever brings text."""
        if self._text and not self._uses_messages:
            return
        self._output.has_changed = True
        if any(is_set(value) for key, value in message.items() if key != "role"):
            self._ending.note_output(self.index)
        self._whole = self._whole or LatestValues()
        self._whole.update(message, self._output)

    def read_held_message(self) -> None:
        whole, self._whole = self._whole, None
        if whole is None or (self._text and not self._uses_messages):
            return
        self._output.keep(-sum(whole.sizes.values()))
        if self._uses_messages:
            self._read_message(whole.values)
        else:
            self._uses_messages = True
            self._read_what_deltas_left(whole.values)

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

    def _read_message(self, message: Object) -> None:
        self.read_delta(record_from(message, DELTA, self._check, "message."), is_whole=True)

    def _read_what_deltas_left(self, whole: Object) -> None:
        brought = {*self._message, *(("tool_calls", "function_call") if self._tools else ())}
        message = {key: value for key, value in whole.items() if key not in brought}
        # Its reasoning is kept for the signatures in it, but must not be reported twice.
        if reported := self._reasoning:
            self._reasoning = Text()
        if self._content and isinstance(parts := message.get("content"), list):
            message["content"] = self._content.without_repeats(parts, self._reasoning_text())
        try:
            self._read_message(message)
        finally:
            self._reasoning = reported or self._reasoning

    def _reasoning_text(self) -> Text:
        if self._reasoning is None:
            self._reasoning = Text(ReasoningDelta, (self.index, ""))
        return self._reasoning

    def _read_reasoning(self, key: str, text: str, is_first: bool) -> None:
        if key not in self._message:
            start(self._message, key, Text(), self._output)
        if is_first:
            self._output.write(self._reasoning_text(), text, self._message[key])
        else:
            self._output.write(self._message[key], text)

    def _read_details(self, others: Object, is_first: bool) -> None:
        if not (details := self._check.items(others["reasoning_details"], "reasoning_details")):
            # A value of the wrong type must not take the place of the details so far.
            del others["reasoning_details"]
        for item in details:
            detail = self._check.mapping(item, "reasoning_details[]")
            sent = detail["text"] if is_set(detail.get("text")) else detail.get("summary")
            if is_first and sent and isinstance(sent, str):
                self._output.write(self._reasoning_text(), sent)

    def _read_calls(self, delta: Delta, is_whole: bool) -> bool:
        """Return whether they held output."""
        tools = self._tools = self._tools or ToolCalls(self.index, self._output, self._check)
        has_output = False
        for fragment in delta.tool_calls or ():
            has_output |= tools.read(fragment, is_whole)
        if old_form := delta.function_call:
            # A server may send one call in both forms, which only their texts can show.
            self._output.has_changed |= bool(delta.tool_calls)
            new_forms = (set_keys(each.function or {}) for each in delta.tool_calls or ())
            if set_keys(old_form) not in new_forms:
                has_output |= tools.read(CallFragment(function=old_form), is_whole, is_legacy=True)
        return has_output

    def _read_refusal(self, text: str) -> None:
        if "refusal" not in self._message:
            start(self._message, "refusal", Text(RefusalDelta, (self.index,)), self._output)
            self._ending.note_refusal()
        self._output.write(self._message["refusal"], text)


def _has_expiry(audio: object) -> bool:
    return isinstance(audio, dict) and is_set(audio.get("expires_at"))
