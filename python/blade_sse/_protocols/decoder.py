"""The interface that the three decoders share."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from .._exceptions import LimitError
from .._framing import FrameReader, Schema
from .._framing.checks import Chunk, check_chunks
from .model import Model, ResultT

EventT = TypeVar("EventT")


class Decoder(FrameReader, Generic[EventT, ResultT]):
    """The base of the three decoders. Each reads one stream or one JSON reply, and does no I/O.

    Args:
        frames: Whether to yield each frame's whole JSON too, as a `Frame`.
        max_event_size: The most bytes that one event or one JSON reply may have.
        max_output_size: The most bytes of output to keep.
        mask: A function that takes credentials out of the server's error messages.
    """

    def __init__(self, model: Model[ResultT], schema: Schema) -> None:
        self._model = model
        self._result: ResultT | None = None
        self._attach(model, schema, model.max_event_size)

    if TYPE_CHECKING:
        # These come from the backend, so that a chunk of plain deltas runs no Python at all.
        def feed(self, chunk: Chunk, /) -> list[EventT]: ...
        def flush(self) -> list[EventT]: ...

    @property
    def has_output(self) -> bool:
        """Whether any text, reasoning or tool output has come."""
        return self._model.output.has_begun

    def close(self, *, stopped: bool = False, broken: str | None = None) -> ResultT:
        """End the input and return the result. Later calls return the same one.

        Pass `stopped` if you chose to stop reading, or `broken` with the reason if you had to.
        """
        if self._result is None:
            self._last_events()
            self._result = self._model.result(stopped, broken)
        return self._result

    def iter_events(self, chunks: Iterable[Chunk]) -> Iterator[EventT]:
        """Yield every event of a stream, the last ones too. Then `close()` gives the result."""
        try:
            for chunk in check_chunks(chunks):
                yield from self.feed(chunk)
            yield from self.flush()
        except Exception as error:
            yield from self._events_before(error)
            raise

    async def aiter_events(self, chunks: AsyncIterable[Chunk]) -> AsyncIterator[EventT]:
        """`iter_events` for an async iterable."""
        try:
            async for chunk in chunks:
                for event in self.feed(chunk):
                    yield event
            for event in self.flush():
                yield event
        except Exception as error:
            for event in self._events_before(error):
                yield event
            raise

    def read(self, chunks: Iterable[Chunk]) -> ResultT:
        """Absorb a whole stream and return its result."""
        for chunk in check_chunks(chunks):
            self.absorb(chunk)
        return self.close()

    async def aread(self, chunks: AsyncIterable[Chunk]) -> ResultT:
        """`read` for an async iterable."""
        async for chunk in chunks:
            self.absorb(chunk)
        return self.close()

    def _events_before(self, error: Exception) -> list[EventT]:
        return (error.events if isinstance(error, LimitError) else []) + self._last_events()

    def _last_events(self) -> list[EventT]:
        try:
            return self.flush()
        except LimitError as error:
            return error.events
