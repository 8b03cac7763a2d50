"""Sending a call through a user's own blocking client, by httpx's public interface alone.

A helper thread does the waiting, so that a stop or a deadline takes effect at once.
"""

import contextvars
import socket
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Protocol

import httpx
import socksio

from .._transport import Head, library_of
from .redirects import Redirects

#: How far the helper reads ahead of the consumer.
_READ_AHEAD = 256 << 10
#: Even after a deadline, bytes that have arrived get this long to come up through httpx.
SECOND_LOOK = 0.02
#: On Windows, Ctrl+C does not end a wait on a queue.
_LONGEST_WAIT = 0.25
#: The least timeout for a read that can be ended without one.
_PATIENT_TIMEOUT = 600


class HTTPClient(Protocol):
    """A client of httpx or httpx2."""

    @property
    def build_request(self) -> Any: ...
    @property
    def send(self) -> Any: ...
    @property
    def params(self) -> Any: ...


def head_of(response: httpx.Response, redirects: Redirects) -> Head:
    return Head(
        response.status_code,
        response.headers.raw,
        response.extensions,
        sent_headers=response.request.headers,
        was_redirected=redirects.count > 0,
        is_decoded=response.is_stream_consumed,
    )


def socket_of(response: httpx.Response) -> Any:
    """The socket that a response has to itself, if any."""
    network = response.extensions.get("network_stream")
    is_own = network and not response.is_closed and response.http_version.startswith("HTTP/1")
    return network.get_extra_info("socket") if network and is_own else None


def raw_errors(request: httpx.Request) -> tuple[type[Exception], ...]:
    """What httpx lets through as no error of the request. A bad `Location` raises the last two."""
    return OSError, socksio.SOCKSError, library_of(request).InvalidURL, UnicodeError


def network_error(request: httpx.Request, cause: Exception) -> Exception:
    library = library_of(request)
    if issubclass(type(cause), library.RequestError):
        return cause
    error: Exception = library.ReadError(str(cause) or type(cause).__name__, request=request)
    error.__cause__ = cause
    return error


def timed_out(request: httpx.Request) -> Exception:
    error: Exception = library_of(request).ReadTimeout("timed out", request=request)
    return error


class OwnClientExchange:
    """Has the interface of the transport's `SyncExchange`."""

    def __init__(self, http: HTTPClient, request: httpx.Request) -> None:
        self._http, self._request = http, request
        self._redirects = Redirects(http, request)
        #: The head, then pieces of the body or an exception. None asks for leave to read on.
        self._news: SimpleQueue[Head | bytes | Exception | None] = SimpleQueue()
        self._may_go_on: SimpleQueue[bool] = SimpleQueue()
        self._response: httpx.Response | None = None
        self._is_aborted = False
        # Keeps an abort away from a connection that has gone back to the client's pool.
        self._lock = threading.RLock()

    def send(self, deadline: float) -> Any:
        self._request.extensions["trace"] = self._before_step
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=[self._relay], name="blade-sse", daemon=True).start()
        return self._next(deadline)

    def read(self, deadline: float) -> Any:
        while (piece := self._next(deadline)) is None:
            self._may_go_on.put(True)
        return piece

    def abort(self) -> None:
        with self._lock:
            self._is_aborted = True
            self._may_go_on.put(False)
            self._news.put(network_error(self._request, ConnectionAbortedError()))
            if self._response is not None:
                _end_blocked_read(self._response)

    close = abort

    def _next(self, deadline: float) -> Head | bytes | None:
        deadline = max(deadline, monotonic() + SECOND_LOOK)
        while (left := deadline - monotonic()) > 0:
            with suppress(Empty):
                news = self._news.get(timeout=min(left, _LONGEST_WAIT))
                if isinstance(news, Exception):
                    raise news
                return news
        raise timed_out(self._request)

    def _last_response(self) -> httpx.Response:
        redirects = self._redirects
        while True:
            response: httpx.Response = self._http.send(redirects.request, **redirects.options)
            if (request := redirects.next_request(response)) is None:
                return response
            response.close()
            self._check_wanted()
            redirects.move_to(request)

    def _before_step(self, step: str, details: dict[str, Any]) -> None:
        """httpcore calls this, perhaps after a long wait for a connection."""
        if step.endswith(".send_request_headers.started"):
            self._check_wanted()
        # A read that times out takes a whole HTTP/2 connection with it.
        if step == "http2.send_request_headers.started":
            _be_patient(details["request"].extensions)

    def _check_wanted(self) -> None:
        if self._is_aborted:
            raise ConnectionAbortedError

    def _relay(self) -> None:
        try:
            response = self._last_response()
        except Exception as error:
            is_raw = isinstance(error, raw_errors(self._request))
            self._news.put(network_error(self._request, error) if is_raw else error)
            return
        # Reading ahead may outlast the idle deadline, which leaves out the consumer's time.
        if response.is_success:
            _be_patient(response.request.extensions)
        ending: bytes | Exception = b""
        try:
            try:
                self._response = response
                self._news.put(head_of(response, self._redirects))
                self._relay_body(response)
            finally:
                with self._lock:
                    self._response = None
                response.close()
        except Exception as error:
            ending = network_error(self._request, error)
        self._news.put(ending)

    def _relay_body(self, response: Any) -> None:
        pieces = filter(
            None, [response.content] if response.is_stream_consumed else response.stream
        )
        # On HTTP/2, a read that nobody waits for would keep other streams from the connection.
        allowance = left = 0 if response.http_version == "HTTP/2" else _READ_AHEAD
        while True:
            if left <= 0:
                self._news.put(None)
                self._may_go_on.get()
                left = allowance
            if self._is_aborted or not (piece := next(pieces, None)):
                return
            self._news.put(piece)
            left -= len(piece)


def _be_patient(extensions: dict[str, Any]) -> None:
    timeouts = extensions.get("timeout") or {}
    if timeouts.get("read"):
        timeouts["read"] = max(timeouts["read"], _PATIENT_TIMEOUT)


def _end_blocked_read(response: httpx.Response) -> None:
    if isinstance(sock := socket_of(response), socket.socket):
        # An SSLSocket's own shutdown would drop the TLS layer from under the reader.
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
    elif response.http_version == "HTTP/2":
        # An abandoned read would keep taking the connection's lock, and starve the other streams.
        # httpx cannot cancel it, but with no timeouts to look up, it fails at its next turn.
        # The request keeps a whole copy, since it may be sent again.
        in_use = response.request.extensions
        response.request.extensions = dict(in_use)
        in_use["timeout"] = None
