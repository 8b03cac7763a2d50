"""aiohttp under httpx. httpx's own async transport costs four times the CPU per event."""

import asyncio
import ssl
from functools import partial
from typing import Any

import aiohttp
import httpx
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from .aiohttp_body import AiohttpBody

# Most specific first.
_HTTPX_ERRORS: dict[type[Exception], type[httpx.TransportError]] = {
    aiohttp.ClientProxyConnectionError: httpx.ConnectError,
    aiohttp.ClientHttpProxyError: httpx.ProxyError,
    aiohttp.ClientConnectorError: httpx.ConnectError,
    asyncio.TimeoutError: httpx.ConnectTimeout,
    OSError: httpx.ReadError,
    aiohttp.ClientError: httpx.RemoteProtocolError,
}


class _HeadFirst(ResponseHandler):
    """Parses a reply's head apart from its body.

    On a fault, aiohttp drops all that it parsed from the same read, which can be a whole reply.
    """

    def set_response_params(self, **settings: Any) -> None:
        super().set_response_params(**settings)
        # An instance attribute, so that the body's reads pay nothing for it.
        self.data_received = self._receive_head  # type: ignore[method-assign]

    def _receive_head(self, data: bytes) -> None:
        head, blank_line, body = data.partition(b"\r\n\r\n")
        if blank_line:
            del self.data_received
        super().data_received(head + blank_line)
        if body:
            super().data_received(body)


class AiohttpClient(httpx.AsyncClient):
    """Passing `transport=` would turn off environment proxies, so this makes each transport."""

    async def send(self, request: httpx.Request, **_: Any) -> httpx.Response:
        """Our own client has no auth flow, hook, cookie or redirect for httpx to work through."""
        if self.is_closed:
            raise RuntimeError("Cannot send a request, as the client has been closed.")
        return await self._transport_for_url(request.url).handle_async_request(request)

    def _init_transport(self, verify: Any = True, *_: Any, **__: Any) -> httpx.AsyncBaseTransport:
        return AiohttpTransport(verify, None)

    def _init_proxy_transport(
        self, proxy: httpx.Proxy, verify: Any = True, *others: Any, **options: Any
    ) -> httpx.AsyncBaseTransport:
        if proxy.url.scheme.startswith("socks"):
            return super()._init_proxy_transport(proxy, verify, *others, **options)
        return AiohttpTransport(verify, proxy)


class AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self, ssl_context: ssl.SSLContext, proxy: httpx.Proxy | None) -> None:
        self._ssl_context = ssl_context
        self._proxy = None
        if proxy is not None:
            user, password = proxy.auth or (None, None)
            self._proxy = URL(str(proxy.url)).with_user(user).with_password(password)
        self._session: aiohttp.ClientSession | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    async def _current_session(self) -> aiohttp.ClientSession:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            advice = "pass http_client=httpx.AsyncClient() to run on trio"
            raise RuntimeError(f"the default engine needs asyncio; {advice}") from None
        # A script may call asyncio.run() once for each request.
        if self._loop is not None and self._loop.is_closed():
            await self.aclose()
        if self._session is None:
            self._session, self._loop = self._open_session(), loop
        if self._loop is not loop:
            raise RuntimeError("an AsyncClient cannot be shared between running event loops")
        return self._session

    def _open_session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0, ssl=self._ssl_context, keepalive_timeout=5)
        handler: type[ResponseHandler] = _HeadFirst
        connector._factory = partial(handler, loop=asyncio.get_running_loop())
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            max_line_size=64 << 10,
            max_field_size=64 << 10,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        session = await self._current_session()
        try:
            response = await session.request(
                request.method,
                URL(str(request.url), encoded=True),
                headers=[(name.decode(), value.decode()) for name, value in request.headers.raw],
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=self._proxy,
                # sock_read would re-arm a timer on every read; the body keeps one lazy timer.
                timeout=aiohttp.ClientTimeout(connect=request.extensions["timeout"]["connect"]),
            )
        except tuple(_HTTPX_ERRORS) as error:
            mapped = next(
                ours for theirs, ours in _HTTPX_ERRORS.items() if isinstance(error, theirs)
            )
            reason = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        else:
            body = AiohttpBody(response)
            return httpx.Response(response.status, headers=response.raw_headers, stream=body)
        # Raised out here, with no context, since aiohttp's errors hold the request's headers.
        raise mapped(reason, request=request)

    async def aclose(self) -> None:
        session, self._session, self._loop = self._session, None, None
        if session is not None:
            await session.close()
