"""Bytes to events, on whichever backend is there."""

import gc
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator

from .._backend import BACKEND
from .._exceptions import LimitError
from .checks import MAX_EVENT_SIZE, Chunk, check_chunks
from .event import ServerSentEvent

if BACKEND == "rust":
    from .._native import FrameReader, Parser, Schema, drop_spare_events

    # Rust keeps a few spent events to use again, which must not hide a cycle from the collector.
    gc.callbacks.append(drop_spare_events)
else:
    from .fallback import FrameReader, Parser, Schema

__all__ = ["FrameReader", "Parser", "Schema", "aiter_events", "iter_events"]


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
