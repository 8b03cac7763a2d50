"""Making a server's text safe to keep and to show."""

from collections.abc import Callable
from typing import Any

# C0 and C1 controls drive a terminal; the bidirectional overrides reorder what it shows.
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_IN_A_LINE = {code: f"\\u{code:04x}" for code in _CONTROLS} | {0x09: " ", 0x0A: " ", 0x0D: " "}
_IN_A_PAGE = {code: f"\\u{code:04x}" for code in _CONTROLS if chr(code) not in "\t\n"}


def one_line(text: str) -> str:
    """Put `text` on one line, with control characters spelt out."""
    return text.translate(_IN_A_LINE)


def printable(text: str) -> str:
    """Spell out control characters, but for tabs and line breaks."""
    return text.replace("\r\n", "\n").translate(_IN_A_PAGE)


def excerpt(data: bytes | str, mask: Callable[[str], str], length: int = 200) -> str:
    """The start of `data` on one line. It is masked first, so that no secret is cut in two."""
    start = data[:4096]
    text = start.decode(errors="replace") if isinstance(start, bytes) else join_surrogates(start)
    text = " ".join(mask(text).split())
    return text if len(text) <= length else text[:length] + "…"


def join_surrogates(text: str) -> str:
    """Make each surrogate pair one character, and replace an orphan half by U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value, in which each string has been changed."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
