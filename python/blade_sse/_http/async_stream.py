"""The async loop around an `Exchange`."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from time import monotonic
from typing import TYPE_CHECKING, Any

import anyio
import anyio.lowlevel

from .._errors import StreamError
from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .aiohttp_body import AiohttpBody
from .async_body import AsyncBody, PortableBody
from .base_stream import BaseStream, answer_text
from .exchange import Exchange, http_errors

if TYPE_CHECKING:
    from .base_client import HTTPClient


def _thread_safe_scheduler() -> Callable[[Callable[[], None]], object]:
    token: Any = anyio.lowlevel.current_token().native_token
    is_asyncio = isinstance(token, asyncio.AbstractEventLoop)
    return token.call_soon_threadsafe if is_asyncio else token.run_sync_soon  # type: ignore[no-any-return]


class AsyncStream(BaseStream[EventT, ResultT]):
    """One call's events. Entering `async with` sends the request; leaving it frees the socket."""

    def __init__(
        self,
        exchange: Exchange[EventT, ResultT],
        http: HTTPClient,
        open_streams: set[AsyncStream[Any, Any]],
    ) -> None:
        super().__init__(exchange)
        self._http = http
        self._open_streams = open_streams
        self._body: AsyncBody | None = None
        self._sending: anyio.CancelScope | None = None
        self._loop_thread: int | None = None
        #: Tells a thread that called `stop()` when the loop has acted on it.
        self._interrupted: threading.Event | None = None
        self._events: AsyncGenerator[EventT, None] | None = None
        self._text: AsyncGenerator[str, None] | None = None

    async def __aenter__(self) -> AsyncStream[EventT, ResultT]:
        await self._open()
        self._events = self._events or self._read()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> AsyncIterator[EventT]:
        # Outside a with block the loop owns the generator, so leaving the loop stops the stream.
        return self._events or self._read()

    def aiter_text(self) -> AsyncIterator[str]:
        """Yield just the pieces of the result's `text`."""
        text = self._read_text()
        self._text = text if self._events else None
        return text

    async def read(self) -> ResultT:
        """Read the rest, making no events, and return the result."""
        self._exchange.drop_events()
        async for _ in self:
            pass
        return self.result

    def stop(self) -> None:
        """Stop reading and free the connection. Any task or thread may call this."""
        self._exchange.stop()
        if self._loop_thread in (None, threading.get_ident()):
            self._interrupt()
        elif not self._exchange.is_finished:
            self._interrupted = self._interrupted or threading.Event()
            self._call_in_loop(self._interrupt)

    async def aclose(self) -> None:
        """`stop()`, and wait until the connection is released."""
        generators, self._text, self._events = (self._text, self._events), None, None
        self._exchange.stop()
        await self._release()
        for generator in filter(None, generators):
            # One that another task is running will end by itself.
            with contextlib.suppress(RuntimeError):
                await generator.aclose()

    def _settle(self) -> None:
        if self._loop_thread in (None, threading.get_ident()):
            self._exchange.finish()
        elif self._interrupted is not None and self._exchange.result is None:
            self._interrupted.wait(5)

    def _interrupt(self) -> None:
        if self._sending is not None:
            self._sending.cancel()
        if self._body is not None:
            self._body.abort()
        self._exchange.finish()
        if self._interrupted is not None:
            self._interrupted.set()

    async def _release(self) -> None:
        self._open_streams.discard(self)
        try:
            self._interrupt()
        finally:
            body, self._body = self._body, None
            if body is not None:
                await body.aclose()

    async def _open(self) -> None:
        exchange = self._exchange
        if not self._should_send():
            return
        self._loop_thread = threading.get_ident()
        self._call_in_loop = _thread_safe_scheduler()
        self._open_streams.add(self)
        try:
            exchange.start()
            await self._send()
            if self._body is not None and not exchange.is_event_stream:
                exchange.last_events = [event async for event in self._read(check=False)]
        except BaseException:
            await self.aclose()
            raise
        if exchange.halted:
            await self._release()
        if exchange.failure:
            raise exchange.failure

    async def _send(self) -> None:
        exchange = self._exchange
        # Cancelling does the timing. A timeout in httpx would end a whole HTTP/2 connection.
        exchange.request.extensions["timeout"]["read"] = None
        error = None
        with anyio.move_on_after(exchange.deadlines.next()[0]) as self._sending:
            try:
                response = await self._http.send(exchange.request, stream=True)
            except http_errors("RequestError") as raised:
                error = raised
            else:
                self._sending = None
                body = response.stream
                self._body = body if isinstance(body, AiohttpBody) else PortableBody(response)
                exchange.begin(response)
                self._body.watch(exchange)
                return
        self._sending = None
        exchange.no_reply(error)

    async def _read(self, check: bool = True) -> AsyncGenerator[EventT, None]:
        await self._open()
        exchange = self._exchange
        try:
            if (body := self._body) is not None:
                deadlines, receive, read = exchange.deadlines, exchange.receive, body.read
                while not exchange.halted:
                    deadlines.waiting_since = monotonic()
                    try:
                        chunk = b"" if exchange.has_backlog else await read()
                    except Exception as error:
                        exchange.broke(error)
                        break
                    if exchange.is_finished or not (chunk or exchange.has_backlog):
                        break
                    for event in receive(chunk):
                        yield event
        except BaseException:
            exchange.stop()
            raise
        finally:
            await self._release()
        events, exchange.last_events = exchange.last_events, []
        for event in events:
            yield event
        if check:
            exchange.check()

    async def _read_text(self) -> AsyncGenerator[str, None]:
        try:
            async for event in self:
                if text := answer_text(event):
                    yield text
        except StreamError:
            if text := self._text_of_other_choice():
                yield text
            raise
        if text := self._text_of_other_choice():
            yield text
