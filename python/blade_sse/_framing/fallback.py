"""The pure-Python backend: the interface of `blade_sse._native`, with no shortcut."""

from threading import Lock
from typing import Any, NoReturn

from .checks import MAX_EVENT_SIZE, Chunk, copy_buffer, event_too_large, size_limit
from .contract import HEARTBEAT, Attribute, Fields, Model
from .event import ServerSentEvent
from .tokenizer import Tokenizer


class _Uncopyable:
    """A copy would share its tokenizer. The Rust classes refuse in the same way."""

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle {type(self).__name__!r} object")


class Parser(_Uncopyable):
    """An incremental WHATWG event-stream parser.

    It raises `LimitError` for an event of more than `max_event_size` bytes. After
    reconnecting, pass the old parser's `last_event_id`, which lasts until the server sets another.
    """

    def __init__(self, max_event_size: int = MAX_EVENT_SIZE, *, last_event_id: str = "") -> None:
        self.__tokenizer = Tokenizer(size_limit("max_event_size", max_event_size))
        if not isinstance(last_event_id, str | None):
            raise TypeError(f"last_event_id must be a str, not {type(last_event_id).__name__}")
        self.__last_id = last_event_id or ""
        self.__event_class = ServerSentEvent
        self.__needs_data = True

    @property
    def last_event_id(self) -> str:
        """The id to send as `Last-Event-ID` when reconnecting."""
        return self.__last_id

    @property
    def retry(self) -> int | None:
        """The latest reconnection time that the server sent, in milliseconds."""
        return self.__tokenizer.retry

    def feed(self, chunk: Chunk, /) -> list[ServerSentEvent]:
        """Return the events that this chunk completes."""
        events = []
        for block in self.__tokenizer.feed(chunk if type(chunk) is bytes else copy_buffer(chunk)):
            if not isinstance(block, tuple):
                continue
            name, data, new_id, retry = block
            if new_id is not None:
                self.__last_id = new_id.decode("utf-8", "replace")
            if data is not None or (
                not self.__needs_data and (name or new_id or retry is not None)
            ):
                kind = name.decode("utf-8", "replace") if name else None
                text = data.decode("utf-8", "replace") if data else None
                events.append(self.__event_class(kind, text, self.__last_id, retry))
        if self.__tokenizer.too_large:
            raise event_too_large(self.__tokenizer.max_event_size, events)
        return events

    def _yield_every_block(self, event_class: type[ServerSentEvent]) -> None:
        """Make events of this class, and also one for a block that sets a field but no data."""
        self.__event_class, self.__needs_data = event_class, False


class Schema:
    """The fields that a model reads. Only Rust has a use for them."""

    def __init__(self, fields: Fields | Attribute) -> None:
        pass

    def record_of(self, data: bytes) -> Any:
        """The record of a frame that the model has already looked at whole, or None."""


class FrameReader(_Uncopyable):
    """The base class of the decoders, which hands every frame to the model."""

    def _attach(self, model: Model, schema: Schema, max_event_size: int) -> None:
        self.__model = model
        self.__tokenizer = Tokenizer(max_event_size)
        self.__in_use = Lock()
        #: Chunks go straight to the tokenizer. While they do not, the model is asked about each.
        self.__is_streaming = False
        self.__frames = self.__heartbeats = 0

    @property
    def frame_count(self) -> int:
        """How many frames have come, heartbeats aside."""
        return self.__frames - self.__heartbeats

    @property
    def finished(self) -> bool:
        """Whether the stream has said its last word, so that reading can stop."""
        return self.__model.is_finished()

    def feed(self, chunk: Chunk, /) -> list[Any]:
        """Read a chunk and return the events that it completes."""
        return self.__read(chunk, wants_events=True)

    def absorb(self, chunk: Chunk, /) -> None:
        """Read a chunk into the result without making events."""
        self.__read(chunk, wants_events=False)

    def flush(self) -> list[Any]:
        """End the input and return the last events."""
        self.__borrow()
        try:
            self.__is_streaming = False
            name, data, stray_line = self.__tokenizer.finish()
            self.__tokenizer = Tokenizer(0)
            return self.__model.finish(
                self.__frames + 1, name.decode("utf-8", "replace"), data, stray_line
            )
        finally:
            self.__in_use.release()

    def __borrow(self) -> None:
        if not self.__in_use.acquire(blocking=False):
            raise RuntimeError("Already borrowed")

    def __read(self, chunk: Chunk, wants_events: bool) -> list[Any]:
        data: bytes | None = chunk if type(chunk) is bytes else copy_buffer(chunk)
        self.__borrow()
        try:
            if data is not None and not self.__is_streaming:
                data = self.__model.admit(data)
                self.__is_streaming = data is not None
            return [] if data is None else self.__hand_over(data, wants_events)
        finally:
            self.__in_use.release()

    def __hand_over(self, chunk: bytes, wants_events: bool) -> list[Any]:
        model, events = self.__model, self.__model.output.events
        try:
            for block in self.__tokenizer.feed(chunk):
                if not isinstance(block, tuple):
                    model.read_stray_line(block)
                    continue
                name, data, _, _ = block
                if name or data is not None:
                    self.__frames += 1
                    event_name = name.decode("utf-8", "replace")
                    reading = model.read(self.__frames, event_name, bytes(data or b""))
                    self.__heartbeats += reading is HEARTBEAT
                    model.output.writes.clear()
            if self.__tokenizer.too_large:
                raise event_too_large(self.__tokenizer.max_event_size, [])
            return events.copy() if wants_events else []
        except BaseException as error:
            self.__is_streaming = False
            model.halt(error, events.copy() if wants_events else [])
            raise
        finally:
            events.clear()
