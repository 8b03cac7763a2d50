"""Helpers that more than one test module uses."""

import json
import os
import random
import re
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest

import blade_sse as sse
from blade_sse.testing import frame

ROOT = Path(__file__).parent.parent
CORPUS = Path(os.environ["BLADE_SSE_CORPUS"]) if os.environ.get("BLADE_SSE_CORPUS") else None
DONE = frame({"choices": [{"index": 0, "finish_reason": "stop"}], "result": {"done": True}})

needs_corpus = pytest.mark.skipif(CORPUS is None, reason="BLADE_SSE_CORPUS is not set")
# The suite runs once on each backend. These tests load both, so once is enough.
on_rust_run = pytest.mark.skipif(
    os.environ.get("BLADE_SSE_BACKEND") == "python", reason="covered by the run on Rust"
)


def corpus_cases(name):
    return json.loads((CORPUS / name).read_bytes()) if CORPUS else []


def make_decoder(protocol, package=sse, **options):
    if protocol.startswith("chat"):
        return package.ChatDecoder(protocol[len("chat-") :] or "bladex", **options)
    return (package.FlowDecoder if protocol == "flow" else package.WorkspaceDecoder)(**options)


def decode(protocol, *frames, **options):
    """Return the events and the result of frames given as bytes, or as what `frame` takes."""
    decoder = make_decoder(protocol, **options)
    chunks = [each if isinstance(each, bytes) else frame(each) for each in frames]
    return list(decoder.iter_events(chunks)), decoder.close()


def everything_in(result):
    """A result's values, with those that comparing two results leaves out."""
    messages = [choice.message for choice in getattr(result, "choices", [])]
    usage = getattr(result, "usage", None)
    return result.to_dict(), messages, usage and usage.raw


def delta(index=0, **fields):
    return frame(json.dumps({"choices": [{"index": index, "delta": fields}]}))


def cut_at(body, places):
    return [body[start:end] for start, end in pairwise([0, *sorted(places), len(body)])]


def ways_to_cut(body):
    """Whole, byte by byte, and at seeded random places."""
    yield [body]
    yield cut_at(body, range(len(body)))
    rng = random.Random(len(body))
    for count in (1, 5, len(body) // 100):
        yield cut_at(body, [rng.randint(0, len(body)) for _ in range(count)])


def subset(actual, expected):
    """What `actual` has at the places that `expected` lists."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: subset(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        return list(map(subset, actual, expected))
    return actual


def naive_events(body):
    """The WHATWG algorithm on a whole body, as (event, data, id)."""
    events, name, data, last_id = [], "", [], ""
    for line in re.split("\r\n|\n|\r", body.decode("utf-8", "replace").removeprefix("\ufeff"))[:-1]:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            if data:
                events.append((name or "message", "\n".join(data), last_id))
            name, data = "", []
        elif field == "event":
            name = value
        elif field == "data":
            data.append(value)
        elif field == "id" and "\0" not in value:
            last_id = value
    return events


def eventually(condition, seconds=3):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


def run_python(code, *arguments, stdin=b"", **variables):
    """Run code in a fresh interpreter and return what it prints."""
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, cwd=ROOT, input=stdin, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode().strip()
