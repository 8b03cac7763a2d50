"""The pure-Python backend: the interface of `blade_sse._native`, with no shortcut."""

from __future__ import annotations

from threading import Lock
from typing import TYPE_CHECKING, Any

from .._events import ServerSentEvent
from .checks import MAX_EVENT_SIZE, Chunk, copy_buffer, event_too_large, size_limit
from .tokenizer import Tokenizer

if TYPE_CHECKING:
    from .._protocols.model import Model


class Parser:
    """An incremental WHATWG event-stream parser."""

    __module__ = "blade_sse"

    def __init__(self, max_event_size: int = MAX_EVENT_SIZE) -> None:
        self._tokenizer = Tokenizer(size_limit("max_event_size", max_event_size))
        self._last_event_id = ""

    @property
    def last_event_id(self) -> str:
        return self._last_event_id

    @property
    def retry(self) -> int | None:
        return self._tokenizer.retry

    def feed(self, chunk: Chunk, /) -> list[ServerSentEvent]:
        """Return the events that this chunk completes."""
        events = []
        tokenizer = self._tokenizer
        blocks = tokenizer.feed(chunk if type(chunk) is bytes else copy_buffer(chunk))
        for name, data, new_id, retry in blocks:
            if new_id is not None:
                self._last_event_id = new_id.decode("utf-8", "replace")
            if data is not None:
                # Filling the slots here takes half the time of calling __init__.
                event = object.__new__(ServerSentEvent)
                event.event = name.decode("utf-8", "replace") if name else "message"
                event.data = data.decode("utf-8", "replace")
                event.id = self._last_event_id
                event.retry = retry
                events.append(event)
        if tokenizer.too_large:
            raise event_too_large(tokenizer.max_event_size, events)
        return events


def text_of(buffer: bytearray) -> str:
    """The text in a model's buffer."""
    return buffer.decode()


class Schema:
    """The fields that a model reads. Only the shortcut has a use for them."""

    def __init__(self, roles: dict[tuple[str, ...], str]) -> None:
        pass


class Pump:
    """The base class of the decoders: hands every frame to the model."""

    @classmethod
    def _adopt_methods(cls) -> None:
        """Only native methods have anything to gain."""

    def _attach(self, model: Model[Any], schema: Schema, max_event_size: int) -> None:
        self.__model = model
        self.__tokenizer = Tokenizer(size_limit("max_event_size", max_event_size))
        self.__in_use = Lock()
        self.__halted = self.__flushed = False
        self._frame_count = 0

    def feed(self, chunk: Chunk, /) -> list[Any]:
        """Read a chunk and return the events that it completes."""
        events: list[Any] = []
        self.__read(chunk, events)
        return events

    def absorb(self, chunk: Chunk, /) -> None:
        """Read a chunk into the result without making events."""
        self.__read(chunk, None)

    def flush(self) -> list[Any]:
        """End the input and return the last events."""
        events: list[Any] = []
        self.__borrow()
        try:
            if not self.__flushed:
                self.__flushed = True
                name, data = (b"", None) if self.__halted else self.__tokenizer.finish()[:2]
                self.__tokenizer = Tokenizer(0)
                number = self._frame_count + 1
                self.__model.finish(number, name.decode("utf-8", "replace"), data, events)
        finally:
            self.__in_use.release()
        return events

    def __borrow(self) -> None:
        if not self.__in_use.acquire(False):
            raise RuntimeError("Already borrowed")

    def __read(self, chunk: Chunk, events: list[Any] | None) -> None:
        chunk = chunk if type(chunk) is bytes else copy_buffer(chunk)
        self.__borrow()
        try:
            if self.__halted or self.__flushed:
                raise self.__model.refusal()
            self.__hand_over(chunk, events)
        finally:
            self.__in_use.release()

    def __hand_over(self, chunk: bytes, events: list[Any] | None) -> None:
        try:
            for name, data, _, _ in self.__tokenizer.feed(chunk):
                if name or data is not None:
                    self._frame_count += 1
                    self.__model.read(
                        self._frame_count,
                        name.decode("utf-8", "replace"),
                        data or b"",
                        None,
                        [] if events is None else events,
                    )
            if self.__tokenizer.too_large:
                raise event_too_large(self.__tokenizer.max_event_size, [])
        except BaseException as error:
            self.__halted = True
            self.__model.halt(error, events or [])
            raise
