"""One call, from its request to its result, with no I/O. A stream is the loop that drives it."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any, Generic, Literal

import httpx

from .._diagnosis import Diagnosis, ErrorInfo
from .._exceptions import APIError, Error, LimitError, TransportError
from .._protocols.decoder import Decoder, EventT
from .._protocols.model import ResultT
from .._results import Result, SaveError
from .._retry_after import retry_after
from .._status import Status
from .._transport import Head, library_of
from . import hints, retries
from .addressing import shown
from .deadlines import Clock, Timeouts
from .reply import Kind, Reply
from .saving import SavedReply, SaveTarget
from .secrets import Secrets
from .state import (
    BODY_STATES,
    BROKEN,
    DRAINING,
    ENDED,
    FINISHED,
    HALTED_STATES,
    NEW,
    READING,
    RESTING,
    SENDING,
    STOPPED,
    StateMachine,
)

logger = logging.getLogger("blade_sse")

#: What the caller takes from the stream. Until it has chosen, events and bytes are both kept.
Wanted = Literal["either", "events", "bytes", "nothing"]

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-trace-id", "trace-id", "x-correlation-id")
#: The longest time, after a deadline, for reading what had already arrived.
_DRAINING_TIME = 0.05


class Call(StateMachine, Generic[EventT, ResultT]):
    """With no decoder, the reply is plain JSON and ends up in `data`."""

    def __init__(
        self,
        request: httpx.Request,
        decoder: Decoder[EventT, ResultT] | None,
        *,
        secrets: Secrets,
        timeouts: Timeouts,
        max_retries: int,
        max_reply_size: int,
        resource_id: str,
        check: bool,
        save_to: SaveTarget | None,
    ) -> None:
        super().__init__()
        self.request = request
        self.clock = Clock(timeouts)
        #: What an exchange raises when the network fails.
        self.network_errors: type[Exception] = library_of(request).RequestError
        self.headers: dict[str, str] = {}
        #: The events or the bytes that the caller has yet to take.
        self.pending: list[Any] = []
        #: There is more to inflate, so call `receive(b"")` in place of reading.
        self.has_backlog = False
        #: How long to rest before sending again.
        self.rest = 0.0
        self.result: ResultT | None = None
        self.data: Any = None
        #: What to raise in place of giving a result.
        self.failure: Error | None = None

        self._decoder = decoder
        self._secrets = secrets
        self._max_retries, self._retries = max_retries, 0
        self._max_reply_size = max_reply_size
        self._check = check
        self._save_to = save_to
        self._saved: SavedReply | None = None
        self._reply: Reply | None = None
        self._diagnosis = Diagnosis(datetime.now(timezone.utc), resource_id=resource_id)
        self._wanted: Wanted = "either" if decoder else "nothing"
        self._decode: Callable[[bytes], list[EventT] | None] = decoder.feed if decoder else _ignore
        #: The body is a stream that needs nothing but decoding.
        self._is_direct = False
        self._awaits_output = True
        self._frame_count = 0
        self._is_lingering = False
        self._draining_since = 0.0
        self._break_reason: str | None = None

    def __str__(self) -> str:
        return self._secrets.mask(f"{self.request.method} {shown(self.request.url)}")

    @property
    def status_code(self) -> int | None:
        return self._diagnosis.http_status

    # Before the reply.

    def begin_attempt(self) -> bool:
        """Return whether to send the request now."""
        if self.state is NEW:
            if self._save_to is not None:
                self._saved = SavedReply(self._save_to, self._secrets)
            self.clock = Clock(self.clock.timeouts)
            self._diagnosis.time = datetime.now(timezone.utc)
        self.clock.note_read(has_progressed=True)
        if may_send := self.move(SENDING):
            logger.debug("%s", self)
        return may_send

    def fail_attempt(self, error: Exception) -> None:
        if retries.is_failed_connect(error, self.request) and self._rest_if_allowed({}):
            return
        if not self.move(BROKEN):
            return
        is_slow_connect = type(error).__name__ in ("ConnectTimeout", "PoolTimeout")
        reason = self.clock.passed()
        if reason is None and is_slow_connect and self.clock.timeouts.connect:
            reason = self.clock.describe("connect")
        self._break_reason = reason or _in_words(error)
        self.failure = TransportError(f"no reply to {self}: {self._break_reason}")
        told = "".join(traceback.format_exception(error))
        self.failure.__cause__ = error if self._secrets.mask_data(told) == told else None

    def begin_reply(self, head: Head) -> None:
        reply = Reply(head, self._secrets, self._decoder is not None, self._max_reply_size)
        surely_did_not_run = reply.status in retries.RETRIED_STATUSES and not head.was_redirected
        if surely_did_not_run and self._rest_if_allowed(reply.headers):
            return
        self._reply, self.headers = reply, reply.headers
        self._diagnosis.http_status = reply.status
        request_ids = (self.headers[name] for name in _REQUEST_ID_HEADERS if name in self.headers)
        self._diagnosis.request_id = next(request_ids, None) or None
        self.clock.note_read(has_progressed=False)
        if self.move(READING) and self._saved is not None:
            self._saved.begin()

    def _rest_if_allowed(self, headers: dict[str, str]) -> bool:
        if self._retries >= self._max_retries:
            return False
        self._retries += 1
        self.rest = retries.pause_before(self._retries, headers)
        if may_rest := self.clock.allows_pause(self.rest) and self.move(RESTING):
            logger.info("%s: retry %d in %.2f s", self, self._retries, self.rest)
        return may_rest

    # The body.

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
        """What the consumer has yet to get. Nothing is given out while time is running out."""
        if self.state is DRAINING:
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
            if self._awaits_output or decoder.finished is not self._is_lingering:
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

    def break_off(self, error: Exception) -> None:
        is_timeout = isinstance(error, library_of(self.request).TimeoutException)
        reason = self.clock.passed() if is_timeout else None
        if self.move(BROKEN):
            self._break_reason = reason or f"the connection broke ({_in_words(error)})"

    def stop(self) -> None:
        """Record the caller's stop. Any thread may call this, since it leaves the decoder alone."""
        self.move(STOPPED)

    def _pass_through(self, chunk: bytes) -> list[EventT] | None:
        """Inflate, save and pass on a chunk, and decode it if the body is a stream."""
        reply = self._reply
        if reply is None or self.state is FINISHED or not (chunk or self.has_backlog):
            self.move(ENDED)
            return None
        if reply.inflater is not None:
            chunk = reply.inflater.step(chunk)
            self.has_backlog = reply.inflater.has_backlog
            if reply.inflater.error:
                self.break_off(reply.inflater.error)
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
        if self._awaits_output and decoder.has_output:
            self._awaits_output = False
            self._diagnosis.first_output_seconds = self.clock.elapsed()
        if decoder.finished is not self._is_lingering:
            self._is_lingering = decoder.finished
            self.clock.linger(self._is_lingering)

    def _drain(self) -> None:
        if not self.clock.is_overdue:
            self.move(READING)
        elif self.move(DRAINING):
            self._draining_since = self.clock.elapsed()
        elif self.clock.elapsed() > self._draining_since + _DRAINING_TIME and self.move(BROKEN):
            self._break_reason = self.clock.passed()

    # The end.

    def finish(self) -> None:
        """Settle `result`, `data` or `failure`, once the call has halted."""
        if self.state not in HALTED_STATES:
            return
        is_stopped = self.state is STOPPED
        try:
            if self._decoder is None:
                self._finish_plain(is_stopped)
            else:
                self._finish_decoding(self._decoder, is_stopped)
        except Error as error:
            self.failure = error.with_traceback(None)
        if self._saved is not None:
            self._saved.close()
        self._diagnosis.total_seconds = self.clock.elapsed()
        if self._decoder is not None:
            self.result = self._decoder.close(stopped=is_stopped, broken=self._break_reason)
            self._annotate_result(self.result)
        if self.failure is not None:
            self._annotate_failure(self.failure)
            self.pending = []
        if self.move(FINISHED) and logger.isEnabledFor(logging.INFO):
            status = self.result.status if self.result else "done"
            logger.info("%s: %s", self, self.failure or f"{status} {self._diagnosis!r}")

    def raise_if_unsaved(self) -> None:
        """Raise once if the reply could not be saved."""
        if self._saved is not None and self._saved.failure and self.result and not self.failure:
            cause, self._saved = self._saved.failure, None
            reason = ErrorInfo(f"the reply could not be saved: {cause}")
            raise SaveError.about(self.result, reason) from cause

    def raise_if_bad(self) -> None:
        """Raise a failure, and a bad result if the caller asked for that."""
        if self.failure is not None:
            raise self.failure
        self.raise_if_unsaved()
        if self._check and self.result is not None:
            self.result.raise_for_status()

    def _finish_plain(self, is_stopped: bool) -> None:
        if is_stopped:
            raise TransportError(f"{self} was stopped")
        if self._reply is not None:
            self.data = self._reply.data(self._break_reason)

    def _finish_decoding(self, decoder: Decoder[EventT, ResultT], is_stopped: bool) -> None:
        reply = self._reply
        held = reply.for_decoder(is_stopped or self.state is BROKEN) if reply else b""
        try:
            last_events = (decoder.feed(held) if held else []) + decoder.flush()
        except LimitError as error:
            last_events = error.events
        if self._wanted in ("events", "either"):
            self.pending += last_events
        self._note_milestones(decoder)
        result = decoder.close(stopped=is_stopped, broken=self._break_reason)
        if reply is not None and result.status is Status.FAILED:
            reply.check_envelope()

    def _annotate_result(self, result: Result) -> None:
        if result.error and result.status is Status.FAILED:
            self._diagnosis.hint = hints.next_step(result.error.code, result.error.message)
        self._diagnosis.response_id = result.id and self._secrets.mask_data(result.id)
        result.diagnosis, result.headers = self._diagnosis, self.headers

    def _annotate_failure(self, error: Error) -> None:
        error.message = self._secrets.mask(error.message)
        error.args, error.__context__ = (error.message,), None
        hint = None
        if isinstance(error, APIError):
            status, path = self._diagnosis.http_status, self.request.url.path
            hint = hints.after_refusal(status, path, error.code, error.message)
        error.diagnosis = replace(self._diagnosis, hint=hint)
        error.headers, error.retry_after = self.headers, retry_after(self.headers)


def _ignore(chunk: bytes) -> None:
    pass


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
