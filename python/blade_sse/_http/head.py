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
        self._is_aborted = False

    def wait_for(self, request: httpx.Request) -> None:
        request.extensions["trace"] = _adopt_new_connection
        _this_thread.head = self

    def abort(self) -> None:
        self._is_aborted = True
        shut_down(self._socket)

    def release(self) -> None:
        self._socket = None

    def use(self, sock: socket.socket) -> None:
        self._socket = sock
        if self._is_aborted:
            shut_down(sock)


def _adopt_new_connection(event: str, details: dict[str, Any]) -> None:
    if event.endswith(("connect_tcp.complete", "start_tls.complete")):
        connection = details["return_value"]
        sock, write = connection.get_extra_info("socket"), connection.write

        def announce_and_write(buffer: bytes, timeout: float | None = None) -> None:
            _this_thread.head.use(sock)
            write(buffer, timeout)

        connection.write = announce_and_write
