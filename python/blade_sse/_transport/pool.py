"""Connections between their requests.

There is a stack for each origin, and no limit. No lock is needed, since each step on a deque is
atomic, and so neither a fork nor a signal handler can find one held.
"""

from collections import deque
from contextlib import suppress
from time import monotonic
from typing import Generic, TypeVar

from .connection import AsyncConnection, SyncConnection

ConnectionT = TypeVar("ConnectionT", SyncConnection, AsyncConnection)
#: The scheme, the host, the port, and any other name to give in TLS.
Origin = tuple[str, str, int, str | None]

#: uvicorn and Node close an idle connection at 5 s, and a request must not cross that close.
LONGEST_IDLE = 4.0
#: llama.cpp offers keep-alive, yet closes just after a stream. A POST sent in that gap is lost.
REST = 0.1


class Pool(Generic[ConnectionT]):
    def __init__(self) -> None:
        self._open: set[ConnectionT] = set()
        self._idle: dict[Origin, deque[ConnectionT]] = {}
        #: The origins that have been seen to keep a connection open after a stream.
        self._reliable: set[Origin] = set()
        self._next_sweep = 0.0

    def add(self, connection: ConnectionT) -> None:
        self._open.add(connection)

    def take(self, origin: Origin) -> tuple[ConnectionT, float] | None:
        """An idle connection, and the time until which it must stay silent before it is used."""
        now = monotonic()
        if now > self._next_sweep:
            self._sweep(now)
        is_reliable = origin in self._reliable
        with suppress(KeyError, IndexError):
            idle = self._idle[origin]
            while True:
                connection = idle.pop() if is_reliable else idle.popleft()
                if now - connection.idle_since < LONGEST_IDLE:
                    must_rest = connection.is_chunked and not is_reliable
                    return connection, connection.idle_since + REST * must_rest
                self.drop(connection)
        return None

    def note_kept(self, origin: Origin, connection: ConnectionT) -> None:
        """Record that a connection from `take` was still open."""
        if connection.is_chunked and monotonic() >= connection.idle_since + REST:
            self._reliable.add(origin)

    def note_lost(self, origin: Origin) -> None:
        """Record that a connection from `take` had been closed."""
        self._reliable.discard(origin)

    def put(self, origin: Origin, connection: ConnectionT) -> None:
        connection.idle_since = monotonic()
        self._idle.setdefault(origin, deque()).append(connection)

    def drop(self, connection: ConnectionT) -> None:
        self._open.discard(connection)
        connection.wire.close()

    def close(self) -> None:
        self._idle.clear()
        for connection in self._open.copy():
            self.drop(connection)

    def _sweep(self, now: float) -> None:
        self._next_sweep = now + 1
        for origin, idle in self._idle.copy().items():
            with suppress(IndexError):
                while now - idle[0].idle_since >= LONGEST_IDLE:
                    self.drop(idle.popleft())
                continue
            # A connection that another thread puts back just now stays in `_open` until `close`.
            self._idle.pop(origin, None)
        if len(self._reliable) > 10_000:
            self._reliable.clear()
