"""Reading a frame's protocol fields.

BladeX writes no nulls, so absent, null, "", -1, false, [] and {} all mean *not set*.
"""

import math
from typing import Any

from ._json import MAX_DIGITS
from ._text import join_surrogates

Object = dict[str, Any]

_JSON_TYPES = {str: "a string", bool: "true", list: "a list", dict: "an object"}


def is_set(value: object) -> bool:
    return value != -1 if value else value == 0 and value is not False


def set_keys(holder: Object) -> Object:
    return {key: value for key, value in holder.items() if is_set(value)}


class Checker:
    """Each method returns a field's value, or an empty one if the field is not set.

    A value of the wrong type is noted and counts as not set, so that it costs nothing beside it.
    """

    __slots__ = ("problem", "problem_count")

    def __init__(self) -> None:
        #: The first problem since the model last cleared this.
        self.problem: str | None = None
        self.problem_count = 0

    def text(self, value: object, name: str) -> str:
        """A piece of streamed text, which may end in half a surrogate pair."""
        if isinstance(value, str):
            return value
        self._refuse(value, name, "a string")
        return ""

    def content(self, value: object, name: str) -> str:
        """A piece of text, which a server may have sent as the integer that it spells."""
        return str(value) if type(value) is int and value != -1 else self.text(value, name)

    def word(self, value: object, name: str) -> str | None:
        """A string that stands alone."""
        if value is None or (isinstance(value, str) and value.isascii()):
            return value or None
        return join_surrogates(self.text(value, name)) or None

    def identifier(self, value: object, name: str) -> str | None:
        """A word, or an integer as its digits."""
        if value is None or (isinstance(value, str) and value.isascii()):
            return value or None
        return str(value) if type(value) is int and value != -1 else self.word(value, name)

    def count(self, value: object, name: str) -> int | None:
        if value is None or (type(value) is int and value >= 0):
            return value
        if isinstance(value, str) and _is_digits(value):
            return int(value)
        if isinstance(value, float) and value >= 0 and value.is_integer():
            return int(value)
        if value != "-1":
            self._refuse(value, name, "a whole number from 0 up")
        return None

    def duration(self, value: object, name: str) -> float | None:
        if isinstance(value, float) and 0 <= value < math.inf:
            return value
        return self.count(value, name)

    def flag(self, value: object, name: str) -> bool:
        if value is not True:
            self._refuse(value, name, "true or false")
        return value is True

    def mapping(self, value: object, name: str) -> Object:
        if isinstance(value, dict):
            return value
        self._refuse(value, name, "an object")
        return {}

    def items(self, value: object, name: str) -> list[Any]:
        if isinstance(value, list):
            return value
        self._refuse(value, name, "a list")
        return []

    def items_or_one(self, value: object, name: str) -> list[Any]:
        """A list of objects, of which a single one may have been sent without the list."""
        return [value] if isinstance(value, dict) and value else self.items(value, name)

    def anything(self, value: object, name: str) -> Any:
        return value if is_set(value) else None

    def _refuse(self, value: object, name: str, expected: str) -> None:
        if is_set(value):
            sent = _JSON_TYPES.get(type(value), "this number")
            self.problem = self.problem or f"{name} should be {expected}, not {sent}"
            self.problem_count += 1


def _is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= MAX_DIGITS
