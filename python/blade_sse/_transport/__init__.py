"""An HTTP/1.1 transport for httpx and httpx2. It knows nothing of event streams.

httpx request ─► exchange ─► connection (httpcore) ─► wire ─► socket
"""

from .connection import Head
from .exchange import AsyncExchange, SyncExchange
from .libraries import library_of
from .transports import AsyncTransport, Transport
from .wire import hang_up

__all__ = [
    "AsyncExchange",
    "AsyncTransport",
    "Head",
    "SyncExchange",
    "Transport",
    "hang_up",
    "library_of",
]
