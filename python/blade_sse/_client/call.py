"""One call, from its request to its result, with no I/O. A stream is the loop that drives it."""

import logging
import traceback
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
        """Whether the loop need not wake for the next read."""
        return self._wanted == "nothing" and self.state is READING and not self.has_backlog

    def want(self, wanted: Wanted) -> None:
        if self._wanted == "either" or wanted == "nothing":
            is_for_bytes = wanted == "bytes"
            kept = [item for item in self.pending if isinstance(item, bytes) == is_for_bytes]
            self._wanted, self.pending = wanted, [] if wanted == "nothing" else kept
        elif self._wanted not in (wanted, "nothing"):
            raise RuntimeError("a stream gives either its events or its bytes, and not both")

    def take(self) -> list[Any]:
        taken, self.pending = self.pending, []
        return taken

    def receive(self, chunk: bytes) -> bool:
        """Take in more of the body, and return whether the loop has anything to attend to."""
        reply = self._reply
        if reply is None or self.state not in BODY_STATES:
            return True
        if reply.inflater is not None:
            chunk = reply.inflater.step(chunk)
            self.has_backlog = reply.inflater.has_backlog
        was_lingering = self._is_lingering
        try:
            has_progressed = self._pass_on(reply, chunk)
        except ValueError:
            # A signal handler may have finished the call since its state was looked at.
            if self.state is not FINISHED:
                raise
            return True
        if reply.inflater is not None and reply.inflater.error:
            self.break_off(reply.inflater.error)
        is_overdue = self.clock.note_read(has_progressed)
        if is_overdue or self.state is DRAINING:
            self._drain(is_overdue)
        return self.state is not READING or self.has_backlog or self._is_lingering > was_lingering

    def end(self) -> None:
        self.move(ENDED)

    def break_off(self, error: Exception) -> None:
        is_timeout = isinstance(error, library_of(self.request).TimeoutException)
        reason = self.clock.passed() if is_timeout else None
        if self.move(BROKEN):
            self._break_reason = reason or f"the connection broke ({_in_words(error)})"

    def stop(self) -> None:
        """Record the caller's stop. Any thread may call this, since it leaves the decoder alone."""
        self.move(STOPPED)

    def _pass_on(self, reply: Reply, chunk: bytes) -> bool:
        """Give a chunk to all who want it, and return whether it is progress."""
        if self._saved is not None:
            self._saved.write(chunk)
        if self._wanted in ("bytes", "either") and chunk:
            self.pending.append(chunk)
        if reply.kind is not Kind.STREAM:
            if not (start := reply.add(chunk)):
                if reply.is_full:
                    self.move(ENDED)
                return bool(chunk.strip())
            chunk = start
        return self._decoder is not None and self._decode(self._decoder, chunk)

    def _decode(self, decoder: Decoder[EventT, ResultT], chunk: bytes) -> bool:
        """Return whether any frame but a heartbeat came."""
        try:
            if self._wanted in ("events", "either"):
                self.pending += decoder.feed(chunk)
            else:
                decoder.absorb(chunk)
        except LimitError as error:
            self.pending += error.events
            self.move(ENDED)
        if self._diagnosis.first_output_seconds is None and decoder.has_output:
            self._diagnosis.first_output_seconds = self.clock.elapsed()
        if decoder.finished is not self._is_lingering:
            self._is_lingering = decoder.finished
            self.clock.linger(self._is_lingering)
        earlier, self._frame_count = self._frame_count, decoder.frame_count
        return self._frame_count > earlier

    def _drain(self, is_overdue: bool) -> None:
        if not is_overdue:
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
        if reply is not None and (held := reply.for_decoder(is_stopped or self.state is BROKEN)):
            self._decode(decoder, held)
        try:
            last_events = decoder.flush()
        except LimitError as error:
            last_events = error.events
        if self._wanted in ("events", "either"):
            self.pending += last_events
        if self._diagnosis.first_output_seconds is None and decoder.has_output:
            self._diagnosis.first_output_seconds = self.clock.elapsed()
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


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
