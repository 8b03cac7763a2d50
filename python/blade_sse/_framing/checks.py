"""Input checks and errors that both backends share."""

import sys
from collections.abc import Iterable
from typing import Any

from .._exceptions import LimitError

Chunk = bytes | bytearray | memoryview

MAX_EVENT_SIZE = 64 << 20


def copy_buffer(chunk: Chunk) -> bytes:
    try:
        return memoryview(chunk).tobytes()
    except TypeError:
        advice = ": pass the raw bytes, not decoded text" if isinstance(chunk, str) else ""
        raise TypeError(
            f"a chunk must be bytes, bytearray or memoryview, not {type(chunk).__name__}{advice}"
        ) from None


def check_chunks(chunks: Iterable[Chunk]) -> Iterable[Chunk]:
    """Treat a whole body as one chunk, where iterating over it would give integers."""
    return (chunks,) if isinstance(chunks, Chunk) else chunks


def size_limit(setting: str, size: int) -> int:
    if not isinstance(size, int):
        raise TypeError(f"{setting} must be a number of bytes, not {type(size).__name__}")
    if size < 1:
        raise ValueError(f"{setting} must be positive, not {size}")
    return size if size < sys.maxsize else sys.maxsize


def event_too_large(limit: int, events: list[Any]) -> LimitError:
    error = LimitError(f"an event is larger than max_event_size ({limit} bytes)")
    error.events = events
    return error
