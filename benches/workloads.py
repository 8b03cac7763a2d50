"""Seeded streams, each with the text that a correct reader finds in it."""

import json
import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from blade_sse.testing import chat_frames, flow_frames, frame, workspace_frames

Json = dict[str, Any]
_WORDS = "the of and a to in is you that it for was on are as with parcel invoice tomorrow".split()


@dataclass(frozen=True)
class Workload:
    events: list[bytes]
    #: Every delta of `field`, joined in arrival order.
    text: str
    field: str = "content"

    def reads(self, size: int | None) -> list[bytes]:
        """The stream in reads of `size` bytes, or one event a read."""
        if size is None:
            return self.events
        body = b"".join(self.events)
        return [body[start : start + size] for start in range(0, len(body), size)]


def ascii_token(rng: random.Random) -> str:
    if rng.random() < 0.12:
        return rng.choice([",", ".", ".\n\n", ' "', ":"])
    return " " + rng.choice(_WORDS)


def chinese_token(rng: random.Random) -> str:
    if rng.random() < 0.12:
        return rng.choice(["，", "。", "。\n\n", "：“"])
    return "".join(chr(rng.randrange(0x4E00, 0x9FA5)) for _ in range(rng.randint(1, 3)))


def emoji_token(rng: random.Random) -> str:
    return ascii_token(rng) + chr(rng.randrange(0x1F600, 0x1F640))


def mixed_token(rng: random.Random) -> str:
    return rng.choice([ascii_token, chinese_token])(rng)


def _tokens(token: Callable[[random.Random], str], count: int) -> list[str]:
    rng = random.Random(count)
    return [token(rng) for _ in range(count)]


def chat(
    token: Callable[[random.Random], str] = mixed_token,
    count: int = 2000,
    *,
    field: str = "content",
    vary: Callable[[Json, int, random.Random], object] | None = None,
    newline: bytes = b"\n",
    **json_options: Any,
) -> Workload:
    """Frames of about 210 bytes. `vary` edits each one, given its number."""
    rng, tokens = random.Random(7), _tokens(token, count)
    options = {"ensure_ascii": False, "separators": (",", ":")} | json_options
    head = {
        "id": "chatcmpl-9f3b7c1e5a2d4086b1c7",
        "object": "chat.completion.chunk",
        "created": 1767225600,
        "model": "deepseek-chat-v3",
    }

    def with_delta(delta: Json, finish: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    first: Json = {"role": "assistant", "content": ""}
    if field == "arguments":
        first["tool_calls"] = [{"index": 0, "id": "call_1", "function": {"name": "write"}}]
    frames = [with_delta(first)]
    for number, text in enumerate(tokens):
        call = {"index": 0, "function": {"arguments": text}}
        frames.append(with_delta({"tool_calls": [call]} if field == "arguments" else {field: text}))
        if vary:
            vary(frames[-1], number, rng)
    usage = {"promptTokens": 9, "completionTokens": count, "totalTokens": count + 9}
    frames.append(with_delta({}, "stop") | {"usage": usage, "result": {"done": True}})
    events = [frame(json.dumps(each, **options)).replace(b"\n", newline) for each in frames]
    return Workload(events, "".join(tokens), field)


def _padding(sent: Json, number: int, rng: random.Random) -> None:
    sent["created"] += number // 40
    sent["obfuscation"] = "".join(rng.choices(string.ascii_letters, k=rng.randrange(16)))


def _usage(sent: Json, number: int, _: random.Random) -> None:
    sent["usage"] = {"prompt_tokens": 9, "completion_tokens": number, "total_tokens": number + 9}


def _logprobs(sent: Json, _: int, rng: random.Random) -> None:
    def entry(text: str) -> Json:
        return {"token": text, "logprob": -rng.random(), "bytes": list(text.encode())}

    choice = sent["choices"][0]
    others = [entry(mixed_token(rng)) for _ in range(2)]
    choice["logprobs"] = {"content": [entry(choice["delta"]["content"]) | {"top_logprobs": others}]}


def _choices(sent: Json, _: int, rng: random.Random) -> None:
    sent["choices"][0]["index"] = rng.randrange(4)


def _mebibyte(token: Callable[[random.Random], str], rng: random.Random) -> str:
    tokens = _tokens(token, 5000)
    return "".join(rng.choices(tokens, k=(5000 << 20) // len("".join(tokens).encode())))


def placeholders() -> Workload:
    tokens = _tokens(mixed_token, 2000)
    return Workload(chat_frames(tokens), "".join(tokens))


def workspace(token: Callable[[random.Random], str]) -> Workload:
    tokens = _tokens(token, 2000)
    nodes = {f"llm_{n}": tokens[n * 500 : (n + 1) * 500] for n in range(4)}
    return Workload(workspace_frames(nodes), "".join(tokens))


def dify_workspace(token: Callable[[random.Random], str]) -> Workload:
    """The same run in the one spelling that is published, whose frames are three times as long."""
    tokens = _tokens(token, 2000)
    ids = {
        "workflow_run_id": "5ad498f2-c0c5-4cb7-9d3e-1c8f0b6a7e41",
        "task_id": "900bbd43-dc0b-4383-a372-aa6e6c414227",
    }
    sent: list[tuple[str, Json]] = [("workflow_started", {})]
    for n in range(4):
        node, selector = {"node_id": f"llm_{n}"}, {"from_variable_selector": [f"llm_{n}", "text"]}
        sent.append(("node_started", node))
        sent += [("text_chunk", {"text": t} | selector) for t in tokens[n * 500 : (n + 1) * 500]]
        sent.append(("node_finished", node | {"status": "succeeded"}))
    sent.append(("workflow_finished", {"status": "succeeded"}))
    events = [frame({"event": name, **ids, "data": data}) for name, data in sent]
    return Workload(events, "".join(tokens))


def flow(token: Callable[[random.Random], str]) -> Workload:
    """A progress frame for each of 200 nodes, then the final frame."""
    names = _tokens(token, 200)
    events = flow_frames({"answer": "".join(names)}, nodes=names)
    if token is ascii_token:
        events = [event.replace("节点执行中".encode(), b" is running") for event in events]
    return Workload(events, "".join(names))


#: The required rows hold for each of these texts.
TOKENS = {"ASCII": ascii_token, "Chinese": chinese_token}

WIDE: dict[str, Callable[[], Workload]] = {
    name: cache(make)
    for name, make in {
        "ASCII": lambda: chat(ascii_token),
        "Chinese": lambda: chat(chinese_token),
        "emoji": lambda: chat(emoji_token),
        "escaped Chinese": lambda: chat(chinese_token, ensure_ascii=True),
        "CRLF": lambda: chat(newline=b"\r\n"),
        "BladeX placeholders": placeholders,
        "changing created, padding": lambda: chat(vary=_padding),
        "usage on every frame": lambda: chat(vary=_usage),
        "logprobs": lambda: chat(vary=_logprobs),
        "reasoning": lambda: chat(field="reasoning_content"),
        "tool arguments": lambda: chat(field="arguments"),
        "four choices": lambda: chat(vary=_choices),
        "20 events": lambda: chat(count=18),
        "20,000 events": lambda: chat(count=20_000),
        "multi-line": lambda: chat(indent=1),
        "1 MiB events, ASCII": lambda: chat(partial(_mebibyte, ascii_token), count=8),
        "1 MiB events, mixed": lambda: chat(partial(_mebibyte, mixed_token), count=8),
    }.items()
}

READ_SIZES = {"16 B": 16, "one event": None, "1,460 B": 1460, "16 KiB": 16 << 10}
