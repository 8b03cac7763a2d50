"""Read AI event streams fast, and know how each one ended."""

from importlib import import_module as _import_module

from ._backend import BACKEND

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._errors import (
        APIError,
        AuthenticationError,
        Error,
        LimitError,
        StreamError,
        TransportError,
    )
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
    from ._framing import Parser, aiter_events, iter_events
    from ._http.async_client import AsyncClient
    from ._http.async_stream import AsyncStream
    from ._http.client import Client
    from ._http.deadlines import Timeouts
    from ._http.stream import Stream
    from ._protocols.chat import ChatDecoder
    from ._protocols.decoder import Decoder
    from ._protocols.flow import FlowDecoder
    from ._protocols.spellings import Spellings
    from ._protocols.workspace import WorkspaceDecoder
    from ._results import (
        ChatResult,
        Choice,
        Diagnosis,
        ErrorInfo,
        FlowResult,
        Node,
        NodeRun,
        Result,
        Source,
        ToolCall,
        WorkspaceResult,
    )
    from ._status import Status
    from ._transport import AsyncTransport, Transport
else:
    # A program pays at start-up only for the layers that it uses. Lowest first; httpx comes last.
    _LAYERS = (
        "_errors _status _events _framing _results _protocols.decoder _protocols.chat "
        "_protocols.flow _protocols.workspace _http.deadlines _http.client "
        "_http.async_client _transport"
    )

    def __getattr__(name: str) -> object:
        for layer in _LAYERS.split() if name in __all__ else ():
            if value := getattr(_import_module(f".{layer}", __name__), name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"

__all__ = [
    "BACKEND",
    "APIError",
    "AsyncClient",
    "AsyncStream",
    "AsyncTransport",
    "AuthenticationError",
    "ChatDecoder",
    "ChatEvent",
    "ChatResult",
    "Choice",
    "Client",
    "ConversationId",
    "Decoder",
    "Diagnosis",
    "Done",
    "Error",
    "ErrorInfo",
    "Failure",
    "Finish",
    "FlowDecoder",
    "FlowEvent",
    "FlowFinal",
    "FlowProgress",
    "FlowResult",
    "Frame",
    "LimitError",
    "Node",
    "NodeFinished",
    "NodeRun",
    "NodeSkipped",
    "NodeStarted",
    "NodeWaiting",
    "Parser",
    "ReasoningDelta",
    "RefusalDelta",
    "Result",
    "ServerSentEvent",
    "Source",
    "Spellings",
    "Status",
    "Stream",
    "StreamError",
    "TextDelta",
    "Timeouts",
    "ToolCall",
    "ToolCallDelta",
    "Transport",
    "TransportError",
    "Unknown",
    "Usage",
    "WorkflowFinished",
    "WorkflowStarted",
    "WorkspaceDecoder",
    "WorkspaceEvent",
    "WorkspaceResult",
    "aiter_events",
    "iter_events",
]  # fmt: skip
