"""Putting a task to sleep until it is woken or a deadline passes."""

import asyncio
from math import inf
from time import monotonic

from .wire import Expired

#: A loop that was blocked past a deadline gets this long to notice the bytes that came meanwhile.
_SECOND_LOOK = 0.002


class Sleeper:
    """Most sleeps end long before their deadlines, so one timer serves them all."""

    __slots__ = ("_deadline", "_loop", "_timer", "_timer_due", "waiter")

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        #: What the task waits for, unless it is done.
        self.waiter: asyncio.Future[bytes | None] = loop.create_future()
        self.waiter.set_result(b"")
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = self._timer_due = inf

    async def sleep(self, deadline: float) -> bytes:
        """Return any bytes that the task is woken with, or raise `Expired`."""
        if (data := await self.new_waiter(deadline)) is None:
            raise Expired
        return data

    def new_waiter(self, deadline: float) -> asyncio.Future[bytes | None]:
        """A future that comes to None unless it is given a result first."""
        self._deadline = deadline
        if deadline < self._timer_due:
            self._set_timer()
        self.waiter = asyncio.Future(loop=self._loop)
        return self.waiter

    def wake(self) -> None:
        if not self.waiter.done():
            self.waiter.set_result(b"")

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
        if self.waiter.done() or self._deadline == inf:
            return
        if monotonic() < self._deadline:
            self._set_timer()
        else:
            self._loop.call_later(_SECOND_LOOK, _expire, self.waiter)


def _expire(waiter: asyncio.Future[bytes | None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
