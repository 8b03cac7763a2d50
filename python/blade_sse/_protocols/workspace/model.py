"""What a workspace run's events mean."""

from typing import Any

from ..._diagnosis import ErrorInfo
from ..._events import (
    Failure,
    NodeEvent,
    NodeFinished,
    NodeSkipped,
    NodeStarted,
    NodeWaiting,
    ReasoningDelta,
    TextDelta,
    WorkflowFinished,
    WorkflowStarted,
)
from ..._fields import Object
from ..._results import Node, Source, WorkspaceResult
from ..._status import Status
from ..._text import join_surrogates
from .. import failures
from ..ending import Verdict, WorkspaceEnding, finished_node_status
from ..failures import Mask
from ..model import Model
from ..output import RECORD_SIZE, Text
from .payload import Payload
from .spellings import Spellings, Words
from .trace import Trace

_NODE_EVENTS: dict[str, type[NodeEvent]] = {
    "node_started": NodeStarted,
    "node_finished": NodeFinished,
    "node_skipped": NodeSkipped,
}
_NODE_STATUSES = {NodeStarted: "running", NodeSkipped: "skipped", NodeWaiting: "waiting"}
_CHUNKS = ("text_chunk", "reasoning_chunk")
_NAMES = ("workflow_started", "workflow_finished", "node_retry", *_NODE_EVENTS, *_CHUNKS)


class WorkspaceModel(Model[WorkspaceResult]):
    ending: WorkspaceEnding

    def __init__(
        self,
        spellings: Spellings,
        frames: bool,
        max_event_size: int,
        max_output_size: int,
        mask: Mask,
    ) -> None:
        super().__init__(WorkspaceEnding(), frames, max_event_size, max_output_size, mask)
        self._spell = spellings
        self._text_keys = spellings.text + spellings.reasoning
        self._named = (*_NAMES, *spellings.waiting_events)
        self.names = ("", "message", *self._named)
        self._text, self._reasoning = Text(), Text()
        self._sources: dict[str, tuple[Text, Text]] = {}
        self._trace = Trace()
        self._run_output: Any = None

    def read_frame(self, name: str, frame: Object, data: bytes) -> bool:
        return self._read_event(name, Payload(frame, frame.get("data"), self.check), data)

    def read_failure(self, name: str, frame: Object, data: bytes) -> None:
        payload = Payload(frame, frame.get("data"), self.check)
        payload.failure = self._describe(payload)
        self.fail(payload.failure)
        self.id = self.id or payload.name(self._spell.run_id)
        self._read_event(name, payload, data)

    def wrap_up(self) -> None:
        self.ending.note_last_state(self._trace.statuses_under_way(), has_text=bool(self._text))

    def build_result(self, verdict: Verdict) -> WorkspaceResult:
        return WorkspaceResult(
            status=verdict.status,
            error=verdict.error,
            stopped_by_caller=verdict.stopped_by_caller,
            id=self.id,
            text=str(self._text),
            reasoning=str(self._reasoning),
            sources={
                source: Source(text=str(text), reasoning=str(reasoning))
                for source, (text, reasoning) in self._sources.items()
            },
            nodes=self._trace.latest,
            trace=self._trace.visits,
            output=self._run_output,
        )

    def _read_event(self, name: str, payload: Payload, data: bytes) -> bool:
        inner_name = payload.frame.get("event")
        has_inner_name = isinstance(inner_name, str) and inner_name
        if name not in self._named and has_inner_name:
            is_better = name in self.names or inner_name in self._named
            name = join_surrogates(str(inner_name)) if is_better else name
        # Dify's chatflows send their text as `message`, which is also SSE's name for no name.
        is_chunk = name in _CHUNKS or (
            name == "message"
            and any(key in level for level in payload.levels for key in self._text_keys)
        )
        if not (is_chunk or name in self._named):
            if name.startswith("node_") and payload.has_error():
                self._read_node(name, NodeFinished, payload, data)
            elif not (payload.failure or self.check_error(payload.frame)):
                self.pass_on(name, data)
            return False

        self.id = self.id or payload.name(self._spell.run_id)
        if name == "workflow_finished":
            self._read_finish(payload)
            return False
        if not (name.startswith("node_") or payload.failure) and payload.has_error():
            self.fail(self._describe(payload))
        if is_chunk:
            return self._read_chunk(name, payload)
        if name == "workflow_started":
            self._read_start(payload)
        else:
            self._read_node(name, _NODE_EVENTS.get(name, NodeWaiting), payload, data)
        return False

    def _describe(self, payload: Payload) -> ErrorInfo:
        fields = payload.merged()
        for level in payload.levels:
            if level is not fields:
                failures.mask_in_place(level, self.mask)
        return failures.describe(self.mask, fields)

    def _error_in(self, payload: Payload) -> ErrorInfo | None:
        return self._describe(payload) if payload.has_error() else payload.failure

    def _read_chunk(self, name: str, payload: Payload) -> bool:
        """Return whether it had any text."""
        spell = self._spell
        text = payload.text(spell.text)
        reasoning = payload.text(spell.reasoning)
        if not (text or reasoning):
            self._read_empty_chunk(name, payload.merged())
            return False
        source_text, source_reasoning = self._texts_of_source(payload)
        if reasoning:
            self.output.write(source_reasoning, reasoning, copy=self._reasoning)
        if text:
            kind = payload.text(spell.kind).lower()
            if name == "reasoning_chunk" or kind in map(str.lower, spell.reasoning_kinds):
                self.output.write(source_reasoning, text, copy=self._reasoning)
            else:
                self.output.write(source_text, text, copy=self._text)
        return True

    def _read_empty_chunk(self, name: str, fields: Object) -> None:
        """A known key that is not set may be a placeholder beside the real one."""
        spell = self._spell
        known = ("event", *spell.kind, *spell.source, *spell.status)
        known += spell.node_name + spell.node_type
        has_no_known_key = fields.keys().isdisjoint(self._text_keys)
        if has_no_known_key or any(
            self._may_be_text(value) and key not in known and not key.lower().endswith("id")
            for key, value in fields.items()
        ):
            self.ending.note_unknown_text(name, map(join_surrogates, fields), has_no_known_key)

    def _may_be_text(self, value: object) -> bool:
        if isinstance(value, dict):
            return any(k in self._text_keys and self._may_be_text(v) for k, v in value.items())
        return bool(value) and isinstance(value, str)

    def _texts_of_source(self, payload: Payload) -> tuple[Text, Text]:
        source = payload.name(self._spell.source) or payload.name(self._spell.node_id)
        if source is None:
            path = payload.items(self._spell.source_path) or [None]
            source = self.check.identifier(path[0], "a source path's first item") or ""
        if source not in self._sources:
            self.output.keep(RECORD_SIZE + len(source), is_independent=True)
            self._sources[source] = Text(TextDelta, (0, source)), Text(ReasoningDelta, (0, source))
        return self._sources[source]

    def _read_start(self, payload: Payload) -> None:
        self.ending.note_run_start()
        plan = []
        for item in payload.items(self._spell.plan):
            described = Payload(item if isinstance(item, dict) else {"id": item}, None, self.check)
            node = self._node(described, "pending", (*self._spell.node_id, "id"))
            if node.node_id:
                if node.node_id not in self._trace.latest:
                    self.output.keep(RECORD_SIZE + len(f"{node.node_id}{node.name}{node.type}"))
                self._trace.plan(node)
                plan.append(node.node_id)
        self.events.append(WorkflowStarted(plan, payload.frame))

    def _node(self, payload: Payload, status: str, id_keys: Words) -> Node:
        return Node(
            node_id=payload.name(id_keys) or "",
            status=status,
            name=payload.name(self._spell.node_name),
            type=payload.name(self._spell.node_type),
        )

    def _read_node(self, name: str, event: type[NodeEvent], payload: Payload, data: bytes) -> None:
        error = self._error_in(payload)
        is_retry = name == "node_retry"
        if is_retry:
            status = "running"
        elif error or event is NodeFinished:
            earlier_problems = self.check.problem_count
            word = payload.text(self._spell.status)
            is_readable = self.check.problem_count == earlier_problems
            status = finished_node_status(word if is_readable else None, bool(error))
        else:
            status = _NODE_STATUSES[event]
        node = self._node(payload, status, self._spell.node_id)
        node.error = error.message if error else None
        node.output = payload.output(self._spell.output)

        if event is NodeStarted:
            self.ending.note_node_start()
        elif status == "waiting":
            self.ending.note_wait(name, names_a_node=bool(node.node_id))
        if node.node_id:
            self.output.keep(RECORD_SIZE + len(data))
            visit_id = payload.name(self._spell.visit_id)
            if event is NodeStarted:
                node = self._trace.start(node, visit_id)
            else:
                node = self._trace.update(node, visit_id, is_retry)
        if is_retry:
            self.pass_on(name, self.mask(data.decode(errors="replace")).encode() if error else data)
        else:
            self.events.append(
                event(node.node_id, node.name, node.status, node.error, payload.frame)
            )

    def _read_finish(self, payload: Payload) -> None:
        word = "failed" if payload.failure else join_surrogates(payload.text(self._spell.status))
        error = self._error_in(payload)
        status = self.ending.note_finish(word, error)
        if error and status is Status.FAILED and not payload.failure:
            self.events.append(Failure(error.message, error.code))
        output = payload.output(self._spell.output)
        if output not in (None, {}) or self._run_output is None:
            self._run_output = output
        self.events.append(WorkflowFinished(status, self._run_output, payload.frame))
