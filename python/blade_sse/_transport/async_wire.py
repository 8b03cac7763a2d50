"""A wire for asyncio. It is a plain protocol, so it also runs on uvloop and on Windows."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any

import aiohappyeyeballs

from .sleeper import Sleeper
from .watcher import Watcher, watch
from .wire import NEXT_ADDRESS_DELAY, READ_SIZE, BaseWire, Broken, Expired, hang_up, poller

#: Reading pauses while this much waits for a slow consumer.
_MOST_WAITING = 256 << 10


class AsyncWire(BaseWire, asyncio.Protocol):
    __slots__ = (
        "_dechunker",
        "_is_reading_paused",
        "_is_writing_paused",
        "_loop",
        "_reader",
        "_sink",
        "_transport",
        "_waiting",
        "_waiting_size",
        "_watcher",
        "_writer",
        "is_sending",
    )

    def __init__(self) -> None:
        super().__init__()
        #: While this is set, a peer that has stopped writing may still be reading.
        self.is_sending = False
        self._loop = asyncio.get_running_loop()
        self._transport: Any = None
        self._reader, self._writer = Sleeper(self._loop), Sleeper(self._loop)
        self._waiting: list[bytes] = []
        self._waiting_size = 0
        self._is_reading_paused = self._is_writing_paused = False
        self._sink: Callable[[bytes], bool] | None = None
        self._dechunker: Any = None
        self._watcher: Watcher | None = None

    async def connect(self, host: str, port: int, deadline: float) -> None:
        attempt = self._loop.create_task(self._open(host, port))
        attempt.add_done_callback(self._end_attempt)
        try:
            while not attempt.done():
                self._check_open()
                await self._wait_for_news(deadline)
        finally:
            attempt.cancel()
        if isinstance(error := attempt.exception(), Exception):
            raise Broken(error)
        self._start_reading()

    async def start_tls(
        self, context: ssl.SSLContext, hostname: str | None, deadline: float
    ) -> None:
        try:
            tls = self._add_tls(context, hostname, early=self._waiting)
            while not tls.shake_hands():
                self._check_open()
                self._transport.write(tls.encrypt(b""))
                await self._wait_for_news(deadline)
        except (OSError, ValueError) as error:
            raise Broken(error) from error
        await self.send(b"", deadline)

    async def send(self, data: bytes, deadline: float, is_request: bool = False) -> None:
        """A request gives up waiting for room once the server has refused it."""
        self._check_writable()
        try:
            self._transport.write(self.tls.encrypt(data) if self.tls else data)
        except (OSError, RuntimeError) as error:
            raise Broken(error) from error
        if self._transport.is_closing():
            raise Broken(ConnectionResetError("the connection broke while sending"))
        while self._is_writing_paused:
            if is_request:
                self._check_not_refused(b"".join(self._waiting))
            await self._writer.sleep(deadline)
            self._check_writable()

    async def receive(self, deadline: float) -> bytes:
        """Return the next bytes, or b"" once the peer has closed or the chunks have ended."""
        while not self._waiting:
            if self._dechunker is not None and self._dechunker.has_ended:
                self._dechunker = None
                return b""
            if self.ending is not None:
                return self._last_read(self.ending)
            try:
                if data := await self._reader.sleep(deadline):
                    return data
            except asyncio.CancelledError:
                # The task may have been handed bytes just before it was cancelled.
                waiter = self._reader.waiter
                if not waiter.cancelled() and (handed := waiter.result()):
                    self.unread(handed)
                raise
        data = b"".join(self._waiting)
        self._waiting.clear()
        self._waiting_size = 0
        if self._is_reading_paused:
            self._start_reading()
        return data

    def use_dechunker(self, dechunker: Any) -> None:
        """Pass all that is yet to be received through this, until its chunks end."""
        self._dechunker = dechunker
        self._waiting = [piece for piece in map(dechunker.feed, self._waiting) if piece]

    def next_piece(self, deadline: float) -> Awaitable[bytes | None]:
        """A cheaper `receive` for a live body in chunks. If it gives no bytes, ask `receive`."""
        if self._waiting or self.ending or self._dechunker is None or self._dechunker.has_ended:
            return _nothing()
        return self._reader.new_waiter(deadline)

    async def pour(self, sink: Callable[[bytes], bool], deadline: float) -> None:
        """Sleep, and give each piece to `sink` until it returns true or `receive` must step in."""
        self._sink = sink
        try:
            await self.next_piece(deadline)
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
                await self._wait_for_news(until)
        # A loop that was busy has not seen the peer close, so ask the socket.
        return not (self._waiting or self.ending or poller(self.socket.fileno())(0))

    def close(self) -> None:
        # A child process shares its parent's epoll, and would take the socket out of it.
        if self.is_inherited:
            return
        with suppress(RuntimeError):  # The loop may be closed.
            self._end(ConnectionAbortedError("the connection was closed on this side"))
            if self._transport is not None:
                hang_up(self.socket)
                self._transport.abort()

    abort = close

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self.socket = transport.get_extra_info("socket")
        # `send` waits until all is with the system, since `close` drops whatever is not.
        self._transport.set_write_buffer_limits(0)
        if self.ending is not None:
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        tls, dechunker = self.tls, self._dechunker
        if tls is not None:
            data = tls.decrypt(data)
        if dechunker is not None:
            data = dechunker.feed(data)
        if not data or (tls is not None and tls.ending):
            self._attend_to_framing(data)
        elif self._reader.waiter.done():
            self._keep(data)
        elif self._sink is None:
            self._reader.waiter.set_result(data)
        elif self._sink(data) or dechunker.has_ended:
            self._reader.wake()

    def eof_received(self) -> bool:
        self._end(EOFError())
        if not self.is_sending:
            self._transport.abort()
        # Left to itself asyncio would flush and close, after which `abort` raises.
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        # After a failed write the loop reads no more, but a server may have refused the upload.
        if exc is not None and self.ending is None:
            self._reader.wake()
            with suppress(OSError, RuntimeError), self.socket.dup() as sock:
                while data := sock.recv(READ_SIZE):
                    self.data_received(data)
        self._end(exc or EOFError())
        self._transport.abort()

    def pause_writing(self) -> None:
        self._is_writing_paused = True

    def resume_writing(self) -> None:
        self._is_writing_paused = False
        self._writer.wake()

    async def _open(self, host: str, port: int) -> None:
        if _is_address(host):
            await self._loop.create_connection(lambda: self, host, port)
            return
        # uvloop cannot race a name's addresses, and asyncio can leak the winner if cancelled.
        addresses = await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        sock = await aiohappyeyeballs.start_connection(
            addresses, happy_eyeballs_delay=NEXT_ADDRESS_DELAY
        )
        await self._loop.create_connection(lambda: self, sock=sock)

    def _address(self, is_peers: bool) -> Any:
        # The transport still knows it once the socket is closed.
        return self._transport.get_extra_info("peername" if is_peers else "sockname")

    def _check_writable(self) -> None:
        super()._check_writable()
        if self._transport.is_closing():
            self._check_open()

    async def _wait_for_news(self, deadline: float) -> None:
        if data := await self._reader.sleep(deadline):
            self.unread(data)

    def _start_reading(self) -> None:
        if self.ending is not None:
            return
        self._is_reading_paused = False
        if watcher := watch(self._loop, self.socket.fileno(), self):
            self._watcher = watcher
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    def _stop_reading(self) -> None:
        self._is_reading_paused = True
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.remove(self.socket.fileno())

    def _keep(self, data: bytes) -> None:
        self._waiting.append(data)
        self._waiting_size += len(data)
        if self._is_writing_paused:
            self._writer.wake()
        if self._waiting_size > _MOST_WAITING and not self._is_reading_paused:
            self._stop_reading()
            self._transport.pause_reading()

    def _attend_to_framing(self, last_data: bytes) -> None:
        if last_data:
            self._keep(last_data)
        if self.tls is not None and self.tls.ending is not None:
            self._end(self.tls.ending)
        elif self._dechunker is not None and (self._dechunker.has_excess or self._dechunker.fault):
            self.close()
        elif self.tls is not None:
            # The session may have a handshake to go on with, or to answer.
            self._transport.write(self.tls.encrypt(b""))
        self._reader.wake()

    def _end(self, ending: Exception) -> None:
        self.ending = self.ending or ending
        self._stop_reading()
        for sleeper in (self._reader, self._writer):
            sleeper.cancel_timer()
            sleeper.wake()

    def _end_attempt(self, attempt: "asyncio.Task[Any]") -> None:
        # Taking the exception keeps asyncio from logging it when nobody waits any more.
        if not attempt.cancelled():
            attempt.exception()
        self._reader.wake()


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


async def _nothing() -> None:
    pass
