"""What a stream came to."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, cast

from . import _json
from ._diagnosis import Diagnosis, ErrorInfo
from ._events import Usage
from ._exceptions import Error
from ._fields import Checker, Object
from ._protocols.ending import should_raise
from ._retry_after import retry_after
from ._status import Status
from ._stored import Stored


@dataclass(repr=False)
class Result(Stored):
    """How a stream ended. Subclasses add its output, which is kept whatever the status."""

    status: Status
    error: ErrorInfo | None
    stopped_by_caller: bool
    #: The server's id for this response or run.
    id: str | None
    #: Set by the clients.
    diagnosis: Diagnosis | None = field(default=None, init=False, compare=False, repr=False)
    #: The reply's headers by lower-case name. Set by the clients.
    headers: Mapping[str, str] = field(default_factory=dict, init=False, compare=False, repr=False)

    _DICT_KEYS: ClassVar[tuple[str, ...]] = ()
    #: An answer that quotes the key stays as it is, but its repr does not show the key.
    _mask = cast(Any, str)

    @property
    def ok(self) -> bool:
        """Whether the status is `completed`."""
        return self.status is Status.COMPLETED

    def raise_for_status(self) -> None:
        """Raise `StreamError` if it failed, was filtered or cut, or its server stopped it."""
        if self.error and should_raise(self.status, self.stopped_by_caller):
            raise StreamError.about(self, self.error)

    def to_dict(self) -> dict[str, Any]:
        """The outcome and the output, ready for `json.dumps`."""
        keys = ("error", "id", *self._DICT_KEYS)
        return {"status": self.status.value} | {key: _plain(getattr(self, key)) for key in keys}

    def __repr__(self) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return str(self._mask(f"{type(self).__name__}({', '.join(shown)})"))

    def __getstate__(self) -> dict[str, Any]:
        # The mask holds the key, so it goes to copies and never into a pickle.
        return {name: value for name, value in vars(self).items() if name != "_mask"}

    def __copy__(self) -> "Result":
        return self._with_values(vars(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Result":
        return self._with_values(deepcopy(self.__getstate__(), memo))

    def _with_values(self, values: dict[str, Any]) -> "Result":
        copy = object.__new__(type(self))
        vars(copy).update(values, _mask=self._mask)
        return copy


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value) if each.repr}
    return value


class ResultError(Error):
    """An exception that comes with the call's result."""

    result: Result

    @classmethod
    def about(cls, result: Result, reason: ErrorInfo) -> Error:
        """Make the exception for a result, with its diagnosis and headers."""
        error = cls(reason.message, code=reason.code, diagnosis=result.diagnosis)
        error.result = result
        error.headers, error.retry_after = result.headers, retry_after(result.headers)
        return error


class StreamError(ResultError):
    """The reply began and ended badly. `result` has the partial output."""

    def __str__(self) -> str:
        return f"{self.result.status}: {super().__str__()}"


class SaveError(ResultError):
    """The reply could not be written to `save_to`. It was read all the same, and is in `result`."""


@dataclass(slots=True)
class ToolCall:
    """A call that the model asks for. `arguments` is JSON text, cut short if the stream was."""

    id: str | None
    name: str | None
    arguments: str

    def parse_arguments(self) -> Any:
        """Return the arguments as a value: `{}` if empty, and `ValueError` if they are broken."""
        try:
            return _json.loads(self.arguments.strip() or "{}")
        except ValueError as error:
            message = f"the arguments of tool {self.name!r} are not JSON: {error}"
            raise ValueError(message) from error


@dataclass(slots=True)
class Choice(Stored):
    """One of a chat's answers."""

    index: int
    text: str
    reasoning: str
    refusal: str
    finish_reason: str | None
    tool_calls: list[ToolCall]
    #: The whole answer, ready for the `messages` of the next request.
    message: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)


@dataclass(repr=False)
class ChatResult(Result):
    """A chat's result. `text` to `tool_calls`, and `message`, are those of the first choice."""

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
    message: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    _DICT_KEYS = (
        *("text", "reasoning", "refusal", "finish_reason", "tool_calls", "usage"),
        *("conversation_id", "extra", "model", "choices"),
    )


@dataclass(slots=True)
class NodeRun:
    """A node's entry in a flow's `runs`, with `status` as sent."""

    node_id: str | None
    node_type: str | None
    node_name: str | None
    step: int | None
    status: str | None


def read_node_run(run: Object, check: Checker) -> NodeRun:
    return NodeRun(
        node_id=check.identifier(run.get("nodeId"), "runs[].nodeId"),
        node_type=check.identifier(run.get("nodeType"), "runs[].nodeType"),
        node_name=check.identifier(run.get("nodeName"), "runs[].nodeName"),
        step=check.count(run.get("step"), "runs[].step"),
        status=check.word(run.get("status"), "runs[].status"),
    )


@dataclass(repr=False)
class FlowResult(Result):
    """A flow's result. `output` is the `result` field of its frames."""

    progress: str
    output: Any
    variables: Any
    duration: float | None
    total_tokens: int | None
    #: The final frame, unless the run went on after it.
    execution: dict[str, Any] | None = field(repr=False)
    runs: list[NodeRun] = field(repr=False)
    #: The JSON that `execution` was read from, in which no long number has been rounded.
    execution_json: bytes = field(repr=False, compare=False)

    _DICT_KEYS = ("progress", "output", "variables", "runs", "duration", "total_tokens")

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_runs" in state:  # As 0.1.0 pickled it.
            state["runs"] = [read_node_run(run, Checker()) for run in state.pop("_runs")]
            state["execution_json"] = state.pop("_execution_as_sent")
        super().__setstate__(state)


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


@dataclass(repr=False)
class WorkspaceResult(Result):
    """A workspace run's result. `trace` has every visit in order, and `nodes` each node's last."""

    text: str
    reasoning: str
    sources: dict[str, Source]
    nodes: dict[str, Node]
    trace: list[Node] = field(repr=False)
    output: Any

    _DICT_KEYS = ("text", "reasoning", "sources", "nodes", "trace", "output")
