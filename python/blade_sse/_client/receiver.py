"""Taking in a reply's body: inflating, saving, decoding, and keeping its deadlines."""

from collections.abc import Callable
from typing import Any, Generic, Literal

from .._exceptions import LimitError
from .._protocols.decoder import Decoder, EventT
from .._protocols.model import ResultT
from .deadlines import Clock
from .reply import Kind, Reply
from .saving import SavedReply
from .state import BODY_STATES, BROKEN, DRAINING, ENDED, FINISHED, READING, StateMachine

#: What the caller takes from the stream. Until it has chosen, events and bytes are both kept.
Wanted = Literal["either", "events", "bytes", "nothing"]

#: The longest time, after a deadline, for reading what had already arrived.
_DRAINING_TIME = 0.05


class Receiver(StateMachine, Generic[EventT, ResultT]):
    """The part of a call that runs for each read."""

    # With many live streams a read mostly waits for memory, and slots keep its state together.
    __slots__ = (
        "__dict__",
        "_decode",
        "_decoder",
        "_first_output",
        "_frame_count",
        "_is_direct",
        "_is_lingering",
        "clock",
    )

    def __init__(self, decoder: Decoder[EventT, ResultT] | None, clock: Clock) -> None:
        super().__init__()
        self.clock = clock
        self._decoder = decoder
        self._decode: Callable[[bytes], list[EventT] | None] = decoder.feed if decoder else _ignore
        #: The body is a stream that needs nothing but decoding.
        self._is_direct = False
        self._is_lingering = False
        self._frame_count = 0
        #: The seconds from the start of the call to its first output.
        self._first_output: float | None = None
        #: The events or the bytes that the caller has yet to take.
        self.pending: list[Any] = []
        #: There is more to inflate, so call `receive(b"")` in place of reading.
        self.has_backlog = False
        self._wanted: Wanted = "either" if decoder else "nothing"
        self._reply: Reply | None = None
        self._saved: SavedReply | None = None
        self._draining_since = 0.0
        self._break_reason: str | None = None

    @property
    def may_be_refused(self) -> bool:
        """Whether more must be read to know that the reply is a stream."""
        reply = self._reply
        if reply is None or self.state not in BODY_STATES or reply.kind is Kind.STREAM:
            return False
        return not (reply.kind is Kind.UNDECIDED and reply.is_labelled_stream)

    @property
    def can_sleep_through(self) -> bool:
        """Whether the loop need not wake for each read, since only the result is wanted."""
        return self._is_direct and self._wanted == "nothing"

    def want(self, wanted: Wanted) -> None:
        if self._wanted == "either" or wanted == "nothing":
            is_for_bytes = wanted == "bytes"
            kept = [item for item in self.pending if isinstance(item, bytes) == is_for_bytes]
            self._wanted, self.pending = wanted, [] if wanted == "nothing" else kept
            if self._decoder is not None and wanted != "events":
                self._decode = self._decoder.absorb
        elif self._wanted not in (wanted, "nothing"):
            raise RuntimeError("a stream gives either its events or its bytes, and not both")

    def take(self) -> list[Any]:
        """What the consumer has yet to get.

        Nothing is given out while time is running out, or while it may be part of a refusal.
        """
        if self.state is DRAINING or (self.pending and self.may_be_refused):
            return []
        taken, self.pending = self.pending, []
        return taken

    def receive(self, chunk: bytes) -> list[Any]:
        """Take in more of the body. An empty chunk is its end, unless there is a backlog.

        In the usual case this returns the new events, and the loop only has to yield them, restart
        the clock and read on. Otherwise it leaves what there is in `pending`, and returns nothing.
        """
        try:
            events = self._decode(chunk) if self._is_direct and chunk else self._pass_through(chunk)
        except LimitError as error:
            events = error.events
            self.move(ENDED)
        except ValueError:
            # A stop may have finished the call while this chunk was on its way.
            if self.state is not FINISHED:
                raise
            return []
        earlier = self._frame_count
        if (decoder := self._decoder) is not None:
            self._frame_count = decoder.frame_count
            if self._first_output is None or decoder.finished is not self._is_lingering:
                self._note_milestones(decoder)
        if events:
            if self._is_direct and self.state is READING and not self.clock.is_overdue:
                return events
            self.pending += events
        self.clock.note_read(self._frame_count > earlier)
        if self.clock.is_overdue or self.state is DRAINING:
            self._drain()
        return []

    def absorb(self, chunk: bytes) -> bool:
        """`receive`, for a loop that sleeps until this returns true."""
        was_lingering = self._is_lingering
        self.receive(chunk)
        return self.state is not READING or self._is_lingering > was_lingering

    def _pass_through(self, chunk: bytes) -> list[EventT] | None:
        """Inflate, save and pass on a chunk, and decode it if the body is a stream."""
        reply = self._reply
        if reply is None or self.state is FINISHED or not (chunk or self.has_backlog):
            if reply and reply.inflater and reply.inflater.is_unfinished:
                self._break("the compressed body is cut short")
            self.move(ENDED)
            return None
        if reply.inflater is not None:
            chunk = reply.inflater.step(chunk)
            self.has_backlog = reply.inflater.has_backlog
            if reply.inflater.error:
                self._break(f"the compressed body is damaged ({reply.inflater.error})")
        if self._saved is not None:
            self._saved.write(chunk)
        wants_bytes = self._wanted in ("bytes", "either")
        if wants_bytes and chunk:
            self.pending.append(chunk)
        if reply.kind is Kind.STREAM:
            self._is_direct = not (reply.inflater or self._saved or wants_bytes or self.pending)
            return self._decode(chunk)
        if start := reply.add(chunk):
            return self._decode(start)
        self.clock.note_read(has_progressed=bool(chunk.strip()))
        if reply.is_full:
            self.move(ENDED)
        return None

    def _note_milestones(self, decoder: Decoder[EventT, ResultT]) -> None:
        if self._first_output is None and decoder.has_output:
            self._first_output = self.clock.elapsed()
        if decoder.finished is not self._is_lingering:
            self._is_lingering = decoder.finished
            self.clock.linger(self._is_lingering)

    def _drain(self) -> None:
        if not self.clock.is_overdue:
            self.move(READING)
        elif self.move(DRAINING):
            self._draining_since = self.clock.elapsed()
        elif self.clock.elapsed() > self._draining_since + _DRAINING_TIME:
            self._break(self.clock.passed())

    def _break(self, reason: str | None) -> None:
        if self.move(BROKEN):
            self._break_reason = reason


def _ignore(chunk: bytes) -> None:
    pass
