"""The workspace protocol: named events from the flow debugger."""

from functools import lru_cache
from typing import Any

from .._events import (
    NodeEvent,
    NodeFinished,
    NodeSkipped,
    NodeStarted,
    NodeWaiting,
    ReasoningDelta,
    TextDelta,
    WorkflowFinished,
    WorkflowStarted,
    WorkspaceEvent,
)
from .._framing import Schema, text_of
from .._framing.checks import MAX_EVENT_SIZE
from .._results import Node, Source, WorkspaceResult
from .._status import Status
from .._text import mend
from . import ending, failures, fields
from .decoder import Decoder
from .fields import Object
from .model import MAX_OUTPUT_SIZE, RECORD_SIZE, SHARED_ROLES, Channel, Events, Model, Outcome
from .spellings import Spellings, Words
from .trace import Trace

_NODE_EVENTS: dict[str, type[NodeEvent]] = {
    "node_started": NodeStarted,
    "node_finished": NodeFinished,
    "node_skipped": NodeSkipped,
}
_NODE_STATUSES = {NodeStarted: "running", NodeSkipped: "skipped", NodeWaiting: "waiting"}
_FINISHED_NODE_STATUSES = {
    "": "completed",
    **{word: word for word in ("pending", "running", "skipped")},
    **{word: status.value for word, status in ending.STATUS_WORDS.items()},
}
_CHUNKS = ("text_chunk", "reasoning_chunk")
_NAMES = ("workflow_started", "workflow_finished", *_NODE_EVENTS, *_CHUNKS)
_DEFAULT_SPELLINGS = Spellings()


@lru_cache(maxsize=16)
def _schema(spell: Spellings) -> Schema:
    roles = dict.fromkeys(spell.run_id, "label") | dict.fromkeys(
        spell.text + spell.reasoning, "text"
    )
    fixed = ("error", *spell.kind, *spell.source, *spell.node_id, *spell.source_path)
    roles |= dict.fromkeys(fixed, "fixed")
    paths = {(*place, key): role for place in ((), ("data",)) for key, role in roles.items()}
    return Schema(paths | SHARED_ROLES)


def _text(payload: Object, keys: Words) -> str:
    """The first set text under `keys`."""
    for key in keys:
        if key in payload and (text := fields.text(payload[key], key)):
            return text
    return ""


def _name(payload: Object, keys: Words) -> str | None:
    """The first set id, name or word under `keys`."""
    for key in keys:
        if key in payload and (name := fields.identifier(payload[key], key)):
            return name
    return None


def _items(payload: Object, keys: Words) -> list[Any]:
    """The first set list under `keys`."""
    for key in keys:
        if key in payload and (items := fields.items(payload[key], key)):
            return items
    return []


def _payload_of(frame: Object) -> Object:
    """The fields inside `data` win over those at the top level, unless they are not set."""
    data = frame.get("data")
    if type(data) is not dict:
        return frame
    payload = frame | data
    for key in frame.keys() & data.keys():
        if not (failures.error_in(data, data) if key == "error" else fields.is_set(data[key])):
            payload[key] = frame[key]
    return payload


def _unknown_text_key(name: str, payload: Object) -> ending.Verdict:
    keys = mend(", ".join(payload)[:400]) or "none"
    return ending.incomplete(f"a {name} has no text key that we know; its keys: {keys}")


class WorkspaceModel(Model[WorkspaceResult]):
    def __init__(self, spellings: Spellings, frames: bool, max_output_size: int) -> None:
        Model.__init__(self, frames, max_output_size)
        self._spell = spellings
        self._named = (*_NAMES, *spellings.waiting_events)
        self.names = ("", "message", *self._named)
        self._text, self._reasoning = bytearray(), bytearray()
        self._sources: dict[str, tuple[Channel, Channel]] = {}
        self._trace = Trace()
        #: What `workflow_finished` said.
        self._finish: ending.Verdict | None = None
        #: The run is waiting, and no node was named.
        self._paused = False
        self._doubt: ending.Verdict | None = None
        self._output: Any = None

    def read_frame(self, name: str, frame: Object, data: bytes, events: Events) -> None:
        inner_name = frame.get("event")
        if name not in self._named and type(inner_name) is str and inner_name:
            name = mend(inner_name) if name in self.names or inner_name in self._named else name
        payload = _payload_of(frame)

        if name not in self._named:
            if name.startswith("node_") and failures.error_in(payload, payload):
                self._read_node(NodeFinished, payload, frame, len(data), events)
            elif not self.check_error(frame, frame, events):
                self.pass_on(name, data, events)
            return
        self.id = self.id or _name(payload, self._spell.run_id)
        if name == "workflow_finished":
            self._read_finish(payload, frame, events)
            return
        if "error" in payload and not name.startswith("node_"):
            self.check_error(payload, payload, events)
        if name in _CHUNKS:
            self._read_chunk(name, payload, events)
        elif name == "workflow_started":
            self._read_start(payload, frame, events)
        else:
            self._read_node(_NODE_EVENTS.get(name, NodeWaiting), payload, frame, len(data), events)

    def read_failure(self, frame: Object, data: bytes, events: Events) -> None:
        payload = _payload_of(frame)
        self.fail(failures.describe(payload.get("error"), payload), events)

    def _read_chunk(self, name: str, payload: Object, events: Events) -> None:
        spell = self._spell
        text = _text(payload, spell.text)
        reasoning = _text(payload, spell.reasoning)
        if text or reasoning:
            text_channel, reasoning_channel = self._channels(payload)
            if reasoning:
                self.write(reasoning_channel, reasoning, events)
            if text:
                kind = _text(payload, spell.kind).lower()
                is_reasoning = name == "reasoning_chunk" or kind in spell.reasoning_kinds
                self.write(reasoning_channel if is_reasoning else text_channel, text, events)
        elif payload.keys().isdisjoint(spell.text + spell.reasoning):
            self.say(_unknown_text_key(name, payload))
        elif self._has_stray_text(payload):
            # A known key is there but not set: an empty chunk, or a placeholder beside the real
            # key. It is the latter if the run ends with no text at all.
            self._doubt = self._doubt or _unknown_text_key(name, payload)

    def _has_stray_text(self, payload: Object) -> bool:
        spell = self._spell
        known = (
            "event",
            *spell.kind,
            *spell.source,
            *spell.status,
            *spell.node_name,
            *spell.node_type,
        )
        return any(
            type(value) is str and value and key not in known and not key.lower().endswith("id")
            for key, value in payload.items()
        )

    def _channels(self, payload: Object) -> tuple[Channel, Channel]:
        source = _name(payload, self._spell.source + self._spell.node_id)
        if source is None:
            path = _items(payload, self._spell.source_path) or [None]
            source = fields.identifier(path[0], "a source path's first item") or ""
        if source not in self._sources:
            self.spend(RECORD_SIZE + len(source))
            self._sources[source] = (
                Channel(TextDelta, (0, source), self._text),
                Channel(ReasoningDelta, (0, source), self._reasoning),
            )
        return self._sources[source]

    def _read_start(self, payload: Object, frame: Object, events: Events) -> None:
        self.lesson = self.finished = self._paused = False
        self._finish = None
        plan = []
        for item in _items(payload, self._spell.plan):
            described = item if type(item) is dict else {"id": item}
            node = self._node(described, "pending", (*self._spell.node_id, "id"))
            if node.node_id:
                if node.node_id not in self._trace.latest:
                    self.spend(RECORD_SIZE + len(f"{node.node_id}{node.name}{node.type}"))
                self._trace.plan(node)
                plan.append(node.node_id)
        events.append(WorkflowStarted(plan, frame))

    def _node(self, payload: Object, status: str, id_keys: Words) -> Node:
        return Node(
            _name(payload, id_keys) or "",
            status,
            _name(payload, self._spell.node_name),
            _name(payload, self._spell.node_type),
        )

    def _read_node(
        self, event: type[NodeEvent], payload: Object, frame: Object, size: int, events: Events
    ) -> None:
        self.lesson = False
        status = _NODE_STATUSES.get(event) or _FINISHED_NODE_STATUSES.get(
            _text(payload, self._spell.status).lower(), "incomplete"
        )
        node = self._node(payload, status, self._spell.node_id)
        node.output = self._output_in(payload)
        if "error" in payload and (error := failures.error_in(payload, payload)):
            node.status, node.error = Status.FAILED.value, error.message
        if event is NodeStarted:
            self._paused = False
        if node.node_id:
            self.spend(RECORD_SIZE + size)
            node = self._trace.record(node, starts=event is NodeStarted)
        elif node.status == "waiting":
            self._paused = True
        events.append(event(node.node_id, node.name, node.status, node.error, frame))

    def _output_in(self, payload: Object) -> Any:
        empty = None
        for key in self._spell.output:
            if key in payload:
                if fields.is_set(payload[key]):
                    return payload[key]
                # An output is the user's, so an empty one is real if there is no other.
                empty = payload[key]
        return empty

    def _read_finish(self, payload: Object, frame: Object, events: Events) -> None:
        word = mend(_text(payload, self._spell.status))
        verdict = ending.by_word(word, ending.STATUS_WORDS, "workflow status")
        error = failures.error_in(payload, payload)
        if error and verdict[0] in (Status.STOPPED, Status.PARTIAL):
            verdict = verdict[0], error
        elif error:
            verdict = Status.FAILED, error
            self.fail(error, events)
        # A wait can end; anything else that the server said stands.
        self.say(ending.COMPLETED if verdict[0] is Status.WAITING else verdict)
        self._finish, self.finished = verdict, True
        if (output := self._output_in(payload)) not in (None, {}) or self._output is None:
            self._output = output
        events.append(WorkflowFinished(verdict[0], self._output, frame))

    def write_last(self, events: Events) -> None:
        Model.write_last(self, events)
        if self._doubt and not self._text:
            self.say(self._doubt)

    def end(self) -> tuple[ending.Verdict, bool]:
        if self._finish:
            return self._finish, True
        if self._paused or self._trace.is_waiting():
            return ending.WAITING, False
        return ending.incomplete("no workflow_finished arrived"), False

    def build_result(self, outcome: Outcome) -> WorkspaceResult:
        return WorkspaceResult(
            *outcome,
            text_of(self._text),
            text_of(self._reasoning),
            {
                source: Source(text_of(text.buffer), text_of(reasoning.buffer))
                for source, (text, reasoning) in self._sources.items()
            },
            self._trace.latest,
            self._trace.visits,
            self._output,
        )


class WorkspaceDecoder(Decoder[WorkspaceEvent, WorkspaceResult]):
    """Reads one workspace stream. With `frames=True` it also yields each frame's whole JSON."""

    def __init__(
        self,
        *,
        spellings: Spellings = _DEFAULT_SPELLINGS,
        frames: bool = False,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
    ) -> None:
        model = WorkspaceModel(spellings, frames, max_output_size)
        Decoder.__init__(self, model, _schema(spellings), max_event_size)
