"""One choice of a chat: its text, reasoning, refusal and tool calls."""

import json
from typing import Any

from .._events import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta
from .._framing import text_of
from .._results import Choice, ErrorInfo, ToolCall
from .._status import Status
from . import fields
from .fields import Object
from .model import RECORD_SIZE, Channel, Events, Model
from .tool_calls import ToolCalls

DELTA_ROLES = {
    "content": "text",
    "content.type": "fixed",
    "content.text": "text",
    "content.thinking": "text",
    "content.thinking.type": "fixed",
    "content.thinking.text": "text",
    "reasoning_content": "text",
    "reasoning": "text",
    "refusal": "text",
    "tool_calls.index": "fixed",
    "tool_calls.id": "fixed",
    "tool_calls.function.name": "fixed",
    "tool_calls.function.arguments": "text",
    "function_call.name": "fixed",
    "function_call.arguments": "text",
}
_DELTA_KEYS = tuple(dict.fromkeys(path.partition(".")[0] for path in DELTA_ROLES))


class PendingChoice:
    def __init__(self, index: int) -> None:
        self.index = index
        self._text = Channel(TextDelta, (index, ""))
        self.finish_reason: str | None = None
        # Most choices have none of these.
        self._reasoning: Channel | None = None
        self._refusal: Channel | None = None
        self._tools: ToolCalls | None = None
        #: Each field of a whole message, with the size that it counts for.
        self._message: dict[str, tuple[Any, int]] | None = None

    def read_delta(self, delta: Object, model: Model[Any], events: Events) -> bool:
        """Write what the delta holds, and return whether it held anything."""
        held = False
        if "reasoning_content" in delta or "reasoning" in delta:
            reasoning = fields.text(delta.get("reasoning_content"), "reasoning_content")
            if reasoning := reasoning or fields.text(delta.get("reasoning"), "reasoning"):
                model.write(self._reasoning_channel(), reasoning, events)
                held = True
        content = delta.get("content")
        if type(content) is str:
            if content:
                model.write(self._text, content, events)
                held = True
        elif type(content) is list:
            held |= self._read_parts(content, self._text, model, events)
        elif content is not None:
            fields.text(content, "content")
        if (value := delta.get("refusal")) is not None and (text := fields.text(value, "refusal")):
            if self._refusal is None:
                self._refusal = Channel(RefusalDelta, (self.index,))
                model.say((Status.FILTERED, ErrorInfo("the model refused to answer")))
            model.write(self._refusal, text, events)
        if (value := delta.get("tool_calls")) is not None:
            for item in fields.items(value, "tool_calls"):
                held |= self._read_tool_call(fields.mapping(item, "tool_calls[]"), model, events)
        if (value := delta.get("function_call")) is not None:
            held |= self._read_tool_call({"function": value}, model, events)
        return held

    def _reasoning_channel(self) -> Channel:
        if self._reasoning is None:
            self._reasoning = Channel(ReasoningDelta, (self.index, ""))
        return self._reasoning

    def _read_parts(
        self, parts: list[Any], channel: Channel, model: Model[Any], events: Events
    ) -> bool:
        held = False
        for item in parts:
            part = fields.mapping(item, "content[]")
            kind = fields.text(part.get("type"), "content[].type") or "text"
            if kind == "thinking" and channel is self._text:
                thinking = part.get("thinking")
                inner = thinking if type(thinking) is list else [{"text": thinking}]
                held |= self._read_parts(inner, self._reasoning_channel(), model, events)
            elif kind == "text" and (text := fields.text(part.get("text"), "content[].text")):
                model.write(channel, text, events)
                held = True
        return held

    def _read_tool_call(self, fragment: Object, model: Model[Any], events: Events) -> bool:
        function = fields.mapping(fragment.get("function"), "tool_calls[].function")
        index = fields.count(fragment.get("index"), "tool_calls[].index")
        call_id = fields.identifier(fragment.get("id"), "tool_calls[].id")
        name = fields.word(function.get("name"), "function.name")
        arguments = function.get("arguments")
        if type(arguments) is dict and arguments:
            model.lesson = False
            arguments = json.dumps(arguments, ensure_ascii=False)
        arguments = fields.text(arguments, "function.arguments")
        if not (call_id or name or arguments):
            return False

        if self._tools is None:
            self._tools = ToolCalls(self.index)
        call = self._tools.continued_by(index, call_id, name)
        if call is None or (name and not call.name):
            model.lesson = False
            model.spend((0 if call else RECORD_SIZE + len(call_id or "")) + len(name or ""))
            if call is None:
                call = self._tools.start(index, call_id, name)
            elif name:
                call.set_name(name)
            if not arguments:
                events.append(ToolCallDelta("", call.position, call.id, name, self.index))
        if arguments:
            model.write(call.arguments, arguments, events)
        return True

    def keep_message(self, message: Object, model: Model[Any]) -> None:
        """Hold a whole `message`, to be used if no delta ever brings text."""
        if self._text.buffer:
            return
        for key, value in message.items():
            if key in _DELTA_KEYS and fields.is_set(value):
                model.lesson = False
                self._message = self._message or {}
                size = len(repr(value))
                model.spend(size - self._message.get(key, (None, 0))[1])
                self._message[key] = (value, size)

    def write_message(self, model: Model[Any], events: Events) -> None:
        if self._message is None or self._text.buffer:
            return
        message = {key: value for key, (value, _) in self._message.items()}
        model.spend(-sum(size for _, size in self._message.values()))
        if self._reasoning:
            message["reasoning"] = message["reasoning_content"] = None
        if self._refusal:
            message["refusal"] = None
        if self._tools:
            message["tool_calls"] = message["function_call"] = None
        # Each call of a message is whole, even if it has no id to tell it from the one before.
        calls = fields.items(message.get("tool_calls"), "tool_calls")
        message["tool_calls"] = [
            fields.mapping(call, "tool_calls[]") | {"index": position}
            for position, call in enumerate(calls)
        ]
        self.read_delta(message, model, events)

    def result(self) -> Choice:
        return Choice(
            self.index,
            text_of(self._text.buffer),
            text_of(self._reasoning.buffer) if self._reasoning else "",
            text_of(self._refusal.buffer) if self._refusal else "",
            self.finish_reason,
            [ToolCall(c.id, c.name, text_of(c.arguments.buffer)) for c in self._tools.calls]
            if self._tools
            else [],
        )
