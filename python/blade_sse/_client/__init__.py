"""The clients. A `Call` holds one call's state and does no I/O. A stream is the loop around it."""

from .async_stream import AsyncStream
from .clients import AsyncClient, Client
from .deadlines import Timeouts
from .sync_stream import Stream

__all__ = ["AsyncClient", "AsyncStream", "Client", "Stream", "Timeouts"]
