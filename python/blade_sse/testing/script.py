"""What the server is asked, and what it is told to answer."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .frames import chat_frames, flow_frames, workspace_frames


@dataclass(frozen=True)
class Request:
    """A request that the server has received."""

    method: str
    #: With its query, as sent.
    path: str
    #: The names are in lower case.
    headers: dict[str, str] = field(repr=False)
    body: bytes

    def json(self) -> Any:
        """The body, parsed."""
        return json.loads(self.body)


@dataclass(frozen=True)
class Pause:
    """A stall in the middle of a body."""

    seconds: float


@dataclass(frozen=True)
class Reply:
    """A scripted reply. Each part of `body` is sent as one HTTP chunk."""

    body: bytes | Iterable[bytes | Pause] = b""
    status: int = 200
    content_type: str | None = "text/event-stream"
    headers: Mapping[str, str] = field(default_factory=dict)
    #: Seconds before the head, and between parts.
    delay: float = 0
    pace: float = 0
    #: Cut each part into chunks of this many bytes.
    split: int | None = None
    #: Send only this many bytes of the body.
    cut: int | None = None
    #: `finish` ends the body properly. `close` omits the last HTTP chunk, `reset` sends a TCP
    #: reset, `garble` a bad chunk header, and `stall` holds the connection open. `drop` closes it
    #: before any reply.
    end: Literal["finish", "close", "reset", "garble", "stall", "drop"] = "finish"

    @classmethod
    def json(cls, value: Any, **options: Any) -> "Reply":
        """A reply whose body is `value` as JSON. `options` are the other fields."""
        body = json.dumps(value, ensure_ascii=False).encode()
        return cls(body, **{"content_type": "application/json", **options})

    def parts(self) -> Iterator[bytes | Pause]:
        """The body after `cut` and `split`."""
        left = self.cut
        for part in [self.body] if isinstance(self.body, bytes) else self.body:
            if left == 0:
                return
            if isinstance(part, Pause):
                yield part
                continue
            if not isinstance(part, bytes):
                raise TypeError(f"a reply's body must be made of bytes, not {type(part).__name__}")
            if left is not None:
                part = part[:left]
                left -= len(part)
            size = self.split or len(part) or 1
            yield from (part[start : start + size] for start in range(0, len(part), size))


def default_reply(request: Request) -> Reply:
    """A short, successful reply in the protocol that the path suggests."""
    if request.method != "POST":
        return Reply.json({"code": 200, "success": True, "data": [{"id": "demo"}], "msg": ""})
    if "/execute" in request.path:
        return Reply(flow_frames({"answer": "三个工作日内受理。"}))
    if "workspace" in request.path:
        nodes = {"start": [], "escalate": None, "answer": ["三个工作日", "内受理。"]}
        return Reply(workspace_frames(nodes, output={"ticket": 42}))
    return Reply(chat_frames(["Hello, ", "世界", "!"], reasoning=["A greeting."]))
