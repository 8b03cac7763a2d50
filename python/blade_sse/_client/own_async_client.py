"""Sending a call through a user's own async client, on asyncio or trio."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from importlib import import_module
from math import inf
from time import monotonic
from typing import Any, TypeVar

import anyio
import anyio.lowlevel
import httpx

from .._transport import Head, hang_up
from .own_client import (
    SECOND_LOOK,
    HTTPClient,
    head_of,
    network_error,
    raw_errors,
    socket_of,
    timed_out,
)
from .redirects import Redirects

T = TypeVar("T")


class OwnAsyncClientExchange:
    """Has the interface of the transport's `AsyncExchange`."""

    def __init__(self, http: HTTPClient, request: httpx.Request) -> None:
        self._http, self._request = http, request
        self._redirects = Redirects(http, request)
        self._response: httpx.Response | None = None
        self._pieces: AsyncGenerator[bytes, None] | None = None
        #: The wait that is under way, and when it must end.
        self._wait: anyio.CancelScope | None = None
        self._deadline = inf
        #: The watcher's sleep, and when it ends.
        self._nap: anyio.CancelScope | None = None
        self._nap_end = inf
        self._is_aborted = False

    async def send(self, deadline: float) -> Head:
        # Cancelling does the timing. A timeout in httpx would end a whole HTTP/2 connection.
        self._request.extensions["timeout"]["read"] = None
        self._watcher = _spawn(self._watch)
        try:
            response = await self._until(deadline, self._last_response())
        except raw_errors(self._request) as error:
            raise network_error(self._request, error) from error
        self._response = response
        self._pieces = (
            response.aiter_bytes() if response.is_stream_consumed else response.aiter_raw()
        )
        return head_of(response, self._redirects)

    async def read(self, deadline: float) -> bytes:
        assert self._pieces is not None
        try:
            return await self._until(deadline, anext(self._pieces, b""))
        except Exception as error:
            raise network_error(self._request, error) from error.__cause__

    async def next_piece(self, deadline: float) -> None:
        """There is no cheaper way than `read`."""

    async def pour(self, sink: Callable[[bytes], bool], deadline: float) -> None:
        """httpx has no read callback, so `read` does all the work."""

    def abort(self) -> None:
        self._is_aborted = True
        for scope in filter(None, (self._wait, self._nap)):
            scope.cancel()
        # Closing needs an await. Until then, this frees the server's end.
        if self._response is not None and (sock := socket_of(self._response)):
            hang_up(sock)

    async def aclose(self) -> None:
        self.abort()
        with anyio.CancelScope(shield=True):
            if self._response is not None:
                await self._response.aclose()
            if self._pieces is not None and self._wait is None:
                await self._pieces.aclose()

    async def _last_response(self) -> Any:
        redirects = self._redirects
        while True:
            response = await self._http.send(redirects.request, **redirects.options)
            if (request := redirects.next_request(response)) is None:
                return response
            await response.aclose()
            redirects.move_to(request)

    async def _until(self, deadline: float, work: Awaitable[T]) -> T:
        self._deadline = deadline
        if deadline < self._nap_end and self._nap is not None:
            self._nap.cancel()
        try:
            with anyio.CancelScope() as self._wait:
                if self._is_aborted:
                    self._wait.cancel()
                return await work
        finally:
            self._wait = None
        raise timed_out(self._request)

    async def _watch(self) -> None:
        """A scope's own deadline would fire on a blocked loop even if bytes were waiting."""
        while not self._is_aborted:
            wait = self._wait
            self._nap_end = inf if wait is None else self._deadline
            if wait is not None and self._nap_end <= monotonic():
                await anyio.sleep(SECOND_LOOK)
                wait.cancel()
                continue
            with anyio.move_on_after(self._nap_end - monotonic()) as self._nap:
                await anyio.sleep_forever()


def _spawn(work: Callable[[], Coroutine[Any, Any, None]]) -> object:
    """Start a task with no task group, since one call may be driven from several tasks."""
    loop = anyio.lowlevel.current_token().native_token
    if isinstance(loop, asyncio.AbstractEventLoop):
        return loop.create_task(work())
    return import_module("trio").lowlevel.spawn_system_task(work)
