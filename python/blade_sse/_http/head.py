"""Cutting short the blocking wait for a reply's head, which Spring sends with its first event.

httpx does not say which socket a request is on until the head has come. So each connection of our
own client is made to announce its socket to whichever request writes to it.
"""

import socket
import threading
from typing import Any

import httpx

from .body import shut_down

_this_thread = threading.local()


class PendingHead:
    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._duplicate: socket.socket | None = None
        self._is_aborted = False
        self._lock = threading.RLock()

    def wait_for(self, request: httpx.Request) -> None:
        request.extensions["trace"] = _adopt_new_connection
        _this_thread.head = self

    def abort(self) -> None:
        with self._lock:
            self._is_aborted = True
            shut_down(self._socket)

    def release(self) -> None:
        with self._lock:
            if self._duplicate is not None:
                self._duplicate.close()
            self._socket = self._duplicate = None

    def use(self, sock: socket.socket) -> None:
        with self._lock:
            self._socket = sock
            if self._is_aborted:
                shut_down(sock)

    def use_before_tls(self, sock: socket.socket) -> None:
        # Starting TLS takes the descriptor away from the socket object.
        self._duplicate = sock.dup()
        self.use(self._duplicate)


def _adopt_new_connection(event: str, details: dict[str, Any]) -> None:
    if event.endswith(("connect_tcp.complete", "start_tls.complete")):
        connection = details["return_value"]
        sock, write = connection.get_extra_info("socket"), connection.write
        if event.endswith("connect_tcp.complete"):
            _this_thread.head.use_before_tls(sock)

        def announce_and_write(buffer: bytes, timeout: float | None = None) -> None:
            _this_thread.head.use(sock)
            write(buffer, timeout)

        connection.write = announce_and_write
