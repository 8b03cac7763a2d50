"""Frames in Spring's style: no space after the colon, and placeholders where null would be."""

import json
from collections.abc import Iterable, Mapping
from typing import Any


def frame(data: Any, event: str | None = None) -> bytes:
    """One event. `data` is sent as it is if it is a `str`, and as JSON otherwise."""
    if not isinstance(data, str):
        data = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    lines = [f"event:{event}".encode()] if event else []
    lines += [b"data:" + line for line in data.encode().splitlines() or [b""]]
    return b"\n".join(lines) + b"\n\n"


def _chat_frame(text: str = "", reasoning: str = "", finish: str = "", **others: Any) -> bytes:
    delta = {"role": "", "content": text, "reasoning_content": reasoning, "tool_calls": []}
    return frame(
        {
            "id": "chat-1",
            "object": "chat.completion.chunk",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            "usage": {},
            "result": {"done": False, "error": ""},
            "extra": {},
        }
        | others
    )


def chat_frames(
    text: Iterable[str], *, reasoning: Iterable[str] = (), finish: str = "stop", error: str = ""
) -> list[bytes]:
    """The conversation id, a frame for each piece of reasoning and of text, then the end."""
    deltas = [_chat_frame(reasoning=piece) for piece in reasoning] + [*map(_chat_frame, text)]
    usage = {"promptTokens": 12, "completionTokens": len(deltas), "totalTokens": 12 + len(deltas)}
    return [
        _chat_frame(choices=[], extra={"conversationId": "1902345678901234567"}),
        *deltas,
        _chat_frame(finish=finish, usage=usage, result={"done": True, "error": error}),
    ]


def flow_frames(output: Any, *, nodes: Iterable[str] = ("开始", "回答")) -> list[bytes]:
    """A progress frame for each node, then the final frame."""
    blank: dict[str, Any] = {
        "id": "run-1",
        "executed": "SUCCESS",
        "progress": "",
        "runs": [],
        "variables": {},
    }
    blank |= {"result": {}, "duration": -1, "totalTokens": -1, "error": ""}
    runs = [
        {
            "nodeId": f"n{step}",
            "nodeType": "llm",
            "nodeName": name,
            "step": step,
            "status": "SUCCESS",
        }
        for step, name in enumerate(nodes, 1)
    ]
    return [
        *(frame(blank | {"progress": f"{run['nodeName']}节点执行中"}) for run in runs),
        frame(blank | {"runs": runs, "result": output, "duration": 840, "totalTokens": 57}),
    ]


def workspace_frames(
    nodes: Mapping[str, Iterable[str] | None], *, output: Any = None, status: str = "SUCCESS"
) -> list[bytes]:
    """A run through `nodes`, each with its pieces of text, or `None` if it is skipped."""
    frames = [frame({"plan": list(nodes)}, "workflow_started")]
    for node_id, pieces in nodes.items():
        node = {"nodeId": node_id}
        if pieces is None:
            frames.append(frame(node, "node_skipped"))
            continue
        frames.append(frame(node, "node_started"))
        frames += [frame(node | {"type": "text", "text": text}, "text_chunk") for text in pieces]
        frames.append(frame(node | {"status": "SUCCESS", "error": ""}, "node_finished"))
    end = {"status": status, "error": "", "result": {} if output is None else output}
    return [*frames, frame(end, "workflow_finished")]
