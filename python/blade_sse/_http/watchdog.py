"""One thread that enforces the deadlines of a `Client`'s streams, and lives while there are any."""

import threading
from typing import Any

from .body import Abortable
from .deadlines import TICK
from .exchange import Exchange


class Watchdog:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._watched: dict[Exchange[Any, Any], Abortable] = {}
        self._thread: threading.Thread | None = None

    def watch(self, exchange: Exchange[Any, Any], read: Abortable) -> None:
        exchange.rearm = self._wake
        with self._changed:
            self._watched[exchange] = read
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="blade-sse", daemon=True)
                self._thread.start()

    def forget(self, exchange: Exchange[Any, Any]) -> None:
        with self._changed:
            self._watched.pop(exchange, None)
            if not self._watched:
                self._changed.notify()

    def close(self) -> None:
        """Stop the streams that are still open, and wait for the thread."""
        with self._changed:
            while self._watched:
                exchange, read = self._watched.popitem()
                exchange.stop()
                read.abort()
            self._changed.notify()
            thread = self._thread
        if thread is not None:
            thread.join(1)

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify()

    def _run(self) -> None:
        with self._changed:
            while self._watched:
                pause = 3600.0
                for exchange, read in list(self._watched.items()):
                    if (left := exchange.time_left()) <= 0:
                        self._watched.pop(exchange, None)
                        read.abort()
                    pause = min(pause, left)
                self._changed.wait(max(pause, TICK))
            self._thread = None
