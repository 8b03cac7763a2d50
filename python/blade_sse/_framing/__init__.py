"""Bytes to events, on whichever backend is there."""

from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator

from .._backend import BACKEND
from .._errors import LimitError
from .._events import ServerSentEvent
from .checks import MAX_EVENT_SIZE, Chunk, check_chunks

if BACKEND == "rust":
    from .._native import Parser, Pump, Schema, text_of
else:
    from .fallback import Parser, Pump, Schema, text_of

__all__ = ["Parser", "Pump", "Schema", "aiter_events", "iter_events", "text_of"]


def iter_events(
    chunks: Iterable[Chunk], *, max_event_size: int = MAX_EVENT_SIZE
) -> Iterator[ServerSentEvent]:
    """Yield the events in an iterable of bytes."""
    feed = Parser(max_event_size).feed
    try:
        for chunk in check_chunks(chunks):
            yield from feed(chunk)
    except LimitError as error:
        yield from error.events
        raise


async def aiter_events(
    chunks: AsyncIterable[Chunk], *, max_event_size: int = MAX_EVENT_SIZE
) -> AsyncGenerator[ServerSentEvent, None]:
    """Yield the events in an async iterable of bytes."""
    feed = Parser(max_event_size).feed
    try:
        async for chunk in chunks:
            for event in feed(chunk):
                yield event
    except LimitError as error:
        for event in error.events:
            yield event
        raise
