"""The flow protocol: every frame is a FlowExecuteResult."""

from typing import Any, ClassVar

from .._diagnosis import ErrorInfo
from .._events import FlowEvent, FlowFinal, FlowProgress
from .._fields import Object, is_set
from .._framing import Schema
from .._framing.checks import MAX_EVENT_SIZE
from .._framing.contract import Fields, Role
from .._results import FlowResult, NodeRun, read_node_run
from . import failures
from .decoder import Decoder
from .ending import FlowEnding, NodeState, Verdict
from .failures import Mask
from .model import SHARED_FIELDS, Model
from .output import MAX_OUTPUT_SIZE

FIELDS: Fields = SHARED_FIELDS | {
    "id": Role.LABEL,
    "executed": Role.FIXED,
    "progress": Role.TEXT,
    "duration": Role.COUNT,
    "totalTokens": Role.COUNT,
    "runs": Role.UNSET,
    "variables": Role.UNSET,
}
_SCHEMA = Schema(FIELDS)


class _Progress:
    """A text whose each piece replaces the one before."""

    event_type: type | None = FlowProgress
    event_fields: tuple[object, ...] = ()
    replaces: ClassVar[bool] = True
    text = ""

    def add(self, text: str) -> None:
        self.text = text


class FlowModel(Model[FlowResult]):
    ending: FlowEnding

    def __init__(self, frames: bool, max_event_size: int, max_output_size: int, mask: Mask) -> None:
        super().__init__(FlowEnding(), frames, max_event_size, max_output_size, mask)
        self._progress = _Progress()
        self._runs: list[NodeRun] = []
        self._output: Any = None
        self._variables: Any = None
        self._duration: float | None = None
        self._total_tokens: int | None = None
        self._execution: Object | None = None
        self._execution_json = b""
        self._has_error = False

    def read_frame(self, name: str, frame: Object, data: bytes) -> bool:
        if not self.check_error(frame) and name not in self.names:
            self.pass_on(name, data)
            return False
        word = self.check.word(frame.get("executed"), "executed")
        self.ending.note_frame(word)
        self.id = self.id or self.check.identifier(frame.get("id"), "id")
        if progress := self.check.word(frame.get("progress"), "progress"):
            self._progress.add(progress)
            self.output.writes.append((progress, self._progress, None))
            self.events.append(FlowProgress(progress))
            self._execution = None
        if self._read_state(frame):
            if self._has_error:
                data = failures.masked_like(frame, data, self.mask)
            self._execution, self._execution_json = frame, data
            self.events.append(FlowFinal(frame))
            return False
        if not (progress or word):
            self.note_meaningless(name, data)
        return bool(progress)

    def fail(self, error: ErrorInfo) -> None:
        super().fail(error)
        self._has_error = True

    def _read_state(self, frame: Object) -> bool:
        """Keep the frame's totals, output and runs, and return whether it is a final one."""
        output, variables = frame.get("result"), frame.get("variables")
        if has_output := is_set(output):
            self._output = output
        if is_set(variables):
            self._variables = variables
        nodes = self._read_runs(self.check.items(frame.get("runs"), "runs"))
        if (duration := self.check.duration(frame.get("duration"), "duration")) is not None:
            self._duration = duration
        if (tokens := self.check.count(frame.get("totalTokens"), "totalTokens")) is not None:
            self._total_tokens = tokens
        if not self.ending.note_runs(nodes, duration is not None, has_output):
            return False
        # Here false, -1, "" and [] are the user's own values. {} may still stand for null.
        if output not in (None, {}) or self._output is None:
            self._output = output
        if self._variables is None:
            self._variables = variables
        return True

    def _read_runs(self, items: list[Any]) -> list[NodeState]:
        runs, nodes = [], []
        for item in items:
            if sent := self.check.mapping(item, "runs[]"):
                if has_error := "error" in sent and failures.has_error(sent):
                    failures.mask_in_place(sent, self.mask)
                    self._has_error = True
                runs.append(run := read_node_run(sent, self.check))
                nodes.append((run.node_id, run.status, has_error))
        if runs:
            self._runs, self._execution = runs, None
        return nodes

    def build_result(self, verdict: Verdict) -> FlowResult:
        return FlowResult(
            status=verdict.status,
            error=verdict.error,
            stopped_by_caller=verdict.stopped_by_caller,
            id=self.id,
            progress=self._progress.text,
            output=self._output,
            variables=self._variables,
            duration=self._duration,
            total_tokens=self._total_tokens,
            execution=self._execution,
            runs=self._runs,
            execution_json=self._execution_json if self._execution else b"",
        )


class FlowDecoder(Decoder[FlowEvent, FlowResult]):
    """Reads one flow's stream or JSON reply. `Decoder` describes the arguments."""

    def __init__(
        self,
        *,
        frames: bool = False,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
        mask: Mask = str,
    ) -> None:
        super().__init__(FlowModel(frames, max_event_size, max_output_size, mask), _SCHEMA)
