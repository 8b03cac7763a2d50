"""Headers, timing, and passing the bytes on."""

import gzip
import logging
import pickle
import time
from email.utils import formatdate

import pytest

import blade_sse as sse
from blade_sse.testing import Pause, Reply, chat_frames, frame
from tests.http.conftest import default_engines, main_engines
from tests.support import DONE, delta

COST = {"X-Cost": "USD 4", "x-cost": "7"}
JSON_REPLY = {
    "choices": [{"message": {"content": "a"}, "finish_reason": "stop"}],
    "usage": {"total_tokens": 3},
}


@main_engines
def test_headers_are_on_streams_results_and_errors(client, server, caplog):
    server.reply = Reply(delta(content="a"), headers=COST)
    with caplog.at_level(logging.DEBUG, "blade_sse"), client.stream_chat({}) as stream:
        assert (stream.status_code, stream.headers["x-cost"]) == (200, "USD 4, 7")
        with pytest.raises(sse.StreamError) as cut:
            stream.read()
    server.reply = Reply(status=402, headers=COST)
    with pytest.raises(sse.APIError) as refused:
        client.request("GET", "/")
    holders = [stream.result, cut.value, refused.value]
    for holder in holders + pickle.loads(pickle.dumps(holders)):
        assert holder.headers["x-cost"] == "USD 4, 7"
    assert "USD 4" not in repr([stream, holders, stream.result.to_dict()]) + caplog.text
    assert sse.ChatDecoder().close().headers == {}


@default_engines
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "0.5"}, 0.5),
        ({"Retry-After": formatdate(1090, usegmt=True), "Date": formatdate(1000, usegmt=True)}, 90),
        ({"Retry-After": "Sun Nov  6 08:49:37 1994"}, 0),
        *(({"Retry-After": odd}, None) for odd in ("", "-1", "nan", "soon", "9" * 400)),
    ],
    ids=range(9),
)
def test_retry_after(client, server, headers, seconds):
    server.reply = Reply(status=429, headers=headers)
    with pytest.raises(sse.APIError) as caught:
        client.chat({})
    assert caught.value.retry_after == seconds


@default_engines
@pytest.mark.parametrize(
    "output",
    [delta(content="a"), delta(reasoning="r"), delta(tool_calls=[{"function": {"name": "f"}}])],
    ids=["text", "reasoning", "tool"],
)
@pytest.mark.parametrize("consume", [list, lambda s: s.read(), lambda s: list(s.iter_bytes())])
def test_timing(client, server, output, consume):
    server.reply = Reply([delta(role="assistant"), Pause(0.1), output, Pause(0.2), DONE])
    stream = client.stream_chat({})
    time.sleep(0.2)
    start = time.monotonic()
    consume(stream)
    timing = stream.result.diagnosis
    assert 0.1 <= timing.first_output_seconds < timing.total_seconds - 0.1
    assert 0.3 <= timing.total_seconds <= time.monotonic() - start


@default_engines
def test_timing_with_no_output_and_with_a_json_reply(client, server):
    server.reply = Reply(DONE)
    assert client.chat({}).diagnosis.first_output_seconds is None
    server.reply = Reply.json(JSON_REPLY, delay=0.05)
    assert client.chat({}).diagnosis.first_output_seconds >= 0.05


@main_engines
def test_bytes_pass_unchanged_while_the_result_is_built(client, server):
    body = b"\xef\xbb\xbf: hi\r\n\r\n" + b"".join(chat_frames("ab")) + b"\xff"
    for server.reply, sent, tokens in [
        (Reply(body, split=7), body, 14),
        (Reply(body, content_type=None, split=7), body, 14),
        (Reply(gzip.compress(body), headers={"Content-Encoding": "gzip"}), body, 14),
        (Reply.json(JSON_REPLY, split=7), Reply.json(JSON_REPLY).body, 3),
    ]:
        with client.stream_chat({}) as stream:
            assert b"".join(stream.iter_bytes()) == sent
        assert (stream.result.ok, stream.result.usage.total_tokens) == (True, tokens)


@main_engines
def test_bytes_come_at_once_and_raise_at_the_end(client, server):
    server.reply = Reply([b": hi\n", Pause(0.1), delta(content="a"), frame("{")[:-2]], end="close")
    with client.stream_chat({}) as stream:
        pieces = stream.iter_bytes()
        seen = [next(pieces)]
        assert seen == [b": hi\n"]
        with pytest.raises(RuntimeError, match="not both"):
            iter(stream)
        with pytest.raises(sse.StreamError, match="incomplete") as caught:
            seen.extend(pieces)
    assert (b"".join(seen).endswith(b"data:{"), caught.value.result.text) == (True, "a")


@default_engines
def test_heartbeats_that_are_passed_on_are_still_not_progress(client, server):
    server.reply = Reply([b": hi\n"] * 200, pace=0.01)
    stream = client.stream_chat({}, timeouts=sse.Timeouts(progress=0.2))
    with pytest.raises(sse.StreamError, match="progress deadline"):
        list(stream.iter_bytes())


@default_engines
def test_a_body_can_be_streamed_as_given(client, server):
    client.stream_chat({"stream": False}, as_given=True).read()
    assert server.requests[0].json() == {"stream": False}
