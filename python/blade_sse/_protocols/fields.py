"""Reading a frame's JSON and its protocol fields.

BladeX writes no nulls, so absent, null, "", -1, false, [] and {} all mean *not set*. Each reader
returns an empty value for those, and raises `Unreadable` for a set value of the wrong type.
"""

import json
import math
from typing import Any

from .._text import mend

Object = dict[str, Any]

MAX_DEPTH = 200
# CPython converts no longer integer, since that takes quadratic time.
_MAX_DIGITS = 4300


class Unreadable(Exception):
    def __init__(self, name: str, expected: str, value: object) -> None:
        super().__init__(f"{name} should be {expected}, not {_JSON_TYPES[type(value)]}")


_JSON_TYPES = {
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "true",
    list: "a list",
    dict: "an object",
}


class TooDeep(ValueError):
    def __str__(self) -> str:
        return f"JSON nesting is deeper than the limit of {MAX_DEPTH} levels"


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits.lstrip("-")) <= _MAX_DIGITS else digits


_decode = json.JSONDecoder(parse_int=_integer).decode


def loads(text: str) -> Any:
    """Parse JSON within the nesting limit, or raise `ValueError`."""
    try:
        value = _decode(text)
    except RecursionError:
        raise TooDeep from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            level = [
                child
                for parent in level
                for child in (parent.values() if type(parent) is dict else parent)
                if type(child) in (dict, list)
            ]
        if level:
            raise TooDeep
    return value


def is_set(value: object) -> bool:
    return value != -1 if value else value == 0 and value is not False


def text(value: object, name: str) -> str:
    """A piece of streamed text, which may end in half a surrogate pair."""
    if type(value) is str:
        return value
    if value is not None and is_set(value):
        raise Unreadable(name, "a string", value)
    return ""


def word(value: object, name: str) -> str | None:
    """A string that stands alone."""
    if value is None or (type(value) is str and value.isascii()):
        return value or None
    return mend(text(value, name)) or None


def identifier(value: object, name: str) -> str | None:
    if value is None or (type(value) is str and value.isascii()):
        return value or None
    return str(value) if type(value) is int and value != -1 else word(value, name)


def count(value: object, name: str) -> int | None:
    if type(value) is int and value >= 0:
        return value
    if value is None or not is_set(value) or value == "-1":
        return None
    if type(value) is str and value.isascii() and value.isdigit() and len(value) <= _MAX_DIGITS:
        return int(value)
    if type(value) is float and value >= 0 and value.is_integer():
        return int(value)
    raise Unreadable(name, "a whole number from 0 up", value)


def duration(value: object, name: str) -> float | None:
    return value if type(value) is float and 0 <= value < math.inf else count(value, name)


def flag(value: object, name: str) -> bool:
    if value is not True and is_set(value):
        raise Unreadable(name, "true or false", value)
    return value is True


def mapping(value: object, name: str) -> Object:
    if type(value) is dict:
        return value
    if value is not None and is_set(value):
        raise Unreadable(name, "an object", value)
    return {}


def items(value: object, name: str) -> list[Any]:
    if type(value) is list:
        return value
    if value is not None and is_set(value):
        raise Unreadable(name, "a list", value)
    return []
