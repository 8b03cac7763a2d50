"""A scriptable local server that speaks the BladeX protocols, for tests, demos and benchmarks."""

from .frames import chat_frames, flow_frames, frame, workspace_frames
from .script import Pause, Reply, Request, default_reply
from .server import Server

__all__ = [
    "Pause",
    "Reply",
    "Request",
    "Server",
    "chat_frames",
    "default_reply",
    "flow_frames",
    "frame",
    "workspace_frames",
]
