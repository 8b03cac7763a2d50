"""A choice's `content` in any other form than a string: a list of parts, or a number."""

import json
from typing import Any

from ..._fields import Checker, Object, is_set, set_keys
from ..output import VALUE_SIZE, Output, Text
from .merging import differs, merge, start

#: What a text part or a thinking part says. Thinking may be a list of text parts.
Body = str | list[Any] | None
_EMPTY: tuple[Body, ...] = ("", [])


class Content:
    """It writes to the choice's `text` and `reasoning`."""

    def __init__(self, output: Output, check: Checker, text: Text, reasoning: Text) -> None:
        self._output, self._check = output, check
        self._text, self._reasoning = text, reasoning
        #: The message's `content`, once it has a part that is more than text.
        self.parts: list[Object] = []

    def read(self, content: object, is_whole: bool) -> None:
        if not isinstance(content, list):
            content = [{"text": self._check.content(content, "content")}]
        self._read_parts(content, self.parts, self._text, is_whole)

    def without_repeats(self, whole: list[Any], reasoning: Text) -> list[Any]:
        """The parts of a whole message that were not streamed. A repeat only adds its signature."""
        self._reasoning = reasoning
        streamed, new = {_essence(part): part for part in self.parts}, []
        for part in whole:
            if not (isinstance(part, dict) and (same := streamed.get(_essence(part)))):
                new.append(part)
            elif signature := _signature(part):
                merge(same, {"signature": signature}, self._output)
        return new

    def _read_parts(
        self, sent: list[Any], kept: list[Object], target: Text, is_whole: bool
    ) -> None:
        """Read the content, or the list inside a thinking part. Text parts go to `target`."""
        is_first = True
        for item in sent:
            kind, body, others = _take_apart(item, self._check)
            if kind == "text" and others.keys() <= {"index"}:
                if not body:
                    continue
                if isinstance(body, str) and not self.parts:
                    self._output.write(target, body)
                    continue
            if is_whole or not (kept and _continues(kept[-1], kind, body, others, is_first)):
                self._add_part(kept, kind, body)
            part, is_first = kept[-1], False
            if body and part[kind] in _EMPTY:
                start(part, kind, _holder_for(body)(), self._output)
            if isinstance(body, list):
                self._read_parts(body, part[kind], self._reasoning, is_whole)
            elif body:
                self._output.write(target if kind == "text" else self._reasoning, body, part[kind])
            self._output.has_changed |= _signature(others) != _signature(part)
            merge(part, others, self._output, is_whole)

    def _add_part(self, kept: list[Object], kind: str, body: Body) -> None:
        if self._text and not self.parts:
            self._output.keep(VALUE_SIZE)
            self.parts.append({"type": "text"})
            self._output.start_copy(self._text, start(self.parts[0], "text", Text(), self._output))
        self._output.keep(VALUE_SIZE + len(kind))
        kept.append({"type": kind} if body is None else {"type": kind, kind: body[:0]})


def _take_apart(item: object, check: Checker) -> tuple[str, Body, Object]:
    """A part's type, its body if it is of a type that we read, and its other keys."""
    part = check.mapping(item, "content[]")
    kind = check.word(part.get("type"), "content[].type") or "text"
    others = {key: value for key, value in part.items() if key != "type"}
    if kind not in ("text", "thinking"):
        return kind, None, others
    body = others.pop(kind, None)
    if not (kind == "thinking" and isinstance(body, list)):
        body = check.text(body, f"content[].{kind}")
    return kind, body, set_keys(others)


def _holder_for(body: Body) -> type:
    return Text if isinstance(body, str) else list


def _essence(part: Object) -> str:
    kept = set_keys(part | {"index": None, "signature": None})
    return json.dumps(kept, sort_keys=True, default=str)


def _signature(part: Object) -> object:
    return part["signature"] if is_set(part.get("signature")) else None


def _continues(last: Object, kind: str, body: Body, others: Object, is_first: bool) -> bool:
    if last["type"] != kind or differs(last, others):
        return False
    if body and last[kind] not in _EMPTY and type(last[kind]) is not _holder_for(body):
        return False
    if is_set(index := others.get("index")) and index == last.get("index"):
        return True
    # With no index to go by, two texts in one list are two parts, and a signature ends a part.
    if body is None or (body and not is_first):
        return False
    return _signature(last) in (None, _signature(others))
