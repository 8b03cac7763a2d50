"""The exceptions that carry no result. `StreamError` and `SaveError` are beside the results."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from ._diagnosis import Diagnosis
from ._text import one_line


class Error(Exception):
    """The base of every exception of blade-sse.

    `message` is the cause as it was given. `str()` adds the diagnosis, and is safe to print.
    """

    #: The reply's headers by lower-case name, if a reply began.
    headers: Mapping[str, str] = MappingProxyType({})
    #: The seconds to wait that the reply's `Retry-After` header asked for.
    retry_after: float | None = None

    def __init__(
        self, message: str, *, code: str | int | None = None, diagnosis: Diagnosis | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.diagnosis = diagnosis

    @property
    def status_code(self) -> int | None:
        """The HTTP status, if a reply began."""
        return self.diagnosis.http_status if self.diagnosis else None

    def __str__(self) -> str:
        text = self.message if self.code is None else f"{self.message} (code {self.code})"
        return one_line(f"{text} {self.diagnosis}" if self.diagnosis else text)


class APIError(Error):
    """The server refused the request, or answered with something that is not a reply to it."""

    #: The start of the reply's body.
    body: str = ""


class AuthenticationError(APIError):
    """The server refused the key, with HTTP 401 or with `code: 401` in its JSON."""


class TransportError(Error):
    """No reply began. The request may still have reached the server."""


class LimitError(Error):
    """The input passed a size limit."""

    def __init__(self, message: str, *, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(message, diagnosis=diagnosis)
        #: The events that the failed call had completed before the limit.
        self.events: list[Any] = []
