from enum import Enum


class Status(str, Enum):
    """How a stream ended. A member equals its value, as in `status == "completed"`."""

    FAILED = "failed"
    FILTERED = "filtered"
    STOPPED = "stopped"
    INCOMPLETE = "incomplete"
    WAITING = "waiting"
    PARTIAL = "partial"
    TRUNCATED = "truncated"
    COMPLETED = "completed"

    def __str__(self) -> str:
        return self.value
