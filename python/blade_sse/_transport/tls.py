"""TLS with no I/O, for blocking sockets and event loops alike.

asyncio's own TLS layer takes three times as long for each read, and loses what it holds for a
paused reader when the peer closes.
"""

import ssl

_RECORD_SIZE = 16 << 10


class Tls:
    """One session. `outer` is the session with an HTTPS proxy that this one runs inside."""

    __slots__ = ("_incoming", "_is_established", "_outer", "_outgoing", "ending", "session")

    def __init__(self, context: ssl.SSLContext, hostname: str | None, outer: "Tls | None") -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=hostname)
        self._outer = outer
        self._is_established = False
        #: Why no more will come: `EOFError` if the peer closed the session, or else a fault.
        self.ending: Exception | None = None

    def shake_hands(self) -> bool:
        """Take the handshake as far as the input allows, and return whether it is done."""
        try:
            self.session.do_handshake()
        except ssl.SSLWantReadError:
            return False
        self._is_established = True
        return True

    def encrypt(self, data: bytes) -> bytes:
        """Return the bytes to send for `data`, after any that the session itself has to send."""
        if data:
            self.session.write(data)
        records = self._outgoing.read()
        return self._outer.encrypt(records) if self._outer else records

    def decrypt(self, records: bytes) -> bytes:
        """Return what `records` hold, up to any fault."""
        if self._outer is not None:
            records = self._outer.decrypt(records)
            self.ending = self._outer.ending
        self._incoming.write(records)
        # A small buffer is quicker to get. Only a record that began in an earlier read can fill it.
        pieces, size, has_more = [], len(records) or _RECORD_SIZE, self._is_established
        try:
            while has_more:
                if not (piece := self.session.read(size)):
                    raise ssl.SSLZeroReturnError
                pieces.append(piece)
                has_more = self._incoming.pending > 0 or len(piece) == size
                size = _RECORD_SIZE
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.ending = EOFError()
        except ssl.SSLError as error:
            self.ending = error
        return b"".join(pieces)
