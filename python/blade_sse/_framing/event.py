"""What `Parser` yields."""

import json
from dataclasses import dataclass
from typing import Any

from .._backend import try_json


@dataclass(slots=True, init=False, eq=False)
class ServerSentEvent:
    """One WHATWG event. `id` is the last event id, and `retry` is set only if this event set it."""

    event: str
    data: str
    id: str
    retry: int | None

    def __init__(
        self,
        event: str | None = None,
        data: str | None = None,
        id: str | None = None,
        retry: int | None = None,
    ) -> None:
        self.event = event or "message"
        self.data = data or ""
        self.id = id or ""
        self.retry = retry

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ServerSentEvent):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self.__match_args__)

    def json(self) -> Any:
        """Parse `data`. The values and the exceptions are those of `json.loads`."""
        value = try_json(self.data)
        return json.loads(self.data) if value is None else value
