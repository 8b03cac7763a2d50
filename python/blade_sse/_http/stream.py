"""The blocking loop around an `Exchange`."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator
from time import monotonic
from typing import TYPE_CHECKING

from .._errors import StreamError
from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .base_stream import BaseStream, answer_text
from .body import Body, SocketTimeouts, body_of
from .exchange import Exchange, http_errors
from .head import PendingHead
from .watchdog import Watchdog

if TYPE_CHECKING:
    from .base_client import HTTPClient


class Stream(BaseStream[EventT, ResultT]):
    """One call's events. Entering `with` sends the request; leaving it frees the socket."""

    def __init__(
        self,
        exchange: Exchange[EventT, ResultT],
        http: HTTPClient,
        watchdog: Watchdog,
        owns_http: bool,
    ) -> None:
        super().__init__(exchange)
        self._http = http
        self._watchdog = watchdog
        self._owns_http = owns_http
        self._head = PendingHead()
        self._body: Body | None = None
        self._events: Generator[EventT, None, None] | None = None
        # Held by whichever thread is using the socket and the decoder.
        self._busy = threading.Lock()

    def __enter__(self) -> Stream[EventT, ResultT]:
        self._open()
        self._events = self._events or self._read()
        return self

    def __exit__(self, *_: object) -> None:
        self._events = None
        self.stop()
        self._settle()

    def __iter__(self) -> Iterator[EventT]:
        # Outside a with block the loop owns the generator, so leaving the loop stops the stream.
        return self._events or self._read()

    def iter_text(self) -> Iterator[str]:
        """Yield just the pieces of the result's `text`."""
        try:
            yield from filter(None, map(answer_text, self))
        except StreamError:
            yield from filter(None, [self._text_of_other_choice()])
            raise
        yield from filter(None, [self._text_of_other_choice()])

    def read(self) -> ResultT:
        """Read the rest, making no events, and return the result."""
        self._exchange.drop_events()
        for _ in self:
            pass
        return self.result

    def stop(self) -> None:
        """Stop reading and free the connection. Any thread may call this."""
        self._exchange.stop()
        self._head.abort()
        if body := self._body:
            body.abort()
        if self._busy.acquire(blocking=False):
            try:
                self._finish()
            finally:
                self._busy.release()

    def _settle(self) -> None:
        with self._busy:
            self._finish()

    def _finish(self) -> None:
        body, self._body = self._body, None
        try:
            self._watchdog.forget(self._exchange)
            if body is not None:
                body.close()
        finally:
            self._exchange.finish()

    def _open(self) -> None:
        exchange = self._exchange
        if not self._should_send():
            return
        try:
            exchange.start()
            self._send()
            if self._body is not None and not exchange.is_event_stream:
                exchange.last_events += list(self._read_body())
        except BaseException:
            self.stop()
            raise
        if exchange.halted or not exchange.is_event_stream:
            self._settle()
        if exchange.failure:
            raise exchange.failure

    def _send(self) -> None:
        exchange = self._exchange
        exchange.request.extensions["timeout"] = SocketTimeouts(
            exchange.request.extensions["timeout"]
        )
        if self._owns_http:
            self._head.wait_for(exchange.request)
        self._watchdog.watch(exchange, self._head)
        try:
            response = self._http.send(exchange.request, stream=True)
        except http_errors("RequestError") as error:
            exchange.no_reply(error)
            return
        finally:
            self._head.release()
        with self._busy:
            self._body = body_of(response)
            exchange.begin(response)
            self._watchdog.watch(exchange, self._body)

    def _read(self) -> Generator[EventT, None, None]:
        self._open()
        try:
            yield from self._read_body()
        except BaseException:
            self.stop()
            raise
        self._settle()
        events, self._exchange.last_events = self._exchange.last_events, []
        yield from events
        self._exchange.check()

    def _read_body(self) -> Iterator[EventT]:
        if (body := self._body) is None:
            return
        exchange, chunks, busy = self._exchange, body.chunks, self._busy
        deadlines, receive = exchange.deadlines, exchange.receive
        while True:
            with busy:
                if exchange.halted:
                    return
                deadlines.waiting_since = monotonic()
                try:
                    chunk = b"" if exchange.has_backlog else next(chunks, None)
                except Exception as error:
                    exchange.broke(error)
                    return
                if chunk is None:
                    exchange.halted = True
                    return
                events = receive(chunk)
            yield from events
