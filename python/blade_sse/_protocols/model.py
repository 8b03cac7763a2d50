"""What the three protocols share: heartbeats, errors, whole replies and the end of the input.

A model knows what frames mean, and does no I/O. `_framing/contract.py` says how it is called.
"""

from codecs import BOM_UTF8
from collections.abc import Container
from typing import Any, Generic, TypeVar

from .. import _json
from .._diagnosis import ErrorInfo
from .._events import Failure, Frame, Unknown
from .._exceptions import LimitError
from .._fields import Checker, Object, is_set
from .._framing.checks import event_too_large, size_limit
from .._framing.contract import HEARTBEAT, OTHER, OTHER_KEYS, PLAIN, Fields, Reading, Role
from .._results import Result
from .._text import excerpt
from . import failures
from .ending import Ending, Verdict
from .failures import Mask
from .output import Output

ResultT = TypeVar("ResultT", bound=Result, covariant=True)

HEARTBEAT_NAMES = ("ping", "heartbeat")
_HEARTBEAT_DATA = (b"", b"ping", b"null")
_DONE_MARKER = b"[DONE]"
_WHITE_SPACE = b" \t\r\n"
#: A vendor's own error may come last in its frame, after all the usual fields.
_LONGEST_QUOTE = 600

#: An error object whose own fields are all not set is not set.
ERROR_FIELDS: Fields = {OTHER_KEYS: Role.UNSET}
SHARED_FIELDS: Fields = {
    "event": Role.FIXED,
    "error": ERROR_FIELDS,
    "code": Role.FIXED,
    "success": Role.FIXED,
    "msg": Role.FIXED,
    "message": Role.IGNORED,
    "choices": Role.UNSET,
    "result": Role.UNSET,
}


class Model(Generic[ResultT]):
    # Slots keep an idle decoder small.
    __slots__ = (
        "_held",
        "_is_flushed",
        "_refusal",
        "_stray_json",
        "_yields_frames",
        "check",
        "ending",
        "events",
        "id",
        "mask",
        "max_event_size",
        "output",
    )

    #: The event names that the protocol has. An unnamed frame has "".
    names: Container[str] = ("", "message")

    def __init__(
        self, ending: Ending, frames: bool, max_event_size: int, max_output_size: int, mask: Mask
    ) -> None:
        self.ending = ending
        self.check = Checker()
        self.output = Output(max_output_size)
        self.events = self.output.events
        self.max_event_size = size_limit("max_event_size", max_event_size)
        self.mask = mask
        self.id: str | None = None
        self._yields_frames = frames
        #: The input so far, while it is only white space or is one JSON reply.
        self._held: bytes | bytearray = b""
        #: Once set, further input is refused with this class of exception and this message.
        self._refusal: tuple[type[Exception], str] | None = None
        self._is_flushed = False
        #: The error for an object that began outside any field, and its lines so far.
        self._stray_json: tuple[ErrorInfo, bytearray] | None = None

    # What each protocol supplies.

    def read_frame(self, name: str, frame: Object, data: bytes) -> bool:
        """Take in a JSON object, including its own `error`.

        Return whether it is of a kind that may take the shortcut. False is always safe.
        """
        raise NotImplementedError

    def read_record(self, name: str, frame: Any, data: bytes) -> bool:
        """`read_frame` for a record, if the protocol's schema has them."""
        raise NotImplementedError

    def read_failure(self, name: str, frame: Object, data: bytes) -> None:
        """Take in a frame that is an error as a whole. Its id and output are still kept."""
        if not failures.has_error(frame):
            self.fail(failures.describe(self.mask, frame))
        self.read_frame("", frame, data)

    def read_done_marker(self) -> None:
        """Take in `[DONE]`."""

    def advice(self) -> str:
        """What to suggest if the stream ends in a frame that is not of this protocol."""
        return ""

    def wrap_up(self) -> None:
        """Write whatever had to wait for the end of the input."""

    def build_result(self, verdict: Verdict) -> ResultT:
        raise NotImplementedError

    # What each protocol can use.

    def fail(self, error: ErrorInfo) -> None:
        self.ending.note_error(error)
        self.events.append(Failure(error.message, error.code))

    def check_error(self, holder: Object) -> bool:
        """Fail if `holder` has a set `error`, and return whether it has."""
        if found := failures.has_error(holder):
            self.fail(failures.describe(self.mask, holder))
        return found

    def pass_on(self, name: str, data: bytes) -> None:
        self.events.append(Unknown(name or "message", data.decode(errors="replace")))
        self.note_meaningless(name, data, self.advice())

    def note_meaningless(self, name: str, data: bytes, advice: str = "") -> None:
        sent = f"{name}: ".encode(errors="replace") + data[:4096] if name else data
        quoted = excerpt(sent, self.mask, _LONGEST_QUOTE)
        self.ending.last_words = f"{advice}the server's last words were: {quoted}"

    def result(self, stopped: bool, broken: str | None) -> ResultT:
        result = self.build_result(self.ending.conclude(stopped, broken))
        if result.error:
            result.error = ErrorInfo(self.mask(result.error.message), result.error.code)
        result._mask = self.mask
        return result

    # What the backend calls.

    def is_finished(self) -> bool:
        return self.ending.is_finished

    def admit(self, chunk: bytes) -> bytes | None:
        if self._refusal:
            kind, message = self._refusal
            raise kind(message)
        if not self._held and chunk[:1].isalpha():
            return chunk
        if not self.ending.is_whole_reply:
            # Only the first few bytes can be part of a BOM, and any held after them are blank.
            start = bytes(self._held[:3]) + chunk
            rest = start.removeprefix(BOM_UTF8).lstrip(_WHITE_SPACE)
            self.ending.is_whole_reply = rest.startswith(b"{")
            is_stream = rest[:1] not in (b"", b"{") and not BOM_UTF8.startswith(start)
            if is_stream and len(self._held) + len(chunk) - len(rest) <= self.max_event_size:
                held, self._held = self._held, b""
                return bytes(held) + chunk
        if len(self._held) + len(chunk) > self.max_event_size:
            error = event_too_large(self.max_event_size, [])
            self.halt(error, [])
            raise error
        self._held = self._held or bytearray()
        self._held += chunk
        return None

    def read(self, number: int, name: str, data: bytes) -> Reading:
        name, bare = name.strip(), data.strip()
        if name in HEARTBEAT_NAMES or (bare in _HEARTBEAT_DATA and name != "error"):
            return HEARTBEAT
        if bare == _DONE_MARKER and name in self.names:
            self.read_done_marker()
            return OTHER
        try:
            frame = _parse_object(data)
        except ValueError as problem:
            self._read_other(number, name, data, problem)
            return OTHER
        return self._read_object(number, name, frame, data)

    def read_parsed(
        self, number: int, name: str, data: bytes, frame: Any, is_record: bool = True
    ) -> Reading:
        """Read a record from Rust, or an object that `read` has found to be an ordinary frame."""
        if self._yields_frames and is_record:
            self.events.append(Frame("message", _parse_object(data)))
        self.ending.last_words = self.check.problem = None
        self.output.has_changed = False
        if is_record:
            is_plain = self.read_record(name, frame, data)
        else:
            is_plain = self.read_frame(name, frame, data)
        if problem := self.check.problem:
            self.fail(ErrorInfo(self._cannot_read(f"frame {number}", problem, data)))
            return OTHER
        return PLAIN if is_plain and not self.output.has_changed else OTHER

    def read_stray_line(self, line: bytes) -> None:
        if self._stray_json is not None:
            # An error that was written without `data:` may go on for several lines.
            error, lines = self._stray_json
            if len(lines) < _LONGEST_QUOTE:
                lines += b" " + line.strip()
                error.message = self._not_a_field(lines)
            if line.startswith(b"}"):
                self._stray_json = None
        elif b"{" in line:
            self.fail(error := ErrorInfo(self._not_a_field(line)))
            if line.rstrip().endswith(b"{"):
                self._stray_json = error, bytearray(line)
        elif line.strip():
            self.note_meaningless("", line)

    def catch_up(self, data: bytes, frame: Any) -> None:
        if frame is None:
            self.read_frame("", _parse_object(data), data)
        else:
            self.read_record("", frame, data)
        self.ending.last_words = None
        self.events.clear()

    def halt(self, error: BaseException, events: list[Any]) -> None:
        self._held = b""
        if isinstance(error, LimitError):
            error.events = events
            self.ending.note_error(ErrorInfo(error.message))
            self._refusal = (LimitError, error.message)
        else:
            self.ending.note_interruption(error)
            self._refusal = _ENDED

    def finish(
        self, number: int, name: str, data: bytes | None, stray_line: bytes | None
    ) -> list[Any]:
        if self._is_flushed:
            return []
        self._is_flushed = True
        try:
            if self._refusal is None:
                self._refusal = _ENDED
                self._read_rest(number, name.strip(), data, stray_line)
            self.wrap_up()
            self.output.write_orphans()
        except LimitError as error:
            self.halt(error, self.events)
            raise
        return self.events

    def _read_object(self, number: int, name: str, frame: Object, data: bytes) -> Reading:
        if self._yields_frames:
            self.events.append(Frame(name or "message", frame))
        inner_name = frame.get("event")
        if name == "error" or inner_name == "error" or failures.is_failing_envelope(frame):
            self.read_failure(name, frame, data)
            return OTHER
        if inner_name in HEARTBEAT_NAMES and not (has_content(frame) or failures.has_error(frame)):
            return HEARTBEAT
        return self.read_parsed(number, name, data, frame, is_record=False)

    def _read_other(self, number: int, name: str, data: bytes, problem: ValueError) -> None:
        if name == "error":
            message = data.decode(errors="replace").strip() or "the server sent an error event"
            self.fail(ErrorInfo(self.mask(message)))
        # What is too deep to read could hold an error, whatever its name.
        elif name in self.names or isinstance(problem, _json.TooDeep):
            self.fail(ErrorInfo(self._cannot_read(f"frame {number}", problem, data)))
        else:
            self.pass_on(name, data)

    def _not_a_field(self, line: bytes | bytearray) -> str:
        return f"a line is not an SSE field: {excerpt(bytes(line), self.mask, _LONGEST_QUOTE)}"

    def _cannot_read(self, what: str, problem: object, data: bytes) -> str:
        return f"{what} cannot be read ({problem}): {excerpt(data, self.mask)}"

    def _read_rest(
        self, number: int, name: str, data: bytes | None, stray_line: bytes | None
    ) -> None:
        if self.ending.is_whole_reply:
            self._read_whole_reply()
            return
        # A few letters are the start of a field's name.
        if stray_line and (len(stray_line) > len("event") or b"{" in stray_line):
            self.read_stray_line(stray_line)
        if name == "error" or (data is not None and _is_whole_object(data)):
            self.read(number, name, data or b"")
        elif (data is not None or name) and name not in HEARTBEAT_NAMES:
            self._read_cut_frame(name, (data or b"").strip())
        elif number == 1:
            self.ending.remark = "the stream held no events"

    def _read_cut_frame(self, name: str, start: bytes) -> None:
        self.ending.remark = "the last frame is cut short or lacks its blank line"
        if start and any(word.startswith(start) for word in (*_HEARTBEAT_DATA, _DONE_MARKER)):
            return
        if name in self.names:
            self.ending.note_cut_frame()
        if start and not start.startswith(b"{"):
            self.note_meaningless(name, start)

    def _read_whole_reply(self) -> None:
        data = bytes(self._held).removeprefix(BOM_UTF8)
        self._held = b""
        try:
            reply = _parse_object(data)
        except ValueError as problem:
            self.ending.reply_problem = self._cannot_read("the JSON reply", problem, data)
        else:
            self._read_object(1, "", failures.unwrap(reply), data)


_ENDED = (ValueError, "this decoder's input has ended; use a new decoder for each stream")


def has_content(frame: Object) -> bool:
    """Whether a frame must be read, whatever its name says."""
    return is_set(frame.get("choices")) or is_set(frame.get("result"))


def _parse_object(data: bytes) -> Object:
    frame = _json.loads(data)
    if not isinstance(frame, dict):
        raise ValueError("not a JSON object")
    return frame


def _is_whole_object(data: bytes) -> bool:
    try:
        _parse_object(data)
    except ValueError as problem:
        return isinstance(problem, _json.TooDeep)
    return True
