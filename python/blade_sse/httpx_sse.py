"""The public interface of httpx-sse 0.4 on blade-sse's parser, for httpx and httpx2 clients."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    aclosing,
    asynccontextmanager,
    contextmanager,
)
from functools import cache
from importlib import import_module
from typing import Any, Generic, Protocol, TypeVar, cast

import httpx

from ._errors import LimitError
from ._events import ServerSentEvent
from ._framing import aiter_events, iter_events

__all__ = ["EventSource", "SSEError", "ServerSentEvent", "aconnect_sse", "connect_sse"]


class _Response(Protocol):
    @property
    def headers(self) -> Mapping[str, str]: ...
    def iter_bytes(self) -> Iterator[bytes]: ...
    def aiter_bytes(self) -> AsyncIterator[bytes]: ...


_ResponseT = TypeVar("_ResponseT", bound=_Response, covariant=True)


class _Client(Protocol[_ResponseT]):
    def stream(self, method: str, url: str) -> AbstractContextManager[_ResponseT]: ...


class _AsyncClient(Protocol[_ResponseT]):
    def stream(self, method: str, url: str) -> AbstractAsyncContextManager[_ResponseT]: ...


class SSEError(httpx.TransportError):
    """The response is not an event stream, or one of its events is too large."""

    def __reduce__(self) -> tuple[Any, ...]:
        return SSEError, self.args


@cache
def _error_class(library: str) -> type[SSEError]:
    """httpx2's exceptions do not derive from httpx's, and its users catch its own."""
    if library != "httpx2":
        return SSEError
    return type("SSEError", (SSEError, import_module(library).TransportError), {})


class EventSource(Generic[_ResponseT]):
    def __init__(self, response: _ResponseT) -> None:
        self._response = response

    @property
    def response(self) -> _ResponseT:
        return self._response

    def iter_sse(self) -> Iterator[ServerSentEvent]:
        self._check_content_type()
        try:
            yield from iter_events(self._response.iter_bytes())
        except LimitError as error:
            raise self._error(error.message) from error

    async def aiter_sse(self) -> AsyncGenerator[ServerSentEvent, None]:
        self._check_content_type()
        chunks = cast(AsyncGenerator[bytes, None], self._response.aiter_bytes())
        try:
            async with aclosing(chunks), aclosing(aiter_events(chunks)) as events:
                async for event in events:
                    yield event
        except LimitError as error:
            raise self._error(error.message) from error

    def _check_content_type(self) -> None:
        media_type = self._response.headers.get("content-type", "").partition(";")[0]
        if "text/event-stream" not in media_type.lower():
            raise self._error(f"expected the Content-Type 'text/event-stream', got {media_type!r}")

    def _error(self, message: str) -> SSEError:
        return _error_class(type(self._response).__module__.partition(".")[0])(message)


def _with_sse_headers(options: dict[str, Any]) -> dict[str, Any]:
    given: Any = options.get("headers")
    headers = httpx.Headers(given.raw if hasattr(given, "raw") else given)
    headers.update({"Accept": "text/event-stream", "Cache-Control": "no-store"})
    return options | {"headers": headers.raw}


@contextmanager
def connect_sse(
    client: _Client[_ResponseT], method: str, url: str, **kwargs: Any
) -> Iterator[EventSource[_ResponseT]]:
    with client.stream(method, url, **_with_sse_headers(kwargs)) as response:
        yield EventSource(response)


@asynccontextmanager
async def aconnect_sse(
    client: _AsyncClient[_ResponseT], method: str, url: str, **kwargs: Any
) -> AsyncIterator[EventSource[_ResponseT]]:
    async with client.stream(method, url, **_with_sse_headers(kwargs)) as response:
        yield EventSource(response)
