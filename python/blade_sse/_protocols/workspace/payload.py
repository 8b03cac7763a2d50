"""Reading a workspace event's fields, each of which has several spellings."""

from typing import Any

from ..._diagnosis import ErrorInfo
from ..._fields import Checker, Object, is_set
from ..failures import has_error
from .spellings import Words


class Payload:
    """The fields inside `data` that are set win over those at the top level, in any spelling."""

    __slots__ = ("_check", "failure", "frame", "levels")

    def __init__(self, frame: Object, data: object, check: Checker) -> None:
        self.frame = frame
        #: Set if the frame is an error as a whole, which has then been reported.
        self.failure: ErrorInfo | None = None
        self._check = check
        self.levels: tuple[Object, ...] = (data, frame) if isinstance(data, dict) else (frame,)

    def has_error(self) -> bool:
        return has_error(self.frame) or has_error(self.levels[0])

    def merged(self) -> Object:
        """Both levels in one object."""
        frame, data = self.frame, self.levels[0]
        if data is frame:
            return frame
        fields = frame | data
        for key in frame.keys() & data.keys() - {"data"}:
            if not (has_error(data) if key == "error" else is_set(data[key])):
                fields[key] = frame[key]
        return fields

    def text(self, keys: Words) -> str:
        for level in self.levels:
            for key in keys:
                if key in level:
                    read = self._check.content if key == "content" else self._check.text
                    if text := read(level[key], key):
                        return text
        return ""

    def name(self, keys: Words) -> str | None:
        for level in self.levels:
            for key in keys:
                if key in level and (name := self._check.identifier(level[key], key)):
                    return name
        return None

    def items(self, keys: Words) -> list[Any]:
        for level in self.levels:
            for key in keys:
                if key in level and (items := self._check.items(level[key], key)):
                    return items
        return []

    def output(self, keys: Words) -> Any:
        """An output is the user's, so an empty one is real if there is no other."""
        empty = None
        for level in self.levels:
            for key in keys:
                if (value := level.get(key)) is None:
                    continue
                if is_set(value):
                    return value
                if empty in (None, {}):
                    empty = value
        return empty
