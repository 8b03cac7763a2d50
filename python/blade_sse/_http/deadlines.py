"""When to give up on a reply."""

import math
from dataclasses import astuple, dataclass
from time import monotonic

#: How long to keep reading after the business end, for a late error and to reuse the connection.
LINGER = 0.5
#: The most that one pause of the consumer takes from that time.
_LINGER_PER_PAUSE = 0.01
#: The least time between two looks at the deadlines.
TICK = 0.01


@dataclass(frozen=True)
class Timeouts:
    """Deadlines in seconds; `None` turns one off.

    `idle` is the longest wait for any byte, and `progress` for any frame but a heartbeat. Neither
    counts the time that your code spends between events. `total` does, from the start of the call.
    """

    connect: float | None = 10
    idle: float | None = 600
    progress: float | None = 1800
    total: float | None = None

    def __post_init__(self) -> None:
        if not all(seconds is None or seconds > 0 for seconds in astuple(self)):
            raise ValueError(f"each deadline must be positive or None: {self}")


def shortest(*seconds: float | None) -> float | None:
    return min((value for value in seconds if value is not None and value < math.inf), default=None)


class Deadlines:
    """The clock of one reply. A read costs it two stores; a timer looks at it only when due."""

    __slots__ = ("_last_read", "_started", "linger", "stalled", "timeouts", "waiting_since")

    def __init__(self, timeouts: Timeouts) -> None:
        self.timeouts = timeouts
        self._started = self._last_read = monotonic()
        #: Set while a read is under way.
        self.waiting_since: float | None = self._started
        #: The time spent in earlier reads since the last progress.
        self.stalled = 0.0
        #: What is left of `LINGER`, after the business end.
        self.linger: float | None = None

    def count_read(self, progressed: bool, finished: bool) -> None:
        now = monotonic()
        since, self.waiting_since = self.waiting_since or now, None
        self.stalled = 0.0 if progressed else self.stalled + now - since
        if not finished:
            self.linger = None
        elif self.linger is None:
            self.linger = LINGER
        else:
            self.linger -= now - since + min(since - self._last_read, _LINGER_PER_PAUSE)
        self._last_read = now

    def next(self) -> tuple[float, str]:
        """The seconds to the next deadline, and its name. Only a new linger brings it nearer."""
        now, limits, stalled, linger = monotonic(), self.timeouts, self.stalled, self.linger
        waited = now - (self.waiting_since or now)
        return min(
            ((limits.idle or math.inf) - waited, "idle"),
            ((limits.progress or math.inf) - stalled - waited, "progress"),
            ((limits.total or math.inf) - (now - self._started), "total"),
            (math.inf if linger is None else linger - waited, "linger"),
        )

    def describe(self, name: str) -> str:
        if name == "linger":
            return "the server held the connection open"
        return f"the {name} deadline of {getattr(self.timeouts, name):g} s passed"
