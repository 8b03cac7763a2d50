"""Replies that are not event streams: JSON, envelopes and error pages."""

from typing import Any

from .._errors import APIError, AuthenticationError, LimitError
from .._protocols import failures, fields
from .._protocols.decoder import Decoder, EventT
from .._results import ErrorInfo
from .._text import excerpt

MAX_REPLY_SIZE = 64 << 20
MAX_ERROR_BODY_SIZE = 64 << 10


class PlainReply:
    """Gathers a body, and then gives its JSON or says why the server refused."""

    def __init__(self, status: int, media_type: str, problem: str | None) -> None:
        self._status = status
        self._media_type = media_type
        #: What the head already shows to be wrong, if its status does not.
        self._problem = problem
        is_json = media_type == "application/json" or media_type.endswith("+json")
        self._is_refusal = (
            bool(problem) or not 200 <= status < 300 or not (is_json or status == 204)
        )
        self._limit = MAX_ERROR_BODY_SIZE if self._is_refusal else MAX_REPLY_SIZE
        self.body = bytearray()

    def add(self, chunk: bytes) -> bool:
        """Keep a chunk, and return whether there is room for more."""
        self.body += chunk[: self._limit + 1 - len(self.body)]
        return len(self.body) <= self._limit

    def data(self, broken: str | None) -> Any:
        """Return an envelope's `data`, or any other JSON as it is."""
        try:
            value = self._parse()
        except ValueError as problem:
            reason = broken or f"{problem}: {excerpt(self.body)}"
            raise self._error(ErrorInfo(f"the reply cannot be read: {reason}")) from None
        is_wrapped = type(value) is dict and failures.is_envelope(value)
        # With no `data`, any other field is the content of a catalogue that has a code of its own.
        if is_wrapped and ("data" in value or value.keys() <= {"code", "success", "msg"}):
            return value.get("data")
        return value

    def read_into(self, decoder: Decoder[EventT, Any], is_cut: bool = False) -> list[EventT]:
        """Give the reply to a decoder in place of a stream, and return its events."""
        events: list[EventT] = []
        try:
            value = self._parse()
        except ValueError:
            if is_cut:
                return events
            value = None
        decoder._model.read_reply(bytes(self.body), value if type(value) is dict else None, events)
        return events

    def _parse(self) -> Any:
        """Return the JSON. Raise `ValueError` if it is not JSON, and our own error if refused."""
        if self._is_refusal:
            raise self._refusal()
        if len(self.body) > self._limit:
            raise LimitError(f"the reply is larger than the limit of {self._limit} bytes")
        if self._status == 204:
            return None
        value = fields.loads(self.body.decode("utf-8-sig", "replace"))
        if type(value) is dict and (failure := failures.envelope_failure(value)):
            raise self._error(failure, value.get("code"))
        return value

    def _error(self, info: ErrorInfo, envelope_code: object = None) -> APIError:
        is_unauthorised = "401" in map(str, (self._status, info.code, envelope_code))
        error = (AuthenticationError if is_unauthorised else APIError)(info.message, code=info.code)
        error.body = self.body[:MAX_ERROR_BODY_SIZE].decode(errors="replace")
        return error

    def _refusal(self) -> APIError:
        try:
            value = fields.loads(self.body.decode("utf-8-sig", "replace"))
        except ValueError:
            value = None
        if type(value) is dict and not self._problem:
            if info := failures.envelope_failure(value) or failures.error_in(value, value):
                return self._error(info, value.get("code"))
            if self._status >= 400:
                return self._error(failures.describe(None, value))
        what = self._problem or f"with {self._media_type or 'no content type'}"
        quoted = f": {excerpt(self.body)}" if self.body.strip() else ""
        return self._error(ErrorInfo(f"unexpected reply, HTTP {self._status} {what}{quoted}"))
