"""`blade-sse demo`: the three protocols and a cut stream, against the local server."""

import re

import httpx

from .. import BACKEND, Client, Transport
from ..testing import Reply, Server, chat_frames, flow_frames, workspace_frames
from .call import call
from .output import Output
from .views import View


def _pieces(text: str) -> list[str]:
    return re.findall(r"[!-~]+ ?|.{1,2}", text)


def _scenes() -> list[tuple[str, str, Reply, int]]:
    """Each scene's title, protocol, reply and expected exit code."""
    answer = _pieces("您的包裹明天上午可以取件。Your parcel is ready tomorrow morning.")
    chat = chat_frames(answer, reasoning=_pieces("The depot opens at nine."))
    flow = flow_frames({"answer": "三个工作日内受理。"}, nodes=["检索", "回答"])
    nodes = {
        "classify": [],
        "search": [],
        "escalate": None,
        "answer": _pieces("退款将在三天内到账。"),
    }
    cut = chat_frames(_pieces("The total comes to 1,250 yuan."))[:-3]
    return [
        ("Chat", "chat", Reply(chat, pace=0.04), 0),
        ("Flow", "flow", Reply(flow, pace=0.25), 0),
        ("Workspace", "workspace", Reply(workspace_frames(nodes), pace=0.12), 0),
        ("A chat that is cut, though HTTP ends cleanly", "chat", Reply(cut, pace=0.08), 3),
    ]


def run(output: Output) -> int:
    output.answer_is_for_reading = True
    output.note(f"blade-sse demo, on the {BACKEND} backend, against a local server")
    # The user's proxies are not meant for loopback.
    with Server() as server, httpx.Client(transport=Transport(trust_env=False)) as http:
        for title, protocol, server.reply, expected in _scenes():
            output.note("")
            output.note(f"── {title} ──")
            with Client(f"{server.url}/{protocol}", "demo-key", http_client=http) as client:
                code = call(client, protocol, {}, View(output, as_json=False))
            if code != expected:
                return code or 1
    return 0
