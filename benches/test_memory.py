"""Parsers and decoders on bytes that are already in memory.

Making the decoder, `close()` and reading the result are timed.
"""

import os
import re
from functools import partial
from pathlib import Path
from statistics import median

import pytest

import blade_sse as sse
from tests.twin import load_fallback

from . import peers, workloads
from .conftest import in_turns
from .shapes import random_shape
from .workloads import TOKENS, WIDE

FALLBACK = load_fallback()
READS = {"one event a read": None, "16 KiB reads": 16 << 10}
each_text = pytest.mark.parametrize("text", TOKENS)
each_read = pytest.mark.parametrize("read", READS)
needs_corpus = pytest.mark.skipif("BLADE_SSE_CORPUS" not in os.environ, reason="no corpus")


def parse(chunks, package=sse):
    parser = package.Parser()
    return [event.data for chunk in chunks for event in parser.feed(chunk)]


def parse_json(chunks):
    parser, parts = sse.Parser(), []
    for chunk in chunks:
        for event in parser.feed(chunk):
            if text := event.json()["choices"][0]["delta"].get("content"):
                parts.append(text)
    return "".join(parts)


def feed(chunks, make=sse.ChatDecoder, wanted=sse.TextDelta):
    decoder = make()
    parts = [e.text for chunk in chunks for e in decoder.feed(chunk) if isinstance(e, wanted)]
    decoder.close()
    return "".join(parts)


def feed_then_result(chunks):
    decoder = sse.ChatDecoder()
    assert sum(1 for _ in decoder.iter_events(chunks))
    return decoder.close().text


def absorb(chunks, make=sse.ChatDecoder):
    decoder = make()
    for chunk in chunks:
        decoder.absorb(chunk)
    return "".join([choice.text for choice in decoder.close().choices])


def images(chunks):
    decoder = sse.ChatDecoder()
    return list(decoder.iter_events(chunks)) and decoder.close().message["images"]


def flow(chunks):
    decoder, wanted = sse.FlowDecoder(), sse.FlowProgress
    progress = [e.text for chunk in chunks for e in decoder.feed(chunk) if isinstance(e, wanted)]
    return len(progress), [run.node_name for run in decoder.close().runs]


workspace = partial(feed, make=sse.WorkspaceDecoder)
feed_fallback = partial(feed, make=FALLBACK.ChatDecoder, wanted=FALLBACK.TextDelta)
BASELINES = {
    "fastest SSE parser": peers.PARSERS,
    "httpx-sse": [peers.httpx_sse],
    "hand-tuned": [peers.hand_tuned_chat],
    "usual parser": [peers.usual_chat],
    "`split` with orjson": [peers.split_with_orjson],
}


@pytest.fixture
def row(compare):
    def run(title, case, ours, baseline, workload, size, theirs=None, table="memory", expect=None):
        chunks = workload.reads(size)
        functions = [
            partial(each, chunks) for each in ([theirs] if theirs else BASELINES[baseline])
        ]
        expect = expect or workload.text
        ours = partial(ours, chunks)
        compare(
            table,
            title,
            case,
            ours,
            baseline,
            functions,
            events=len(workload.events),
            expect=expect,
        )

    return run


@each_text
@each_read
@pytest.mark.parametrize(
    ("title", "package", "baseline"),
    [
        ("`Parser.feed`, reading each `.data`", sse, "fastest SSE parser"),
        ("The pure-Python `Parser`", FALLBACK, "httpx-sse"),
    ],
    ids=["rust", "fallback"],
)
def test_parser(row, title, package, baseline, text, read):
    workload = WIDE[text]()
    data = [event[len(b"data:") : -2].decode() for event in workload.events]
    ours = partial(parse, package=package)
    row(title, f"{text}, {read}", ours, baseline, workload, READS[read], expect=data)


@each_text
@each_read
@pytest.mark.parametrize(
    ("title", "ours", "baseline"),
    [
        ("`Parser.feed` with `event.json()`", parse_json, "usual parser"),
        ("`Parser.feed` with `event.json()`", parse_json, "`split` with orjson"),
        ("`ChatDecoder.feed`, 2,000 events", feed, "hand-tuned"),
        ("`ChatDecoder.feed`, 2,000 events", feed, "usual parser"),
        ("`ChatDecoder.absorb`, 2,000 events", absorb, "hand-tuned"),
        ("The pure-Python `ChatDecoder`", feed_fallback, "usual parser"),
    ],
    ids=["json", "orjson", "feed", "feed-usual", "absorb", "fallback"],
)
def test_chat(row, title, ours, baseline, text, read):
    row(title, f"{text}, {read}", ours, baseline, WIDE[text](), READS[read])


@each_text
@each_read
@pytest.mark.parametrize(
    ("title", "make", "theirs"),
    [
        ("100-byte frames", workloads.workspace, peers.hand_tuned_workspace),
        ("Dify's frames from four nodes", workloads.dify_workspace, peers.hand_tuned_dify),
    ],
    ids=["short", "dify"],
)
def test_workspace(row, title, make, theirs, text, read):
    title, workload = f"`WorkspaceDecoder.feed`, {title}", make(TOKENS[text])
    row(title, f"{text}, {read}", workspace, "hand-tuned", workload, READS[read], theirs)


@each_read
def test_flow(row, read):
    workload = workloads.flow(workloads.mixed_token)
    title, expect = "A flow of 200 nodes, reading `runs`", peers.usual_flow(workload.events)
    row(title, read, flow, "usual parser", workload, READS[read], peers.usual_flow, expect=expect)


@each_read
@pytest.mark.parametrize(
    ("name", "baseline"),
    [
        ("a counter beside `result.done`", "hand-tuned"),
        ("usage inside the choice", "hand-tuned"),
        ("usage on every frame", "hand-tuned"),
        ("BladeX's placeholders", "hand-tuned"),
        ("a changing timestamp and padding", "hand-tuned"),
        ("logprobs", "hand-tuned"),
        ("four choices", "hand-tuned"),
        ("escaped Chinese", "hand-tuned"),
        ("only 20 events", "hand-tuned"),
        ("only 20 events", "usual parser"),
        ("an `extra` that changes", "usual parser"),
        ("a `message` beside each delta", "usual parser"),
        ("references in every `extra`", "usual parser"),
        ("text and reasoning in each delta", "usual parser"),
        ("`reasoning_details`", "usual parser"),
    ],
)
def test_other_chats(row, name, baseline, read):
    row(f"Chat with {name}", read, feed, baseline, WIDE[name](), READS[read])


@pytest.mark.parametrize("text", [*TOKENS, "image"])
def test_large_events(row, text):
    if text == "image":
        workload = workloads.images()
        title, expect = "1 MiB of image in each event", peers.usual_images(workload.events)
        row(
            title,
            text,
            images,
            "usual parser",
            workload,
            64 << 10,
            peers.usual_images,
            expect=expect,
        )
    else:
        workload = workloads.large_texts(TOKENS[text])
        row(
            "1 MiB of text in each event",
            text,
            feed_then_result,
            "usual parser",
            workload,
            64 << 10,
        )


def recorded_streams():
    """Each stream in the corpus, with one event in each read."""
    paths = sorted(Path(os.environ["BLADE_SSE_CORPUS"], "chat").iterdir())
    return [re.findall(rb"(?s).+?(?:\r?\n\r?\n|\Z)", path.read_bytes()) for path in paths]


openai_decoder = partial(sse.ChatDecoder, "openai")


@needs_corpus
@pytest.mark.parametrize(
    ("which", "baseline", "theirs"),
    [
        ("median", "usual parser", peers.usual_chat),
        ("median", "hand-tuned", peers.hand_tuned_recorded),
        ("worst", "usual parser", peers.usual_chat),
    ],
)
def test_each_recorded_stream(benchmark, record, which, baseline, theirs):
    def time_one(chunks):
        ours = partial(feed, chunks, openai_decoder)
        assert ours() == theirs(chunks)
        rounds = in_turns(ours, partial(theirs, chunks), len(chunks), seconds=0.02)
        return median(mine for mine, _ in rounds), median(other for _, other in rounds)

    each = benchmark.pedantic(lambda: list(map(time_one, recorded_streams())), rounds=1)
    if which == "worst":
        each = [max(each, key=lambda times: times[0] / times[1])]
    record("memory", f"The {which} recorded stream, by `feed`", "all", baseline, each)


@needs_corpus
def test_all_recorded_streams(compare):
    streams = recorded_streams()

    # The baseline interleaves several choices, so lengths are what can be compared.
    def lengths(read):
        return lambda: [len(read(chunks)) for chunks in streams]

    theirs = lengths(peers.hand_tuned_recorded)
    ours = lengths(partial(absorb, make=openai_decoder))
    title, events = "All recorded streams, by `absorb`", sum(map(len, streams))
    compare("memory", title, "all", ours, "hand-tuned", [theirs], events=events, expect=theirs())


@pytest.mark.parametrize("baseline", ["usual parser", "fallback"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("BLADE_SSE_SHAPES", 60))))
def test_a_random_shape(benchmark, record, seed, baseline):
    described, workload = random_shape(seed)
    ours = partial(feed, workload.events)
    theirs = partial(peers.usual_chat, workload.events)
    if baseline == "fallback":
        theirs = partial(feed_fallback, workload.events)
    assert benchmark.pedantic(ours, rounds=3) == theirs() == workload.text
    rounds = in_turns(ours, theirs, len(workload.events), seconds=0.05)
    record("shapes", described, f"seed {seed}", baseline, rounds)
