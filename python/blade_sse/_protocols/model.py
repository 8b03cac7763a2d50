"""What the three protocols share: heartbeats, errors, text channels and the output limit.

A model does no I/O. The backend's pump calls `read` for each frame, and `finish` once.

`read` returns a *lesson* for the Rust shortcut:

- a `Lane`: this frame only added its text there, and so would any frame that equals it in the
  fields of the model's schema but for that text, its labels and its counts;
- `True`: it changed nothing that earlier lanes depend on;
- `False`: forget every lane.

So a model must list each field that it reads in its schema, and must set `self.lesson = False`
whenever it does anything but `write`. The fallback ignores lessons; tests compare the two.
"""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any, Generic, TypeVar

from .._errors import LimitError
from .._events import Failure, Frame, Unknown
from .._framing.checks import size_limit
from .._results import ErrorInfo, Result
from .._status import Status
from .._text import excerpt, mend
from . import ending, failures, fields
from .fields import Object

ResultT = TypeVar("ResultT", bound=Result, covariant=True)
Events = list[Any]
#: The buffers, whether text replaces their content, and the event's class and later fields.
Lane = tuple[tuple[bytearray, ...], bool, type, tuple[object, ...]]
#: The fields that every result starts with.
Outcome = tuple[Status, ErrorInfo | None, bool, str | None]

MAX_OUTPUT_SIZE = 256 << 20
#: What a choice, a tool call, a source or a node visit counts for, apart from its text.
RECORD_SIZE = 1024

HEARTBEAT_NAMES = ("ping", "heartbeat")
SHARED_ROLES: dict[tuple[str, ...], str] = {
    (key,): "fixed" for key in ("event", "error", "code", "success", "msg", "choices", "result")
}


class Channel:
    """A text that arrives in deltas. UTF-8 takes a fraction of the memory of a list of `str`."""

    __slots__ = ("buffer", "half", "lane")

    def __init__(self, event: type, later_fields: tuple[object, ...], *copies: bytearray) -> None:
        self.buffer = bytearray()
        #: The first half of a surrogate pair that the last delta ended in.
        self.half = ""
        self.lane: Lane = ((self.buffer, *copies), False, event, later_fields)


class Model(Generic[ResultT]):
    def __init__(self, frames: bool, max_output_size: int) -> None:
        self._yields_frames = frames
        self._max_output_size = self.room = size_limit("max_output_size", max_output_size)
        self._ever_split: dict[Channel, None] = {}
        #: The event names that the protocol has. An unnamed frame has "".
        self.names: Container[str] = ("", "message")
        self.id: str | None = None
        #: The worst that any frame has said.
        self.said = ending.COMPLETED
        #: Nothing more is due, so a client need not wait for the connection to close.
        self.finished = False
        #: The input is one plain JSON reply, not a stream.
        self.is_whole_reply = False
        self.is_halted = False
        #: A client sets this, to keep its key out of error messages.
        self.redact: Callable[[str], str] = str
        self.heartbeats = 0
        self.lesson: Lane | bool = False
        self._limit_passed: str | None = None
        #: What was odd about the end of the input, to explain an incomplete result.
        self._last_note: str | None = None

    def read_frame(self, name: str, frame: Object, data: bytes, events: Events) -> None:
        """Take in a JSON object, including its own `error`."""
        raise NotImplementedError

    def read_failure(self, frame: Object, data: bytes, events: Events) -> None:
        """Take in a frame that is an error as a whole. Its id and output are still kept."""
        self.fail(failures.describe(frame.get("error"), frame), events)
        with suppress(fields.Unreadable):
            self.read_frame("", frame | {"error": None}, data, events)

    def read_done(self) -> None:
        """Take in `[DONE]`."""

    def read_cut_frame(self) -> None:
        """Take in the start of a frame that never ended."""

    def end(self) -> tuple[ending.Verdict, bool]:
        """What the last state amounts to, and whether the business end has come."""
        raise NotImplementedError

    def build_result(self, outcome: Outcome) -> ResultT:
        raise NotImplementedError

    def read(
        self, number: int, name: str, data: bytes, frame: Object | None, events: Events
    ) -> Lane | bool:
        """Read one frame. `frame` is its JSON, if the backend has parsed it."""
        name = name.strip()
        if name in HEARTBEAT_NAMES:
            self.heartbeats += 1
            return True
        if frame is None:
            bare = data.strip()
            if bare in (b"", b"ping") and name != "error":
                self.heartbeats += 1
                return True
            if bare == b"[DONE]" and name in self.names:
                self.read_done()
                return False
            try:
                frame = parse_object(data)
            except ValueError as problem:
                self._read_other(number, name, data, problem, events)
                return False

        self.lesson = True
        if self._yields_frames:
            self.lesson = False
            events.append(Frame(name or "message", frame))
        named = frame.get("event")
        if (
            name == "error"
            or named == "error"
            or (("code" in frame or "msg" in frame) and failures.envelope_failure(frame))
        ):
            self.read_failure(frame, data, events)
        elif named in HEARTBEAT_NAMES and not (
            has_content(frame) or failures.error_in(frame, frame)
        ):
            self.heartbeats += 1
        else:
            try:
                self.read_frame(name, frame, data, events)
            except fields.Unreadable as problem:
                self._fail_to_read(number, data, problem, events)
        return self.lesson

    def _read_other(
        self, number: int, name: str, data: bytes, problem: ValueError, events: Events
    ) -> None:
        if name == "error":
            message = data.decode(errors="replace").strip() or "the server sent an error event"
            self.fail(ErrorInfo(message), events)
        # What is too deep to read could hold an error, whatever its name.
        elif name in self.names or isinstance(problem, fields.TooDeep):
            self._fail_to_read(number, data, problem, events)
        else:
            self.pass_on(name, data, events)

    def _fail_to_read(self, number: int, data: bytes, problem: Exception, events: Events) -> None:
        self.fail(ErrorInfo(f"frame {number} cannot be read ({problem}): {excerpt(data)}"), events)

    def pass_on(self, name: str, data: bytes, events: Events) -> None:
        events.append(Unknown(name or "message", data.decode(errors="replace")))

    def check_error(self, holder: Object, frame: Object, events: Events) -> bool:
        error = failures.error_in(holder, frame)
        if error:
            self.fail(error, events)
        return error is not None

    def fail(self, error: ErrorInfo, events: Events) -> None:
        error.message = self.redact(error.message)
        self.say((Status.FAILED, error))
        events.append(Failure(error.message, error.code))

    def say(self, verdict: ending.Verdict) -> None:
        self.said = ending.worse(self.said, verdict)
        self.lesson = False

    def write(self, channel: Channel, text: str, events: Events) -> None:
        self.lesson = self.lesson is True and channel.lane
        if channel.half:
            text, channel.half = channel.half + text, ""
        try:
            encoded = text.encode()
        except UnicodeEncodeError:
            self.lesson = False
            if "\ud800" <= text[-1] <= "\udbff":
                text, channel.half = text[:-1], text[-1]
                self._ever_split[channel] = None
            if not text:
                return
            text = mend(text)
            encoded = text.encode()
        self.spend(len(encoded))
        buffers, _, event, later_fields = channel.lane
        for buffer in buffers:
            buffer += encoded
        events.append(event(text, *later_fields))

    def spend(self, size: int) -> None:
        if size > self.room:
            limit = self._max_output_size
            raise LimitError(f"the stream's output is larger than max_output_size ({limit} bytes)")
        self.room -= size

    def catch_up(self, spent: int, counts: tuple[int | None, ...]) -> None:
        """Account for the text that the shortcut has written."""
        self.room -= spent

    def halt(self, error: BaseException, events: Events) -> None:
        """Record an exception that lost the rest of a chunk."""
        self.is_halted = True
        if isinstance(error, LimitError):
            error.events = events
            self._limit_passed = error.message
            self.say((Status.FAILED, ErrorInfo(error.message)))
        elif not self.finished:
            self.say(ending.incomplete(f"reading was interrupted by {type(error).__name__}"))

    def refusal(self) -> Exception:
        """The exception for more input after `halt` or `finish`."""
        if self._limit_passed:
            return LimitError(self._limit_passed)
        return ValueError("this decoder's input has ended; use a new decoder for each stream")

    def finish(self, number: int, name: str, data: bytes | None, events: Events) -> None:
        """End the input, given the block that lacked its blank line."""
        try:
            if name.strip() == "error" or data is not None:
                self._read_last(number, name.strip(), data or b"", events)
            elif number == 1 and not self.is_whole_reply:
                self._last_note = "the stream held no events"
            self.write_last(events)
        except LimitError as error:
            self.halt(error, events)
            raise

    def read_reply(self, body: bytes, reply: Object | None, events: Events) -> None:
        """Read a plain JSON reply in place of a stream. `reply` is None if it is no object."""
        self.is_whole_reply = True
        try:
            self.read(1, "", body, reply and failures.unwrap(reply), events)
        except LimitError as error:
            self.halt(error, events)

    def write_last(self, events: Events) -> None:
        """Write the text that had to wait for the end."""
        for channel in self._ever_split:
            if channel.half:
                channel.half = ""
                self.write(channel, "\ufffd", events)

    def _read_last(self, number: int, name: str, data: bytes, events: Events) -> None:
        if name == "error" or _is_whole_object(data):
            self.read(number, name, data, None, events)
        elif name not in HEARTBEAT_NAMES:
            self._last_note = "the last frame is cut short or lacks its blank line"
            start = data.strip()
            is_marker = start and (b"ping".startswith(start) or b"[DONE]".startswith(start))
            if name in self.names and not is_marker:
                self.read_cut_frame()

    def result(self, stopped: bool, broken: str | None) -> ResultT:
        end, ended = self.end()
        status, error, by_caller = ending.conclude(
            self.said, end, ended=ended, stopped=stopped, broken=broken or self._last_note
        )
        return self.build_result((status, error, by_caller, self.id))


def has_content(frame: Object) -> bool:
    """Whether a frame must be read, whatever its name says."""
    return fields.is_set(frame.get("choices")) or fields.is_set(frame.get("result"))


def parse_object(data: bytes) -> Object:
    frame = fields.loads(data.decode(errors="replace"))
    if type(frame) is not dict:
        raise ValueError("not a JSON object")
    return frame


def _is_whole_object(data: bytes) -> bool:
    try:
        parse_object(data)
    except ValueError as problem:
        return isinstance(problem, fields.TooDeep)
    return True
