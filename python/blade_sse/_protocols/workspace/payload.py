"""Reading a workspace event's fields, each of which has several spellings."""

from typing import Any

from ... import _fields as fields
from ..._fields import Object
from ..failures import has_error
from .spellings import Words


def payload_of(frame: Object) -> Object:
    """The fields inside `data` win over those at the top level, unless they are not set."""
    data = frame.get("data")
    if not isinstance(data, dict):
        return frame
    payload = frame | data
    for key in frame.keys() & data.keys() - {"data"}:
        if not (has_error(data) if key == "error" else fields.is_set(data[key])):
            payload[key] = frame[key]
    return payload


def first_text(payload: Object, keys: Words) -> str:
    for key in keys:
        if key in payload:
            read = fields.content if key == "content" else fields.text
            if text := read(payload[key], key):
                return text
    return ""


def first_name(payload: Object, keys: Words) -> str | None:
    for key in keys:
        if key in payload and (name := fields.identifier(payload[key], key)):
            return name
    return None


def first_list(payload: Object, keys: Words) -> list[Any]:
    for key in keys:
        if key in payload and (items := fields.items(payload[key], key)):
            return items
    return []


def first_output(payload: Object, keys: Words) -> Any:
    """An output is the user's, so an empty one is real if there is no other."""
    empty = None
    for key in keys:
        if key in payload:
            if fields.is_set(payload[key]):
                return payload[key]
            if empty in (None, {}) and payload[key] is not None:
                empty = payload[key]
    return empty
