"""A wire for asyncio. It is a plain protocol, so it also runs on uvloop and on Windows."""

import asyncio
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from .sleeper import Sleeper
from .wire import READ_SIZE, BaseWire, Broken, Expired, poller

#: Reading pauses while this much waits for a slow consumer.
_MOST_WAITING = 256 << 10


class _ReadBuffer(threading.local):
    """One for all of a thread's wires, since each read is copied out before the next."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(READ_SIZE))


_read_buffer = _ReadBuffer()


class AsyncWire(BaseWire, asyncio.BufferedProtocol):
    def __init__(self) -> None:
        super().__init__()
        self.socket: Any = None
        self._loop = asyncio.get_running_loop()
        self._buffer = _read_buffer.view
        self._transport: Any = None
        self._reader, self._writer = Sleeper(self._loop), Sleeper(self._loop)
        self._waiting: list[bytes] = []
        self._waiting_size = 0
        self._is_reading_paused = self._is_writing_paused = False
        self._sink: Callable[[bytes], bool] | None = None

    async def connect(self, host: str, port: int, deadline: float) -> None:
        # asyncio's own loops can race a host's addresses, and uvloop tries them in turn.
        is_native = isinstance(self._loop, asyncio.BaseEventLoop)
        options: dict[str, Any] = {"happy_eyeballs_delay": 0.25} if is_native else {}
        connecting = self._loop.create_connection(lambda: self, host, port, **options)
        attempt = self._loop.create_task(connecting)
        attempt.add_done_callback(self._end_attempt)
        try:
            while not attempt.done():
                self._check_open()
                await self._reader.sleep(deadline)
        finally:
            attempt.cancel()
        if isinstance(error := attempt.exception(), Exception):
            raise Broken(error)

    async def start_tls(
        self, context: ssl.SSLContext, hostname: str | None, deadline: float
    ) -> None:
        try:
            tls = self._add_tls(context, hostname, early=self._waiting)
            while not tls.shake_hands():
                self._check_open()
                self._transport.write(tls.encrypt(b""))
                await self._reader.sleep(deadline)
        except (OSError, ValueError) as error:
            raise Broken(error) from error
        await self.send(b"", deadline)

    async def send(self, data: bytes, deadline: float) -> None:
        self._check_open()
        try:
            self._transport.write(self.tls.encrypt(data) if self.tls else data)
        except (OSError, RuntimeError) as error:
            raise Broken(error) from error
        if self._transport.is_closing():
            raise Broken(ConnectionResetError("the connection broke while sending"))
        while self._is_writing_paused:
            await self._writer.sleep(deadline)
            self._check_open()

    async def receive(self, deadline: float) -> bytes:
        """Return the next bytes, or b"" once the peer has closed."""
        while not self._waiting:
            if self.ending is not None:
                return self._last_read(self.ending)
            await self._reader.sleep(deadline)
        data = b"".join(self._waiting)
        self._waiting.clear()
        self._waiting_size = 0
        if self._is_reading_paused and self.ending is None:
            self._is_reading_paused = False
            self._transport.resume_reading()
        return data

    async def pour(self, sink: Callable[[bytes], bool], deadline: float) -> None:
        """Sleep, and give each read to `sink` until it returns true or `receive` has to step in."""
        if self._waiting or self.ending is not None:
            return
        self._sink = sink
        try:
            with suppress(Expired):
                await self._reader.sleep(deadline)
        finally:
            self._sink = None

    def unread(self, data: bytes) -> None:
        self._waiting.insert(0, data)
        self._waiting_size += len(data)

    async def stays_silent(self, until: float) -> bool:
        """Whether an idle connection is still open, with nothing to read, at that time."""
        if self.is_inherited:
            return False
        with suppress(Expired):
            while monotonic() < until and not self._waiting and self.ending is None:
                await self._reader.sleep(until)
        # A loop that was busy has not seen the peer close, so ask the socket.
        return not (self._waiting or self.ending or poller(self.socket.fileno())(0))

    def close(self) -> None:
        # A child process shares its parent's epoll, and would take the socket out of it.
        if self.is_inherited:
            return
        with suppress(RuntimeError):  # The loop may be closed.
            self._end(ConnectionAbortedError("the connection was closed on this side"))
            if self._transport is not None:
                self._transport.abort()

    abort = close

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self.socket = transport.get_extra_info("socket")
        if self.ending is not None:
            self._transport.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self.tls is None:
            data = self._buffer[:nbytes].tobytes()
        else:
            data = self.tls.decrypt(self._buffer[:nbytes])
            if self.tls.ending is not None:
                self._end(self.tls.ending)
            elif not data:  # The session may have a handshake to answer.
                self._transport.write(self.tls.encrypt(b""))
        if self._sink is not None:
            if not (data and self._sink(data)):
                return
            self._sink = None
        elif data:
            self._waiting.append(data)
            self._waiting_size += len(data)
            if self._waiting_size > _MOST_WAITING and not self._is_reading_paused:
                self._is_reading_paused = True
                self._transport.pause_reading()
        self._reader.wake()

    def eof_received(self) -> None:
        self._end(EOFError())

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(exc or EOFError())

    def pause_writing(self) -> None:
        self._is_writing_paused = True

    def resume_writing(self) -> None:
        self._is_writing_paused = False
        self._writer.wake()

    def _end(self, ending: Exception) -> None:
        self.ending = self.ending or ending
        for sleeper in (self._reader, self._writer):
            sleeper.cancel_timer()
            sleeper.wake()

    def _end_attempt(self, attempt: "asyncio.Task[Any]") -> None:
        # Taking the exception keeps asyncio from logging it when nobody waits any more.
        if not attempt.cancelled():
            attempt.exception()
        self._reader.wake()
