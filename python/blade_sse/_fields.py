"""Reading a frame's protocol fields.

BladeX writes no nulls, so absent, null, "", -1, false, [] and {} all mean *not set*. Each reader
returns an empty value for those, and raises `Unreadable` for a set value of the wrong type.
"""

import math
from typing import Any

from ._json import MAX_DIGITS
from ._text import join_surrogates

Object = dict[str, Any]

_JSON_TYPES = {str: "a string", bool: "true", list: "a list", dict: "an object"}


class Unreadable(Exception):
    def __init__(self, name: str, expected: str, value: object) -> None:
        sent = _JSON_TYPES.get(type(value), "this number")
        super().__init__(f"{name} should be {expected}, not {sent}")


def is_set(value: object) -> bool:
    return value != -1 if value else value == 0 and value is not False


def set_keys(holder: Object) -> Object:
    return {key: value for key, value in holder.items() if is_set(value)}


def text(value: object, name: str) -> str:
    """A piece of streamed text, which may end in half a surrogate pair."""
    if isinstance(value, str):
        return value
    if value is not None and is_set(value):
        raise Unreadable(name, "a string", value)
    return ""


def content(value: object, name: str) -> str:
    """A piece of text, which a server may have sent as the integer that it spells."""
    return str(value) if type(value) is int and value != -1 else text(value, name)


def word(value: object, name: str) -> str | None:
    """A string that stands alone."""
    if value is None or (isinstance(value, str) and value.isascii()):
        return value or None
    return join_surrogates(text(value, name)) or None


def identifier(value: object, name: str) -> str | None:
    """A word, or an integer as its digits."""
    if value is None or (isinstance(value, str) and value.isascii()):
        return value or None
    return str(value) if type(value) is int and value != -1 else word(value, name)


def count(value: object, name: str) -> int | None:
    if type(value) is int and value >= 0:
        return value
    if value is None or not is_set(value) or value == "-1":
        return None
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) <= MAX_DIGITS:
        return int(value)
    if isinstance(value, float) and value >= 0 and value.is_integer():
        return int(value)
    raise Unreadable(name, "a whole number from 0 up", value)


def duration(value: object, name: str) -> float | None:
    return value if isinstance(value, float) and 0 <= value < math.inf else count(value, name)


def flag(value: object, name: str) -> bool:
    if value is not True and is_set(value):
        raise Unreadable(name, "true or false", value)
    return value is True


def mapping(value: object, name: str) -> Object:
    if isinstance(value, dict):
        return value
    if value is not None and is_set(value):
        raise Unreadable(name, "an object", value)
    return {}


def items(value: object, name: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if value is not None and is_set(value):
        raise Unreadable(name, "a list", value)
    return []


def items_or_one(value: object, name: str) -> list[Any]:
    """A list of objects, of which a single one may have been sent without the list."""
    return [value] if isinstance(value, dict) and value else items(value, name)


def anything(value: object, name: str) -> Any:
    return value if is_set(value) else None
