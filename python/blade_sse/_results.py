"""What a stream came to."""

from __future__ import annotations

from dataclasses import dataclass, field, is_dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from ._errors import StreamError
from ._events import Usage
from ._protocols import fields
from ._status import Status

if TYPE_CHECKING:
    from datetime import datetime


@dataclass(slots=True)
class ErrorInfo:
    """Why a stream did not complete."""

    message: str
    code: str | int | None = None


@dataclass(slots=True)
class Diagnosis:
    """What is needed to find a call in the platform's run records, and what to do next."""

    time: datetime
    http_status: int | None = None
    request_id: str | None = None
    response_id: str | None = None
    resource_id: str | None = None
    hint: str | None = None

    def __str__(self) -> str:
        facts = {
            "HTTP": self.http_status,
            "request": self.request_id,
            "response": self.response_id,
            "resource": self.resource_id,
            "at": self.time.isoformat(timespec="seconds"),
        }
        known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
        return f"[{known}] {self.hint}" if self.hint else f"[{known}]"


@dataclass
class Result:
    """How a stream ended. Subclasses add its output, which is kept whatever the status."""

    status: Status
    error: ErrorInfo | None
    stopped_by_caller: bool
    #: The server's id for this response or run.
    id: str | None
    #: Set by the clients.
    diagnosis: Diagnosis | None = field(default=None, init=False, compare=False, repr=False)

    _DICT_KEYS: ClassVar[str] = ""

    @property
    def ok(self) -> bool:
        return self.status is Status.COMPLETED

    def raise_for_status(self) -> None:
        """Raise `StreamError` if it failed, was filtered or cut, or its server stopped it."""
        is_bad = self.status in (Status.FAILED, Status.FILTERED, Status.STOPPED, Status.INCOMPLETE)
        if is_bad and self.error and not self.stopped_by_caller:
            raise self._as_exception(self.error)

    def _as_exception(self, error: ErrorInfo) -> StreamError:
        exception = StreamError(error.message, code=error.code, diagnosis=self.diagnosis)
        exception.result = self
        return exception

    def to_dict(self) -> dict[str, Any]:
        """The outcome and the output, ready for `json.dumps`."""
        keys = ("error", "id", *self._DICT_KEYS.split())
        return {"status": self.status.value} | {key: _plain(getattr(self, key)) for key in keys}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {name: _plain(getattr(value, name)) for name in value.__dataclass_fields__}
    return value


@dataclass(slots=True)
class ToolCall:
    """A call that the model asks for. `arguments` is JSON text, cut short if the stream was."""

    id: str | None
    name: str | None
    arguments: str

    def parse_arguments(self) -> Any:
        """Return the arguments as a value: `{}` if empty, and `ValueError` if they are broken."""
        try:
            return fields.loads(self.arguments.strip() or "{}")
        except ValueError as error:
            raise ValueError(
                f"the arguments of tool {self.name!r} are not JSON: {error}"
            ) from error


@dataclass(slots=True)
class Choice:
    """One of a chat's answers."""

    index: int
    text: str
    reasoning: str
    refusal: str
    finish_reason: str | None
    tool_calls: list[ToolCall]


@dataclass
class ChatResult(Result):
    """`text` to `tool_calls` are those of the choice with the lowest index."""

    text: str
    reasoning: str
    refusal: str
    finish_reason: str | None
    tool_calls: list[ToolCall]
    usage: Usage | None
    conversation_id: str | None
    extra: dict[str, Any]
    model: str | None
    choices: list[Choice] = field(repr=False)

    _DICT_KEYS = (
        "text reasoning refusal finish_reason tool_calls usage conversation_id extra model choices"
    )


@dataclass(slots=True)
class NodeRun:
    """A node's entry in a flow's `runs`, with `status` as sent."""

    node_id: str | None
    node_type: str | None
    node_name: str | None
    step: int | None
    status: str | None

    @classmethod
    def _read(cls, run: dict[str, Any]) -> NodeRun:
        return cls(
            fields.identifier(run.get("nodeId"), "runs[].nodeId"),
            fields.identifier(run.get("nodeType"), "runs[].nodeType"),
            fields.identifier(run.get("nodeName"), "runs[].nodeName"),
            fields.count(run.get("step"), "runs[].step"),
            fields.word(run.get("status"), "runs[].status"),
        )


@dataclass
class FlowResult(Result):
    """`execution` is the final frame as the server sent it, unless the run went on after it."""

    progress: str
    output: Any
    variables: Any
    duration: float | None
    total_tokens: int | None
    execution: dict[str, Any] | None = field(repr=False)
    _runs: list[dict[str, Any]] = field(repr=False)
    _execution_as_sent: bytes = field(repr=False, compare=False)

    _DICT_KEYS = "progress output variables runs duration total_tokens"

    @cached_property
    def runs(self) -> list[NodeRun]:
        # Making these costs more than reading the whole stream, and most callers want the output.
        return [NodeRun._read(run) for run in self._runs]


@dataclass(slots=True)
class Node:
    """One visit to a workspace node."""

    node_id: str
    status: str
    name: str | None = None
    type: str | None = None
    error: str | None = None
    output: Any = None


@dataclass(slots=True)
class Source:
    """What one source of a workspace run wrote."""

    text: str
    reasoning: str


@dataclass
class WorkspaceResult(Result):
    """`trace` has every visit in order; `nodes` has each node's latest."""

    text: str
    reasoning: str
    sources: dict[str, Source]
    nodes: dict[str, Node]
    trace: list[Node] = field(repr=False)
    output: Any

    _DICT_KEYS = "text reasoning sources nodes trace output"
