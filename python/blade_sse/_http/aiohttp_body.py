"""A response's body, taken straight from aiohttp's HTTP parser.

aiohttp's `StreamReader` costs more per chunk than all of our decoding, and when a connection breaks
it raises before handing over what it has buffered. So the bytes are diverted as they are parsed.
"""

import asyncio
from functools import partial
from typing import Any

import aiohttp
import httpx

from .deadlines import TICK
from .exchange import Exchange

#: Reading from the socket pauses while this much waits for a slow consumer.
_MAX_BUFFERED = 512 << 10
_READ_SIZE = 64 << 10


class _Diverted(aiohttp.StreamReader):
    """What a reader becomes once diverted. aiohttp's parser makes the reader and has no hook."""

    __slots__ = ()
    # A change of class cannot add a slot, so the body lives in one that only decompression uses.
    total_compressed_bytes: Any

    def feed_data(self, data: bytes, size: int = 0) -> bool:
        body: AiohttpBody = self.total_compressed_bytes
        body.chunks.append(data)
        body.buffered += len(data)
        if (waiter := body.waiter) is not None:
            body.waiter = None
            if not waiter.done():
                waiter.set_result(None)
        if body.buffered > _MAX_BUFFERED:
            body.pause()
        return False

    def feed_eof(self) -> None:
        self.total_compressed_bytes.end(None)
        self.feed_eof()  # `end` has made this an ordinary reader again.

    def set_exception(self, exc: BaseException, *cause: Any, **named_cause: Any) -> None:
        self.total_compressed_bytes.end(str(exc))

    # Where HTTP chunks begin and end is of no interest, and no call is cheaper than `tuple()`.
    begin_http_chunk_receiving = end_http_chunk_receiving = tuple  # type: ignore[assignment]


class AiohttpBody(httpx.AsyncByteStream):
    """An `AsyncBody`, with none of httpx's layers around it."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._loop = asyncio.get_running_loop()
        self.chunks: list[bytes] = []
        self.buffered = 0
        self.waiter: asyncio.Future[None] | None = None
        self._has_ended = self._is_paused = False
        self._breakage: str | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._transport: asyncio.Transport | None = None
        self._lost: asyncio.Future[None] | None = None
        self._divert(response.content)

    def _divert(self, reader: aiohttp.StreamReader) -> None:
        if error := reader.exception():
            reader.set_exception(None)  # type: ignore[arg-type]
        self.chunks += iter(reader.read_nowait, b"")
        connection = self._response.connection
        if error or reader.is_eof():
            self.end(str(error) if error else None)
        elif connection is None or connection.protocol is None or connection.transport is None:
            self.end("the body is not valid HTTP")
        else:
            reader.__class__ = _Diverted
            reader.total_compressed_bytes = self  # type: ignore[assignment]
            self._transport = connection.transport
            # asyncio asks for 256 KiB a read, which can cost an mmap and a munmap per event.
            if hasattr(self._transport, "max_size"):
                self._transport.max_size = _READ_SIZE
            # aiohttp closes the socket on a bad chunk header, but does not tell the reader.
            self._lost = connection.protocol.closed
            if self._lost is not None:
                self._lost.remove_done_callback(_retrieve_exception)
                self._lost.add_done_callback(_retrieve_exception)
                self._lost.add_done_callback(self._on_lost)

    def _on_lost(self, _: object) -> None:
        self.end("the body is not valid HTTP")

    def pause(self) -> None:
        if self._transport is not None and not self._is_paused:
            self._is_paused = True
            self._transport.pause_reading()

    def end(self, breakage: str | None) -> None:
        """No more will come. The connection is closed or back in the pool, and no longer ours."""
        if not self._has_ended:
            self._has_ended, self._breakage = True, breakage
            self._resume()
            if self._lost is not None:
                self._lost.remove_done_callback(self._on_lost)
            if type(reader := self._response.content) is _Diverted:
                reader.__class__, reader.total_compressed_bytes = aiohttp.StreamReader, None  # type: ignore[assignment]
            self._transport = self._lost = None
            if self.waiter is not None and not self.waiter.done():
                self.waiter.set_result(None)

    def _resume(self) -> None:
        if self._is_paused and self._transport is not None and not self._transport.is_closing():
            self._transport.resume_reading()
        self._is_paused = False

    async def read(self) -> bytes:
        while not (chunk := b"".join(self.chunks)):
            if self._has_ended:
                if self._breakage is None:
                    return b""
                raise httpx.RemoteProtocolError(self._breakage)
            self.waiter = asyncio.Future(loop=self._loop)
            await self.waiter
        self.chunks.clear()
        self.buffered = 0
        if self._is_paused:
            self._resume()
        return chunk

    def watch(self, exchange: Exchange[Any, Any]) -> None:
        exchange.rearm = partial(self._look_at_deadlines, exchange)
        self._look_at_deadlines(exchange)

    def _look_at_deadlines(self, exchange: Exchange[Any, Any]) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if (left := exchange.time_left()) <= 0:
            self.abort()
        else:
            pause = min(max(left, TICK), 3600)
            self._timer = self._loop.call_later(pause, self._look_at_deadlines, exchange)

    def abort(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        # Closing TLS politely would wait for the server.
        if self._transport is not None:
            self._transport.abort()
        self.end(None)
        self._response.close()

    async def aclose(self) -> None:
        self.abort()


def _retrieve_exception(lost: asyncio.Future[None]) -> None:
    """asyncio logs a future's exception if nobody looks at it."""
    if not lost.cancelled():
        lost.exception()
