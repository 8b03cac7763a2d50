"""`Client` and `AsyncClient`."""

import ssl
from collections.abc import Mapping
from typing import Any, TypeVar

import httpx

from .._events import ChatEvent, FlowEvent, WorkspaceEvent
from .._results import ChatResult, FlowResult, WorkspaceResult
from .._transport import AsyncTransport, Transport
from . import async_stream, sync_stream
from .async_stream import AsyncStream
from .base_client import CHAT_PATH, BaseClient, Body, Headers
from .call import Call
from .deadlines import Timeouts
from .own_async_client import OwnAsyncClientExchange
from .own_client import OwnClientExchange
from .saving import SaveTarget
from .sync_stream import Stream

SelfT = TypeVar("SelfT")


class Client(
    BaseClient[
        Stream[ChatEvent, ChatResult],
        Stream[FlowEvent, FlowResult],
        Stream[WorkspaceEvent, WorkspaceResult],
    ]
):
    """Calls the BladeX open API, or an OpenAI-compatible one. Threads can share it."""

    def __enter__(self: SelfT) -> SelfT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop any open streams and close our connections."""
        for stream in self._open_streams.copy():
            stream.stop()
        if self._http_client is None:
            self._transport.close()

    def chat(
        self,
        body: Body,
        *,
        path: str = CHAT_PATH,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        save_to: SaveTarget | None = None,
        frames: bool = False,
    ) -> ChatResult:
        """Send `body` as given and return the result. The arguments are those of `stream_chat`."""
        return self.stream_chat(
            body,
            path=path,
            headers=headers,
            params=params,
            timeouts=timeouts,
            check=check,
            save_to=save_to,
            frames=frames,
            as_given=True,
        ).read()

    def execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        save_to: SaveTarget | None = None,
        frames: bool = False,
    ) -> FlowResult:
        """Send `body` as given and return the result. The arguments are `stream_execute`'s."""
        return self.stream_execute(
            app_id,
            body,
            path=path,
            headers=headers,
            params=params,
            timeouts=timeouts,
            check=check,
            save_to=save_to,
            frames=frames,
            as_given=True,
        ).read()

    def request(
        self,
        method: str,
        path: str,
        json: Any = None,
        *,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
    ) -> Any:
        """Call a plain endpoint, with `json` as the body. The rest is as for `stream_chat`.

        Return an envelope's `data`, any other JSON as it is, or `None` for an empty reply.
        """
        request, secrets = self._request(method, path, json, headers, params, timeouts)
        call = self._call(request, secrets, None, None, timeouts)
        with self._stream(call):
            return call.data

    def _set_up(self, verify: ssl.SSLContext | bool) -> None:
        self._open_streams: set[Stream[Any, Any]] = set()
        if self._http_client is None:
            self._transport = Transport(verify)
        elif hasattr(self._http_client, "aclose"):
            raise TypeError("http_client must be an httpx or httpx2 Client")

    def _stream(self, call: Call[Any, Any]) -> Stream[Any, Any]:
        return Stream(call, self._new_exchange, self._open_streams)

    def _new_exchange(self, request: httpx.Request) -> sync_stream.Exchange:
        if self._http_client is None:
            return self._transport.exchange(request)
        return OwnClientExchange(self._http_client, request)


class AsyncClient(
    BaseClient[
        AsyncStream[ChatEvent, ChatResult],
        AsyncStream[FlowEvent, FlowResult],
        AsyncStream[WorkspaceEvent, WorkspaceResult],
    ]
):
    """`Client` for asyncio and uvloop. With an `http_client` of your own it runs on trio too."""

    async def __aenter__(self: SelfT) -> SelfT:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop any open streams and close our connections."""
        while self._open_streams:
            await self._open_streams.pop().aclose()
        if self._http_client is None:
            await self._transport.aclose()

    async def chat(
        self,
        body: Body,
        *,
        path: str = CHAT_PATH,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        save_to: SaveTarget | None = None,
        frames: bool = False,
    ) -> ChatResult:
        """Send `body` as given and return the result. The arguments are those of `stream_chat`."""
        return await self.stream_chat(
            body,
            path=path,
            headers=headers,
            params=params,
            timeouts=timeouts,
            check=check,
            save_to=save_to,
            frames=frames,
            as_given=True,
        ).read()

    async def execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        save_to: SaveTarget | None = None,
        frames: bool = False,
    ) -> FlowResult:
        """Send `body` as given and return the result. The arguments are `stream_execute`'s."""
        return await self.stream_execute(
            app_id,
            body,
            path=path,
            headers=headers,
            params=params,
            timeouts=timeouts,
            check=check,
            save_to=save_to,
            frames=frames,
            as_given=True,
        ).read()

    async def request(
        self,
        method: str,
        path: str,
        json: Any = None,
        *,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
    ) -> Any:
        """Call a plain endpoint, with `json` as the body. The rest is as for `stream_chat`.

        Return an envelope's `data`, any other JSON as it is, or `None` for an empty reply.
        """
        request, secrets = self._request(method, path, json, headers, params, timeouts)
        call = self._call(request, secrets, None, None, timeouts)
        async with self._stream(call):
            return call.data

    def _set_up(self, verify: ssl.SSLContext | bool) -> None:
        self._open_streams: set[AsyncStream[Any, Any]] = set()
        if self._http_client is None:
            self._transport = AsyncTransport(verify)
        elif not hasattr(self._http_client, "aclose"):
            raise TypeError("http_client must be an httpx or httpx2 AsyncClient")

    def _stream(self, call: Call[Any, Any]) -> AsyncStream[Any, Any]:
        return AsyncStream(call, self._new_exchange, self._open_streams)

    async def _new_exchange(self, request: httpx.Request) -> async_stream.Exchange:
        if self._http_client is None:
            return await self._transport.exchange(request)
        return OwnAsyncClientExchange(self._http_client, request)
