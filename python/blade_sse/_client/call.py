"""One call, from its request to its result, with no I/O. A stream is the loop that drives it."""

import logging
import traceback
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

import httpx

from .._diagnosis import Diagnosis, ErrorInfo
from .._exceptions import APIError, Error, LimitError, TransportError
from .._protocols.decoder import Decoder, EventT
from .._protocols.model import ResultT
from .._results import Result, SaveError
from .._retry_after import retry_after
from .._status import Status
from .._text import excerpt
from .._transport import Head, library_of
from . import hints, retries
from .addressing import shown
from .deadlines import Clock, Timeouts
from .receiver import Receiver
from .reply import Reply
from .saving import SavedReply, SaveTarget
from .secrets import Secrets
from .state import (
    BROKEN,
    FINISHED,
    HALTED_STATES,
    NEW,
    READING,
    RESTING,
    SENDING,
    STOPPED,
)

logger = logging.getLogger("blade_sse")

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-trace-id", "trace-id", "x-correlation-id")


class Call(Receiver[EventT, ResultT]):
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
        super().__init__(decoder, Clock(timeouts))
        self.request = request
        #: What an exchange raises when the network fails.
        self.network_errors: type[Exception] = library_of(request).RequestError
        self.headers: dict[str, str] = {}
        #: How long to rest before sending again.
        self.rest = 0.0
        self.result: ResultT | None = None
        self.data: Any = None
        #: What to raise in place of giving a result.
        self.failure: Error | None = None

        self.secrets = secrets
        self._max_retries, self._retries = max_retries, 0
        self._max_reply_size = max_reply_size
        self._check = check
        self._save_to = save_to
        self._diagnosis = Diagnosis(datetime.now(timezone.utc), resource_id=resource_id)

    def __str__(self) -> str:
        return self.secrets.mask(f"{self.request.method} {shown(self.request.url)}")

    @property
    def status_code(self) -> int | None:
        return self._diagnosis.http_status

    # Before the reply.

    def begin_attempt(self) -> bool:
        """Return whether to send the request now."""
        if self.state is NEW:
            if self._save_to is not None:
                self._saved = SavedReply(self._save_to, self.secrets)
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
        self._break_reason = reason or self._in_words(error)
        self.failure = TransportError(f"no reply to {self}: {self._break_reason}")
        told = "".join(traceback.format_exception(error))
        self.failure.__cause__ = error if self.secrets.mask_data(told) == told else None

    def begin_reply(self, head: Head) -> None:
        if head.sent_headers is not None:
            self.secrets.add(head.sent_headers)
        reply = Reply(head, self.secrets, self._decoder is not None, self._max_reply_size)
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

    # Ending early.

    def break_off(self, error: Exception) -> None:
        is_timeout = isinstance(error, library_of(self.request).TimeoutException)
        reason = self.clock.passed() if is_timeout else None
        self._break(reason or f"the connection broke ({self._in_words(error)})")

    def stop(self) -> None:
        """Record the caller's stop. Any thread may call this, since it leaves the decoder alone."""
        self.move(STOPPED)

    def leave_to_parent(self) -> None:
        """End the copy of this call that a forked child has."""
        self.renew_lock()
        self._saved = None
        self._break("the stream was open at a fork, so only the parent process can read it")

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
        self._diagnosis.first_output_seconds = self._first_output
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
        elif reply is not None and result.status is not Status.INCOMPLETE:
            reply.check_intact()

    def _annotate_result(self, result: Result) -> None:
        if result.error and result.status is Status.FAILED:
            self._diagnosis.hint = hints.next_step(result.error.code, result.error.message)
        self._diagnosis.response_id = result.id and self.secrets.mask_data(result.id)
        result.diagnosis, result.headers = self._diagnosis, self.headers

    def _annotate_failure(self, error: Error) -> None:
        error.message = self.secrets.mask(error.message)
        error.args, error.__context__ = (error.message,), None
        hint = None
        if isinstance(error, APIError):
            status, path = self._diagnosis.http_status, self.request.url.path
            hint = hints.after_refusal(status, path, error.code, error.message)
        error.diagnosis = replace(self._diagnosis, hint=hint)
        error.headers, error.retry_after = self.headers, retry_after(self.headers)

    def _in_words(self, error: Exception) -> str:
        """On anyio and trio, httpx's error may have no text, and the system's behind it has."""
        behind = (str(each) for each in retries.causes_of(error) if isinstance(each, OSError))
        text = excerpt(str(error) or next(behind, ""), self.secrets.mask, length=400)
        return f"{type(error).__name__}: {text}".removesuffix(": ")
