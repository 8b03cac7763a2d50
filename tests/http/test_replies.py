import gzip
import json
import pickle
import socket
import tracemalloc
import zlib
from itertools import chain, repeat

import pytest

import blade_sse as sse
from blade_sse.testing import Reply, chat_frames, flow_frames, frame
from tests.http.conftest import BODY, default_engines, main_engines
from tests.support import DONE, delta

GZIP = {"Content-Encoding": "gzip"}
RUNS = [{"nodeId": "n", "status": "SUCCESS"}]


def envelope(data=None, code=200, msg=""):
    return {"code": code, "success": code == 200, "data": data or {}, "msg": msg}


def message(finish="stop", **fields):
    return {"choices": [{"message": fields, "finish_reason": finish}]}


@main_engines
@pytest.mark.parametrize(
    ("reply", "error", "told"),
    [
        (Reply(status=401), sse.AuthenticationError, "HTTP 401.*Check the API key"),
        (Reply.json(envelope(code=401, msg="未授权")), sse.AuthenticationError, "未授权.*API key"),
        (Reply.json(envelope(code=401) | {"error": {"code": "x"}}), sse.AuthenticationError, "x"),
        (Reply.json(envelope(code=400, msg="应用未发布")), sse.APIError, "code 400.*published"),
        (Reply.json({"error": {"message": "bad tool"}}, status=400), sse.APIError, "configuration"),
        (Reply.json({"message": "slow down"}, status=429), sse.APIError, "slow down"),
        (Reply.json(envelope(), status=500), sse.APIError, "HTTP 500"),
        (Reply(b"<h1>Bad\n gate</h1>", 502, "text/html"), sse.APIError, "502.*text/html.*Bad gate"),
        (
            Reply(b"<p>Log in", 200, "Text/HTML; charset=gbk"),
            sse.APIError,
            "200.*text/html.*Log in",
        ),
        (Reply(frame({}) + frame({"error": {"code": "q"}}), 400), sse.APIError, "code q"),
        (Reply(DONE, headers={"Content-Encoding": "gzip, gzip"}), sse.APIError, "gzip, gzip"),
        (Reply.json([{"error": {"code": "q"}}], status=429), sse.APIError, "code q"),
        (Reply(DONE, 503), sse.APIError, "503"),
        (Reply(b"Forbidden", content_type=None), sse.APIError, "no content type: Forbidden"),
        (Reply(b"<style>a {}</style>\ndata: 1", 200, "text/plain"), sse.APIError, "<style>"),
        (Reply(DONE, headers={"Content-Encoding": "br"}), sse.APIError, "encoding br"),
        (Reply(status=307, headers={"Location": "/login"}), sse.APIError, "/login"),
    ],
)
def test_refusals_raise_on_entering(client, server, reply, error, told):
    server.reply = reply
    with pytest.raises(error, match=told) as caught, client.stream_chat(BODY, check=False):
        pytest.fail("the block was entered")
    assert type(caught.value) is error
    assert caught.value.status_code == reply.status
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.body) == (error, str(caught.value), reply.body.decode())
    assert len(server.requests) == 1


@default_engines
def test_diagnosis(client, server):
    server.reply = Reply(chat_frames("ab", error="模型超时"), headers={"X-Request-Id": "req-9"})
    seen = []
    with pytest.raises(sse.StreamError) as caught, client.stream_chat(BODY) as stream:
        seen.extend(stream.iter_text())
    assert seen == ["a", "b"]
    assert caught.value.result is stream.result
    found = stream.result.diagnosis
    assert (found.http_status, found.request_id, found.response_id) == (200, "req-9", "chat-1")
    assert (found.resource_id, found.time.utcoffset().seconds) == ("m", 0)
    assert "failed: 模型超时 [HTTP 200, request req-9" in str(caught.value)
    assert "configuration" in found.hint
    assert client.execute("app-1", {}, check=False).diagnosis.resource_id == "app-1"


@default_engines
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (message(content="hi"), "completed"),
        (envelope(message(content="hi")), "completed"),
        (message(None, content="hi") | {"result": {"done": True}}, "completed"),
        (message("length", content="hi"), "truncated"),
        (message(None, content="hi"), "incomplete"),
        (message("novel", content="hi"), "incomplete"),
        (message(content="hi") | {"error": "late"}, "failed"),
        (envelope(message(content="hi")) | {"error": "outer"}, "failed"),
        (envelope() | message(content="hi"), "completed"),
    ],
)
def test_a_json_chat_reply_where_a_stream_was_asked_for(client, server, reply, status):
    server.reply = Reply.json(reply, content_type="Application/JSON;charset=UTF-8", split=9)
    with client.stream_chat(BODY, check=False) as stream:
        assert list(stream.iter_text()) == ["hi"]
    assert stream.result.status == status
    assert client.chat(BODY, check=False) == stream.result


@default_engines
def test_a_json_replys_tool_calls_stay_apart(client, server):
    calls = [{"function": {"name": "f", "arguments": text}} for text in ("1", "2")]
    server.reply = Reply.json(message("tool_calls", content=None, tool_calls=calls))
    assert [call.arguments for call in client.chat(BODY).tool_calls] == ["1", "2"]


@default_engines
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply.json({"executed": "SUCCESS", "result": "ok"}), "completed"),
        (Reply.json(envelope({"executed": "SUCCESS", "runs": RUNS})), "completed"),
        (Reply.json({"executed": "SUCCESS", "result": {}, "runs": []}), "incomplete"),
        (Reply.json({"runs": RUNS}), "incomplete"),
        (Reply.json({"executed": "SUCCESS", "result": "ok"}, cut=20, end="close"), "incomplete"),
        (Reply.json({"executed": "SUCCESS", "result": "ok"}, cut=20), "failed"),
        (Reply.json([1]), "incomplete"),
        (Reply.json([{"error": "e"}]), "failed"),
    ],
)
def test_a_json_flow_reply(client, server, reply, status):
    server.reply = reply
    assert client.execute("a", {}, check=False).status == status


@main_engines
def test_request(client, server):
    for server.reply, expected in [
        (Reply.json(envelope([1])), [1]),
        (Reply.json({"object": "list", "data": [-1]}), {"object": "list", "data": [-1]}),
        (Reply(gzip.compress(b"\xef\xbb\xbf[2]"), 200, "application/x+json", GZIP), [2]),
        (Reply(status=204), None),
        (Reply(content_type="application/json"), None),
        (Reply(b"\n", 201, None), None),
        (Reply(b'{"a": 1}', content_type="text/plain"), {"a": 1}),
        (Reply('["中"]'.encode("gbk"), content_type='application/json; charset="GBK"'), ["中"]),
        (Reply.json({"code": 200, "msg": ""}), None),
        (Reply.json({"code": 200, "msg": "", "a": 1}), {"code": 200, "msg": "", "a": 1}),
    ]:
        assert client.request("POST", "/search", {"q": 1}) == expected
    assert server.requests[0].json() == {"q": 1}
    for server.reply, told in [
        (Reply.json(envelope(code=500, msg="no")), "no"),
        (Reply(b"{", content_type="application/json"), "cannot be read"),
        (Reply(b"[1,2]", content_type="application/json", cut=2, end="close"), "broke"),
        (Reply(DONE), "text/event-stream"),
    ]:
        with pytest.raises(sse.APIError, match=told):
            client.request("GET", "/models")


@main_engines
def test_gzip_is_decoded_promptly(client, server):
    packer = zlib.compressobj(wbits=31)
    server.reply = Reply(
        packer.compress(delta(content="now")) + packer.flush(zlib.Z_SYNC_FLUSH),
        headers=GZIP,
        end="stall",
    )
    with client.stream_chat({}) as stream:
        assert next(iter(stream)) == sse.TextDelta("now")


@main_engines
def test_gzip_in_several_members_or_corrupt(client, server):
    first = gzip.compress(delta(content="a") * 20_000)
    server.reply = Reply(first + gzip.compress(DONE), headers=GZIP, end="close")
    assert client.chat({}).text == "a" * 20_000
    server.reply = Reply(first + b"not gzip", headers=GZIP)
    result = client.chat({}, check=False)
    assert (result.status, len(result.text)) == ("incomplete", 20_000)
    server.reply = Reply(gzip.compress(delta(content="a"))[:-8] + bytes(8), headers=GZIP)
    assert client.chat({}, check=False).text == "a"


@default_engines
def test_a_gzip_bomb_is_inflated_in_small_steps(connect, server):
    server.reply = Reply(gzip.compress(b"data:" + bytes(100 << 20)), headers=GZIP)
    client = connect(max_event_size=1 << 20)
    tracemalloc.start()
    result = client.chat({}, check=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.status, "max_event_size" in result.error.message) == ("failed", True)
    assert peak < 8 << 20


@default_engines
def test_limits_on_plain_replies(client, server):
    server.reply = Reply(gzip.compress(b" " * (65 << 20)), 200, "application/json", GZIP)
    with pytest.raises(sse.LimitError, match=str(64 << 20)):
        client.request("GET", "/")
    server.reply = Reply(repeat(b"x" * 9999), 500, "text/plain")
    with pytest.raises(sse.APIError) as caught:
        client.chat({})
    assert len(caught.value.body) == 64 << 10
    assert len(str(caught.value)) < 400


@default_engines
def test_a_limit_mid_stream_is_a_failed_result(connect, server):
    server.reply = Reply(chain([delta(content="a") + b"data:"], repeat(b"x" * 999)))
    seen = []
    with pytest.raises(sse.StreamError, match="max_event_size") as caught:
        seen.extend(connect(max_event_size=500).stream_chat({}))
    assert (seen, caught.value.result.status) == ([sse.TextDelta("a")], "failed")


def test_no_reply(connect, server):
    server.reply = Reply(end="drop")
    with pytest.raises(sse.TransportError, match="Server disconnected") as caught:
        connect().chat({})
    assert isinstance(caught.value.__cause__, connect.library.RemoteProtocolError)
    assert len(server.requests) == 1
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(sse.TransportError, match="ConnectError") as caught:
            connect(f"http://127.0.0.1:{unlistening.getsockname()[1]}").chat({})
    assert caught.value.status_code is None


@default_engines
def test_a_post_on_a_reused_connection_is_not_sent_again(client, server):
    client.chat({})
    server.reply = Reply(end="drop")
    with pytest.raises(sse.TransportError):
        client.chat({})
    assert (len(server.requests), server.connections) == (2, 1)


@default_engines
def test_a_reason_phrase_and_a_header_in_gbk(client, server, monkeypatch):
    head = "HTTP/1.1 200 成功\r\nX-Note: 中文\r\nContent-Type: text/event-stream\r\n\r\n".encode(
        "gbk"
    )

    async def send_raw(_, writer):
        writer.write(head + delta(content="a") + DONE)
        writer.close()

    monkeypatch.setattr("blade_sse.testing.server._send", send_raw)
    assert client.chat({}).text == "a"


@default_engines
def test_a_servers_text_cannot_drive_the_terminal_through_an_exception(client, server):
    server.reply = Reply(frame({"error": "a\x1b[2J\nb"}))
    with pytest.raises(sse.StreamError) as caught:
        client.chat({})
    assert "a\\u001b[2J b" in str(caught.value)
    assert caught.value.message == "a\x1b[2J\nb"


@main_engines
@pytest.mark.parametrize("label", ["application/json", "text/plain", None, "text/event-stream"])
def test_the_body_decides_what_a_reply_is(client, server, label):
    server.reply = Reply([b"\n", b": hi\n", delta(content="a")], 200, label, split=2, end="stall")
    with client.stream_chat({}) as stream:
        assert next(iter(stream)) == sse.TextDelta("a")
    sent = b"\xef\xbb\xbf\n" + json.dumps(message(content="a")).encode()
    server.reply = Reply(sent, 200, label, split=2)
    assert list(client.stream_chat({}).iter_text()) == ["a"]
    server.reply = Reply.json(envelope(code=401), content_type=label)
    with pytest.raises(sse.AuthenticationError):
        client.chat({}, check=False)


@default_engines
@pytest.mark.parametrize("charset", ["gbk", "utf-16", "UTF-16BE", "big5"])
def test_a_declared_charset_counts_for_json_but_not_for_a_stream(client, server, charset):
    sent = json.dumps(message(content="中文"), ensure_ascii=False).encode(charset)
    server.reply = Reply(sent, 200, f"application/json; charset={charset}", split=3)
    assert client.chat({}).text == "中文"
    server.reply = Reply(chat_frames("中文"), 200, f"text/event-stream; charset={charset}")
    assert client.chat({}).text == "中文"
    server.reply = Reply.json(message(content="中文"), content_type="application/json; charset=no")
    assert client.chat({}).text == "中文"


@default_engines
def test_the_requests_n_says_how_many_choices_are_due(connect, server):
    server.reply = Reply(frame(message(content="a")))
    client = connect(dialect="openai")
    assert client.chat({"n": 1}).ok
    assert "1 of 2 choices" in client.chat({"n": 2}, check=False).error.message


@default_engines
def test_a_doubled_v1_and_a_flow_read_as_chat_are_named(connect, server):
    server.reply = Reply(status=404)
    with pytest.raises(sse.APIError, match="/v1 twice"):
        connect(f"{server.url}/v1").chat({})
    server.reply = Reply(flow_frames({"done": True}))
    with pytest.raises(sse.StreamError, match=r"incomplete.*a flow's.*stream_execute"):
        connect().chat({})


def test_a_gzip_body_that_is_cut_short_is_no_empty_reply(client, server):
    packed = gzip.compress(b'{"a": 1}')[:10]
    server.reply = Reply(packed, 200, "application/json", {"Content-Encoding": "gzip"})
    with pytest.raises(sse.APIError, match="cut short"):
        client.request("GET", "/")


def test_a_charset_that_can_spell_half_a_character(client, server):
    body = b'{"choices": [{"message": {"content": "a+2D0-"}, "finish_reason": "stop"}]}'
    server.reply = Reply(body, 200, "application/json; charset=utf-7")
    assert client.chat({}).text == "a\ufffd"


@main_engines
@pytest.mark.parametrize("word", ["none", "UTF-8", "identity, identity"])
def test_a_content_encoding_that_is_no_compression(client, server, word):
    server.reply = Reply([delta(content="a"), DONE], headers={"Content-Encoding": word})
    assert client.chat({}).text == "a"


@default_engines
def test_a_reply_that_fails_its_checksum_is_not_believed(client, server):
    packed = gzip.compress(json.dumps(message(content="pay 100")).encode(), 0)
    server.reply = Reply(packed.replace(b"100", b"900"), 200, "application/json", GZIP)
    for call in (lambda: client.request("GET", "/"), lambda: client.chat({})):
        with pytest.raises(sse.APIError, match="checksum"):
            call()
    packed = gzip.compress(delta(content="pay 100") + DONE, 0)
    server.reply = Reply(packed.replace(b"100", b"900"), headers=GZIP)
    with pytest.raises(sse.APIError, match="checksum"):
        client.chat({})


@default_engines
def test_a_partial_run_that_fails_its_checksum_is_not_believed(client, server):
    runs = [{"nodeId": "n", "status": "failed"}]
    sent = {"executed": "SUCCESS", "duration": 1, "runs": runs, "result": "pay 100"}
    packed = gzip.compress(json.dumps(sent).encode(), 0)
    server.reply = Reply(packed.replace(b"100", b"900"), 200, "application/json", GZIP)
    with pytest.raises(sse.APIError, match="checksum"):
        client.execute("app", {})


@default_engines
def test_a_refusal_that_comes_as_one_event_keeps_its_code(client, server):
    server.reply = Reply(b'data: {"code":401,"message":"expired"}\n\n', 400)
    with pytest.raises(sse.AuthenticationError) as raised:
        client.chat({})
    assert (raised.value.message, raised.value.code) == ("expired", 401)


@default_engines
@pytest.mark.parametrize("greeting", ["connected", ""])
@pytest.mark.parametrize(
    "error",
    [
        b'event: error\ndata: {"code":401,"message":"expired"}\n\n',
        b'data: {"code":401,"success":false,"msg":"expired"}\n\n',
        b'data: {"code":401,"message":"expired"}\n\n',
    ],
)
def test_other_events_do_not_hide_the_cause_of_a_refusal(client, server, greeting, error):
    other = b'data: {"message":"%b"}\n\n' % greeting.encode()
    server.reply = Reply([other, error, other], 400)
    with pytest.raises(sse.AuthenticationError) as raised:
        client.chat({})
    assert (raised.value.message, raised.value.code) == ("expired", 401)


@default_engines
def test_a_number_that_is_cut_short_is_not_returned(client, server):
    server.reply = Reply(b"12345", 200, "application/json", cut=2, end="close")
    with pytest.raises(sse.APIError, match="connection broke"):
        client.request("GET", "/")


@default_engines
@pytest.mark.parametrize("split", [None, 5000])
def test_an_overlong_refusal_is_read_alike_however_it_is_cut(client, server, split):
    body = json.dumps({"message": "boom", "trace": "x" * 70_000}).encode()
    server.reply = Reply(body, 500, "application/json", split=split)
    with pytest.raises(sse.APIError, match=r"unexpected reply.*boom"):
        client.chat({})
