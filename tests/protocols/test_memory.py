"""Resident memory, measured in a fresh interpreter so that Rust's allocations count."""

import pytest

import blade_sse as sse
from tests.support import run_python

MEASURE = """
import contextlib, gc, psutil
import blade_sse as sse
from blade_sse.testing import chat_frames, flow_frames, frame, workspace_frames

def resident():
    gc.collect()
    return psutil.Process().memory_info().rss

def growth(step, times):
    for _ in range(times // 10):
        step()
    before = resident()
    for _ in range(times):
        step()
    return resident() - before
"""
# The fallback is plain Python and thirty times slower, so it gets a share of the work.
SHARE = 1 if sse.BACKEND == "rust" else 25
FLAT = 1 << 20


@pytest.mark.parametrize(
    ("reader", "chunk", "events"),
    [
        ("sse.Parser()", 'frame("中文 text", "name") * 1000', 10**7),
        ("sse.FlowDecoder()", 'flow_frames(1, nodes=["a"])[0] * 1000', 10**7),
        ("sse.ChatDecoder()", '(b": hi\\n" + frame("", "ping") + frame("ping")) * 500', 10**6),
    ],
)
def test_memory_is_flat_over_endless_events(reader, chunk, events):
    code = f"reader, chunk = {reader}, {chunk}\n"
    code += f"print(growth(lambda: reader.feed(chunk), {events // 1000 // SHARE}))"
    assert int(run_python(MEASURE + code)) < FLAT


def test_ten_million_deltas_cost_only_their_text():
    code = f"""
decoder, chunk = sse.ChatDecoder(), chat_frames("a")[1] * 1000
print(growth(lambda: decoder.feed(chunk), {10**4 // SHARE}))
"""
    # The free-threaded build's allocator is otherwise slow to give back an outgrown buffer.
    assert int(run_python(MEASURE + code, MIMALLOC_PURGE_DELAY="0")) < 1.3 * 10**7 / SHARE + FLAT


def test_memory_is_flat_over_many_decoders_and_their_errors():
    code = f"""
chat = b"".join(chat_frames("abc"))
streams = [
    (sse.ChatDecoder, chat),
    (sse.ChatDecoder, chat[:900] + b"\\n\\n" + b"x" * 600),
    (sse.FlowDecoder, b"".join(flow_frames(1))),
    (sse.WorkspaceDecoder, b"".join(workspace_frames({{"a": "abc"}}))[:-9]),
]
def step():
    for make, body in streams:
        decoder = make(max_event_size=500)
        for chunk in (body, "text"):
            with contextlib.suppress(sse.LimitError, TypeError):
                decoder.feed(chunk)
        with contextlib.suppress(sse.StreamError):
            decoder.close().raise_for_status()
print(growth(step, {25_000 // SHARE}))
"""
    assert int(run_python(MEASURE + code)) < FLAT


def test_an_idle_decoder_is_small_even_after_a_huge_event():
    code = """
body = b"".join(chat_frames("some text")[:-1]) + frame("x" * 2**16, "ping")
decoders = []
def step():
    decoders.append(sse.ChatDecoder())
    decoders[-1].feed(body[:-999])
    decoders[-1].feed(body[-999:])
print(growth(step, 5000) // 5000)
"""
    assert int(run_python(MEASURE + code)) < 4096
