"""Undoing gzip in bounded steps: one read from the network can inflate a thousandfold."""

import zlib
from contextlib import suppress

ENCODINGS = ("gzip", "deflate")
_STEP = 256 << 10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Inflater:
    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._input = b""
        #: Call `step(b"")` before reading more.
        self.has_backlog = False
        self.error: zlib.error | None = None
        #: The input so far ends in the middle of a compressed stream.
        self.is_unfinished = False

    @property
    def fails_checksum(self) -> bool:
        """Whether the error shows that what was inflated is not what was packed."""
        return "incorrect data check" in str(self.error)

    def step(self, chunk: bytes) -> bytes:
        if self._stream.eof:
            self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        packed, before = self._input + chunk, self._stream.copy()
        try:
            output = self._stream.decompress(packed, _STEP)
        except zlib.error as error:
            # A call that fails drops what it inflated, so go back and creep up on the fault.
            self.error, sound = error, bytearray()
            with suppress(zlib.error):
                for place in range(len(packed)):
                    sound += before.decompress(packed[place : place + 1])
            return bytes(sound)
        self._input = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        self.has_backlog = bool(self._input) or (len(output) == _STEP and not self._stream.eof)
        self.is_unfinished = not self._stream.eof
        return output
