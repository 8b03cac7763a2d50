"""What parsers and decoders yield.

Rust fills the slots of `ServerSentEvent`, the deltas and `FlowProgress` directly, in the order of
their fields. A delta's text comes first.
"""

import json
from dataclasses import dataclass
from typing import Any

from ._status import Status


@dataclass(slots=True, init=False)
class ServerSentEvent:
    """One WHATWG event. `id` is the last event id; `retry` is set only if this event set it."""

    event: str
    data: str
    id: str
    retry: int | None

    def __init__(
        self,
        event: str | None = None,
        data: str | None = None,
        id: str | None = None,
        retry: int | None = None,
    ) -> None:
        self.event = event or "message"
        self.data = data or ""
        self.id = id or ""
        self.retry = retry

    def json(self) -> Any:
        return json.loads(self.data)


@dataclass(slots=True)
class TextDelta:
    """More of the answer, for a chat's `choice` or a workspace's `source`."""

    text: str
    choice: int = 0
    source: str = ""


@dataclass(slots=True)
class ReasoningDelta:
    """More of the reasoning, which is never part of the answer."""

    text: str
    choice: int = 0
    source: str = ""


@dataclass(slots=True)
class RefusalDelta:
    """More of a refusal."""

    text: str
    choice: int = 0


@dataclass(slots=True)
class ToolCallDelta:
    """A fragment of the call at position `index` of its choice's `tool_calls`."""

    arguments: str
    index: int = 0
    id: str | None = None
    name: str | None = None
    choice: int = 0


@dataclass(slots=True)
class ConversationId:
    """The id to send with the next turn."""

    id: str


@dataclass(slots=True)
class Usage:
    """The token counts so far."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


@dataclass(slots=True)
class Finish:
    """A choice's finish reason, as sent."""

    reason: str
    choice: int = 0


@dataclass(slots=True)
class Done:
    """BladeX's `result.done`. The result says whether the chat succeeded."""


@dataclass(slots=True)
class FlowProgress:
    """A flow's latest progress text."""

    text: str


@dataclass(slots=True)
class FlowFinal:
    """A flow frame with node runs and a duration. It is the end unless more follows."""

    raw: dict[str, Any]


@dataclass(slots=True)
class WorkflowStarted:
    """A workspace run began; `plan` lists the node ids."""

    plan: list[str]
    raw: dict[str, Any]


@dataclass(slots=True)
class NodeEvent:
    """A change to a workspace node."""

    node_id: str
    name: str | None
    status: str
    error: str | None
    raw: dict[str, Any]


class NodeStarted(NodeEvent):
    __slots__ = ()


class NodeFinished(NodeEvent):
    __slots__ = ()


class NodeSkipped(NodeEvent):
    """The branch was not taken."""

    __slots__ = ()


class NodeWaiting(NodeEvent):
    """The run waits for human input. `node_id` is empty if the server named no node."""

    __slots__ = ()


@dataclass(slots=True)
class WorkflowFinished:
    """A workspace run ended; `status` is what this frame says."""

    status: Status
    output: Any
    raw: dict[str, Any]


@dataclass(slots=True)
class Failure:
    """A frame carried an error, or could not be read."""

    message: str
    code: str | int | None = None


@dataclass(slots=True)
class Unknown:
    """A frame with an event name that the protocol does not have."""

    event: str
    data: str


@dataclass(slots=True)
class Frame:
    """A frame's whole JSON, ahead of its typed events. Yielded only with `frames=True`."""

    event: str
    json: dict[str, Any]


ChatEvent = (
    TextDelta
    | ReasoningDelta
    | RefusalDelta
    | ToolCallDelta
    | ConversationId
    | Usage
    | Finish
    | Done
    | Failure
    | Unknown
    | Frame
)
FlowEvent = FlowProgress | FlowFinal | Failure | Unknown | Frame
WorkspaceEvent = (
    TextDelta
    | ReasoningDelta
    | WorkflowStarted
    | NodeStarted
    | NodeFinished
    | NodeSkipped
    | NodeWaiting
    | WorkflowFinished
    | Failure
    | Unknown
    | Frame
)
