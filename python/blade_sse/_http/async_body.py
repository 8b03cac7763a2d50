"""Async reads of a response's body, which a deadline or a stop can cut short."""

import socket
from collections.abc import AsyncGenerator
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol, cast

import anyio
import httpx

from .exchange import Exchange


class AsyncBody(Protocol):
    async def read(self) -> bytes:
        """Return the next chunk, or b"" at the end. A break comes after all that arrived."""

    def watch(self, exchange: Exchange[Any, Any]) -> None:
        """Enforce the exchange's deadlines."""

    def abort(self) -> None:
        """Wake a blocked read."""

    async def aclose(self) -> None: ...


class PortableBody:
    """The body from a user's own client, on asyncio or trio."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        raw = response.aiter_bytes() if response.is_stream_consumed else response.aiter_raw()
        self._chunks = cast(AsyncGenerator[bytes, None], raw)
        self._scope: anyio.CancelScope | None = None
        # The time allowed, past the total deadline, for reading what had already arrived.
        self._grace = 0.05

    def watch(self, exchange: Exchange[Any, Any]) -> None:
        self._exchange = exchange

    async def read(self) -> bytes:
        left, start = self._exchange.time_left(), monotonic()
        if left > 0 or (self._grace > 0 and not self._exchange.halted):
            with anyio.move_on_after(left if left > 0 else self._grace) as self._scope:
                chunk = await anext(self._chunks, b"")
                if left <= 0:
                    self._grace -= monotonic() - start
                return chunk
        # The event loop's timer can be a hair early, and the deadline is yet to be recorded.
        while not self._exchange.halted and (left := self._exchange.time_left()) > 0:
            await anyio.sleep(left)
        return b""

    def abort(self) -> None:
        if self._scope is not None:
            self._scope.cancel()
        # Closing needs an await. Until then, this frees the server's end.
        response, network = self._response, self._response.extensions.get("network_stream")
        if network and not response.is_closed and response.http_version.startswith("HTTP/1"):
            with suppress(OSError):
                if sock := network.get_extra_info("socket"):
                    sock.shutdown(socket.SHUT_RDWR)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._response.aclose()
            if not self._chunks.ag_running:  # type: ignore[attr-defined]
                await self._chunks.aclose()
