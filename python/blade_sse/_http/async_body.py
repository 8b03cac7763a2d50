"""Async reads of a response's body, which a deadline or a stop can cut short."""

from collections.abc import AsyncGenerator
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

    def watch(self, exchange: Exchange[Any, Any]) -> None:
        self._exchange = exchange

    async def read(self) -> bytes:
        if (left := self._exchange.time_left()) > 0:
            with anyio.move_on_after(left) as self._scope:
                return await anext(self._chunks, b"")
        # The event loop's timer can be a hair early, and the deadline is yet to be recorded.
        while not self._exchange.halted and (left := self._exchange.time_left()) > 0:
            await anyio.sleep(left)
        return b""

    def abort(self) -> None:
        if self._scope is not None:
            self._scope.cancel()

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._response.aclose()
            if not self._chunks.ag_running:  # type: ignore[attr-defined]
                await self._chunks.aclose()
