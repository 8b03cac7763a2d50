"""What a backend asks of a model, which is the object that knows what frames mean.

The backend hands each frame to the model. The Rust backend also has a *shortcut*. A *plain delta*
is a frame that only adds text. When the model says that a frame is one, Rust itself deals with the
later frames that match it in the fields of the model's *schema*. Any frame that is not declared
plain makes Rust forget what it has learnt, so a model that declares nothing is slow but right.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol


class Role(Enum):
    """What a field may hold in a plain delta, and how it may differ from one to the next."""

    #: Only a placeholder for "not set". This is the safe role for a new field.
    UNSET = auto()
    #: Anything, but a frame with another value is of another kind.
    FIXED = auto()
    #: Streamed text, which the model passes on without looking into it.
    TEXT = auto()
    #: Only its first value matters.
    LABEL = auto()
    #: A running total. The model sees only the last value, in `catch_up`.
    COUNT = auto()
    #: The same for any number or short string.
    LATEST = auto()
    #: Anything, since the model reads it only from frames that are not plain.
    IGNORED = auto()


#: A schema gives each key a role, or the fields inside it. A list stands for each of its items.
Fields = dict[str, Any]
#: The key for a field's own role, when it holds no object or list. The default is `UNSET`.
ITSELF = "."
#: The key for every key that is not named. Without it, those are not read and never matter.
OTHER_KEYS = "*"


class Target(Protocol):
    """A place for streamed text."""

    def add(self, text: str) -> None: ...


@dataclass(slots=True)
class PlainDelta:
    """What a model did with one of a plain delta's texts."""

    text: str
    targets: tuple[Target, ...]
    #: The event, if there was one, was `event_type(text, *event_fields)`.
    event_type: type | None
    event_fields: tuple[object, ...]
    #: The text replaces what its targets hold, and so does not count toward the limit.
    replaces: bool


class Model(Protocol):
    #: The model adds its events to this list, and the backend takes them out.
    events: list[Any]
    #: Whether the frame that was just read is of a kind that may take the shortcut.
    is_plain: bool

    @property
    def bytes_left(self) -> int:
        """How many more bytes of text may be kept."""

    def is_finished(self) -> bool:
        """Whether the stream has said its last word. A plain delta does not change this."""

    def admit(self, chunk: bytes) -> bytes | None:
        """Take a chunk that comes before a stream has begun, or after it has ended.

        Return the input so far once it is known to be a stream, and raise if no more is wanted.
        """

    def read(self, number: int, name: str, data: bytes) -> bool:
        """Read a frame. Return false for a heartbeat, which changes nothing."""

    def read_stray_line(self, line: bytes) -> None:
        """Read a line that is neither a comment nor an SSE field."""

    def plain_deltas(self) -> list[PlainDelta] | None:
        """Say what was done with that frame's texts, or return None if it did any more."""

    def catch_up(self, bytes_left: int, frames: list[bytes]) -> None:
        """Account for the shortcut's work. `frames` have the running values, and no text."""

    def halt(self, error: BaseException, events: list[Any]) -> None:
        """Record an exception that lost the rest of a chunk, and the events that came before."""

    def finish(
        self, number: int, name: str, data: bytes | None, stray_line: bytes | None
    ) -> list[Any]:
        """End the input, given what it ended in the middle of. Return the last events."""
