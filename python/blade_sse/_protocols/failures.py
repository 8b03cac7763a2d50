"""The ways in which a frame or a reply says that something went wrong."""

import json
import re
from collections.abc import Callable

from .._diagnosis import ErrorInfo
from .._fields import Object, is_set
from .._text import excerpt, join_surrogates, map_strings

#: Takes the credentials out of a text.
Mask = Callable[[str], str]
_JSON_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')


def is_envelope(frame: Object) -> bool:
    """Whether this is BladeX's `{code, success, data, msg}`."""
    return ("code" in frame) + ("success" in frame) + ("msg" in frame) >= 2


def is_failing_envelope(frame: Object) -> bool:
    if not is_envelope(frame) or frame.get("success") is True or frame.get("code") in (200, "200"):
        return False
    return is_set(frame.get("code")) or is_set(frame.get("success")) or is_set(frame.get("msg"))


def _is_successful_envelope(frame: Object) -> bool:
    return is_envelope(frame) and not is_failing_envelope(frame)


def has_error(holder: Object) -> bool:
    error = holder.get("error")
    return any(map(is_set, error.values())) if isinstance(error, dict) else is_set(error)


def unwrap(reply: Object) -> Object:
    """The object inside a successful envelope, or else the reply itself."""
    data = reply.get("data")
    if not (_is_successful_envelope(reply) and isinstance(data, dict) and data):
        return reply
    return data | {"error": reply["error"]} if has_error(reply) else data


def mask_in_place(holder: Object, mask: Mask) -> None:
    """Mask the fields of an error where they are, since an event may carry the whole frame."""
    for key in ("error", "message", "msg", "code"):
        if key in holder and (key == "error" or isinstance(holder[key], str)):
            holder[key] = map_strings(holder[key], lambda text: mask(join_surrogates(text)))


def masked_like(frame: Object, data: bytes, mask: Mask) -> bytes:
    """Mask the JSON that `frame` was read from, in the strings that `frame` no longer has."""
    kept = set(_JSON_STRING.findall(json.dumps(frame).encode()))

    def masked(written: re.Match[bytes]) -> bytes:
        text = json.loads(written[0].decode(errors="replace"))
        if json.dumps(text).encode() in kept or mask(text) == text:
            return written[0]
        return json.dumps(mask(text)).encode()

    return _JSON_STRING.sub(masked, data)


def describe(mask: Mask, holder: Object, *around: Object) -> ErrorInfo:
    """Describe the error of `holder`. The objects around it must have been masked."""
    mask_in_place(holder, mask)
    error = holder.get("error")
    places = (error if isinstance(error, dict) else {"message": error}, holder, *around)
    messages = (place.get(key) for place in places for key in ("message", "msg"))
    message = next((text for text in messages if isinstance(text, str) and text), None)
    codes = (place.get("code") for place in places)
    code = next((code for code in codes if type(code) in (str, int) and is_set(code)), None)
    # Spring Boot and Fastify put only the name of the HTTP status in `error`.
    cause = holder.get("message")
    if not is_set(cause) and not _is_successful_envelope(holder):
        cause = holder.get("msg")
    if isinstance(error, str) and isinstance(cause, str) and error and cause not in error:
        message = cause if error in cause else f"{error}: {cause}"
    if message is None:
        sent = json.dumps(error if is_set(error) else holder, ensure_ascii=False)
        message = f"the server reported an error: {excerpt(sent, mask)}"
    return ErrorInfo(message, code)
