"""The `network_stream` that a caller gets after a 101 or a CONNECT, as for a WebSocket."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from .async_wire import AsyncWire
from .sync_wire import SyncWire
from .wire import Broken, Expired, deadline_after

WireT = TypeVar("WireT", SyncWire, AsyncWire)


class BaseTunnel(Generic[WireT]):
    """It raises the exceptions of `core`, which is httpcore or httpcore2."""

    def __init__(self, wire: WireT, core: Any) -> None:
        self._wire: WireT = wire
        self._core = core
        self.get_extra_info = wire.get_extra_info

    @contextmanager
    def _step(self, kind: str, timeout: float | None) -> Iterator[float]:
        """Give the deadline of a Read, a Write or a Connect, and name its faults."""
        try:
            yield deadline_after(timeout)
        except (Expired, Broken) as fault:
            name = kind + ("Timeout" if isinstance(fault, Expired) else "Error")
            raise getattr(self._core, name)(*fault.args) from fault


class SyncTunnel(BaseTunnel[SyncWire]):
    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with self._step("Read", timeout) as deadline:
            return self._wire.start_of(self._wire.receive(deadline), max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        with self._step("Write", timeout) as deadline:
            self._wire.send(buffer, deadline)

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "SyncTunnel":
        with self._step("Connect", timeout) as deadline:
            self._wire.start_tls(ssl_context, server_hostname, deadline)
        return self

    def close(self) -> None:
        self._wire.close()


class AsyncTunnel(BaseTunnel[AsyncWire]):
    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with self._step("Read", timeout) as deadline:
            return self._wire.start_of(await self._wire.receive(deadline), max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        with self._step("Write", timeout) as deadline:
            await self._wire.send(buffer, deadline)

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "AsyncTunnel":
        with self._step("Connect", timeout) as deadline:
            await self._wire.start_tls(ssl_context, server_hostname, deadline)
        return self

    async def aclose(self) -> None:
        self._wire.close()
