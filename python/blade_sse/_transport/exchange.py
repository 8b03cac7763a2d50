"""One request and its reply, on a connection that is borrowed from a pool.

A chunked body goes from the wire straight to the de-chunker in Rust. httpcore reads any other
body, and every body on the fallback.
"""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any, Generic, NoReturn

import httpx

from .._backend import BACKEND
from .async_wire import AsyncWire
from .connection import FAULTS, AsyncConnection, Head, SyncConnection, name_for
from .libraries import library_of
from .pool import ConnectionT, Origin, Pool
from .proxies import Proxies
from .sync_wire import SyncWire

if BACKEND == "rust":
    from .._native import Dechunker

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_CUT = "the server closed the connection before the end of the body"


class BaseExchange(Generic[ConnectionT]):
    """It raises the exceptions of the library, httpx or httpx2, that made the request."""

    def __init__(
        self,
        request: httpx.Request,
        pool: Pool[ConnectionT],
        context: ssl.SSLContext,
        proxies: Proxies,
    ) -> None:
        self._request = request
        self._library = library_of(request)
        self._pool: Pool[ConnectionT] = pool
        self._context, self._proxies = context, proxies
        url = request.url
        if url.scheme not in _PORTS:
            message = "the URL must start with http:// or https://"
            raise self._library.UnsupportedProtocol(message, request=request)
        host, port = url.raw_host.decode("ascii"), url.port or _PORTS[url.scheme]
        self._origin: Origin = (url.scheme, host, port, request.extensions.get("sni_hostname"))
        self._is_in_memory = isinstance(request.stream, self._library.ByteStream)
        self._dechunker: Dechunker | None = None
        self._is_borrowing = self._is_aborted = self._is_body_read = False
        # Keeps an abort away from a connection that has gone back to the pool.
        self._lock = threading.RLock()

    def abort(self) -> None:
        """End any wait, and tell the server. After `close` this does nothing."""
        with self._lock:
            self._is_aborted = True
            if self._is_borrowing:
                self._connection.wire.abort()

    def close(self) -> None:
        """Give the connection back if the reply was read to its end, and close it if not."""
        self._is_aborted = True
        self._give_back()

    def _give_back(self) -> None:
        with self._lock:
            was_borrowing, self._is_borrowing = self._is_borrowing, False
        if not was_borrowing:
            return
        connection = self._connection
        if self._is_body_read and connection.is_kept_alive and connection.wire.ending is None:
            self._pool.put(self._origin, connection)
        else:
            self._pool.drop(connection)

    def _borrow(self, connection: ConnectionT, deadline: float) -> ConnectionT:
        connection.deadline = deadline
        with self._lock:
            self._connection: ConnectionT = connection
            self._is_borrowing = True
            if self._is_aborted:
                self._raise("ReadError", "the request was aborted")
        return connection

    def _borrow_new(self, kind: type[ConnectionT], wire: Any, deadline: float) -> ConnectionT:
        connection = kind(wire, self._context, self._proxies.choose(*self._origin[:3]))
        self._pool.add(connection)
        return self._borrow(connection, deadline)

    def _keep_if(self, is_alive: bool) -> bool:
        if is_alive:
            self._pool.note_kept(self._origin, self._connection)
        else:
            self._pool.note_lost(self._origin)
            self._give_back()
        return is_alive

    @contextmanager
    def _sending(self) -> Iterator[None]:
        """Give up the connection if no head comes, and get ready for the body if one does."""
        try:
            try:
                yield
            except FAULTS as fault:
                self._pool.note_lost(self._origin)
                self._report(fault)
        except BaseException:
            self.close()
            raise
        self._wire: Any = self._connection.wire
        if BACKEND == "rust" and self._connection.is_chunked:
            self._dechunker = Dechunker()

    def _end_chunks(self, dechunker: "Dechunker") -> bytes:
        if dechunker.fault or not dechunker.has_ended:
            self._raise("RemoteProtocolError", dechunker.fault or _CUT)
        self._is_body_read = not dechunker.has_excess
        return b""

    def _report(self, fault: Exception) -> NoReturn:
        # Callers send again after a ConnectError, so a request that went out must never get one.
        name = name_for(fault, hasattr(self, "_connection") and self._connection.is_established)
        if name == "LocalProtocolError" and "header value" in str(fault):
            # h11 quotes the value, which may be a key.
            self._raise(name, "a header's value has a line break or another illegal character")
        message = str(fault) or name
        if name.startswith("Connect") and (proxy := self._proxies.choose(*self._origin[:3])):
            message += f", through the proxy {proxy.netloc.decode()}"
        self._raise(name, message, fault)

    def _raise(self, name: str, message: str, cause: Exception | None = None) -> NoReturn:
        raise getattr(self._library, name)(message, request=self._request) from cause


class SyncExchange(BaseExchange[SyncConnection]):
    def send(self, deadline: float = inf) -> Head:
        """Send the request and wait for the reply's head."""
        with self._sending():
            head, body = self._connect(deadline).send(self._request, self._is_in_memory)
        if self._dechunker is None:
            self._body = iter(body)
        return head

    def read(self, deadline: float) -> bytes:
        """Return the next piece of the body, or b"" at its end."""
        try:
            if (dechunker := self._dechunker) is not None:
                while not dechunker.has_ended and (data := self._wire.receive(deadline)):
                    if piece := dechunker.feed(data):
                        return piece
                return self._end_chunks(dechunker)
            self._connection.deadline = deadline
            piece = next(self._body, b"")
        except FAULTS as fault:
            self._report(fault)
        self._is_body_read = not piece
        return piece

    def _connect(self, deadline: float) -> SyncConnection:
        while idle := self._pool.take(self._origin):
            connection, rested = self._borrow(idle[0], deadline), idle[1]
            if self._keep_if(rested < deadline and connection.wire.stays_silent(rested)):
                return connection
        return self._borrow_new(SyncConnection, SyncWire(), deadline)


class AsyncExchange(BaseExchange[AsyncConnection]):
    #: httpcore's generators are part of the way through the body.
    _is_suspended = False
    #: Closing has used them up, so that they would now look like a body that had ended.
    _is_discarded = False
    #: The pool is closed once nothing refers to this, and a response may outlive its client.
    pool_closer: object = None

    async def send(self, deadline: float = inf) -> Head:
        """Send the request and wait for the reply's head."""
        with self._sending():
            connection = await self._connect(deadline)
            head, body = await connection.send(self._request, self._is_in_memory)
        if self._dechunker is None:
            self._body = aiter(body)
        else:
            connection.wire.use_dechunker(self._dechunker)
        # These cheaper ways to wait are the wire's own, so that a live read skips this object.
        self.next_piece, self.pour = connection.wire.next_piece, connection.wire.pour
        return head

    async def read(self, deadline: float) -> bytes:
        """Return the next piece of the body, or b"" at its end."""
        try:
            if self._dechunker is not None:
                return await self._wire.receive(deadline) or self._end_chunks(self._dechunker)
            if self._is_discarded:
                self._raise("ReadError", "the response was closed before the end of its body")
            self._connection.deadline = deadline
            self._is_suspended = False
            piece = await anext(self._body, b"")
        except FAULTS as fault:
            self._report(fault)
        self._is_suspended, self._is_body_read = bool(piece), not piece
        return piece

    async def aclose(self) -> None:
        self.close()
        was_suspended = self._is_suspended
        # Left suspended, the generators would each be closed later by a task of their own.
        with suppress(self._library.TransportError):
            while self._is_suspended:
                await self.read(0)
        self._is_discarded |= was_suspended

    async def _connect(self, deadline: float) -> AsyncConnection:
        while idle := self._pool.take(self._origin):
            connection, rested = self._borrow(idle[0], deadline), idle[1]
            if self._keep_if(rested < deadline and await connection.wire.stays_silent(rested)):
                return connection
        return self._borrow_new(AsyncConnection, AsyncWire(), deadline)
