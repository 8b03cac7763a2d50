"""Seeded streams, each with the text that a correct reader finds in it."""

import base64
import json
import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from blade_sse.testing import chat_frames, flow_frames, frame, workspace_frames

Json = dict[str, Any]
_WORDS = "the of and a to in is you that it for was on are as with parcel invoice tomorrow".split()


@dataclass(frozen=True)
class Workload:
    events: list[bytes]
    #: Every piece of text, joined in arrival order.
    text: str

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
    return Workload(events, "".join(tokens))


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


def _counter(sent: Json, number: int, _: random.Random) -> None:
    sent["result"] = {"done": False, "seq": number}


def _usage_in_choice(sent: Json, number: int, rng: random.Random) -> None:
    _usage(sent["choices"][0], number, rng)


def _message_too(sent: Json, number: int, _: random.Random) -> None:
    sent["choices"][0]["message"] = {"role": "assistant", "content": "so far " * (number % 40)}


def _extra(sent: Json, number: int, _: random.Random) -> None:
    sent["extra"] = {"conversationId": "1902345678901234567", "step": f"step {number}"}


def _references(sent: Json, number: int, _: random.Random) -> None:
    found = [{"id": n, "title": f"Page {n}", "text": "word " * 60} for n in range(8)]
    sent["extra"] = {"references": found[: 4 + number // 500]}


def _reasoning_too(sent: Json, _: int, rng: random.Random) -> None:
    sent["choices"][0]["delta"]["reasoning_content"] = mixed_token(rng)


def _reasoning_details(sent: Json, _: int, rng: random.Random) -> None:
    text = mixed_token(rng)
    detail = {"type": "reasoning.text", "text": text, "format": "unknown", "index": 0}
    sent["choices"][0]["delta"] |= {"reasoning": text, "reasoning_details": [detail]}


def large_texts(token: Callable[[random.Random], str]) -> Workload:
    tokens = _tokens(token, 5000)
    count = (5000 << 20) // len("".join(tokens).encode())
    return chat(lambda rng: "".join(rng.choices(tokens, k=count)), count=16)


def images() -> Workload:
    def add_image(sent: Json, _: int, rng: random.Random) -> None:
        url = "data:image/png;base64," + base64.b64encode(rng.randbytes(768 << 10)).decode()
        sent["choices"][0]["delta"]["images"] = [{"type": "image_url", "image_url": {"url": url}}]

    return chat(count=16, vary=add_image)


def placeholders() -> Workload:
    tokens = _tokens(mixed_token, 2000)
    return Workload(chat_frames(tokens), "".join(tokens))


def workspace(token: Callable[[random.Random], str]) -> Workload:
    """One node's `text_chunk` frames, of about 100 bytes each."""
    tokens = _tokens(token, 2000)
    return Workload(
        workspace_frames({"5ad498f2-c0c5-4cb7-9d3e-1c8f0b6a7e41": tokens}), "".join(tokens)
    )


def dify_workspace(token: Callable[[random.Random], str]) -> Workload:
    """A run of four nodes in the one spelling that is published, whose frames are longer."""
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
    return Workload(events, "".join(names))


TOKENS = {"ASCII": ascii_token, "Chinese": chinese_token}

WIDE: dict[str, Callable[[], Workload]] = {
    name: cache(make)
    for name, make in {
        "ASCII": lambda: chat(ascii_token),
        "Chinese": lambda: chat(chinese_token),
        "emoji": lambda: chat(emoji_token),
        "escaped Chinese": lambda: chat(chinese_token, ensure_ascii=True),
        "CRLF": lambda: chat(newline=b"\r\n"),
        "BladeX's placeholders": placeholders,
        "a changing timestamp and padding": lambda: chat(vary=_padding),
        "usage on every frame": lambda: chat(vary=_usage),
        "usage inside the choice": lambda: chat(vary=_usage_in_choice),
        "a `message` beside each delta": lambda: chat(vary=_message_too),
        "a counter beside `result.done`": lambda: chat(vary=_counter),
        "an `extra` that changes": lambda: chat(vary=_extra),
        "references in every `extra`": lambda: chat(vary=_references),
        "text and reasoning in each delta": lambda: chat(vary=_reasoning_too),
        "`reasoning_details`": lambda: chat(vary=_reasoning_details),
        "logprobs": lambda: chat(vary=_logprobs),
        "reasoning": lambda: chat(field="reasoning_content"),
        "tool arguments": lambda: chat(field="arguments"),
        "four choices": lambda: chat(vary=_choices),
        "only 20 events": lambda: chat(count=18),
        "multi-line": lambda: chat(indent=1),
        "1 MiB events": lambda: large_texts(mixed_token),
    }.items()
}
