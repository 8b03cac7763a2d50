"""Connecting without blocking, so that a stop or a deadline can end it at any time."""

import os
import selectors
import socket
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from itertools import zip_longest
from math import inf
from time import monotonic
from typing import Any

from .wire import NEXT_ADDRESS_DELAY

#: One item of what `socket.getaddrinfo` returns.
Address = tuple[Any, ...]


def look_up(host: str, port: int) -> Future[list[Address]]:
    """A name look-up takes no timeout and cannot be interrupted, so another thread waits for it."""
    found: Future[list[Address]] = Future()

    def run() -> None:
        try:
            found.set_result(list(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))
        except Exception as error:
            found.set_exception(error)

    try:
        threading.Thread(target=run, name="blade-sse", daemon=True).start()
    except RuntimeError:  # No thread can be started, as at the interpreter's exit.
        run()
    return found


def _families_in_turn(addresses: list[Address]) -> list[Address]:
    """Where IPv6 is broken, an IPv4 address must not wait behind all the IPv6 ones."""
    by_family: dict[object, list[Address]] = {}
    for address in addresses:
        by_family.setdefault(address[0], []).append(address)
    return [address for turn in zip_longest(*by_family.values()) for address in turn if address]


class Dialer:
    """Tries each of a host's addresses while the earlier ones go on. The first to answer wins."""

    winner: socket.socket

    def __init__(self, addresses: list[Address]) -> None:
        self._untried = deque(_families_in_turn(addresses))
        self._attempts = selectors.DefaultSelector()
        self._next_start = 0.0
        self._error = OSError("the host has no address")

    def poll(self, milliseconds: float) -> bool:
        """Wait so long for a winner, and return whether there is one. Raise if none can come."""
        while self._untried and monotonic() >= self._next_start:
            self._start(self._untried.popleft())
        if not self._attempts.get_map():
            raise self._error
        until_next = self._next_start - monotonic() if self._untried else inf
        for key, _ in self._attempts.select(min(milliseconds / 1000, until_next)):
            sock = self._attempts.unregister(key.fileobj).data
            if not (code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
                self.winner = sock
                return True
            sock.close()
            self._error, self._next_start = OSError(code, os.strerror(code)), 0.0
        return False

    def close(self) -> None:
        """Give up every attempt but the winner."""
        for key in self._attempts.get_map().values():
            key.data.close()
        self._attempts.close()

    def _start(self, address: Address) -> None:
        family, kind, protocol, _, target = address
        try:
            with ExitStack() as unless_started:
                sock = unless_started.enter_context(socket.socket(family, kind, protocol))
                sock.setblocking(False)
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                with suppress(BlockingIOError):
                    sock.connect(target)
                self._attempts.register(sock, selectors.EVENT_WRITE, sock)
                unless_started.pop_all()
        except OSError as error:
            self._error = error
        else:
            self._next_start = monotonic() + NEXT_ADDRESS_DELAY
