"""What decoders yield.

Rust makes the deltas and `FlowProgress` without calling them, so each is a dataclass with slots
whose first field is its text.
"""

from dataclasses import dataclass, field
from typing import Any

# Pickles from 0.1.0 name it by this module.
from ._framing.event import ServerSentEvent as ServerSentEvent
from ._status import Status
from ._stored import Stored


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
    """The id of the conversation that this chat belongs to."""

    id: str


@dataclass(slots=True)
class Usage(Stored):
    """The token counts so far."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    #: The prompt tokens that were read from the provider's cache.
    cached_tokens: int | None = None
    #: The completion tokens that went on reasoning.
    reasoning_tokens: int | None = None
    #: The usage object as it was last sent, with any cost.
    raw: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)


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
    """A change to a workspace node. The four node events derive from this."""

    node_id: str
    name: str | None
    status: str
    error: str | None
    raw: dict[str, Any]


class NodeStarted(NodeEvent):
    """A visit to a node began."""

    __slots__ = ()


class NodeFinished(NodeEvent):
    """A visit to a node ended. `status` says how."""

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
