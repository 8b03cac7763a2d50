"""How the connection ends must not matter, and must lose nothing."""

import time

import pytest

import blade_sse as sse
from blade_sse.testing import Reply, chat_frames, flow_frames, workspace_frames
from tests.http.conftest import default_engines, main_engines
from tests.servers import CHUNKED, chunks
from tests.support import DONE, delta, make_decoder

STREAMS = {
    "chat": (chat_frames("0123456789"), lambda c: c.stream_chat({}, check=False)),
    "flow": (flow_frames(1, nodes="abcd"), lambda c: c.stream_execute("a", {}, check=False)),
    "workspace": (
        workspace_frames({"a": "012"}),
        lambda c: c.stream_workspace("/", {}, check=False),
    ),
}


@default_engines
@pytest.mark.parametrize("consumer", ["prompt", "slow"])
@pytest.mark.parametrize("is_whole", [True, False], ids=["after the end", "before the end"])
@pytest.mark.parametrize("end", ["finish", "close", "reset", "garble", "stall"])
@pytest.mark.parametrize("protocol", STREAMS)
def test_endings(connect, server, protocol, end, is_whole, consumer):
    frames, start = STREAMS[protocol]
    body = b"".join(frames)[: None if is_whole else -20]
    server.reply = Reply(frames, cut=len(body), end=end, pace=0.001)
    events = []
    with start(connect(timeouts=sse.Timeouts(idle=0.25 if end == "stall" else 30))) as stream:
        for event in stream:
            if consumer == "slow" and not events:
                time.sleep(0.15)
            events.append(event)
    assert events == list(make_decoder(protocol).iter_events(body))
    assert stream.result.status == ("completed" if is_whole else "incomplete")
    if not is_whole and end != "finish":
        assert ("idle" if end == "stall" else "connection broke") in stream.result.error.message
    assert len(server.requests) == 1


@pytest.mark.parametrize("end", ["close", "reset", "garble"])
def test_a_break_on_every_engine(client, server, end):
    server.reply = Reply([delta(content="a")] * 10, end=end)
    with client.stream_chat({}, check=False) as stream:
        time.sleep(0.1)
        assert len(list(stream)) == 10
    assert (stream.result.status, stream.result.text) == ("incomplete", "a" * 10)


@main_engines
def test_a_slow_consumer_of_a_large_stream_loses_nothing(client, server):
    server.reply = Reply([delta(content="x" * 1000)] * 8000 + [DONE], end="close")
    with client.stream_chat({}) as stream:
        time.sleep(0.3)
        assert len(stream.read().text) == 8_000_000


@default_engines
def test_a_slow_consumer_slows_the_server_down(client, server):
    sent = []
    server.reply = Reply(sent.append(1) or delta(content="x" * 10_000) for _ in range(10**5))
    with client.stream_chat({}):
        time.sleep(0.5)
        assert len(sent) < 3000


@default_engines
def test_a_connection_that_was_paused_is_usable_again(client, server):
    server.reply = Reply([delta(content="x" * 1000)] * 500 + [DONE])
    for _ in range(3):
        with client.stream_chat({}, timeouts=sse.Timeouts(idle=5)) as stream:
            time.sleep(0.05)
            assert stream.read().ok
    assert server.connections == 1


@main_engines
@pytest.mark.parametrize("junk", [b"zz\r\n", b"0\r\n\r\njunk"])
def test_junk_in_the_same_read_as_the_head(client, monkeypatch, junk):
    async def send_raw(_, writer):
        writer.write(CHUNKED + chunks(delta(content="a") + DONE) + junk)

    monkeypatch.setattr("blade_sse.testing.server._send", send_raw)
    assert client.chat({}).text == "a"


@main_engines
def test_a_long_bad_chunk_header_is_not_quoted_whole(client, monkeypatch):
    async def send_raw(_, writer):
        writer.write(CHUNKED + chunks(delta(content="a")) + b"z" * 9000 + b"\r\n")

    monkeypatch.setattr("blade_sse.testing.server._send", send_raw)
    result = client.chat({}, check=False)
    assert (result.status, result.text) == ("incomplete", "a")
    assert len(result.error.message) < 600
