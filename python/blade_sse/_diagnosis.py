"""What results and exceptions say about a call that went wrong."""

from dataclasses import dataclass
from datetime import datetime

from ._stored import Stored


@dataclass(slots=True)
class ErrorInfo:
    """Why a stream did not complete."""

    message: str
    code: str | int | None = None


@dataclass(slots=True)
class Diagnosis(Stored):
    """What is needed to find a call in the platform's run records, and what to do next."""

    #: When the call began, in UTC.
    time: datetime
    http_status: int | None = None
    request_id: str | None = None
    response_id: str | None = None
    resource_id: str | None = None
    hint: str | None = None
    #: From the start of the call to its first text, reasoning or tool output.
    first_output_seconds: float | None = None
    total_seconds: float | None = None

    def __str__(self) -> str:
        facts = {
            "HTTP": self.http_status,
            "request": self.request_id,
            "response": self.response_id,
            "resource": self.resource_id,
            "at": self.time.isoformat(timespec="seconds"),
        }
        known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
        return f"[{known}] {self.hint}" if self.hint else f"[{known}]"
