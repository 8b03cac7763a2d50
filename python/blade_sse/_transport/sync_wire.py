"""A wire for blocking code. The thread that reads does its own waiting, and so its own timing."""

import socket
import ssl
import struct
import sys
import threading
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing, suppress
from time import monotonic

from .dialer import Dialer, look_up
from .wire import READ_SIZE, BaseWire, Broken, Expired, poller

#: The longest wait between two looks for an abort. On Windows, shutting a socket wakes no reader.
_LONGEST_WAIT = 0.1
#: Waiting inside `recv` saves a system call and a turn at the GIL for each read. This takes
#: SO_RCVTIMEO, after which Windows leaves a socket unusable, and MSG_DONTWAIT, which macOS ignores.
_RECV_CAN_WAIT = sys.platform == "linux"
#: CPython keeps blocks of 512 bytes at hand, of which a `bytes` needs 33. Most live reads fit in
#: one, and getting and shrinking a large buffer takes a twentieth of a live event's time.
_SMALL_READ = 512 - 33


class SyncWire(BaseWire):
    __slots__ = ("_poll", "_read_size", "_tls_lock", "_unread", "_waits_in_recv")

    def __init__(self) -> None:
        super().__init__()
        self._unread = b""
        self._read_size = READ_SIZE
        self._waits_in_recv = False
        # One thread may read a tunnel while another writes it, which OpenSSL does not allow.
        self._tls_lock = threading.Lock()

    def connect(self, host: str, port: int, deadline: float) -> None:
        found = look_up(host, port)
        self._wait(lambda milliseconds: wait([found], milliseconds / 1000).done, deadline)
        try:
            with closing(Dialer(found.result())) as dialer:
                self._wait(dialer.poll, deadline)
            self.socket = sock = dialer.winner
            # gevent's sockets do their own waiting, which SO_RCVTIMEO does not end.
            sock.setblocking(_RECV_CAN_WAIT and type(sock).__module__ == "socket")
            if sock.getblocking():
                longest_wait = struct.pack("ll", 0, int(_LONGEST_WAIT * 1e6))
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, longest_wait)
            self._poll = poller(sock.fileno())
        except (OSError, ValueError, OverflowError) as error:
            raise Broken(error) from error

    def start_tls(self, context: ssl.SSLContext, hostname: str | None, deadline: float) -> None:
        try:
            tls = self._add_tls(context, hostname, early=self._unread)
            while not tls.shake_hands():
                self._check_open()
                self.send(b"", deadline)
                self._read(deadline)
        except (OSError, ValueError) as error:
            raise Broken(error) from error
        self.send(b"", deadline)

    def send(self, data: bytes, deadline: float, is_request: bool = False) -> None:
        """A request gives up waiting for room once the server has refused it."""
        self._check_writable()
        # A signal starts the wait in `recv` over, and it is the main thread that gets signals.
        is_main = threading.current_thread() is threading.main_thread()
        is_blocking = self.socket.getblocking()
        self._waits_in_recv = is_blocking and not is_main
        flags = socket.MSG_DONTWAIT if is_blocking else 0
        try:
            with self._tls_lock:
                rest = memoryview(self.tls.encrypt(data) if self.tls else data)
            while rest:
                try:
                    rest = rest[self.socket.send(rest, flags) :]
                except BlockingIOError:
                    self._wait_for_room(deadline, is_request)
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
            data: bytes = self.socket.recv(self._read_size)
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

    def _wait_for_room(self, deadline: float, is_request: bool) -> None:
        has_room = poller(self.socket.fileno(), for_writing=True)

        def listen_and_poll(milliseconds: float) -> object:
            if not self.ending and len(self._unread) < READ_SIZE and self._poll(0):
                self._unread += self._read(deadline)
            self._check_not_refused(self._unread)
            return has_room(milliseconds)

        self._wait(listen_and_poll if is_request else has_room, deadline)

    def _wait(self, poll: Callable[[float], object], deadline: float) -> None:
        while True:
            left = deadline - monotonic()
            if poll(1000 * min(max(left, 0), _LONGEST_WAIT)):
                return
            self._check_writable()
            if left <= 0:
                raise Expired
