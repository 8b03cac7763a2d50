"""The blocking loop around a `Call`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import httpx

from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .._results import ResultError
from .._transport import SyncExchange
from .base_stream import BaseStream, answer_text
from .call import Call
from .logs import masking_logs
from .own_client import OwnClientExchange
from .receiver import Wanted
from .state import BODY_STATES, NEW, RESTING, SENDING

Exchange = SyncExchange | OwnClientExchange


class Stream(BaseStream[EventT, ResultT]):
    """One call's events. Entering `with` sends the request, and leaving it frees the connection."""

    def __init__(
        self,
        call: Call[EventT, ResultT],
        new_exchange: Callable[[httpx.Request], Exchange],
        open_streams: "set[Stream[Any, Any]]",
    ) -> None:
        super().__init__(call)
        self._new_exchange = new_exchange
        self._open_streams = open_streams
        self._exchange: Exchange | None = None
        self._items: Iterator[Any] | None = None
        #: `stop` puts something here to end a rest. A signal handler can do that safely.
        self._stops: SimpleQueue[None] = SimpleQueue()
        #: Held while the connection or the decoder is in use. A signal handler can take it again.
        self._busy = threading.RLock()

    def __enter__(self) -> "Stream[EventT, ResultT]":
        self._open()
        self._items = self._items or self._read()
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._items = None
        self._close()
        if exception_type is None:
            self._call.raise_if_unsaved()

    def __iter__(self) -> Iterator[EventT]:
        return self._iterate("events")

    def iter_text(self) -> Iterator[str]:
        """Yield just the pieces of the result's `text`."""
        try:
            yield from filter(None, map(answer_text, self))
        except ResultError:
            yield from filter(None, [self._text_of_other_choice()])
            raise
        yield from filter(None, [self._text_of_other_choice()])

    def iter_bytes(self) -> Iterator[bytes]:
        """Yield the body as it arrives, in place of its events. The result is still built."""
        return self._iterate("bytes")

    def read(self) -> ResultT:
        """Read the rest, making no events, and return the result."""
        for _ in self._iterate("nothing"):
            pass
        return self.result

    def stop(self) -> None:
        """Stop reading and free the connection. Any thread or signal handler may call this."""
        self._call.stop()
        self._stops.put(None)
        if exchange := self._exchange:
            exchange.abort()
        # A thread that is busy with the stream will find it stopped, and free the connection.
        if self._busy.acquire(blocking=False):
            try:
                self._free_connection()
            finally:
                self._busy.release()

    def _iterate(self, wanted: Wanted) -> Iterator[Any]:
        self._call.want(wanted)
        # Outside a with block the loop owns the generator, so leaving the loop stops the stream.
        return self._items or self._read()

    def _free_connection(self) -> None:
        self._open_streams.discard(self)
        if self._exchange is not None:
            self._exchange.close()

    def _finish(self) -> None:
        with self._busy:
            self._free_connection()
            self._call.finish()

    def _close(self) -> None:
        self.stop()
        self._finish()

    def _open(self) -> None:
        call = self._call
        if call.state is NEW:
            self._open_streams.add(self)
            try:
                with self._busy, masking_logs(call.secrets):
                    self._send()
                while call.may_be_refused:
                    self._read_once(call.clock.deadline())
            except BaseException:
                self._close()
                raise
            if call.state not in BODY_STATES:
                self._finish()
        if call.failure:
            raise call.failure

    def _send(self) -> None:
        call = self._call
        while call.begin_attempt():
            self._exchange = exchange = self._new_exchange(call.request)
            try:
                # A stop that came just now had no exchange to abort.
                if call.state is SENDING:
                    call.begin_reply(exchange.send(call.clock.deadline()))
            except call.network_errors as error:
                call.fail_attempt(error)
            if call.state is RESTING:
                exchange.close()
                with suppress(Empty):
                    self._stops.get(timeout=call.rest)

    def _read_once(self, deadline: float) -> list[Any]:
        call, exchange = self._call, self._exchange
        with self._busy:
            try:
                if exchange is not None and call.state in BODY_STATES:
                    return call.receive(b"" if call.has_backlog else exchange.read(deadline))
            except call.network_errors as error:
                call.break_off(error)
        return []

    def _read(self) -> Iterator[Any]:
        self._open()
        call = self._call
        call.clock.resume()
        try:
            while call.state in BODY_STATES:
                if items := call.take():
                    yield from items
                    call.clock.resume()
                deadline = call.clock.deadline()
                while events := self._read_once(deadline):
                    yield from events
                    deadline = call.clock.restart()
        except BaseException:
            self._close()
            raise
        self._finish()
        yield from call.take()
        call.raise_if_bad()
