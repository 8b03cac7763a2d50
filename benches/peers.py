"""What a Python user can get elsewhere, each at its fastest: fed directly, with no HTTP layer."""

import codecs
import json
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import orjson
import sseclient
from httpx2._sse import _SSEParser
from httpx_sse._decoders import SSEDecoder, SSELineDecoder
from ld_eventsource.reader import _BufferedLineReader, _SSEReader
from openai._streaming import SSEDecoder as OpenAIDecoder

Chunks = list[bytes]


def _text(chunks: Chunks) -> Iterator[str]:
    return map(codecs.getincrementaldecoder("utf-8")("replace").decode, chunks)


def httpx_sse(chunks: Chunks) -> list[str]:
    lines, decode = SSELineDecoder().decode, SSEDecoder().decode
    return [event.data for text in _text(chunks) for line in lines(text) if (event := decode(line))]


def httpx2(chunks: Chunks) -> list[str]:
    decode = _SSEParser(max_event_size=None).decode
    return [event.data for text in _text(chunks) for event in decode(text)]


def launchdarkly(chunks: Chunks) -> list[str]:
    reader = _SSEReader(_BufferedLineReader.lines_from(chunks))
    return [event.data for event in reader.events_and_comments()]


def sseclient_py(chunks: Chunks) -> list[str]:
    return [event.data for event in sseclient.SSEClient(iter(chunks)).events()]


def openai(chunks: Chunks) -> list[str]:
    return [event.data for event in OpenAIDecoder().iter_bytes(iter(chunks))]


PARSERS = [launchdarkly, httpx_sse, httpx2, sseclient_py, openai]


def usual_frames(chunks: Chunks) -> Iterator[Any]:
    """httpx-sse with `json`."""
    lines, decode = SSELineDecoder().decode, SSEDecoder().decode
    for text in _text(chunks):
        for line in lines(text):
            if (event := decode(line)) and (data := event.data) and data != "[DONE]":
                yield json.loads(data)


def usual_chat(chunks: Chunks) -> str:
    parts = []
    for frame in usual_frames(chunks):
        for choice in frame.get("choices") or ():
            if text := (choice.get("delta") or {}).get("content"):
                parts.append(text if isinstance(text, str) else _text_of_parts(text))
    return "".join(parts)


def _text_of_parts(parts: list[dict[str, Any]]) -> str:
    return "".join([part.get("text", "") for part in parts])


def usual_images(chunks: Chunks) -> list[Any]:
    deltas = (frame["choices"][0]["delta"] for frame in usual_frames(chunks))
    return [image for delta in deltas for image in delta.get("images", ())]


def usual_flow(chunks: Chunks) -> tuple[int, list[str]]:
    progress = [(last := frame)["progress"] for frame in usual_frames(chunks)]
    return len(list(filter(None, progress))), [run["nodeName"] for run in last["runs"]]


def split_with_orjson(chunks: Chunks) -> str:
    parts, rest = [], b""
    for chunk in chunks:
        frames = (rest + chunk).split(b"\n\n")
        rest = frames.pop()
        for frame in frames:
            if text := orjson.loads(frame[5:])["choices"][0]["delta"].get("content"):
                parts.append(text)
    return "".join(parts)


def _struct(name: str, *fields: Any, **options: Any) -> Any:
    return msgspec.defstruct(name, fields, gc=False, **options)


def chat_decoder(kind: Any = str | None) -> Callable[[bytes], Any]:
    """Decodes only a delta's content, which it calls `text`."""
    delta = _struct("Delta", ("text", kind, None), rename={"text": "content"})
    choice = _struct("Choice", ("delta", delta | None, None))
    return msgspec.json.Decoder(_struct("Chunk", ("choices", list[choice], ()))).decode


_decode_chat = chat_decoder()


# Each hand-tuned reader has its own split loop, since a shared generator would slow it down.
def hand_tuned_chat(chunks: Chunks) -> str:
    parts, rest, decode = [], b"", _decode_chat
    for chunk in chunks:
        frames = (rest + chunk).split(b"\n\n")
        rest = frames.pop()
        for frame in frames:
            for choice in decode(frame[5:]).choices:
                if text := choice.delta.text:
                    parts.append(text)
    return "".join(parts)


_decode_recorded = chat_decoder(str | list[dict[str, Any]] | None)


def hand_tuned_recorded(chunks: Chunks) -> str:
    """The same, with the least that real providers need: comments, `[DONE]`, lists of parts."""
    parts, rest = [], b""
    blank_line = b"\r\n\r\n" if chunks[0].endswith(b"\r\n") else b"\n\n"
    for chunk in chunks:
        frames = (rest + chunk).split(blank_line)
        rest = frames.pop()
        for frame in frames:
            if frame.startswith((b"data: {", b"data:{")):
                for choice in _decode_recorded(frame[5:]).choices:
                    if choice.delta and (text := choice.delta.text):
                        parts.append(text if type(text) is str else _text_of_parts(text))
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
