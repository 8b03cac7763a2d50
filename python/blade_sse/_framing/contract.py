"""What a backend asks of a model, which is the object that knows what frames mean.

The backend hands each frame to the model. The Rust backend also has a *shortcut*. A *plain delta*
is a frame that only adds text or updates running values. When the model says that a frame is one,
Rust itself deals with the later frames that match it in the fields of the model's *schema*. Any
other frame makes Rust forget what it has learnt, so a model that never says so is slow but right.

A schema may also describe *records*: dataclasses with slots, which have an attribute for each key.
The model can read any frame into a record. Rust does so while it parses, but only if nothing in the
frame has to be converted or reported.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any, ClassVar, Protocol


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
    #: The same for any value that is set. It may count for up to 64 times its size as sent.
    LATEST = auto()
    #: Anything, since the model reads it only from frames that are not plain.
    IGNORED = auto()


@dataclass(frozen=True, slots=True)
class Attribute:
    """A field that has a place in a record."""

    #: How the model checks a value and converts it, when Rust has not made the record.
    read: Callable[..., Any]
    #: Rust leaves a value of this type as it is, unless it is a negative integer.
    type: type
    #: A role, or the fields inside it.
    field: Any
    #: The class of its record, or of each in its list, if it has any.
    record_class: Any


@dataclass(frozen=True)
class NeedsWholeFrame:
    """A field that a record does not hold. If it is set, the frame goes to the model's `read`."""

    field: Any


#: A schema gives each key a role, or the fields inside it. A list stands for each of its items.
Fields = dict[str, Any]
#: The key for a field's own role, when it holds no object or list. The default is `UNSET`.
ITSELF = "."
#: The key for every key that is not named. Without it, those are not read and never matter.
OTHER_KEYS = "*"


class Reading(IntEnum):
    """What a model made of a frame."""

    #: It changed nothing.
    HEARTBEAT = 0
    OTHER = 1
    #: It did nothing that `Output.writes` does not show, apart from updating running values.
    PLAIN = 2


HEARTBEAT, OTHER, PLAIN = Reading


class Target(Protocol):
    """A place for streamed text."""

    #: Each piece is reported as `event_type(piece, *event_fields)`, if there is a type.
    event_type: type | None
    event_fields: tuple[object, ...]
    #: Whether each piece replaces the one before, and so does not count toward the limit.
    replaces: ClassVar[bool]

    def add(self, text: str) -> None: ...


#: A piece of text, its target, and any target that got a copy of it at no further cost.
Write = tuple[str, Target, Target | None]


class Output(Protocol):
    #: The model adds to these two lists, and the backend takes out what it has added.
    events: list[Any]
    writes: list[Write]
    #: How many more bytes of text may be kept. The shortcut counts it down too.
    bytes_left: int


class Model(Protocol):
    @property
    def output(self) -> Output: ...

    def is_finished(self) -> bool:
        """Whether the stream has said its last word. A plain delta does not change this."""

    def admit(self, chunk: bytes) -> bytes | None:
        """Take a chunk that comes before a stream has begun, or after it has ended.

        Return the input so far once it is known to be a stream, and raise if no more is wanted.
        """

    def read(self, number: int, name: str, data: bytes) -> Reading:
        """Read a frame."""

    def read_parsed(self, number: int, name: str, data: bytes, frame: Any) -> Reading:
        """Read a frame that Rust has made a record of."""

    def read_stray_line(self, line: bytes) -> None:
        """Read a line that is neither a comment nor an SSE field."""

    def catch_up(self, data: bytes, frame: Any) -> None:
        """Read the running values of a frame that took the shortcut. Its text is left out.

        `frame` is its record, if Rust could make one.
        """

    def halt(self, error: BaseException, events: list[Any]) -> None:
        """Record an exception that lost the rest of a chunk, and the events that came before."""

    def finish(
        self, number: int, name: str, data: bytes | None, stray_line: bytes | None
    ) -> list[Any]:
        """End the input, given what it ended in the middle of. Return the last events."""
