"""Read AI event streams fast, and know how each one ended."""

from typing import TYPE_CHECKING

from ._backend import BACKEND
from ._diagnosis import Diagnosis, ErrorInfo
from ._events import (
    ChatEvent,
    ConversationId,
    Done,
    Failure,
    Finish,
    FlowEvent,
    FlowFinal,
    FlowProgress,
    Frame,
    NodeEvent,
    NodeFinished,
    NodeSkipped,
    NodeStarted,
    NodeWaiting,
    ReasoningDelta,
    RefusalDelta,
    ServerSentEvent,
    TextDelta,
    ToolCallDelta,
    Unknown,
    Usage,
    WorkflowFinished,
    WorkflowStarted,
    WorkspaceEvent,
)
from ._exceptions import APIError, AuthenticationError, Error, LimitError, TransportError
from ._framing import Parser, aiter_events, iter_events
from ._protocols.chat import ChatDecoder
from ._protocols.decoder import Decoder
from ._protocols.flow import FlowDecoder
from ._protocols.workspace import WorkspaceDecoder
from ._protocols.workspace.spellings import Spellings
from ._results import (
    ChatResult,
    Choice,
    FlowResult,
    Node,
    NodeRun,
    Result,
    SaveError,
    Source,
    StreamError,
    ToolCall,
    WorkspaceResult,
)
from ._status import Status

__version__ = "0.2.0"

__all__ = [
    "BACKEND", "APIError", "AsyncClient", "AsyncStream", "AsyncTransport", "AuthenticationError",
    "ChatDecoder", "ChatEvent", "ChatResult", "Choice", "Client", "ConversationId", "Decoder",
    "Diagnosis", "Done", "Error", "ErrorInfo", "Failure", "Finish", "FlowDecoder", "FlowEvent",
    "FlowFinal", "FlowProgress", "FlowResult", "Frame", "LimitError", "Node", "NodeEvent",
    "NodeFinished", "NodeRun", "NodeSkipped", "NodeStarted", "NodeWaiting", "Parser",
    "ReasoningDelta", "RefusalDelta", "Result", "SaveError", "ServerSentEvent", "Source",
    "Spellings", "Status", "Stream", "StreamError", "TextDelta", "Timeouts", "ToolCall",
    "ToolCallDelta", "Transport", "TransportError", "Unknown", "Usage", "WorkflowFinished",
    "WorkflowStarted", "WorkspaceDecoder", "WorkspaceEvent", "WorkspaceResult", "aiter_events",
    "iter_events",
]  # fmt: skip


def _publish(names: dict[str, object]) -> None:
    """Make the public names ours, so that pickles, tracebacks and help name no private file."""
    for name in names.keys() & __all__:
        globals()[name] = value = names[name]
        if isinstance(value, type):
            value.__module__ = __name__


_publish(globals())

if TYPE_CHECKING:
    from ._client import AsyncClient, AsyncStream, Client, Stream, Timeouts
    from ._transport import AsyncTransport, Transport
else:

    def __getattr__(name: str) -> object:
        # httpx takes longer to load than all the rest, and a program that only decodes needs none.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _client, _transport

        _publish(vars(_client) | vars(_transport))
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
