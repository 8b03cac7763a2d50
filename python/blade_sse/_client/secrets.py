"""Keeping credentials out of errors, reprs, logs and saved replies. Answers are left alone."""

import re
from collections.abc import Mapping
from functools import cached_property

MASK = "[redacted]"
#: A shorter credential is a stand-in, such as "ollama", and is masked only in messages.
_SHORTEST_SECRET = 8
_LONGEST_ESCAPE = len(r"\u0000")
_LOGIN_HEADER = re.compile(
    r"(auth|authorization|authentication|password|secret|token)$"
    r"|(access|admin|api|app|auth|functions|master|private|secret|subscription).?key$"
)
#: These name a place or a request, and a program needs them back.
_HANDLE_HEADER = re.compile(
    r"(^|[-_])((page|next|continuation)[-_]?token|(idempotency|cache|routing|partition)[-_]?key)$"
)
#: A cookie, or a key under a name that we do not know, is taken for a secret from this length.
_RANDOM_LENGTH = 16


def is_login_header(lower_case_name: str, value: str) -> bool:
    is_vendors_key = lower_case_name.endswith("key") and len(_last_word(value)) >= _RANDOM_LENGTH
    is_login = is_vendors_key or _LOGIN_HEADER.search(lower_case_name)
    return bool(is_login) and not _HANDLE_HEADER.search(lower_case_name)


def _last_word(value: str) -> str:
    """A header's credential, without a scheme such as Bearer."""
    return "".join(value.split()[-1:])


class Secrets:
    """The credentials in a request's headers, which are given by lower-case name."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._all: list[str] = []
        self.add(headers)

    def add(self, headers: Mapping[str, str]) -> None:
        """Take in more headers. A user's own client may add some as it sends a request."""
        cookies = re.findall(r'="?([^;\s"]+)', headers.get("cookie", ""))
        found = self._all + [cookie for cookie in cookies if len(cookie) >= _RANDOM_LENGTH]
        for name, value in headers.items():
            if is_login_header(name, value) and (credential := _last_word(value)):
                found.append(credential)
        self._all = sorted(set(found), key=len, reverse=True)
        self._long = [secret for secret in self._all if len(secret) >= _SHORTEST_SECRET]
        for cached in ("_any", "_any_long"):
            vars(self).pop(cached, None)

    def mask(self, text: str) -> str:
        """Mask a message, which may end in the middle of a secret."""
        return self._any.sub(MASK, self.mask_cut_end(text)) if self._all else text

    def mask_data(self, text: str) -> str:
        """Mask what a program will read, such as a header or a saved reply."""
        return self._any_long.sub(_stand_in, text)

    def mask_cut_end(self, text: str) -> str:
        for secret in self._long:
            start = text.rfind(secret[:_SHORTEST_SECRET])
            if start >= 0 and secret.startswith(text[start:]):
                return text[:start] + MASK
        return text

    def unsafe_end(self, text: str) -> int:
        """Where the end of `text` begins that more text could turn into a secret."""
        longest = _LONGEST_ESCAPE * len(self._long[0]) if self._long else 0
        window = max(len(text) - longest, 0)
        last_word = max(window, *(text.rfind(gap, window) + 1 for gap in ' \r\n"'))
        firsts = (char for secret in self._long for char in (secret[0], "\\", "%"))
        starts = [start for char in firsts if (start := text.find(char, last_word)) >= 0]
        return min(starts, default=len(text))

    @cached_property
    def _any(self) -> re.Pattern[str]:
        return re.compile("|".join(map(_any_spelling, self._all)))

    @cached_property
    def _any_long(self) -> re.Pattern[str]:
        in_utf16 = (re.escape("\0".join(secret)) for secret in self._long)
        return re.compile("|".join((*map(_any_spelling, self._long), *in_utf16)) or "(?!)")


def _stand_in(found: re.Match[str]) -> str:
    # A bare number that became a word, or began with 0, would break the JSON around it.
    if found[0].isdigit():
        return "1"
    return "\0".join(MASK) if "\0" in found[0] else MASK


def _any_spelling(secret: str) -> str:
    """A pattern for `secret` as it is, or as JSON or a URL would escape it."""
    pattern = "".join(
        char if char.isalnum() else rf"(?:\\?{re.escape(char)}|(?i:(?:\\u00|%){ord(char):02x}))"
        for char in secret
    )
    return rf"(?a:(?<!\w){pattern}(?!\w))" if len(secret) < _SHORTEST_SECRET else pattern
