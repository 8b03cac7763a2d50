"""Writing a reply to `save_to` as it arrives."""

import os
from contextlib import suppress
from inspect import iscoroutinefunction
from typing import IO

from .secrets import Secrets

SaveTarget = str | os.PathLike[str] | IO[bytes]
#: Maps each byte to one character and back, so that text patterns serve for any bytes.
_BYTES = "latin-1"


class SavedReply:
    """Making one checks the target, so that a bad one fails before anything is billed."""

    def __init__(self, target: SaveTarget, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held = ""
        #: Why the reply was not saved whole. Reading goes on, since the reply was paid for.
        self.failure: Exception | None = None
        self._path = target if isinstance(target, str | os.PathLike) else None
        self._is_unused_and_new = self._path is not None and not os.path.lexists(self._path)
        if isinstance(target, str | os.PathLike):
            # Appending leaves what the file holds alone until a reply has begun.
            self._file: IO[bytes] = open(target, "ab", buffering=0)  # noqa: SIM115
            return
        if iscoroutinefunction(getattr(target, "write", None)):
            raise TypeError("save_to cannot be an async file: pass its path, or an ordinary file")
        try:
            target.write(b"")
        except (TypeError, AttributeError):
            raise TypeError("save_to must be a path, or a file opened in binary mode") from None
        self._file = target

    def begin(self) -> None:
        self._is_unused_and_new = False
        try:
            if self._path is not None and os.path.isfile(self._path):
                self._file.truncate(0)
        except OSError as error:
            self.failure = error

    def write(self, chunk: bytes) -> None:
        text = self._secrets.mask_data(self._held + chunk.decode(_BYTES))
        safe = self._secrets.unsafe_end(text)
        self._held = text[safe:]
        self._write(text[:safe])

    def close(self) -> None:
        held, self._held = self._held, ""
        self._write(self._secrets.mask_cut_end(held))
        if self._path is None:
            return
        try:
            self._file.close()
        except OSError as error:
            self.failure = self.failure or error
        if self._is_unused_and_new:
            with suppress(OSError):
                os.remove(self._path)

    def _write(self, text: str) -> None:
        data = text.encode(_BYTES)
        try:
            while data and self.failure is None:
                # An unbuffered file may take only a part.
                data = data[self._file.write(data) or len(data) :]
                if hasattr(self._file, "flush"):
                    self._file.flush()
        except Exception as error:
            self.failure = error
