"""`Transport` and `AsyncTransport`: exchanges behind httpx's interface."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from functools import cache
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any

import httpx

from .connection import AsyncConnection, Head, SyncConnection
from .exchange import AsyncExchange, SyncExchange
from .libraries import library_of
from .pool import Pool
from .proxies import Proxies

if TYPE_CHECKING:
    # At run time a client asks only for the methods. A type checker asks for its own base class.
    import httpx2

    class _Base(httpx.BaseTransport, httpx2.BaseTransport): ...  # type: ignore[misc]

    class _AsyncBase(httpx.AsyncBaseTransport, httpx2.AsyncBaseTransport): ...  # type: ignore[misc]
else:
    _Base, _AsyncBase = httpx.BaseTransport, httpx.AsyncBaseTransport


class Transport(_Base):
    """A fast HTTP/1.1 transport for `httpx.Client` and `httpx2.Client`. Threads can share it.

    Args:
        verify: Which certificates to trust: `True`, `False` or an `ssl.SSLContext`, as for httpx.
        proxy: The URL of an HTTP, HTTPS or SOCKS5 proxy to use for every request.
        trust_env: Whether to use the environment's proxies and `SSL_CERT_FILE`.
    """

    def __init__(
        self,
        verify: ssl.SSLContext | bool = True,
        *,
        proxy: str | None = None,
        trust_env: bool = True,
    ) -> None:
        self._context = _ssl_context(verify, trust_env)
        self._proxies = Proxies(proxy, trust_env)
        self._pool: Pool[SyncConnection] = Pool()

    def handle_request(self, request: Any) -> Any:
        """Send a request, and return the response once its head has come."""
        exchange = self.exchange(request)
        return _response(request, exchange.send(), _Body, exchange)

    def close(self) -> None:
        """Close every connection."""
        self._pool.close()

    def exchange(self, request: httpx.Request) -> SyncExchange:
        """An unsent request. This is for blade-sse's own client, and may change in any release."""
        return SyncExchange(request, self._pool, self._context, self._proxies)


class AsyncTransport(_AsyncBase):
    """`Transport` for `httpx.AsyncClient` and `httpx2.AsyncClient`, on asyncio or uvloop.

    It takes the same arguments.
    """

    def __init__(
        self,
        verify: ssl.SSLContext | bool = True,
        *,
        proxy: str | None = None,
        trust_env: bool = True,
    ) -> None:
        self._context = _ssl_context(verify, trust_env)
        self._proxies = Proxies(proxy, trust_env)
        #: A connection belongs to the loop that made it. Each pool is kept with its closer.
        self._pools: dict[asyncio.AbstractEventLoop, tuple[Pool[AsyncConnection], object]] = {}

    async def handle_async_request(self, request: Any) -> Any:
        """Send a request, and return the response once its head has come."""
        exchange = await self.exchange(request)
        return _response(request, await exchange.send(), _AsyncBody, exchange)

    async def aclose(self) -> None:
        """Close every connection."""
        for loop, (pool, _) in self._pools.copy().items():
            if loop is asyncio.get_running_loop():
                pool.close()
                await asyncio.sleep(0)
            elif not loop.is_closed():
                loop.call_soon_threadsafe(pool.close)

    async def exchange(self, request: httpx.Request) -> AsyncExchange:
        """An unsent request. This is for blade-sse's own client, and may change in any release."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            advice = "on trio, pass http_client=httpx.AsyncClient(), with httpx's own transport"
            raise RuntimeError(f"blade-sse's transport needs asyncio: {advice}") from None
        if loop not in self._pools:
            for closed in [other for other in self._pools.copy() if other.is_closed()]:
                self._pools.pop(closed, None)
            generator = _keep_pool()
            self._pools[loop] = (await anext(generator), generator)
        pool, closer = self._pools[loop]
        exchange = AsyncExchange(request, pool, self._context, self._proxies)
        exchange.pool_closer = closer
        return exchange


async def _keep_pool() -> AsyncGenerator[Pool[AsyncConnection], None]:
    """A loop closes its open generators as it shuts down, while it can still close sockets."""
    pool: Pool[AsyncConnection] = Pool()
    try:
        yield pool
    finally:
        pool.close()


def _ssl_context(verify: ssl.SSLContext | bool, trust_env: bool) -> ssl.SSLContext:
    # httpx also takes the path of a file of certificates.
    if not isinstance(verify, bool | ssl.SSLContext | str):
        raise TypeError(f"verify must be a bool or an ssl.SSLContext, not {type(verify).__name__}")
    try:
        return httpx.create_ssl_context(verify, trust_env=trust_env)
    except OSError as error:
        source = verify if isinstance(verify, str) else "SSL_CERT_FILE"
        raise ValueError(f"cannot load the certificates; check {source}: {error}") from None


class _Body:
    def __init__(self, exchange: SyncExchange, request: httpx.Request) -> None:
        self._exchange, self._request = exchange, request

    def __iter__(self) -> Iterator[bytes]:
        timeout = _read_timeout(self._request)
        try:
            while piece := self._exchange.read(monotonic() + timeout):
                yield piece
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._exchange.close()


class _AsyncBody:
    def __init__(self, exchange: AsyncExchange, request: httpx.Request) -> None:
        self._exchange, self._request = exchange, request

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange, timeout = self._exchange, _read_timeout(self._request)
        deadline = monotonic() + timeout
        try:
            while piece := await exchange.next_piece(deadline) or await exchange.read(deadline):
                yield piece
                deadline = monotonic() + timeout
        except BaseException:
            exchange.close()
            raise

    async def aclose(self) -> None:
        await self._exchange.aclose()


def _read_timeout(request: httpx.Request) -> float:
    """As httpcore does, look this up only when the body is first read."""
    timeout: float | None = request.extensions.get("timeout", {}).get("read")
    return inf if timeout is None else timeout


@cache
def _stream_class(body: type, library: Any) -> type:
    base = library.SyncByteStream if body is _Body else library.AsyncByteStream
    return type(body.__name__, (body, base), {})


def _response(request: httpx.Request, head: Head, body: type, exchange: object) -> Any:
    library = library_of(request)
    stream = _stream_class(body, library)(exchange, request)
    return library.Response(
        head.status, headers=head.headers, stream=stream, extensions=head.extensions
    )
