"""Putting a task to sleep until it is woken or a deadline passes."""

import asyncio
from math import inf
from time import monotonic

from .wire import Expired

#: A loop that was blocked past a deadline gets this long to notice the bytes that came meanwhile.
_SECOND_LOOK = 0.002


class Sleeper:
    """Most sleeps end long before their deadlines, so one timer serves them all."""

    __slots__ = ("_deadline", "_loop", "_timer", "_timer_due", "_waiter")

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = self._timer_due = inf

    def sleep(self, deadline: float) -> asyncio.Future[None]:
        """A future that raises `Expired` unless `wake` comes first."""
        self._deadline = deadline
        if deadline < self._timer_due:
            self._set_timer()
        self._waiter = self._loop.create_future()
        return self._waiter

    def wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.done():
            waiter.set_result(None)

    def cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._timer_due = None, inf

    def _set_timer(self) -> None:
        self.cancel_timer()
        self._timer_due = self._deadline
        self._timer = self._loop.call_later(self._deadline - monotonic(), self._check_deadline)

    def _check_deadline(self) -> None:
        self.cancel_timer()
        if self._waiter is None or self._deadline == inf:
            return
        if monotonic() < self._deadline:
            self._set_timer()
        else:
            self._loop.call_later(_SECOND_LOOK, _expire, self._waiter)


def _expire(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_exception(Expired())
