"""A choice's `content` in any other form than a string: a list of parts, or a number."""

from ... import _fields as fields
from ..._fields import Object
from ..output import VALUE_SIZE, Output, Text
from .merging import merge, start


class Content:
    """It writes to the choice's `text` and `reasoning`."""

    def __init__(self, output: Output, text: Text, reasoning: Text) -> None:
        self._output, self._text, self._reasoning = output, text, reasoning
        #: The message's `content`, once it has a part that is not text.
        self.parts: list[Object] = []

    def read(self, content: object) -> None:
        if isinstance(content, list):
            for part in content:
                self._read_part(fields.mapping(part, "content[]"))
        elif type(content) is int and content != -1:
            self._read_part({"text": str(content)})
        else:
            self._read_part({"text": fields.text(content, "content")})

    def _read_part(self, part: Object) -> None:
        kind = fields.text(part.get("type"), "content[].type") or "text"
        others = {k: v for k, v in part.items() if k not in ("type", kind) and fields.is_set(v)}
        if kind == "text":
            text = fields.text(part.get("text"), "content[].text")
            if not self.parts and others.keys() <= {"index"}:
                if text:
                    self._output.write(self._text, text)
                return
            if not (text or others):
                return
            kept = self._last_part(kind, Text())
            if text:
                self._output.write(self._text, text, copy=kept[kind])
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
                self._output.write(self._reasoning, text, self._last_text(kept["thinking"]))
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
        last = self.parts[-1] if self.parts else {}
        if last.get("type") == kind and type(last.get(kind)) is type(empty):
            return last
        part = self._new_part({"type": kind})
        start(part, kind, empty, self._output)
        return part

    def _new_part(self, part: Object) -> Object:
        if self._text and not self.parts:
            self._output.keep(VALUE_SIZE)
            self.parts.append({"type": "text"})
            start(self.parts[0], "text", Text(), self._output).add(str(self._text))
        self._output.keep(VALUE_SIZE)
        self.parts.append(part)
        return part
