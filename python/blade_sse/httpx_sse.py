"""The public interface of httpx-sse 0.4 on blade-sse's parser, for httpx and httpx2 clients."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    aclosing,
    asynccontextmanager,
    contextmanager,
)
from functools import cache
from typing import Any, Generic, Protocol, TypeVar, cast

import httpx

from . import LimitError, Parser
from . import ServerSentEvent as _Event
from ._transport import library_of

__all__ = ["EventSource", "SSEError", "ServerSentEvent", "aconnect_sse", "connect_sse"]


class ServerSentEvent(_Event):
    """One event, or one block that sets a field and has no data."""

    __slots__ = ()

    def __repr__(self) -> str:
        fields = {"event": self.event, "data": self.data, "id": self.id, "retry": self.retry}
        shown = (f"{name}={value!r}" for name, value in fields.items() if value not in ("", None))
        return f"ServerSentEvent({', '.join(shown)})"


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
def _error_class(library: Any) -> type[SSEError]:
    """httpx2's exceptions do not derive from httpx's, and its users catch its own."""
    if library is httpx:
        return SSEError
    return type("SSEError", (SSEError, library.TransportError), {})


class EventSource(Generic[_ResponseT]):
    """The events of a streamed response."""

    def __init__(self, response: _ResponseT) -> None:
        self._response = response

    @property
    def response(self) -> _ResponseT:
        """The httpx or httpx2 response."""
        return self._response

    def iter_sse(self) -> Iterator[ServerSentEvent]:
        """Yield the events as they arrive."""
        feed = self._new_parser()
        try:
            for chunk in self._response.iter_bytes():
                yield from feed(chunk)
        except LimitError as error:
            yield from error.events
            raise self._error(error.message) from error

    async def aiter_sse(self) -> AsyncGenerator[ServerSentEvent, None]:
        """`iter_sse` for an async response."""
        feed = self._new_parser()
        chunks = cast(AsyncGenerator[bytes, None], self._response.aiter_bytes())
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    for event in feed(chunk):
                        yield event
        except LimitError as error:
            for event in error.events:
                yield event
            raise self._error(error.message) from error

    def _new_parser(self) -> Callable[[bytes], list[Any]]:
        self._check_content_type()
        parser = Parser()
        parser._yield_every_block(ServerSentEvent)
        return parser.feed

    def _check_content_type(self) -> None:
        media_type = self._response.headers.get("content-type", "").partition(";")[0]
        if "text/event-stream" not in media_type.lower():
            raise self._error(f"expected the Content-Type 'text/event-stream', got {media_type!r}")

    def _error(self, message: str) -> SSEError:
        return _error_class(library_of(self._response))(message)


def _with_sse_headers(options: dict[str, Any]) -> dict[str, Any]:
    given = options.get("headers") or {}
    ours = {"Accept": "text/event-stream", "Cache-Control": "no-store"}
    # A dict stays one, since a client's subclass may look into it.
    if isinstance(given, dict):
        replaced = ("accept", "cache-control", b"accept", b"cache-control")
        kept = {name: value for name, value in given.items() if name.lower() not in replaced}
        return options | {"headers": kept | ours}
    headers = httpx.Headers(getattr(given, "raw", given))
    headers.update(ours)
    return options | {"headers": headers.raw}


@contextmanager
def connect_sse(
    client: _Client[_ResponseT], method: str, url: str, **kwargs: Any
) -> Iterator[EventSource[_ResponseT]]:
    """Make a request for an event stream. `kwargs` go to `client.stream`."""
    with client.stream(method, url, **_with_sse_headers(kwargs)) as response:
        yield EventSource(response)


@asynccontextmanager
async def aconnect_sse(
    client: _AsyncClient[_ResponseT], method: str, url: str, **kwargs: Any
) -> AsyncIterator[EventSource[_ResponseT]]:
    """`connect_sse` for an async client."""
    async with client.stream(method, url, **_with_sse_headers(kwargs)) as response:
        yield EventSource(response)
