"""What kind of reply came: a stream, JSON or a refusal. The status tells, and then the body."""

import re
from enum import Enum, auto
from typing import Any

from .. import _json
from .._diagnosis import ErrorInfo
from .._exceptions import APIError, AuthenticationError, LimitError
from .._fields import is_set
from .._framing import Parser
from .._protocols import failures
from .._text import excerpt, join_surrogates
from .._transport import Head
from . import inflater
from .secrets import Secrets

MAX_ERROR_BODY_SIZE = 64 << 10
#: White space and byte order marks, in UTF-8, UTF-16 or UTF-32.
_BLANK = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"
_COMPRESSION = re.compile(r"\b(?:gzip|deflate|br|brotli|zstd|compress|lz4|snappy|dc[bz])\b")
_SSE_LINE = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])(?:data|event|id|retry|):")


class Kind(Enum):
    UNDECIDED = auto()
    STREAM = auto()
    JSON = auto()
    REFUSAL = auto()


class Reply:
    """Holds the body of any reply but a stream, and the start of one until it is known for one."""

    def __init__(self, head: Head, secrets: Secrets, may_stream: bool, max_size: int) -> None:
        self.status = head.status
        self.headers = _by_lower_case_name(head.headers, secrets)
        self._secrets = secrets
        self._may_stream = may_stream
        self._max_size = max_size
        self._media_type, _, self._parameters = (
            self.headers.get("content-type", "").lower().partition(";")
        )
        self._media_type = self._media_type.strip()
        self.is_labelled_stream = may_stream and self._media_type == "text/event-stream"
        self._is_labelled_json = self._media_type.endswith(("/json", "+json"))
        self._body = bytearray()
        self._first_byte = b""

        # Servers also name what is no compression, such as `none` or a charset.
        named = "" if head.is_decoded else self.headers.get("content-encoding", "")
        encoding = ", ".join(_COMPRESSION.findall(named.lower()))
        self.inflater = inflater.Inflater() if encoding in inflater.ENCODINGS else None
        #: What the head shows to be wrong, apart from its status.
        self._problem = None
        if 300 <= self.status < 400 and "location" in self.headers:
            self._problem = f"redirecting to {self.headers['location']}, which is not followed"
        elif encoding and self.inflater is None:
            self._problem = f"in the unsupported encoding {encoding}"
        is_refusal = self._problem or not 200 <= self.status < 300
        self.kind = Kind.REFUSAL if is_refusal else Kind.UNDECIDED

    @property
    def is_full(self) -> bool:
        """Whether more has come than is worth reading."""
        return len(self._body) > (self._max_size if self.kind is Kind.JSON else MAX_ERROR_BODY_SIZE)

    def add(self, chunk: bytes) -> bytes:
        """Hold a chunk. If that shows the body to be a stream, return all of it so far."""
        searched = max(len(self._body) - len(b"\xef\xbb\xbfretry"), 0)
        self._body += chunk
        if self.kind is not Kind.UNDECIDED:
            return b""
        self._first_byte = self._first_byte or chunk.lstrip(_BLANK)[:1]
        if self._first_byte == b"{":
            self.kind = Kind.JSON
        elif self._first_byte == b"<":
            self.kind = Kind.REFUSAL
        elif not self._may_stream:
            if self._is_labelled_json or self._first_byte == b"[":
                self.kind = Kind.JSON
        elif (
            (self.is_labelled_stream and self._first_byte)
            or (self.is_full and not self._first_byte)
            or _SSE_LINE.search(self._body, searched)
        ):
            self.kind = Kind.STREAM
            start, self._body = bytes(self._body), bytearray()
            return start
        return b""

    def for_decoder(self, is_cut: bool) -> bytes:
        """What is held, in UTF-8. Raise `APIError` if it is not for a decoder."""
        is_labelled = self.is_labelled_stream or self._is_labelled_json
        if self.kind is Kind.REFUSAL or (
            self.kind is Kind.UNDECIDED and not (is_labelled or is_cut)
        ):
            raise self._refusal()
        self._check_size()
        return join_surrogates(self._text()).encode() if self._body else b""

    def check_envelope(self) -> None:
        """Raise `APIError` if the body is an envelope that reports a failure."""
        value = self._value() if self.kind is Kind.JSON else None
        if isinstance(value, dict) and failures.is_failing_envelope(value):
            raise self._refusal()

    def check_intact(self) -> None:
        """Raise `APIError` if the body is known to differ from what the server meant to send."""
        if self.inflater and self.inflater.fails_checksum:
            raise self._error(ErrorInfo("the reply cannot be read: its checksum is wrong"))

    def data(self, broken: str | None) -> Any:
        """Return an envelope's `data`, any other JSON as it is, or None for an empty body."""
        if self.kind is Kind.REFUSAL:
            raise self._refusal()
        self._check_size()
        self.check_intact()
        text = self._text()
        try:
            value = _json.loads(text) if text.strip() or broken else None
            if broken and type(value) in (int, float):
                raise ValueError("a number does not show where it ends")
        except ValueError as problem:
            if not (broken or self.kind is Kind.JSON):
                raise self._refusal() from None
            reason = broken or f"{problem}: {excerpt(text, self._secrets.mask)}"
            raise self._error(ErrorInfo(f"the reply cannot be read: {reason}")) from None
        if not (isinstance(value, dict) and failures.is_envelope(value)):
            return value
        if failures.is_failing_envelope(value):
            raise self._refusal()
        # With no `data`, any other field is the content of a catalogue that has a code of its own.
        is_wrapped = "data" in value or value.keys() <= {"code", "success", "msg"}
        return value.get("data") if is_wrapped else value

    def _check_size(self) -> None:
        if self.kind is Kind.JSON and self.is_full:
            limit = f"max_event_size ({self._max_size} bytes)"
            raise LimitError(f"the JSON reply is larger than {limit}")

    def _text(self, size: int | None = None) -> str:
        declared = re.search(r'charset="?([\w-]+)', self._parameters)
        try:
            text = self._body[:size].decode(declared[1] if declared else "utf-8", "replace")
        except (LookupError, ValueError):
            text = self._body[:size].decode(errors="replace")
        return text.removeprefix("\ufeff")

    def _value(self) -> Any:
        """The body's JSON. A refusal may come as a stream, and then it is that of its error."""
        if self.kind is Kind.JSON:
            return _parsed(self._text())
        text = self._text(MAX_ERROR_BODY_SIZE)
        messages = []
        for event in Parser().feed(f"{text}\n\n".encode(errors="replace")):
            value = _parsed(event.data)
            if event.event == "error" or _is_explained(value):
                return value
            if isinstance(value, dict) and isinstance(value.get("message"), str):
                messages.append(value)
        if messages:
            return max(messages, key=lambda each: is_set(each.get("code")))
        value = _parsed(text)
        # Gemini puts its error in a list.
        return value[0] if isinstance(value, list) and len(value) == 1 else value

    def _refusal(self) -> APIError:
        value = self._value()
        is_error = _is_explained(value) or (isinstance(value, dict) and self.status >= 400)
        if is_error and not self._problem:
            return self._error(failures.describe(self._secrets.mask, value), value.get("code"))
        what = self._problem or f"with {self._media_type or 'no content type'}"
        quoted = excerpt(self._text(MAX_ERROR_BODY_SIZE), self._secrets.mask)
        message = f"unexpected reply, HTTP {self.status} {what}: {quoted}"
        return self._error(ErrorInfo(message.removesuffix(": ")))

    def _error(self, info: ErrorInfo, envelope_code: object = None) -> APIError:
        is_unauthorised = "401" in map(str, (self.status, info.code, envelope_code))
        error = (AuthenticationError if is_unauthorised else APIError)(info.message, code=info.code)
        error.body = self._secrets.mask(self._text(MAX_ERROR_BODY_SIZE))
        return error


def _parsed(text: str) -> Any:
    try:
        return _json.loads(text)
    except ValueError:
        return None


def _is_explained(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return failures.is_failing_envelope(value) or failures.has_error(value)


def _by_lower_case_name(raw: list[tuple[bytes, bytes]], secrets: Secrets) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name, value = raw_name.lower().decode("latin-1"), raw_value.decode("latin-1")
        value = secrets.mask_data(value)
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
