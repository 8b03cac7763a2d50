"""When to give up on a reply."""

from dataclasses import astuple, dataclass
from math import inf
from time import monotonic

#: How long to keep reading after the business end, for a late error and to reuse the connection.
LINGER = 0.5
#: A `Retry-After` of more than a day is most likely a timestamp.
_LONGEST_PAUSE = 86_400
_LONGEST_TIMEOUT = 2**31 / 1000


@dataclass(frozen=True)
class Timeouts:
    """Deadlines in seconds. `None` turns one off.

    Args:
        connect: The longest time to get a connection, with the name look-up, a proxy and TLS.
        idle: The longest wait for the reply's headers, and then for any byte of its body.
        progress: The longest wait for any frame but a heartbeat.
        total: The longest time for the whole call, with its retries. Only this one counts the
            time that your code spends between events.
    """

    connect: float | None = 10
    idle: float | None = 600
    progress: float | None = 1800
    total: float | None = None

    def __post_init__(self) -> None:
        if not all(seconds is None or seconds > 0 for seconds in astuple(self)):
            raise ValueError(f"each deadline must be positive or None: {self}")


def shortest(*seconds: float | None) -> float | None:
    """A time that is too long for a socket's timeout counts as none."""
    return min((value for value in seconds if value and value < _LONGEST_TIMEOUT), default=None)


class Clock:
    """The deadlines of one call, as times on `time.monotonic`."""

    __slots__ = (
        "_final_deadline",
        "_idle",
        "_last_byte",
        "_last_frame",
        "_patience",
        "_progress",
        "_started",
        "_total_deadline",
        "is_overdue",
        "timeouts",
    )

    def __init__(self, timeouts: Timeouts) -> None:
        self.timeouts = timeouts
        self._idle = timeouts.idle or inf
        self._progress = timeouts.progress or inf
        self._patience = min(self._idle, self._progress)
        self.is_overdue = False
        self._started = self._last_byte = self._last_frame = monotonic()
        self._total_deadline = self._started + timeouts.total if timeouts.total else inf
        #: The total deadline, or the end of the linger if that comes first.
        self._final_deadline = self._total_deadline

    def elapsed(self) -> float:
        return monotonic() - self._started

    def deadline(self) -> float:
        """When the next wait must end."""
        idle, progress = self._last_byte + self._idle, self._last_frame + self._progress
        return min(idle, progress, self._final_deadline)

    def allows_pause(self, seconds: float) -> bool:
        longest = min(self._idle, _LONGEST_PAUSE)
        return seconds <= longest and monotonic() + seconds < self._total_deadline

    def note_read(self, has_progressed: bool) -> None:
        """Record that bytes came. A deadline may have passed all the same."""
        now = self._last_byte = monotonic()
        if has_progressed:
            self._last_frame = now
        self.is_overdue = now > self._final_deadline or now > self._last_frame + self._progress

    def resume(self) -> None:
        """Leave out the time since the last read, which the consumer spent."""
        now = monotonic()
        self._last_frame += now - self._last_byte
        self._last_byte = now

    def restart(self) -> float:
        """`resume` after events, which are progress. Return the next deadline."""
        now = self._last_byte = self._last_frame = monotonic()
        if (deadline := now + self._patience) < self._final_deadline:
            return deadline
        self.is_overdue = now > self._final_deadline
        return self._final_deadline

    def linger(self, is_on: bool) -> None:
        self._final_deadline = min(self._total_deadline, monotonic() + LINGER if is_on else inf)

    def passed(self) -> str | None:
        """Which deadline has passed, in words."""
        deadlines = {
            "idle": self._last_byte + self._idle,
            "progress": self._last_frame + self._progress,
            "total": self._total_deadline,
            "linger": self._final_deadline,
        }
        name = min(deadlines, key=deadlines.__getitem__)
        if monotonic() < deadlines[name]:
            return None
        return "the server held the connection open" if name == "linger" else self.describe(name)

    def describe(self, name: str) -> str:
        return f"the {name} deadline of {getattr(self.timeouts, name):g} s passed"
