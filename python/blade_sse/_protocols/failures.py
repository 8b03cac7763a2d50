"""The ways in which a frame or a reply says that something went wrong."""

import json
from typing import Any

from .._results import ErrorInfo
from .._text import excerpt, mend
from .fields import Object, is_set


def is_envelope(frame: Object) -> bool:
    """Whether this is BladeX's `{code, success, data, msg}`."""
    return ("code" in frame) + ("success" in frame) + ("msg" in frame) >= 2


def envelope_failure(frame: Object) -> ErrorInfo | None:
    if not is_envelope(frame) or frame.get("success") is True or frame.get("code") in (200, "200"):
        return None
    if not (is_set(frame.get("code")) or is_set(frame.get("success")) or is_set(frame.get("msg"))):
        return None
    return describe(frame.get("error"), frame)


def unwrap(reply: Object) -> Object:
    """The object inside a successful envelope, or else the reply itself."""
    data = reply.get("data")
    if not (is_envelope(reply) and type(data) is dict and data) or envelope_failure(reply):
        return reply
    return data | {"error": reply["error"]} if error_in(reply, reply) else data


def error_in(holder: Object, frame: Object) -> ErrorInfo | None:
    """The `error` of `holder`, which is `frame` or a part of it, if that is set."""
    error = holder.get("error")
    if error is None or not (
        any(map(is_set, error.values())) if type(error) is dict else is_set(error)
    ):
        return None
    return describe(error, frame if holder is frame else frame | holder)


def describe(error: object, frame: Object) -> ErrorInfo:
    """Take the message and the code from inside `error`, or else from the top level."""
    inner = error if type(error) is dict else {"message": error}
    messages = [place.get(key) for place in (inner, frame) for key in ("message", "msg")]
    message = next((mend(text) for text in messages if type(text) is str and text), None)
    codes: tuple[Any, ...] = (inner.get("code"), frame.get("code"))
    code: Any = next((code for code in codes if type(code) in (str, int) and is_set(code)), None)
    if message is None:
        sent = json.dumps(error if is_set(error) else frame, ensure_ascii=False)
        message = f"the server reported an error: {excerpt(mend(sent).encode())}"
    return ErrorInfo(message, mend(code) if type(code) is str else code)
