"""A choice's text and reasoning, in each of the forms that servers send them."""

from typing import Any

from ... import _fields as fields
from ..._events import ReasoningDelta, TextDelta
from ..._fields import Object
from ..output import VALUE_SIZE, Output, Text
from .merging import merge, start

#: In order of preference. Servers often send the same text under several keys.
REASONING_KEYS = ("reasoning_content", "reasoning")


class Content:
    __slots__ = ("_output", "_parts", "reasoning", "text")

    def __init__(self, choice: int, output: Output) -> None:
        self._output = output
        self.text = Text(TextDelta, choice, "")
        self.reasoning: Text | None = None
        #: The message's `content`, once it has a part that is not text.
        self._parts: list[Object] | None = None

    def read(self, content: object) -> None:
        if isinstance(content, str):
            if content and self._parts is None:
                self._output.write(self.text, content)
            elif content:
                self._read_part({"text": content})
        elif isinstance(content, list):
            for part in content:
                self._read_part(fields.mapping(part, "content[]"))
        elif type(content) is int and content != -1:
            self.read(str(content))
        else:
            self.read(fields.text(content, "content"))

    def read_reasoning(self, delta: Object, message: Object) -> None:
        """Report a delta's reasoning once, and keep it in `message` under each key that has it."""
        is_reported = False
        for key in REASONING_KEYS:
            if key in delta and (text := fields.text(delta[key], key)):
                if key not in message:
                    self._output.keep(VALUE_SIZE, is_independent=True)
                    self._output.join_at_end(message, key)
                    message[key] = Text()
                if is_reported:
                    self._output.write(message[key], text)
                else:
                    self._write_reasoning(text, copy=message[key])
                is_reported = True
        if not is_reported:
            for item in fields.items(delta.get("reasoning_details"), "reasoning_details"):
                detail = fields.mapping(item, "reasoning_details[]")
                sent = detail.get("text") or detail.get("summary")
                if isinstance(sent, str) and sent:
                    self._write_reasoning(sent, copy=None)

    def for_message(self, text: str) -> Any:
        return (text or None) if self._parts is None else self._parts

    def _write_reasoning(self, text: str, copy: Text | None) -> None:
        if self.reasoning is None:
            self.reasoning = Text(ReasoningDelta, *self.text.event_fields)
        self._output.write(self.reasoning, text, copy)

    def _read_part(self, part: Object) -> None:
        kind = fields.text(part.get("type"), "content[].type") or "text"
        others = {k: v for k, v in part.items() if k not in ("type", kind) and fields.is_set(v)}
        if kind == "text":
            text = fields.text(part.get("text"), "content[].text")
            if self._parts is None and others.keys() <= {"index"}:
                self.read(text)
                return
            if not (text or others):
                return
            kept = self._last_part(kind, Text())
            if text:
                self._output.write(self.text, text, copy=kept[kind])
        elif kind == "thinking":
            kept = self._read_thinking(part.get("thinking"))
        else:
            kept, others = self._new_part({}), part
        merge(kept, others, self._output)

    def _read_thinking(self, thinking: object) -> Object:
        """Thinking is a string, or a list of text parts, and goes back in the same form."""
        if isinstance(thinking, list):
            kept = self._last_part("thinking", [])
            items = [fields.mapping(item, "thinking[]") for item in thinking]
        else:
            kept, items = self._last_part("thinking", Text()), [{"text": thinking}]
        for item in items:
            if (fields.text(item.get("type"), "thinking[].type") or "text") != "text":
                merge(kept, {"thinking": [item]}, self._output, is_whole=True)
            elif text := fields.text(item.get("text"), "thinking"):
                self._write_reasoning(text, copy=self._last_text(kept["thinking"]))
        return kept

    def _last_text(self, thinking: Text | list[Object]) -> Text:
        if isinstance(thinking, Text):
            return thinking
        if not (thinking and thinking[-1].get("type") == "text"):
            thinking.append({"type": "text"})
            start(thinking[-1], "text", Text(), self._output)
        last: Text = thinking[-1]["text"]
        return last

    def _last_part(self, kind: str, empty: object) -> Object:
        """The part that more of this kind continues. It is a new one after any other kind."""
        last = self._parts[-1] if self._parts else {}
        if last.get("type") == kind and type(last.get(kind)) is type(empty):
            return last
        part = self._new_part({"type": kind})
        start(part, kind, empty, self._output)
        return part

    def _new_part(self, part: Object) -> Object:
        if self._parts is None:
            self._parts = []
            if self.text:
                self._last_part("text", Text())["text"].add(str(self.text))
        self._output.keep(VALUE_SIZE)
        self._parts.append(part)
        return part
