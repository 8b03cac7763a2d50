from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._events import ChatEvent, FlowEvent, WorkspaceEvent
from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .._protocols.spellings import Spellings
from .._results import ChatResult, FlowResult, WorkspaceResult
from .aiohttp_engine import AiohttpClient
from .async_stream import AsyncStream
from .base_client import (
    CHAT_PATH,
    BaseClient,
    Body,
    CallOptions,
    ClientOptions,
    HTTPClient,
    RequestOptions,
)
from .exchange import Exchange

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncClient(BaseClient):
    """`Client` for asyncio, on aiohttp. With an `http_client` of your own it runs on trio too."""

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        http_client: HTTPClient | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        super().__init__(base_url, api_key, **options)
        self._open_streams: set[AsyncStream[Any, Any]] = set()
        self._own_http = None
        if http_client is None:
            self._http = self._own_http = AiohttpClient(**self._engine_options(options))
        else:
            self._adopt(http_client, options, is_async=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop any open streams and close our connections."""
        while self._open_streams:
            await self._open_streams.pop().aclose()
        if self._own_http is not None:
            await self._own_http.aclose()

    def stream_chat(
        self, body: Body, *, path: str = CHAT_PATH, **options: Unpack[CallOptions]
    ) -> AsyncStream[ChatEvent, ChatResult]:
        """Stream a chat. Application, agent and knowledge chat differ only in `path`."""
        return self._stream(self._chat(body, path, options, stream=True))

    def stream_execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        **options: Unpack[CallOptions],
    ) -> AsyncStream[FlowEvent, FlowResult]:
        """Stream a flow's run."""
        return self._stream(self._flow(app_id, body, path, options, stream=True))

    def stream_workspace(
        self,
        path: str,
        body: Body,
        *,
        spellings: Spellings | None = None,
        **options: Unpack[CallOptions],
    ) -> AsyncStream[WorkspaceEvent, WorkspaceResult]:
        """Stream a run in the workspace debugger."""
        return self._stream(self._workspace(path, body, spellings, options))

    async def chat(
        self, body: Body, *, path: str = CHAT_PATH, **options: Unpack[CallOptions]
    ) -> ChatResult:
        """Send `body` as given and return the result, whether the reply is JSON or a stream."""
        return await self._stream(self._chat(body, path, options, stream=False)).read()

    async def execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        **options: Unpack[CallOptions],
    ) -> FlowResult:
        """Send `body` as given and return the result, whether the reply is JSON or a stream."""
        return await self._stream(self._flow(app_id, body, path, options, stream=False)).read()

    async def request(
        self, method: str, path: str, json: Any = None, **options: Unpack[RequestOptions]
    ) -> Any:
        """Call a plain endpoint. Return an envelope's `data`, or any other JSON as it is."""
        exchange = self._plain(method, path, json, options)
        async with self._stream(exchange):
            return exchange.data

    def _stream(self, exchange: Exchange[EventT, ResultT]) -> AsyncStream[EventT, ResultT]:
        return AsyncStream(exchange, self._http, self._open_streams)
