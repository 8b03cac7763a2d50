"""What the blocking and the async wire share. A wire carries the bytes of one connection.

Deadlines are times on `time.monotonic`. Bytes that have arrived are delivered before any deadline,
close or fault is reported.
"""

import os
import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

from .refusal import is_refusal
from .tls import Tls

READ_SIZE = 64 << 10
#: How long one of a host's addresses is tried alone, as RFC 8305 advises.
NEXT_ADDRESS_DELAY = 0.25


class Expired(Exception):
    """A deadline passed."""

    def __init__(self) -> None:
        super().__init__("timed out")


class Broken(Exception):
    """The network or TLS failed, or the connection was aborted."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.__cause__ = cause


def deadline_after(timeout: float | None) -> float:
    return inf if timeout is None else monotonic() + timeout


def poller(descriptor: int, *, for_writing: bool = False) -> Callable[[float], object]:
    """A function that waits so many milliseconds for a socket, and is true if it is ready."""
    if hasattr(select, "poll"):
        poll = select.poll()
        poll.register(descriptor, select.POLLOUT if for_writing else select.POLLIN)
        return poll.poll
    # Windows has only select, which elsewhere refuses high descriptors.
    readers, writers = ([], [descriptor]) if for_writing else ([descriptor], [])
    return lambda milliseconds: any(select.select(readers, writers, [], milliseconds / 1000))


def hang_up(sock: Any) -> None:
    """Tell the peer at once. Closing does not, while a forked child has a copy of the socket."""
    with suppress(OSError):
        try:
            sock.shutdown(socket.SHUT_RDWR)
        except TypeError:  # uvloop refuses this on its own socket object.
            with sock.dup() as copy:
                copy.shutdown(socket.SHUT_RDWR)


class BaseWire:
    __slots__ = ("_process", "ending", "socket", "tls")

    def __init__(self) -> None:
        self.socket: Any = None
        self.tls: Tls | None = None
        #: Why no more will come: `EOFError` if the peer closed, or else a fault.
        self.ending: Exception | None = None
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this came through a fork, so that its socket is still the parent's to use."""
        return self._process != os.getpid()

    def get_extra_info(self, info: str) -> Any:
        """What httpcore's network streams say about themselves."""
        if info == "ssl_object":
            return self.tls and self.tls.session
        if self.socket is not None and info in ("client_addr", "server_addr"):
            return self._address(is_peers=info == "server_addr")
        return self.socket if info == "socket" else None

    def start_of(self, data: bytes, size: int) -> bytes:
        """Return the start of what was just received, and keep the rest for the next time."""
        if size < len(data):
            self.unread(data[size:])
        return data[:size]

    def unread(self, data: bytes) -> None:
        raise NotImplementedError

    def _address(self, is_peers: bool) -> Any:
        return self.socket.getpeername() if is_peers else self.socket.getsockname()

    def _add_tls(self, context: ssl.SSLContext, hostname: str | None, early: object) -> Tls:
        # Whoever sent these would otherwise be taken for the server that TLS vouches for.
        if early:
            raise Broken(ssl.SSLError("bytes arrived before the TLS handshake"))
        self.tls = Tls(context, hostname and hostname.strip("[]"), self.tls)
        return self.tls

    def _last_read(self, ending: Exception) -> bytes:
        if isinstance(ending, EOFError):
            return b""
        raise Broken(ending)

    def _check_writable(self) -> None:
        """A peer that has stopped writing may still be reading."""
        if not isinstance(self.ending, EOFError):
            self._check_open()

    def _check_not_refused(self, received: bytes) -> None:
        if is_refusal(received, is_all=self.ending is not None or len(received) >= READ_SIZE):
            raise Broken(ConnectionAbortedError("the server refused the rest"))

    def _check_open(self) -> None:
        if isinstance(self.ending, EOFError):
            raise Broken(ConnectionResetError("the server closed the connection"))
        if self.ending is not None:
            raise Broken(self.ending)
