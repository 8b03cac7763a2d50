"""Reading a workspace event's fields, each of which has several spellings."""

from typing import Any

from ..._fields import Checker, Object, is_set
from ..failures import has_error
from .spellings import Words


def payload_of(frame: Object) -> Object:
    """The fields inside `data` win over those at the top level, unless they are not set."""
    data = frame.get("data")
    if not isinstance(data, dict):
        return frame
    payload = frame | data
    for key in frame.keys() & data.keys() - {"data"}:
        if not (has_error(data) if key == "error" else is_set(data[key])):
            payload[key] = frame[key]
    return payload


def first_text(payload: Object, keys: Words, check: Checker) -> str:
    for key in keys:
        if key in payload:
            read = check.content if key == "content" else check.text
            if text := read(payload[key], key):
                return text
    return ""


def first_name(payload: Object, keys: Words, check: Checker) -> str | None:
    for key in keys:
        if key in payload and (name := check.identifier(payload[key], key)):
            return name
    return None


def first_list(payload: Object, keys: Words, check: Checker) -> list[Any]:
    for key in keys:
        if key in payload and (items := check.items(payload[key], key)):
            return items
    return []


def first_output(payload: Object, keys: Words) -> Any:
    """An output is the user's, so an empty one is real if there is no other."""
    empty = None
    for key in keys:
        if key in payload:
            if is_set(payload[key]):
                return payload[key]
            if empty in (None, {}) and payload[key] is not None:
                empty = payload[key]
    return empty
