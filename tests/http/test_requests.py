import asyncio
import io
import logging
from urllib.parse import parse_qs

import httpx
import pytest
import trio

import blade_sse as sse
from blade_sse.testing import Reply, Server, chat_frames, frame
from tests.http.conftest import BODY, KEY, default_engines, own_clients
from tests.support import DONE, delta


def test_all_three_protocols(client, server):
    with client.stream_chat(BODY) as stream:
        assert list(stream.iter_text()) == ["Hello, ", "世界", "!"]
    with client.stream_execute(7, {}) as flow:
        assert [type(event) for event in flow] == [sse.FlowProgress] * 2 + [sse.FlowFinal]
    with client.stream_workspace("/workspace/debug", {}) as workspace:
        assert workspace.read().nodes["escalate"].status == "skipped"
    assert stream.result.ok and flow.result.ok and workspace.result.ok
    assert [request.path for request in server.requests] == [
        *("/v1/chat/completions", "/app/7/v1/execute", "/workspace/debug")
    ]
    assert server.connections == 1


def test_what_a_stream_sends(connect, server):
    body = {"q": "中文\ud83c", "stream": False}
    client = connect(headers={"Tenant-Id": "1", "X-A": "client"})
    client.stream_chat(body, headers={"x-a": "call"}).read()
    [request] = server.requests
    assert request.json() == {"q": "中文\ufffd", "stream": True}
    assert body["stream"] is False
    expected = {
        "authorization": f"Bearer {KEY}",
        "accept": "text/event-stream, application/json",
        "accept-encoding": "identity",
        "content-type": "application/json",
        "tenant-id": "1",
        "x-a": "call",
    }
    assert {name: request.headers[name] for name in expected} == expected


def test_chat_and_execute_send_the_body_as_given(client, server):
    assert client.chat(BODY).text == "Hello, 世界!"
    assert client.execute("a", {"stream": True}).output == {"answer": "三个工作日内受理。"}
    assert [request.json() for request in server.requests] == [BODY, {"stream": True}]
    assert "event-stream" in server.requests[1].headers["accept"]


def test_urls(connect, server):
    client = connect(f"{server.url}/api/blade-ai/?v=1")
    client.execute("a/b ?#%中", {})
    client.chat({}, path="agent/客服 1#/chat?x=y")
    client.request("GET", "/models", params={"q": "a&b"})
    assert [request.path for request in server.requests] == [
        "/api/blade-ai/app/a%2Fb%20%3F%23%25%E4%B8%AD/v1/execute?v=1",
        "/api/blade-ai/agent/%E5%AE%A2%E6%9C%8D%201%23/chat?v=1&x=y",
        "/api/blade-ai/models?v=1&q=a%26b",
    ]


@default_engines
@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda c: c.stream_execute("..", {}), ValueError, "app id"),
        (lambda c: c.stream_chat({}, path="https://localhost/x"), ValueError, "whole URL"),
        (lambda c: c.stream_chat({}, path="/a/../b"), ValueError, r"\.\."),
        (lambda c: c.stream_chat({}, headers={"X": "a\r\nb: c"}), ValueError, "line break"),
        (lambda c: c.stream_chat({}, headers={"X": 1}), TypeError, "must be str"),
        (lambda c: c.stream_chat({}, headers=[("X", "1")]), TypeError, "mapping"),
        (lambda c: c.request("GE T", "/"), ValueError, "not an HTTP method"),
        (lambda c: c.stream_chat("{}"), TypeError, "mapping"),
        (lambda c: c.stream_chat({}, timeout=5), TypeError, "'timeout'"),
        (lambda c: c.stream_chat({}, headers={"Content-Length": "1"}), ValueError, "leave it out"),
        (lambda c: c.stream_chat({}, timeouts=5), TypeError, "Timeouts"),
        (lambda c: c.chat({}, save_to="/no/such/folder/x"), FileNotFoundError, "folder"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_sent(client, server, call, error, cause):
    with pytest.raises(error, match=cause):
        call(client)
    assert server.requests == []


@pytest.mark.parametrize(
    "url", [None, "localhost:8000", "ftp://localhost", "http://", "http://u:p@h"]
)
def test_a_bad_base_url(url):
    with pytest.raises(ValueError, match="URL"):
        sse.Client(url)


@default_engines
def test_settings_from_the_environment(connect, server, monkeypatch):
    connect(key=None).chat({})
    monkeypatch.setenv("AI_API_BASE", server.url + "/api")
    monkeypatch.setenv("AI_API_KEY", "from-env\r\n")
    connect(None, None).chat({})
    assert "authorization" not in server.requests[0].headers
    assert server.requests[1].headers["authorization"] == "Bearer from-env"
    assert server.requests[1].path == "/api/v1/chat/completions"


@default_engines
def test_environment_proxies(connect, server, monkeypatch):
    with Server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//user:p%40ss@"))
        assert connect().chat({}).ok
        assert proxy.requests[0].path == f"{server.url}/v1/chat/completions"
        assert proxy.requests[0].headers["proxy-authorization"] == "Basic dXNlcjpwQHNz"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert connect().chat({}).ok
        assert (len(proxy.requests), len(server.requests)) == (1, 1)


@default_engines
def test_no_cookie_outlives_its_call(connect, server):
    server.reply = Reply(DONE, headers={"Set-Cookie": "session=alice"})
    for client in (connect(), connect(server.url.replace("127.0.0.1", "localhost"))):
        client.chat({})
        client.chat({})
    assert not any("cookie" in request.headers for request in server.requests)


@own_clients
def test_an_own_client_keeps_its_settings_and_stays_open(connect, server):
    def reply(request):
        if request.path == "/moved":
            return Reply(DONE)
        return Reply(status=307, headers={"Location": "/moved", "Set-Cookie": "a=b; Path=/"})

    server.reply = reply
    client = connect(own={"follow_redirects": True, "headers": {"X-Own": "1"}})
    assert client.chat({}).ok
    assert (server.requests[1].headers["cookie"], server.requests[1].headers["x-own"]) == (
        "a=b",
        "1",
    )
    client.close()
    assert not connect.http.is_closed


def test_params_leave_the_rest_of_the_query_as_it_was_written(connect, server, engine):
    client = connect(own={"params": {"v": "2"}} if "own" in engine else None)
    client.request("GET", "/models?gbk=%D6%D0&flag&page=1", params={"page": 2, "v": 2})
    assert server.requests[0].path == "/models?gbk=%D6%D0&flag&page=2&v=2"


@own_clients
def test_an_own_clients_params_are_added_to_those_of_the_call(connect, server):
    client = connect(f"{server.url}?base=1", own={"params": {"version": "2", "page": "0"}})
    client.request("GET", "/models?tag=a&tag=b", params={"page": 3})
    sent = parse_qs(server.requests[0].path.partition("?")[2])
    assert sent == {"base": ["1"], "tag": ["a", "b"], "version": ["2"], "page": ["3"]}


@own_clients
@pytest.mark.parametrize("is_read", [True, False])
def test_a_mock_transport(connect, engine, is_read):
    async def async_chunks():
        yield delta(content="a") + DONE

    def handle(request):
        chunks = iter([delta(content="a"), DONE]) if engine.startswith("sync") else async_chunks()
        content = delta(content="a") + DONE if is_read else chunks
        return connect.library.Response(
            200, headers={"content-type": "text/event-stream"}, content=content
        )

    assert connect(own={"transport": connect.library.MockTransport(handle)}).chat({}).text == "a"


@pytest.mark.filterwarnings("ignore:`verify=<str>` is deprecated")
@pytest.mark.parametrize("kind", [sse.Client, sse.AsyncClient])
@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"api_key": b"key"}, TypeError, "api_key must be a str"),
        ({"http_client": sse.Transport()}, TypeError, "a client of httpx"),
        ({"verify": "missing.pem"}, ValueError, "check missing.pem"),
    ],
)
def test_bad_settings_are_named(kind, arguments, error, cause):
    with pytest.raises(error, match=cause):
        kind("http://127.0.0.1", **arguments)


@default_engines
def test_a_base_url_may_be_one_of_httpxs(connect, server):
    assert connect(httpx.URL(server.url)).chat({}).ok


def test_the_wrong_kind_of_own_client():
    with httpx.Client() as http, pytest.raises(TypeError, match="AsyncClient"):
        sse.AsyncClient("http://127.0.0.1", http_client=http)


@default_engines
def test_saving_frames_dialect_and_logging(connect, server, tmp_path, caplog):
    sent = delta(content="a") + frame({"choices": [{"finish_reason": "stop"}]}) + b"data:[DO"
    server.reply = Reply(sent, split=7)
    client, buffer = connect(dialect="openai"), io.BytesIO()
    with caplog.at_level(logging.INFO, "blade_sse"):
        assert client.chat({}, save_to=tmp_path / "saved.sse").ok
    with client.stream_chat({}, save_to=buffer, frames=True) as stream:
        assert isinstance(next(iter(stream)), sse.Frame)
        stream.read()
    assert (tmp_path / "saved.sse").read_bytes() == buffer.getvalue() == sent
    assert f"POST {server.url}/v1/chat/completions: completed" in caplog.text


@default_engines
def test_iterating_text_gives_the_results_text(client, server):
    for frames, expected in [
        ([delta(1, content="x"), delta(0, content="a"), DONE], ["a"]),
        ([delta(2, content="x"), delta(1, content="a"), delta(1, content="b")], ["ab"]),
    ]:
        server.reply = Reply(frames)
        with client.stream_chat({}, check=False) as stream:
            assert list(stream.iter_text()) == expected == [stream.result.text]


@default_engines
def test_a_stream_is_sent_once_and_has_no_result_before_its_end(client, server):
    server.reply = Reply(chat_frames("ab"), pace=0.05)
    with client.stream_chat({}) as stream:
        with pytest.raises(RuntimeError, match="has not ended"):
            _ = stream.result
        assert len(list(stream)) == 6
    assert list(stream) == []
    assert len(server.requests) == 1


def test_an_async_client_outlives_its_event_loop(server):
    server.reply = Reply(DONE)
    client = sse.AsyncClient(server.url)
    assert [asyncio.run(client.chat({})).ok for _ in range(2)] == [True, True]
    asyncio.run(client.aclose())


def test_the_default_engine_says_what_to_do_on_trio(server):
    with pytest.raises(RuntimeError, match="http_client="):
        trio.run(sse.AsyncClient(server.url).chat, {})
