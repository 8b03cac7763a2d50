"""Blocking reads of a response's body, which another thread can cut short."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any, Protocol, cast

import httpx


class Abortable(Protocol):
    def abort(self) -> None:
        """Wake a blocked read. Any thread may call this."""


class Body(Abortable, Protocol):
    chunks: Iterator[bytes]

    def close(self) -> None:
        """Release the connection. No read may be under way."""


def shut_down(sock: socket.socket | None) -> None:
    if sock is not None:
        # SSLSocket.shutdown() would drop the TLS layer from under the reader.
        with contextlib.suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)


def body_of(response: httpx.Response) -> Body:
    network_stream = response.extensions.get("network_stream")
    sock = network_stream.get_extra_info("socket") if network_stream else None
    if response.is_stream_consumed:
        return _SocketBody(response, iter([response.content]), None)
    # httpx's iter_raw() adds two layers per chunk, and releases the connection unannounced.
    chunks = iter(cast(httpx.SyncByteStream, response.stream))
    if isinstance(sock, socket.socket) and response.http_version.startswith("HTTP/1"):
        return _SocketBody(response, chunks, sock)
    return _RelayedBody(response, chunks)


class _SocketBody:
    """An HTTP/1 body, which has its socket to itself."""

    def __init__(
        self, response: httpx.Response, chunks: Iterator[bytes], sock: socket.socket | None
    ) -> None:
        self.chunks = chunks
        self._response = response
        self._socket = sock
        self._lock = threading.RLock()

    def abort(self) -> None:
        with self._lock:
            shut_down(self._socket)

    def close(self) -> None:
        with self._lock:
            self._socket = None
        self._response.close()


class SocketTimeouts(dict[str, float | None]):
    """A request's `timeout` extension, which httpcore consults before each HTTP/2 read.

    That makes it the one place to end an abandoned read and spare the connection. Left alone, the
    read would hold the connection's lock and starve the other streams.
    """

    is_abandoned = False

    def get(self, key: str, default: Any = None, /) -> Any:
        if self.is_abandoned and key == "read":
            raise ConnectionAbortedError("the stream was abandoned")
        return super().get(key, default)


class _RelayedBody:
    """A body with no socket of its own, as in HTTP/2. A helper thread does the waiting."""

    _LONGEST_WAIT = 600

    def __init__(self, response: httpx.Response, chunks: Iterator[bytes]) -> None:
        # A read that times out takes the whole HTTP/2 connection with it.
        self._timeouts = response.request.extensions["timeout"]
        if self._timeouts["read"]:
            self._timeouts["read"] = max(self._timeouts["read"], self._LONGEST_WAIT)
        self._demands: SimpleQueue[bool] = SimpleQueue()
        self._replies: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        self.chunks = iter(self._take, None)
        arguments = (response, chunks)
        threading.Thread(target=self._relay, args=arguments, name="blade-sse", daemon=True).start()

    def _take(self) -> bytes | None:
        self._demands.put(True)
        reply = self._replies.get()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _relay(self, response: httpx.Response, chunks: Iterator[bytes]) -> None:
        try:
            with contextlib.closing(response):
                while self._demands.get() and (chunk := next(chunks, None)) is not None:
                    self._replies.put(chunk)
        except Exception as error:
            self._replies.put(error)
        self._replies.put(None)

    def abort(self) -> None:
        if isinstance(self._timeouts, SocketTimeouts):
            self._timeouts.is_abandoned = True
        self._demands.put(False)
        self._replies.put(None)

    def close(self) -> None:
        self.abort()
