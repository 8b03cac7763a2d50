"""Reading many sockets as if they were one of the event loop's.

asyncio's own loop makes six Python calls and a 256 KiB buffer for each socket that is ready. With
an epoll inside its own, it makes those calls once for all the sockets that are ready together.
"""

import asyncio
import os
import select
from weakref import WeakValueDictionary

from .wire import READ_SIZE


class Watcher:
    """Does the reading for protocols whose transports are paused. It lasts while it has any."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._protocols: dict[int, asyncio.Protocol] = {}
        self._epoll = select.epoll()

    def add(self, descriptor: int, protocol: asyncio.Protocol) -> None:
        self._epoll.register(descriptor, select.EPOLLIN)
        if not self._protocols:
            self._loop.add_reader(self._epoll.fileno(), self._read)
        self._protocols[descriptor] = protocol

    def remove(self, descriptor: int) -> None:
        """Call this before the socket is closed."""
        del self._protocols[descriptor]
        self._epoll.unregister(descriptor)
        if not self._protocols:
            _watchers.pop(id(self._loop), None)
            self._loop.remove_reader(self._epoll.fileno())
            self._epoll.close()

    def _read(self) -> None:
        # A socket that was left for the next turn could be taken for an idle one.
        for descriptor, _ in self._epoll.poll(0, len(self._protocols)):
            if (protocol := self._protocols.get(descriptor)) is None:
                continue
            try:
                if data := os.read(descriptor, READ_SIZE):
                    protocol.data_received(data)
                else:
                    protocol.eof_received()
            except BlockingIOError:
                pass
            except Exception as error:
                protocol.connection_lost(error.with_traceback(None))


#: By the id of each one's loop, so as not to keep the loop alive.
_watchers: WeakValueDictionary[int, Watcher] = WeakValueDictionary()


def watch(
    loop: asyncio.AbstractEventLoop, descriptor: int, protocol: asyncio.Protocol
) -> Watcher | None:
    """Return None if the loop must do the reading. Other loops, such as uvloop, need no help."""
    if not hasattr(select, "epoll") or type(loop) is not asyncio.SelectorEventLoop:
        return None
    try:
        watcher = _watchers[id(loop)] = _watchers.get(id(loop)) or Watcher(loop)
        watcher.add(descriptor, protocol)
    except OSError:  # The process has run out of descriptors.
        return None
    return watcher
