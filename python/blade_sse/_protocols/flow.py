"""The flow protocol: every frame is a FlowExecuteResult."""

from itertools import repeat
from typing import Any

from .._events import FlowEvent, FlowFinal, FlowProgress
from .._framing import Schema
from .._framing.checks import MAX_EVENT_SIZE
from .._results import FlowResult, NodeRun
from .._status import Status
from . import ending, fields
from .decoder import Decoder
from .fields import Object
from .model import MAX_OUTPUT_SIZE, SHARED_ROLES, Events, Model, Outcome

_SCHEMA = Schema(
    SHARED_ROLES
    | {("id",): "label", ("progress",): "text"}
    | {(key,): "fixed" for key in ("executed", "runs", "variables", "duration", "totalTokens")}
)


class FlowModel(Model[FlowResult]):
    def __init__(self, frames: bool, max_output_size: int) -> None:
        Model.__init__(self, frames, max_output_size)
        self._progress = bytearray()
        self._runs: list[Object] = []
        #: The last `executed` that was set, and the last frame's own.
        self._latest_word: str | None = None
        self._last_frame_word: str | None = None
        self._last_frame_is_final = False
        self._output: Any = None
        self._variables: Any = None
        self._duration: float | None = None
        self._total_tokens: int | None = None
        self._execution: Object | None = None
        self._execution_as_sent = b""

    def read_frame(self, name: str, frame: Object, data: bytes, events: Events) -> None:
        if not self.check_error(frame, frame, events) and name not in self.names:
            self.pass_on(name, data, events)
            return
        before = self._running_state()
        self._last_frame_is_final = False
        self.id = self.id or fields.identifier(frame.get("id"), "id")
        word = self._last_frame_word = fields.word(frame.get("executed"), "executed")
        if word:
            self._latest_word = word
            if (verdict := _verdict(word))[0] is Status.FAILED:
                self.say(verdict)
        if progress := fields.word(frame.get("progress"), "progress"):
            self._progress[:] = progress.encode()
            self.lesson = self.lesson and ((self._progress,), True, FlowProgress, ())
            events.append(FlowProgress(progress))
            self._execution = None
        self._read_state(frame, events)
        if self._last_frame_is_final:
            self._execution, self._execution_as_sent = frame, data
        if self._running_state() != before:
            self.lesson = False

    def _running_state(self) -> tuple[object, ...]:
        # repr, since a duration of 1 equals one of 1.0.
        totals = (repr(self._duration), self._total_tokens)
        return self._latest_word, self._last_frame_is_final, totals

    def _read_state(self, frame: Object, events: Events) -> None:
        duration = fields.duration(frame.get("duration"), "duration")
        if duration is not None:
            self._duration = duration
        if (tokens := fields.count(frame.get("totalTokens"), "totalTokens")) is not None:
            self._total_tokens = tokens
        output, variables = frame.get("result"), frame.get("variables")
        has_output = fields.is_set(output)
        if has_output:
            self._output, self.lesson = output, False
        if fields.is_set(variables):
            self._variables, self.lesson = variables, False
        runs, is_running = _check_runs(fields.items(frame.get("runs"), "runs"))
        if runs:
            self._runs, self._execution, self.lesson = runs, None, False

        if self.is_whole_reply:
            is_final = bool(runs or has_output)
        else:
            is_final = bool(runs) and duration is not None and not is_running
        if is_final:
            # Here false, -1, "" and [] are the user's own values. {} may still stand for null.
            if output not in (None, {}) or self._output is None:
                self._output = output
            if self._variables is None:
                self._variables = variables
            self._last_frame_is_final = True
            events.append(FlowFinal(frame))

    def read_cut_frame(self) -> None:
        self._last_frame_is_final = False

    def end(self) -> tuple[ending.Verdict, bool]:
        latest = _verdict(self._latest_word)
        if latest[0] in (Status.STOPPED, Status.WAITING):
            return latest, self._last_frame_is_final
        if self._last_frame_is_final:
            return _verdict(self._last_frame_word), True
        reason = "the last frame is not a final one, with finished node runs and a duration"
        if not self._runs:
            reason += "; call conversational apps and expert teams through chat"
        return ending.incomplete(reason), False

    def build_result(self, outcome: Outcome) -> FlowResult:
        return FlowResult(
            *outcome,
            self._progress.decode(),
            self._output,
            self._variables,
            self._duration,
            self._total_tokens,
            self._execution,
            self._runs,
            self._execution_as_sent,
        )


def _verdict(word: str | None) -> ending.Verdict:
    return ending.by_word(word, ending.STATUS_WORDS, "executed")


def _check_runs(runs: list[Any]) -> tuple[list[Object], bool]:
    """Return the runs, sure to be readable, and whether one is still running."""
    if not runs:
        return runs, False
    try:
        # A column at a time, so that a large flow costs no Python code per node.
        for key in ("nodeId", "nodeType", "nodeName"):
            "".join(map(dict.get, runs, repeat(key), repeat("")))
        steps = list(map(dict.get, runs, repeat("step"), repeat(0)))
        statuses = set(map(dict.get, runs, repeat("status"), repeat("")))
        if all(runs) and set(map(type, steps)) == {int} and min(steps) >= -1:
            return runs, "running" in map(str.lower, statuses)
    except TypeError:
        pass
    runs = [run for item in runs if (run := fields.mapping(item, "runs[]"))]
    return runs, "running" in [(NodeRun._read(run).status or "").lower() for run in runs]


class FlowDecoder(Decoder[FlowEvent, FlowResult]):
    """Reads one flow stream. With `frames=True` it also yields each frame's whole JSON."""

    def __init__(
        self,
        *,
        frames: bool = False,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
    ) -> None:
        Decoder.__init__(self, FlowModel(frames, max_output_size), _SCHEMA, max_event_size)
