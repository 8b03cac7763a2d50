"""Parsers and decoders on bytes that are already in memory."""

import json
import os
from functools import partial
from pathlib import Path

import pytest

import blade_sse
from tests.twin import load_fallback

from . import peers, workloads
from .workloads import READ_SIZES, TOKENS, WIDE

BACKENDS = {"rust": blade_sse, "fallback": load_fallback()}
each_text = pytest.mark.parametrize("text", TOKENS)
each_read = pytest.mark.parametrize("read", ["one event", "16 KiB"])


def parse(sse, chunks):
    parser = sse.Parser()
    return [event.data for chunk in chunks for event in parser.feed(chunk)]


def feed(decoder_type, wanted, chunks):
    decoder, parts = decoder_type(), []
    for chunk in chunks:
        for event in decoder.feed(chunk):
            if isinstance(event, wanted):
                parts.append(event.text)
    assert decoder.close().ok
    return "".join(parts)


def feed_tool_arguments(sse, chunks):
    decoder, wanted = sse.ChatDecoder(), sse.ToolCallDelta
    parts = [e.arguments for chunk in chunks for e in decoder.feed(chunk) if isinstance(e, wanted)]
    assert decoder.close().ok
    return "".join(parts)


def feed_chat(sse, field):
    if field == "arguments":
        return partial(feed_tool_arguments, sse)
    wanted = sse.TextDelta if field == "content" else sse.ReasoningDelta
    return partial(feed, sse.ChatDecoder, wanted)


def absorb(sse, chunks):
    decoder = sse.ChatDecoder()
    for chunk in chunks:
        decoder.absorb(chunk)
    return decoder.close().text


def feed_flow(sse, chunks):
    decoder, wanted = sse.FlowDecoder(), sse.FlowProgress
    progress = [e.text for chunk in chunks for e in decoder.feed(chunk) if isinstance(e, wanted)]
    assert len(progress) == 200
    return decoder.close().output["answer"]


@pytest.fixture
def compare(measure):
    def run(row, text, read, contender, function, workload, expect=None):
        chunks, count = workload.reads(READ_SIZES[read]), len(workload.events)
        expect = expect or workload.text
        measure(row, f"{text}; {read}", contender, function, chunks, events=count, expect=expect)

    return run


@pytest.mark.parametrize("contender", [*BACKENDS, *peers.PARSERS])
@each_text
@each_read
def test_framing(compare, text, read, contender):
    workload = WIDE[text]()
    function = peers.PARSERS.get(contender) or partial(parse, BACKENDS[contender])
    data = [event[len(b"data:") : -2].decode() for event in workload.events]
    compare("framing", text, read, contender, function, workload, data)


@pytest.mark.parametrize("contender", BACKENDS)
@each_text
@each_read
def test_absorb(compare, text, read, contender):
    function = partial(absorb, BACKENDS[contender])
    compare("chat", text, read, f"{contender} absorb", function, WIDE[text]())


@pytest.mark.parametrize("contender", [*BACKENDS, "hand-tuned", "httpx-sse"])
@pytest.mark.parametrize(
    ("text", "read"),
    [(text, read) for text in WIDE for read in ("one event", "16 KiB")]
    + [(text, read) for text in TOKENS for read in ("16 B", "1,460 B")],
)
def test_chat(compare, text, read, contender):
    workload = WIDE[text]()
    if contender in BACKENDS:
        function = feed_chat(BACKENDS[contender], workload.field)
    elif contender == "hand-tuned":
        function = peers.hand_tuned_chat(workload)
    else:
        function = peers.httpx_sse_with_json(workload)
    compare("chat", text, read, contender, function, workload)


@pytest.mark.parametrize("contender", [*BACKENDS, "hand-tuned"])
@each_text
@each_read
@pytest.mark.parametrize(
    ("row", "make", "peer"),
    [
        ("workspace", workloads.workspace, peers.hand_tuned_workspace),
        ("workspace, Dify", workloads.dify_workspace, peers.hand_tuned_dify),
    ],
)
def test_workspace(compare, row, make, peer, text, read, contender):
    sse = BACKENDS.get(contender)
    function = partial(feed, sse.WorkspaceDecoder, sse.TextDelta) if sse else peer
    compare(row, text, read, contender, function, make(TOKENS[text]))


@pytest.mark.parametrize("contender", [*BACKENDS, "hand-tuned"])
@each_text
@each_read
def test_flow(compare, text, read, contender):
    sse = BACKENDS.get(contender)
    function = partial(feed_flow, sse) if sse else peers.hand_tuned_flow
    compare("flow", text, read, contender, function, workloads.flow(TOKENS[text]))


@pytest.mark.skipif("BLADE_SSE_CORPUS" not in os.environ, reason="BLADE_SSE_CORPUS is not set")
@pytest.mark.parametrize("contender", [*BACKENDS, "hand-tuned"])
def test_recorded(measure, contender):
    corpus = Path(os.environ["BLADE_SSE_CORPUS"])
    cases = json.loads((corpus / "expected.json").read_bytes())
    bodies = [(corpus / case["file"]).read_bytes() for case in cases]
    sse = BACKENDS.get(contender)

    def ours(body):
        decoder = sse.ChatDecoder("openai")
        decoder.absorb(body)
        return "".join([choice.text for choice in decoder.close().choices])

    read = ours if sse else peers.hand_tuned_recorded
    # The baseline interleaves several choices, so lengths are what can be compared.
    choices = [case["expect"].get("choices", [case["expect"]]) for case in cases]
    measure(
        "recorded",
        "all",
        contender,
        lambda: [len(read(body)) for body in bodies],
        events=sum(len(blade_sse.Parser().feed(body)) for body in bodies),
        expect=[sum(len(choice["text"]) for choice in each) for each in choices],
    )
