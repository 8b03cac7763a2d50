"""What a Python user can get elsewhere, each at its fastest: fed directly, with no HTTP layer."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
import orjson
import sseclient
from httpx_sse._decoders import SSEDecoder, SSELineDecoder
from ld_eventsource.reader import _BufferedLineReader, _SSEReader
from openai._streaming import SSEDecoder as OpenAIDecoder

from .workloads import Workload

Chunks = list[bytes]


def _text(chunks: Chunks) -> Iterator[str]:
    return map(codecs.getincrementaldecoder("utf-8")("replace").decode, chunks)


def httpx_sse(chunks: Chunks) -> list[str]:
    lines, decode = SSELineDecoder().decode, SSEDecoder().decode
    return [event.data for text in _text(chunks) for line in lines(text) if (event := decode(line))]


def httpx2(chunks: Chunks) -> list[str]:
    from httpx2._sse import _SSEParser

    decode = _SSEParser().decode
    return [event.data for text in _text(chunks) for event in decode(text)]


def launchdarkly(chunks: Chunks) -> list[str]:
    reader = _SSEReader(_BufferedLineReader.lines_from(chunks))
    return [event.data for event in reader.events_and_comments()]


def sseclient_py(chunks: Chunks) -> list[str]:
    return [event.data for event in sseclient.SSEClient(iter(chunks)).events()]


def openai(chunks: Chunks) -> list[str]:
    return [event.data for event in OpenAIDecoder().iter_bytes(iter(chunks))]


PARSERS = {
    "launchdarkly": launchdarkly,
    "httpx-sse": httpx_sse,
    "httpx2": httpx2,
    "sseclient-py": sseclient_py,
    "openai": openai,
}


def httpx_sse_with_json(workload: Workload) -> Callable[[Chunks], str]:
    field = workload.field

    def read(chunks: Chunks) -> str:
        parts = []
        for data in httpx_sse(chunks):
            for choice in json.loads(data)["choices"]:
                delta = choice["delta"]
                if field == "arguments" and "tool_calls" in delta:
                    delta = delta["tool_calls"][0]["function"]
                if text := delta.get(field):
                    parts.append(text)
        return "".join(parts)

    return read


def _struct(name: str, *fields: Any, **options: Any) -> Any:
    return msgspec.defstruct(name, fields, gc=False, **options)


def chat_decoder(field: str = "content", kind: Any = str | None) -> Callable[[bytes], Any]:
    """Decodes only the one field, which it calls `text`."""
    delta = _struct("Delta", ("text", kind, None), rename={"text": field})
    if field == "arguments":
        delta = _struct("Delta", ("tool_calls", list[_struct("Call", ("function", delta))], ()))
    choice = _struct("Choice", ("delta", delta | None, None))
    return msgspec.json.Decoder(_struct("Chunk", ("choices", list[choice], ()))).decode


def hand_tuned_chat(workload: Workload) -> Callable[[Chunks], str]:
    """Written for the one stream at hand: it is told the line ending and the layout."""
    decode, sample = chat_decoder(workload.field), workload.events[0]
    blank_line = b"\r\n\r\n" if sample.endswith(b"\r\n") else b"\n\n"

    def read(chunks: Chunks) -> str:
        parts, rest = [], b""
        for chunk in chunks:
            frames = (rest + chunk).split(blank_line)
            rest = frames.pop()
            for frame in frames:
                for choice in decode(frame[5:]).choices:
                    if text := choice.delta.text:
                        parts.append(text)
        return "".join(parts)

    def read_tool_arguments(chunks: Chunks) -> str:
        deltas = (c.delta for frame in _frames(chunks) for c in decode(frame[5:]).choices)
        return "".join([call.function.text or "" for d in deltas for call in d.tool_calls])

    def read_multi_line(chunks: Chunks) -> str:
        frames = (decode(frame.replace(b"\ndata:", b"")[5:]) for frame in _frames(chunks))
        return "".join([choice.delta.text or "" for frame in frames for choice in frame.choices])

    if workload.field == "arguments":
        return read_tool_arguments
    return read_multi_line if b"\ndata:" in sample else read


def _frames(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *frames, rest = (rest + chunk).split(b"\n\n")
        yield from frames


_decode_recorded = chat_decoder(kind=str | list[dict[str, Any]] | None)


def hand_tuned_recorded(body: bytes) -> str:
    """The same, with the least that real providers need: comments, `[DONE]`, lists of parts."""
    parts = []
    for frame in body.split(b"\r\n\r\n" if body.endswith(b"\r\n") else b"\n\n"):
        if frame.startswith((b"data: {", b"data:{")):
            for choice in _decode_recorded(frame[5:]).choices:
                if choice.delta and (text := choice.delta.text):
                    parts.append(
                        text if type(text) is str else "".join(p.get("text", "") for p in text)
                    )
    return "".join(parts)


_decode_chunk = msgspec.json.Decoder(_struct("Chunk", ("type", str), ("text", str))).decode
_decode_dify = msgspec.json.Decoder(
    _struct("Event", ("event", str), ("data", _struct("Data", ("text", str, ""))))
).decode


def hand_tuned_workspace(chunks: Chunks) -> str:
    parts, rest = [], b""
    for chunk in chunks:
        frames = (rest + chunk).split(b"\n\n")
        rest = frames.pop()
        for frame in frames:
            if frame.startswith(b"event:text_chunk\n"):
                piece = _decode_chunk(frame[22:])
                if piece.type == "text":
                    parts.append(piece.text)
    return "".join(parts)


def hand_tuned_dify(chunks: Chunks) -> str:
    parts, rest = [], b""
    for chunk in chunks:
        frames = (rest + chunk).split(b"\n\n")
        rest = frames.pop()
        for frame in frames:
            event = _decode_dify(frame[5:])
            if event.event == "text_chunk":
                parts.append(event.data.text)
    return "".join(parts)


def hand_tuned_flow(chunks: Chunks) -> str:
    progress, rest = [], b""
    for chunk in chunks:
        frames = (rest + chunk).split(b"\n\n")
        rest = frames.pop()
        for frame in frames:
            last = orjson.loads(frame[5:])
            progress.append(last["progress"])
    return str(last["result"]["answer"])
