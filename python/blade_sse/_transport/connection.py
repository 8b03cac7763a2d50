"""One HTTP/1.1 connection. Only this file uses httpcore.

httpcore writes the request, talks to proxies and reads the reply's head. A connection is its
network backend and its network stream, and so decides how much of the reply httpcore gets to see.
Each request gets a new connection object of httpcore's, which can therefore be left at the head.
"""

import re
import ssl
from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from math import inf
from time import monotonic
from typing import Any, Generic, cast

import httpcore
import httpx
import socksio

from .async_wire import AsyncWire
from .libraries import library_of
from .proxies import BadProxy
from .sync_wire import SyncWire
from .tunnel import AsyncTunnel, BaseTunnel, SyncTunnel, WireT
from .wire import READ_SIZE, Broken, Expired, deadline_after

#: What `name_for` can name.
FAULTS = (
    Expired,
    Broken,
    BadProxy,
    socksio.SOCKSError,
    httpcore.TimeoutException,
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
)

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_END_OF_CHUNKS = re.compile(rb"\r\n\r?\n")
_SOCKS_MESSAGES = (b"\x01", b"\x05")
#: How long a head that has already arrived is still read, once the deadline has passed.
_LATE_READING = 0.05


def name_for(fault: Exception, is_established: bool) -> str:
    """The name of the exception that httpx has for a fault."""
    if isinstance(fault, Expired):
        return "ReadTimeout" if is_established else "ConnectTimeout"
    if isinstance(fault, Broken):
        return "ReadError" if is_established else "ConnectError"
    if isinstance(fault, BadProxy | socksio.SOCKSError):
        return "ProxyError"
    return type(fault).__name__


@dataclass(slots=True)
class Head:
    status: int
    headers: list[tuple[bytes, bytes]]
    extensions: dict[str, Any]
    #: The rest are set only if a user's own client sent the request.
    sent_headers: Mapping[str, str] | None = None
    was_redirected: bool = False
    is_decoded: bool = False


class BaseConnection(Generic[WireT]):
    def __init__(self, wire: WireT, context: ssl.SSLContext, proxy: httpx.URL | None) -> None:
        self.wire: WireT = wire
        #: Ends any wait, whatever timeouts the request has.
        self.deadline = inf
        #: False until a request could have gone out: TCP, TLS and any proxy come first.
        self.is_established = False
        #: Whether the latest reply's body is in chunks.
        self.is_chunked = False
        #: Whether another request may follow, once the latest reply has been read to its end.
        self.is_kept_alive = True
        self.idle_since = 0.0
        self._context, self._proxy = context, _proxy(proxy, context)
        self._connect_deadline = self._late_since = inf
        #: The start of a request whose body is at hand, to go out in one packet with the rest.
        self._unsent: bytes | None = None
        # Bytes after a reply's end must stay on the wire, where they keep it from being reused.
        self._boundary: re.Pattern[bytes] | None = None
        self._body_left: int | None = None
        self._last_bytes = b""

    def get_extra_info(self, info: str) -> Any:
        return self.wire.get_extra_info(info)

    def _begin(self, request: httpx.Request, is_in_memory: bool) -> httpcore.Request:
        url, headers = request.url, request.headers.raw
        framing = self._read_framing(headers)
        # A chunked body has no empty write at its end, even if it has been read into memory.
        self._unsent = b"" if is_in_memory and b"transfer-encoding" not in framing else None
        self._boundary, self._last_bytes, self._body_left = _END_OF_HEAD, b"", None
        self._late_since = inf
        host = url.raw_host
        # httpcore names an IPv6 address to an HTTP proxy without its brackets.
        if self._proxy and self._proxy.url.scheme.startswith(b"http") and b":" in host:
            host = b"[%b]" % host
        outgoing = httpcore.Request(
            request.method,
            httpcore.URL(scheme=url.raw_scheme, host=host, port=url.port, target=url.raw_path),
            content=request.stream,
            extensions=request.extensions,
        )
        # As an argument they would be checked a third time.
        outgoing.headers = headers
        return outgoing

    def _reaches(self, origin: httpcore.Origin) -> bool:
        """Whether the wire leads to the origin already, and not to a proxy that forwards."""
        proxy = self._proxy
        is_forwarded = proxy and origin.scheme == b"http" and proxy.url.scheme.startswith(b"http")
        return self.is_established and not is_forwarded

    def _head_of(
        self, request: httpx.Request, response: httpcore.Response, tunnel: type[BaseTunnel[WireT]]
    ) -> Head:
        framing = self._read_framing(response.headers)
        is_tunnel = response.status == 101 or request.method == "CONNECT"
        if is_tunnel or response.extensions["http_version"] != b"HTTP/1.1":
            self.is_kept_alive = False
        has_body = not (is_tunnel or request.method == "HEAD" or response.status in (204, 304))
        self.is_chunked = has_body and b"transfer-encoding" in framing
        self._boundary = _END_OF_CHUNKS if self.is_chunked else None
        if has_body and not self.is_chunked and b"content-length" in framing:
            self._body_left = int(framing[b"content-length"])
        self._unsent = None
        extensions = dict(response.extensions)
        if is_tunnel:
            core = httpcore if library_of(request) is httpx else import_module("httpcore2")
            extensions["network_stream"] = tunnel(self.wire, core)
        return Head(response.status, response.headers, extensions)

    def _read_framing(self, headers: list[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
        """Note any `Connection: close`, and return the headers by lower-case name."""
        by_name = {}
        for name, value in headers:
            by_name[name := name.lower()] = value
            if name == b"connection" and b"close" in value.lower():
                self.is_kept_alive = False
        return by_name

    def _start_connecting(self, timeout: float | None) -> float:
        self._connect_deadline = deadline_after(timeout)
        return self._deadline_for(None)

    def _deadline_for(self, timeout: float | None) -> float:
        if not self.is_established:
            return min(self.deadline, self._connect_deadline)
        return min(self.deadline, deadline_after(timeout))

    def _pieces_to_send(self, data: bytes) -> list[bytes]:
        if data and not self.is_established:
            self.is_established = not data.startswith((b"CONNECT ", *_SOCKS_MESSAGES))
        if self._unsent is not None and self.is_established:
            # A request ends with an empty write, which is h11's end of the message.
            if 0 < len(data) < READ_SIZE - len(self._unsent):
                self._unsent += data
                return []
            data, self._unsent = self._unsent + data, None
        return [data[start : start + READ_SIZE] for start in range(0, len(data), READ_SIZE)]

    def _share_for_httpcore(self, data: bytes, size: int) -> bytes:
        """The start of `data`, up to the end of a head or a body. The wire keeps the rest."""
        # Interim replies, such as 102, could otherwise keep a call going for ever.
        if self._boundary is _END_OF_HEAD and (now := monotonic()) > self.deadline:
            self._late_since = min(self._late_since, now)
            if now > self._late_since + _LATE_READING:
                raise Expired
        size = min(size, len(data))
        is_socks = not self.is_established and data.startswith(_SOCKS_MESSAGES)
        if self._body_left is not None:
            size = min(size, self._body_left)
            self._body_left -= size
        elif self._boundary is not None and not is_socks:
            earlier = self._last_bytes
            if found := self._boundary.search(earlier + data[:size]):
                size = found.end() - len(earlier)
            self._last_bytes = b"" if found else (earlier + data[:size])[-3:]
        return self.wire.start_of(data, size)

    def _write_error(self, fault: Exception) -> Exception:
        """httpcore reads the reply after a `WriteError`: a server may refuse an upload early."""
        self.is_kept_alive = False
        kind = httpcore.WriteTimeout if isinstance(fault, Expired) else httpcore.WriteError
        return kind(*fault.args)


def _proxy(url: httpx.URL | None, context: ssl.SSLContext) -> httpcore.Proxy | None:
    if url is None:
        return None
    return httpcore.Proxy(
        httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=b"/"),
        auth=(url.username.encode(), url.password.encode()) if url.userinfo else None,
        ssl_context=context if url.scheme == "https" else None,
    )


class SyncConnection(BaseConnection[SyncWire], httpcore.NetworkBackend, httpcore.NetworkStream):
    def send(self, request: httpx.Request, is_in_memory: bool) -> tuple[Head, Iterable[bytes]]:
        """Return the reply's head, and its body as httpcore would read it."""
        outgoing = self._begin(request, is_in_memory)
        http: httpcore.ConnectionInterface
        if self._reaches(origin := outgoing.url.origin):
            http = httpcore.HTTP11Connection(origin, self)
        else:
            maker = httpcore.ConnectionPool(self._context, self._proxy, network_backend=self)
            http = maker.create_connection(origin)
        response = http.handle_request(outgoing)
        return self._head_of(request, response, SyncTunnel), cast(Iterable[bytes], response.stream)

    def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore.NetworkStream:
        if not self.is_established:
            self.wire.connect(host, port, self._start_connecting(timeout))
        return self

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        if not self.is_established:
            self.wire.start_tls(ssl_context, server_hostname, self._deadline_for(timeout))
        return self

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._share_for_httpcore(self.wire.receive(self._deadline_for(timeout)), max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            for piece in self._pieces_to_send(buffer):
                self.wire.send(piece, self._deadline_for(timeout), is_request=True)
        except (Expired, Broken) as fault:
            raise self._write_error(fault) from fault

    def close(self) -> None:
        self.wire.close()


class AsyncConnection(
    BaseConnection[AsyncWire], httpcore.AsyncNetworkBackend, httpcore.AsyncNetworkStream
):
    async def send(
        self, request: httpx.Request, is_in_memory: bool
    ) -> tuple[Head, AsyncIterable[bytes]]:
        """Return the reply's head, and its body as httpcore would read it."""
        outgoing = self._begin(request, is_in_memory)
        http: httpcore.AsyncConnectionInterface
        if self._reaches(origin := outgoing.url.origin):
            http = httpcore.AsyncHTTP11Connection(origin, self)
        else:
            maker = httpcore.AsyncConnectionPool(self._context, self._proxy, network_backend=self)
            http = maker.create_connection(origin)
        self.wire.is_sending = True
        response = await http.handle_async_request(outgoing)
        head = self._head_of(request, response, AsyncTunnel)
        self.wire.is_sending = isinstance(head.extensions["network_stream"], AsyncTunnel)
        return head, cast(AsyncIterable[bytes], response.stream)

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore.AsyncNetworkStream:
        if not self.is_established:
            await self.wire.connect(host, port, self._start_connecting(timeout))
        return self

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.AsyncNetworkStream:
        if not self.is_established:
            await self.wire.start_tls(ssl_context, server_hostname, self._deadline_for(timeout))
        return self

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        data = await self.wire.receive(self._deadline_for(timeout))
        return self._share_for_httpcore(data, max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            for piece in self._pieces_to_send(buffer):
                await self.wire.send(piece, self._deadline_for(timeout), is_request=True)
        except (Expired, Broken) as fault:
            raise self._write_error(fault) from fault

    async def aclose(self) -> None:
        self.wire.close()
