"""The exceptions.

Error
├── APIError                 the server refused the request
│   └── AuthenticationError
├── TransportError           no reply began
├── StreamError              the reply began and ended badly; has .result
└── LimitError               input passed a size limit; has .events
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._text import one_line

if TYPE_CHECKING:
    from ._results import Diagnosis, Result


class Error(Exception):
    """`message` is the cause as it was given; `str()` adds the diagnosis and is safe to print."""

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
    #: The start of the reply's body.
    body: str = ""


class AuthenticationError(APIError):
    pass


class TransportError(Error):
    pass


class StreamError(Error):
    #: The result, with the partial output.
    result: Result

    def __str__(self) -> str:
        return f"{self.result.status}: {super().__str__()}"


class LimitError(Error):
    def __init__(self, message: str, *, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(message, diagnosis=diagnosis)
        #: The events that the failed call had completed before the limit.
        self.events: list[Any] = []
