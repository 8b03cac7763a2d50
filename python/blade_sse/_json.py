"""Parsing a server's JSON, within limits that are the same on both backends."""

import json
from typing import Any

from ._backend import try_json

MAX_DEPTH = 200
# CPython converts no longer integer, since that takes quadratic time.
MAX_DIGITS = 4300


class TooDeep(ValueError):
    def __str__(self) -> str:
        return f"JSON nesting is deeper than the limit of {MAX_DEPTH} levels"


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits.lstrip("-")) <= MAX_DIGITS else digits


# The module's one shared NaN would equal itself inside a list, and jiter's do not.
_decode = json.JSONDecoder(parse_int=_integer, parse_constant=float).decode


def loads(data: str | bytes) -> Any:
    """Parse JSON, or raise `ValueError`."""
    if (value := try_json(data)) is not None:
        return value
    text = data if isinstance(data, str) else data.decode(errors="replace")
    try:
        value = _decode(text)
    except RecursionError:
        raise TooDeep from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise TooDeep
