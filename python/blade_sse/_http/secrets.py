"""Keeping credentials out of whatever a server sends back."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

MASK = "[redacted]"
_SECRET_HEADER = re.compile("(?i)(auth|authorization|authentication|api.?key|secret|token)$")
_ESCAPABLE = re.compile(r"[\W_]")
_LONGEST_ESCAPE = len(r"\u0000")


def credentials_in(headers: Mapping[str, str]) -> tuple[str, ...]:
    """`KEY` of `Bearer KEY` in each header that holds a credential, and any long cookie value."""
    found = re.findall(r"=\"?([^;\s\"]{16,})", headers.get("cookie", ""))
    for name, value in headers.items():
        if _SECRET_HEADER.search(name):
            found += value.split()[-1:]
    return tuple(found)


def _could_be_prose(secret: str) -> bool:
    """Local servers take keys such as "ollama", which an answer may well contain."""
    return len(secret) < (16 if secret.isalpha() or secret.isdigit() else 8)


def _clue(secret: str) -> str:
    """The longest run of letters and digits, which is in every spelling of `secret`."""
    return max(_ESCAPABLE.split(secret), key=len)


def _any_spelling(secret: str) -> str:
    """A pattern for `secret` as it is, or as JSON or a URL would escape it."""
    return "".join(
        char if char.isalnum() else rf"(?:\\?{re.escape(char)}|(?i:(?:\\u00|%){ord(char):02x}))"
        for char in secret
    )


class Redactor:
    """Masks secrets in a reply before anything decodes, saves or quotes it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(set(secrets), key=len, reverse=True)
        self._distinct = [secret for secret in self._secrets if not _could_be_prose(secret)]
        self._clues = [_clue(secret).encode() for secret in self._distinct]
        self._longest = _LONGEST_ESCAPE * max(map(len, self._distinct), default=0)
        self._held = b""

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile("|".join(map(_any_spelling, self._distinct)).encode())

    def feed(self, chunk: bytes) -> bytes:
        """Mask a chunk. The end of an unfinished line is held back, which delays no event."""
        if self._held:
            chunk, self._held = self._held + chunk, b""
        for clue in self._clues:
            if clue in chunk:
                chunk = self._pattern.sub(MASK.encode(), chunk)
                break
        if not chunk or chunk[-1] == 0x0A:
            return chunk
        start = max(len(chunk) - self._longest, 0)
        cut = max(start, chunk.rfind(b"\n", start) + 1, chunk.rfind(b"\r", start) + 1)
        self._held = chunk[cut:]
        return chunk[:cut]

    def flush(self) -> bytes:
        """Return what was held back, masking a secret that the end of the reply cut short."""
        held, self._held = self._held, b""
        for secret in map(str.encode, self._distinct if held else ()):
            start = held.rfind(secret[:8])
            if start >= 0 and secret.startswith(held[start:]):
                return held[:start] + MASK.encode()
        return held

    def message(self, text: str) -> str:
        """Mask an error message or a header, where a short key counts too, as a whole word."""
        for secret in self._secrets:
            if _clue(secret) in text:
                edge = r"(?a:\b)" if _could_be_prose(secret) else ""
                text = re.sub(edge + _any_spelling(secret) + edge, MASK, text)
        return text
