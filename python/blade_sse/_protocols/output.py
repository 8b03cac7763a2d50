"""What a decoder keeps of a stream, within the output limit."""

from typing import Any, ClassVar

from .._exceptions import LimitError
from .._fields import Object, is_set
from .._framing.checks import size_limit
from .._framing.contract import Write
from .._text import join_surrogates

MAX_OUTPUT_SIZE = 256 << 20
#: What a choice, a tool call, a source or a node visit counts for, apart from its text.
RECORD_SIZE = 1024
#: The least that a kept JSON value counts for.
VALUE_SIZE = 64


def size_of(value: Any) -> int:
    """What a JSON value counts for."""
    kind, size = type(value), VALUE_SIZE
    if kind is str:
        return len(value) if len(value) > size else size
    if kind is int:
        size += value.bit_length() // 512 * VALUE_SIZE
    elif kind is dict:
        for key, item in value.items():
            size += len(key) + size_of(item)
    elif kind is list:
        for item in value:
            size += size_of(item)
    return size


class Text:
    """A text that arrives in pieces. Each piece is reported as `event_type(piece, *fields)`."""

    __slots__ = ("_joined", "_pieces", "event_fields", "event_type")

    replaces: ClassVar[bool] = False
    #: Short strings take many times the memory of their text, so they are joined this often.
    _MOST_PIECES = 32

    def __init__(
        self, event_type: type | None = None, event_fields: tuple[object, ...] = ()
    ) -> None:
        self.event_type = event_type
        self.event_fields = event_fields
        self._pieces: list[str] = []
        self._joined = 0

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def __str__(self) -> str:
        return "".join(self._pieces)

    def add(self, text: str) -> None:
        pieces = self._pieces
        pieces.append(text)
        if len(pieces) - self._joined > self._MOST_PIECES:
            pieces[self._joined :] = ["".join(pieces[self._joined :])]
            self._joined += 1


class Output:
    """Everything that a model keeps goes through here, and so does every event."""

    __slots__ = (
        "_halves",
        "_max_size",
        "_unjoined",
        "bytes_left",
        "events",
        "has_begun",
        "has_changed",
        "writes",
    )

    def __init__(self, max_size: int) -> None:
        self._max_size = self.bytes_left = size_limit("max_output_size", max_size)
        self.events: list[Any] = []
        #: Whether any text, reasoning or tool output has come.
        self.has_begun = False
        #: The texts that the current frame has written.
        self.writes: list[Write] = []
        #: Whether the current frame has changed what is kept in any other way.
        self.has_changed = False
        self._unjoined: list[tuple[Object, str]] = []
        #: The first half of a surrogate pair that a text's last piece ended in, and its copy.
        self._halves: dict[Text, tuple[str, Text | None]] = {}

    def keep(self, size: int, is_independent: bool = False) -> None:
        """Count something that is kept from now on, or with a negative size, no longer.

        It is independent if a repeat of the frame adds nothing, and no frame's meaning changes.
        """
        if size > self.bytes_left:
            raise self._overflow()
        self.bytes_left -= size
        if size and not is_independent:
            self.has_changed = True

    def write(self, target: Text, text: str, copy: Text | None = None) -> None:
        """Add a piece to a text, and report it. `copy` gets it too, at no further cost."""
        if self._halves and target in self._halves:
            text = self._halves.pop(target)[0] + text
            self.has_changed = True
        try:
            size = len(text) if text.isascii() else len(text.encode())
        except UnicodeEncodeError:
            self._write_surrogates(target, text, copy)
            return
        if size > self.bytes_left:
            raise self._overflow()
        self.bytes_left -= size
        self.has_begun = True
        self.writes.append((text, target, copy))
        target.add(text)
        if copy is not None:
            copy.add(text)
        if target.event_type is not None:
            self.events.append(target.event_type(text, *target.event_fields))

    def start_copy(self, target: Text, copy: Text) -> None:
        """Give `copy` all that has been written to `target`."""
        copy.add(str(target))
        if target in self._halves:
            self._halves[target] = (self._halves[target][0], copy)

    def join_at_end(self, holder: Object, key: str) -> None:
        """Have `join_texts` turn the `Text` that is under `key` into a string."""
        self._unjoined.append((holder, key))

    def join_texts(self) -> None:
        for holder, key in self._unjoined:
            if isinstance(text := holder[key], Text):
                holder[key] = str(text)

    def write_orphans(self) -> None:
        """Write U+FFFD for each half whose other half never came."""
        halves, self._halves = self._halves, {}
        for target, (_, copy) in halves.items():
            self.write(target, "\ufffd", copy)

    def _write_surrogates(self, target: Text, text: str, copy: Text | None) -> None:
        self.has_changed = True
        half = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        if whole := join_surrogates(text.removesuffix(half)):
            self.write(target, whole, copy)
        if half:
            self._halves[target] = (half, copy)
            self.writes.append((half, target, copy))

    def _overflow(self) -> LimitError:
        limit = self._max_size
        return LimitError(f"the stream's output is larger than max_output_size ({limit} bytes)")


class LatestValues:
    """The last value that was set under each key."""

    __slots__ = ("sizes", "values")

    def __init__(self) -> None:
        self.values: Object = {}
        #: What each key counts for, with its value.
        self.sizes: dict[str, int] = {}

    def update(self, news: Object, output: Output) -> None:
        for key, value in news.items():
            if is_set(value):
                size, old_size = len(key) + size_of(value), self.sizes.get(key, 0)
                output.keep(size - old_size, is_independent=True)
                self.values[key], self.sizes[key] = value, size
