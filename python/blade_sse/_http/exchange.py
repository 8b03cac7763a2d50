"""One request and its reply, with no network I/O. The sync and async streams drive it."""

from __future__ import annotations

import logging
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import IO, TYPE_CHECKING, Any, Generic

from .._errors import APIError, Error, LimitError, TransportError
from .._protocols.decoder import Decoder, EventT
from .._protocols.model import ResultT
from .._results import Diagnosis
from .._status import Status
from . import hints, inflater
from .deadlines import Deadlines, Timeouts
from .plain_reply import PlainReply
from .secrets import Redactor

if TYPE_CHECKING:
    import httpx

logger = logging.getLogger("blade_sse")

SaveTarget = str | os.PathLike[str] | IO[bytes]
_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-trace-id", "trace-id", "x-correlation-id")


def http_errors(name: str) -> tuple[type[Exception], ...]:
    """An exception class of httpx and its namesake in httpx2, which does not derive from it."""
    return tuple(
        getattr(sys.modules[lib], name) for lib in ("httpx", "httpx2") if lib in sys.modules
    )


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


@dataclass(slots=True)
class Settings:
    timeouts: Timeouts
    check: bool
    save_to: SaveTarget | None
    resource_id: str | None
    #: The method and URL, for messages and logs.
    where: str
    secrets: tuple[str, ...]


class Exchange(Generic[EventT, ResultT]):
    """With no decoder, the reply is plain JSON and ends up in `data`."""

    def __init__(
        self, request: httpx.Request, decoder: Decoder[EventT, ResultT] | None, settings: Settings
    ) -> None:
        self.request = request
        self.deadlines = Deadlines(settings.timeouts)
        #: Reading must end. Set from any thread, after the reason.
        self.halted = False
        #: There is more to decode, so call `receive(b"")` instead of reading.
        self.has_backlog = False
        #: Called when a deadline has moved nearer.
        self.rearm: Callable[[], None] | None = None
        self.is_finished = False
        self.last_events: list[EventT] = []
        self.result: ResultT | None = None
        self.data: Any = None
        #: What to raise instead of giving a result.
        self.failure: Error | None = None

        self._decoder = decoder
        self._settings = settings
        self._redactor = Redactor(settings.secrets)
        self._where = settings.where
        self._diagnosis = Diagnosis(datetime.now(timezone.utc), resource_id=settings.resource_id)
        self._stopped = False
        self._broken: str | None = None
        self._inflater: inflater.Inflater | None = None
        self._plain: PlainReply | None = None
        self._files = ExitStack()
        self._saved: IO[bytes] | None = None
        self._activity = 0
        self._decode: Callable[[bytes], list[EventT] | None] = self._gather
        if decoder is not None:
            self._model, self._decode = decoder._model, decoder.feed
            self._model.redact = self._redactor.message

    def __repr__(self) -> str:
        return f"{self._where} {self.result.status if self.result else 'unfinished'}"

    @property
    def is_event_stream(self) -> bool:
        return self._plain is None

    def start(self) -> None:
        """Call just before sending, so that an unwritable file fails before anything is billed."""
        target = self._settings.save_to
        if isinstance(target, str | os.PathLike):
            target = self._files.enter_context(open(target, "wb"))  # noqa: SIM115
        self._saved = target
        self.deadlines = Deadlines(self._settings.timeouts)
        self._diagnosis.time = datetime.now(timezone.utc)
        logger.debug("%s", self._where)

    def no_reply(self, error: Exception | None) -> None:
        """Record that no reply began: a deadline passed, or `error` was raised."""
        if self._stopped:
            return
        left, name = self.deadlines.next()
        if error is None or left <= 0:
            reason = self.deadlines.describe(name)
        elif isinstance(error, http_errors("ConnectTimeout") + http_errors("PoolTimeout")):
            reason = self.deadlines.describe("connect" if self._settings.timeouts.connect else name)
        else:
            reason = _told(error)
        self._broken, self.halted = reason, True
        self.failure = failure = TransportError(f"no reply to {self._where}: {reason}")
        told = "".join(traceback.format_exception(error)) if error else ""
        failure.__cause__ = error if self._redactor.message(told) == told else None
        self._explain(failure)

    def begin(self, response: httpx.Response) -> None:
        """Look at the status, then the content type."""
        status = response.status_code
        headers = {
            k.lower().decode("latin-1"): v.decode("latin-1") for k, v in response.headers.raw
        }
        self.deadlines.count_read(progressed=False, finished=False)
        self._diagnosis.http_status = status
        request_id = next((headers[name] for name in _REQUEST_ID_HEADERS if name in headers), "")
        self._diagnosis.request_id = self._redactor.message(request_id) or None

        problem = None
        # A response that a hook or a mock has read is already inflated.
        encoding = "" if response.is_stream_consumed else headers.get("content-encoding", "")
        if encoding.strip().lower() in inflater.ENCODINGS:
            self._inflater = inflater.Inflater()
        elif encoding.strip().lower() not in ("", "identity"):
            problem = f"in the unsupported encoding {encoding}"
        if 300 <= status < 400 and "location" in headers:
            problem = f"redirecting to {headers['location']}, which is not followed"
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        is_stream = 200 <= status < 300 and media_type == "text/event-stream"
        if problem or not is_stream or self._decoder is None:
            self._plain = PlainReply(status, media_type, problem)
            self._decode = self._gather

    def drop_events(self) -> None:
        """From now on, build only the result."""
        if self._decoder is not None and self.is_event_stream:
            self._decode = self._decoder.absorb

    def receive(self, chunk: bytes) -> list[EventT]:
        if self._inflater is not None:
            chunk = self._inflater.step(chunk)
            self.has_backlog = self._inflater.has_backlog
            if self._inflater.error:
                self.broke(self._inflater.error)
        chunk = self._redactor.feed(chunk)
        if self._saved is not None:
            self._saved.write(chunk)
        try:
            events = self._decode(chunk)
        except LimitError as error:
            self.halted = True
            return error.events
        if self._plain is not None or self._decoder is None:
            self.deadlines.count_read(progressed=bool(chunk.strip()), finished=False)
            return []
        model, deadlines = self._model, self.deadlines
        activity, earlier = self._decoder._frame_count - model.heartbeats, self._activity
        self._activity = activity
        if activity > earlier and not model.finished and deadlines.linger is None:
            deadlines.waiting_since = None
            deadlines.stalled = 0.0
        else:
            starts_lingering = model.finished and deadlines.linger is None
            deadlines.count_read(activity > earlier, model.finished)
            if starts_lingering and self.rearm is not None:
                self.rearm()
        return events or []

    def _gather(self, chunk: bytes) -> None:
        if self._plain is not None and not self._plain.add(chunk):
            self.halted = True

    def stop(self) -> None:
        """Record the caller's stop. Safe from any thread, since it leaves the decoder alone."""
        self._stopped = self._stopped or not (self.halted or self._broken)
        self.halted = True

    def time_left(self) -> float:
        """The seconds until a deadline. If one has passed, the caller must abort the read."""
        left, name = self.deadlines.next()
        if left <= 0 and not (self.halted or self._broken):
            self._broken = self.deadlines.describe(name)
            # Only this one can pass while a slow consumer has yet to read what came in time.
            if name != "total":
                self.halted = True
        return left

    def broke(self, error: Exception) -> None:
        if self.time_left() > 0 and not (self.halted or self._broken):
            self._broken = f"the connection broke ({_told(error)})"
        self.halted = True

    def finish(self) -> None:
        """Settle `result`, `data` or `failure`, and add to `last_events`."""
        if self.is_finished:
            return
        self.is_finished = self.halted = True
        self.rearm = None
        with self._files:
            if held := self._redactor.flush():
                self._take_last_bytes(held)
            if self._plain is not None:
                self._read_plain(self._plain)
            elif self._decoder is None and self.failure is None:
                self.failure = self._explain(TransportError(f"{self._where} was stopped"))
            if self._decoder is not None:
                self._close(self._decoder)
        if self.failure is None:
            status = self.result.status if self.result else "done"
            logger.info("%s: %s %r", self._where, status, self._diagnosis)

    def _take_last_bytes(self, held: bytes) -> None:
        if self._saved is not None:
            self._saved.write(held)
        if not (self._decoder and self._model.is_halted):
            try:
                self._decode(held)
            except LimitError as error:
                self.last_events += error.events

    def _read_plain(self, plain: PlainReply) -> None:
        try:
            if self._decoder is None:
                self.data = plain.data(self._broken)
            else:
                is_cut = bool(self._broken or self._stopped)
                self.last_events += plain.read_into(self._decoder, is_cut)
        except Error as error:
            self.failure = self._explain(error)

    def _close(self, decoder: Decoder[EventT, ResultT]) -> None:
        self.last_events += decoder._last_events()
        result = decoder.close(stopped=self._stopped, broken=self._broken)
        if result.error:
            message = self._redactor.message(result.error.message)
            result.error = replace(result.error, message=message)
            if result.status is Status.FAILED:
                self._diagnosis.hint = hints.next_step(None, result.error.code, message)
        self._diagnosis.response_id = result.id
        result.diagnosis = self._diagnosis
        self.result = result

    def _explain(self, error: Error) -> Error:
        error.message = self._redactor.message(error.message)
        error.args = (error.message,)
        error.__context__ = None
        hint = None
        if isinstance(error, APIError):
            error.body = self._redactor.message(error.body)
            hint = hints.next_step(self._diagnosis.http_status, error.code, error.message)
        error.diagnosis = replace(self._diagnosis, hint=hint)
        logger.info("%s: %s", self._where, str(error))
        return error

    def check(self) -> None:
        """Raise if the caller asked for that and the result calls for it."""
        if self._settings.check and self.result is not None:
            self.result.raise_for_status()
