from __future__ import annotations

from typing import TYPE_CHECKING, Any

import httpx

from .._events import ChatEvent, FlowEvent, WorkspaceEvent
from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .._protocols.spellings import Spellings
from .._results import ChatResult, FlowResult, WorkspaceResult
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
from .stream import Stream
from .watchdog import Watchdog

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Client(BaseClient):
    """Calls the BladeX open API, or an OpenAI-compatible one. Threads can share it.

    `base_url` and `api_key` default to AI_API_BASE and AI_API_KEY. An `http_client` of your own
    keeps its settings, but for its timeouts, and is not closed.
    """

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        http_client: HTTPClient | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        super().__init__(base_url, api_key, **options)
        self._watchdog = Watchdog()
        self._own_http = None
        if http_client is None:
            self._http = self._own_http = httpx.Client(**self._engine_options(options))
        else:
            self._adopt(http_client, options, is_async=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop any open streams and close our connections."""
        self._watchdog.close()
        if self._own_http is not None:
            self._own_http.close()

    def stream_chat(
        self, body: Body, *, path: str = CHAT_PATH, **options: Unpack[CallOptions]
    ) -> Stream[ChatEvent, ChatResult]:
        """Stream a chat. Application, agent and knowledge chat differ only in `path`."""
        return self._stream(self._chat(body, path, options, stream=True))

    def stream_execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        **options: Unpack[CallOptions],
    ) -> Stream[FlowEvent, FlowResult]:
        """Stream a flow's run."""
        return self._stream(self._flow(app_id, body, path, options, stream=True))

    def stream_workspace(
        self,
        path: str,
        body: Body,
        *,
        spellings: Spellings | None = None,
        **options: Unpack[CallOptions],
    ) -> Stream[WorkspaceEvent, WorkspaceResult]:
        """Stream a run in the workspace debugger."""
        return self._stream(self._workspace(path, body, spellings, options))

    def chat(
        self, body: Body, *, path: str = CHAT_PATH, **options: Unpack[CallOptions]
    ) -> ChatResult:
        """Send `body` as given and return the result, whether the reply is JSON or a stream."""
        return self._stream(self._chat(body, path, options, stream=False)).read()

    def execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        **options: Unpack[CallOptions],
    ) -> FlowResult:
        """Send `body` as given and return the result, whether the reply is JSON or a stream."""
        return self._stream(self._flow(app_id, body, path, options, stream=False)).read()

    def request(
        self, method: str, path: str, json: Any = None, **options: Unpack[RequestOptions]
    ) -> Any:
        """Call a plain endpoint. Return an envelope's `data`, or any other JSON as it is."""
        exchange = self._plain(method, path, json, options)
        with self._stream(exchange):
            return exchange.data

    def _stream(self, exchange: Exchange[EventT, ResultT]) -> Stream[EventT, ResultT]:
        return Stream(exchange, self._http, self._watchdog, owns_http=not self._is_adopted)
