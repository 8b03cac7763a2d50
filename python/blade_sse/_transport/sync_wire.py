"""A wire for blocking code. The thread that reads does its own waiting, and so its own timing."""

import socket
import ssl
import struct
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from time import monotonic
from typing import Any

from .wire import READ_SIZE, BaseWire, Broken, Expired, poller

#: The longest wait between two looks for an abort. On Windows, shutting a socket wakes no reader.
_LONGEST_WAIT = 0.1
#: Waiting inside `recv` saves a system call and a turn at the GIL for each read. This takes
#: SO_RCVTIMEO, after which Windows leaves a socket unusable, and MSG_DONTWAIT, which macOS ignores.
_RECV_CAN_WAIT = sys.platform == "linux"
#: CPython keeps blocks of 512 bytes at hand, of which a `bytes` needs 33. Most live reads fit in
#: one, and getting and shrinking a large buffer takes a twentieth of a live event's time.
_SMALL_READ = 512 - 33
#: The least time that each of a host's addresses gets, where there are several to try.
_SHORTEST_ATTEMPT = 2.0


class SyncWire(BaseWire):
    __slots__ = ("_poll", "_read_size", "_socket", "_tls_lock", "_unread", "_waits_in_recv")

    def __init__(self) -> None:
        super().__init__()
        self._unread = b""
        self._read_size = READ_SIZE
        self._waits_in_recv = False
        # One thread may read a tunnel while another writes it, which OpenSSL does not allow.
        self._tls_lock = threading.Lock()

    def connect(self, host: str, port: int, deadline: float) -> None:
        # A name look-up takes no timeout and cannot be interrupted, so another thread waits for it.
        attempt: Future[socket.socket] = Future()
        arguments = (attempt, host, port, deadline)
        try:
            threading.Thread(target=_connect, args=arguments, name="blade-sse", daemon=True).start()
        except RuntimeError:  # No thread can be started, as at the interpreter's exit.
            _connect(*arguments)
        try:
            self._wait(lambda milliseconds: wait([attempt], milliseconds / 1000).done, deadline)
        except BaseException:
            attempt.add_done_callback(_close_unwanted)
            raise
        self.socket = self._socket = attempt.result()
        self._poll = poller(self._socket.fileno())

    def start_tls(self, context: ssl.SSLContext, hostname: str | None, deadline: float) -> None:
        try:
            tls = self._add_tls(context, hostname, early=self._unread)
            while not tls.shake_hands():
                self.send(b"", deadline)
                self._read(deadline)
        except (OSError, ValueError) as error:
            raise Broken(error) from error
        self.send(b"", deadline)

    def send(self, data: bytes, deadline: float) -> None:
        self._check_open()
        # A signal starts the wait in `recv` over, and it is the main thread that gets signals.
        is_main = threading.current_thread() is threading.main_thread()
        is_blocking = self._socket.getblocking()
        self._waits_in_recv = is_blocking and not is_main
        flags = socket.MSG_DONTWAIT if is_blocking else 0
        try:
            with self._tls_lock:
                rest = memoryview(self.tls.encrypt(data) if self.tls else data)
            while rest:
                try:
                    rest = rest[self._socket.send(rest, flags) :]
                except BlockingIOError:
                    self._wait(poller(self._socket.fileno(), for_writing=True), deadline)
        except OSError as error:
            raise Broken(error) from error

    def receive(self, deadline: float) -> bytes:
        """Return the next bytes, or b"" once the peer has closed."""
        if self._unread:
            data, self._unread = self._unread, b""
            return data
        while self.ending is None:
            if data := self._read(deadline):
                return data
            if self.tls is not None and self.ending is None:
                self.send(b"", deadline)  # The session may have a handshake to answer.
        return self._last_read(self.ending)

    def unread(self, data: bytes) -> None:
        self._unread = data + self._unread

    def stays_silent(self, until: float) -> bool:
        """Whether an idle connection is still open, with nothing to read, at that time."""
        if self.is_inherited:
            return False
        try:
            self.receive(until)
        except (Expired, Broken) as error:
            return isinstance(error, Expired)
        return False

    def abort(self) -> None:
        """End any wait, and tell the peer. Any thread may call this."""
        self.ending = ConnectionAbortedError("the connection was closed on this side")
        if self.socket is not None and not self.is_inherited:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.abort()
        if self.socket is not None:
            self.socket.close()

    def _read(self, deadline: float) -> bytes:
        if not self._waits_in_recv or deadline - monotonic() < _LONGEST_WAIT:
            self._wait(self._poll, deadline)
        try:
            data = self._socket.recv(self._read_size)
        except BlockingIOError:
            return b""
        except OSError as error:
            self.ending = error
            return b""
        self._read_size = _SMALL_READ if len(data) < _SMALL_READ else READ_SIZE
        if not data:
            self.ending = self.ending or EOFError()
        elif self.tls is not None:
            with self._tls_lock:
                data = self.tls.decrypt(data)
            self.ending = self.ending or self.tls.ending
        return data

    def _wait(self, poll: Callable[[float], object], deadline: float) -> None:
        while True:
            left = deadline - monotonic()
            if poll(1000 * min(max(left, 0), _LONGEST_WAIT)):
                return
            self._check_open()
            if left <= 0:
                raise Expired


def _connect(attempt: Future[socket.socket], host: str, port: int, deadline: float) -> None:
    try:
        *others, last = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        for tried, address in enumerate(others):
            share = (deadline - monotonic()) / (len(others) + 1 - tried)
            with suppress(OSError):
                return attempt.set_result(_open(address, max(share, _SHORTEST_ATTEMPT)))
        # The waiting thread reports the deadline, so this must outlast it.
        attempt.set_result(_open(last, max(deadline - monotonic(), 0) + 1))
    except Exception as error:
        attempt.set_exception(Broken(error))


def _open(address: tuple[Any, ...], seconds: float) -> socket.socket:
    family, kind, protocol, _, target = address
    sock = socket.socket(family, kind, protocol)
    try:
        sock.settimeout(min(seconds, 3600))
        sock.connect(target)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        # gevent's sockets do their own waiting, which SO_RCVTIMEO does not end.
        sock.setblocking(_RECV_CAN_WAIT and type(sock).__module__ == "socket")
        if sock.getblocking():
            longest_wait = struct.pack("ll", 0, int(_LONGEST_WAIT * 1e6))
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, longest_wait)
    except OSError:
        sock.close()
        raise
    return sock


def _close_unwanted(attempt: Future[socket.socket]) -> None:
    if attempt.exception() is None:
        attempt.result().close()
