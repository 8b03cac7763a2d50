"""The async loop around a `Call`."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
import anyio.lowlevel
import httpx

from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .._results import ResultError
from .._transport import AsyncExchange
from .base_stream import BaseStream, answer_text
from .call import Call
from .logs import masking_logs
from .own_async_client import OwnAsyncClientExchange
from .receiver import Wanted
from .state import BODY_STATES, FINISHED, NEW, READING, RESTING

Exchange = AsyncExchange | OwnAsyncClientExchange

#: How long another thread waits for the event loop to act on its stop, before `result` gives up.
_LONGEST_WAIT_FOR_LOOP = 5


class AsyncStream(BaseStream[EventT, ResultT]):
    """One call's events. Entering `async with` sends the request, and leaving it frees the
    connection."""

    def __init__(
        self,
        call: Call[EventT, ResultT],
        new_exchange: Callable[[httpx.Request], Awaitable[Exchange]],
        open_streams: "set[AsyncStream[Any, Any]]",
    ) -> None:
        super().__init__(call)
        self._new_exchange = new_exchange
        self._open_streams = open_streams
        self._exchange: Exchange | None = None
        self._items: AsyncGenerator[Any, None] | None = None
        self._text: AsyncGenerator[str, None] | None = None
        self._resting: anyio.CancelScope | None = None
        #: The event loop, or trio's token for it, and its thread.
        self._loop: Any = None
        self._loop_thread: int | None = None

    async def __aenter__(self) -> "AsyncStream[EventT, ResultT]":
        await self._open()
        self._items = self._items or self._read()
        return self

    async def __aexit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        generators, self._text, self._items = (self._text, self._items), None, None
        await self.aclose()
        for generator in filter(None, generators):
            # One that another task is running will end by itself.
            with suppress(RuntimeError):
                await generator.aclose()
        if exception_type is None:
            self._call.raise_if_unsaved()

    def __aiter__(self) -> AsyncIterator[EventT]:
        return self._iterate("events")

    def aiter_text(self) -> AsyncIterator[str]:
        """Yield just the pieces of the result's `text`."""
        text = self._read_text()
        self._text = text if self._items else None
        return text

    def aiter_bytes(self) -> AsyncIterator[bytes]:
        """Yield the body as it arrives, in place of its events. The result is still built."""
        return self._iterate("bytes")

    async def read(self) -> ResultT:
        """Read the rest, making no events, and return the result."""
        async for _ in self._iterate("nothing"):
            pass
        return self.result

    def stop(self) -> None:
        """Stop reading and free the connection. Any task, thread or signal handler may call it."""
        self._call.stop()
        if self._call.state is not FINISHED:
            self._call_in_loop(self._interrupt)

    async def aclose(self) -> None:
        """`stop()`, and wait until the connection is released."""
        self._call.stop()
        self._open_streams.discard(self)
        if self._resting is not None:
            self._resting.cancel()
        exchange, self._exchange = self._exchange, None
        try:
            self._call.finish()
        finally:
            if exchange is not None:
                await exchange.aclose()

    def _iterate(self, wanted: Wanted) -> AsyncIterator[Any]:
        self._call.want(wanted)
        # Outside a with block the loop owns the generator, so leaving the loop stops the stream.
        return self._items or self._read()

    def _call_in_loop(self, function: Callable[[], None]) -> bool:
        """Return false if there is no loop to call it."""
        is_asyncio = isinstance(self._loop, asyncio.AbstractEventLoop)
        with suppress(RuntimeError):
            if self._loop is not None:
                (self._loop.call_soon_threadsafe if is_asyncio else self._loop.run_sync_soon)(
                    function
                )
                return True
        return False

    def _finish(self) -> None:
        # The loop calls things in order, so it has finished the call by the time it sets this.
        acted = threading.Event()
        if self._loop_thread != threading.get_ident() and self._call_in_loop(self._interrupt):
            self._call_in_loop(acted.set)
            acted.wait(_LONGEST_WAIT_FOR_LOOP)
        else:
            self._call.finish()

    def _interrupt(self) -> None:
        self._open_streams.discard(self)
        if self._resting is not None:
            self._resting.cancel()
        if self._exchange is not None:
            self._exchange.abort()
        self._call.finish()

    async def _open(self) -> None:
        call = self._call
        if call.state is NEW:
            self._loop, self._loop_thread = _current_loop(), threading.get_ident()
            self._open_streams.add(self)
            try:
                with masking_logs(call.secrets):
                    await self._send()
                if self._exchange is not None and call.may_be_refused:
                    await self._read_until_known(self._exchange)
            except BaseException:
                await self.aclose()
                raise
            if call.state not in BODY_STATES:
                await self.aclose()
        if call.failure:
            raise call.failure

    async def _send(self) -> None:
        call = self._call
        while call.begin_attempt():
            self._exchange = exchange = await self._new_exchange(call.request)
            try:
                call.begin_reply(await exchange.send(call.clock.deadline()))
            except call.network_errors as error:
                call.fail_attempt(error)
            if call.state is not READING:
                await exchange.aclose()
            if call.state is RESTING:
                with anyio.CancelScope() as self._resting:
                    await anyio.sleep(call.rest)

    async def _read_until_known(self, exchange: Exchange) -> None:
        """Read until the reply is known to be a stream, or to its end if it is none."""
        call = self._call
        try:
            while call.may_be_refused:
                chunk = b"" if call.has_backlog else await exchange.read(call.clock.deadline())
                call.receive(chunk)
        except call.network_errors as error:
            call.break_off(error)

    async def _read(self) -> AsyncGenerator[Any, None]:
        await self._open()
        call, exchange = self._call, self._exchange
        call.clock.resume()
        try:
            while exchange is not None and call.state in BODY_STATES:
                if items := call.take():
                    for item in items:
                        yield item
                    call.clock.resume()
                elif call.has_backlog:
                    call.receive(b"")
                else:
                    if call.can_sleep_through:
                        await exchange.pour(call.absorb, call.clock.deadline())
                    next_piece, deadline = exchange.next_piece, call.clock.deadline()
                    while call.state in BODY_STATES:
                        chunk = await next_piece(deadline) or await exchange.read(deadline)
                        if not (events := call.receive(chunk)):
                            break
                        for event in events:
                            yield event
                        deadline = call.clock.restart()
        except call.network_errors as error:
            call.break_off(error)
        finally:
            await self.aclose()
        for item in call.take():
            yield item
        call.raise_if_bad()

    async def _read_text(self) -> AsyncGenerator[str, None]:
        try:
            async for event in self:
                if text := answer_text(event):
                    yield text
        except ResultError:
            if text := self._text_of_other_choice():
                yield text
            raise
        if text := self._text_of_other_choice():
            yield text


def _current_loop() -> object:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return anyio.lowlevel.current_token().native_token
