"""Every recipe in examples/ runs against the local server."""

import json
import logging
import re

import httpx
import openai
import pytest

import blade_sse as sse
from blade_sse.testing import Pause, Reply, chat_frames, frame
from examples import fastapi_relay, reconnecting_feed
from tests.servers import uvicorn_serving
from tests.support import DONE, delta, eventually, run_python


@pytest.fixture(autouse=True)
def _settings(server, monkeypatch):
    monkeypatch.setenv("AI_API_BASE", server.url)
    monkeypatch.setenv("AI_API_KEY", "sk-example-key")
    monkeypatch.setenv("PYTHONUTF8", "1")


def run(name, *arguments, stdin=b""):
    code = f"import runpy; runpy.run_module('examples.{name}', run_name='__main__')"
    return run_python(code, *arguments, stdin=stdin).replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("with_aiohttp", "Hello, 世界!\ncompleted"),
        ("with_openai", "Hello, 世界!\ncompleted"),
        ("with_requests", '"done":true'),
    ],
)
def test_other_http_libraries(name, printed):
    assert printed in run(name)


@pytest.mark.parametrize("name", ["with_aiohttp", "with_openai"])
def test_other_http_libraries_report_a_cut(name, server):
    server.reply = Reply([delta(content="half"), Pause(0.1)], end="close")
    assert run(name).endswith("half\nincomplete")


def test_the_batch_job_retries_and_resumes(server, tmp_path):
    def reply(request):
        say = request.json()["say"]
        asked.append(say)
        if asked.count(say) == 1 and say in mishaps:
            return mishaps[say]
        return Reply(chat_frames([say]))

    asked, server.reply = [], reply
    mishaps = {
        "问1": Reply(status=429, headers={"Retry-After": "0"}),
        "问2": Reply(delta(content="cut")),
        "问3": Reply(status=500),
    }
    lines = [
        json.dumps({"id": n, "body": {"say": f"问{n}"}}, ensure_ascii=False) for n in range(120)
    ]
    requests, results = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    requests.write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    assert "'completed': 118" in run("batch", requests, results)
    results.write_bytes(results.read_bytes() + b'{"id": 2, "status": "comp')
    assert run("batch", requests, results) == "{'completed': 2}"
    assert run("batch", requests, results) == "{}"

    whole = [json.loads(line) for line in results.read_text().splitlines() if line.endswith("}")]
    texts = {each["id"]: each["result"]["text"] for each in whole if "result" in each}
    assert (texts, len(asked)) == ({n: f"问{n}" for n in range(120)}, 123)


def test_the_tool_loop_sends_back_the_call_and_its_signature(server):
    call = {"id": "t", "function": {"name": "parcel_status", "arguments": '{"number": 7}'}}
    replies = iter([[delta(tool_calls=[call | {"signature": "s"}]), DONE], chat_frames(["Ready."])])
    server.reply = lambda _: Reply(next(replies))
    assert run("tool_loop") == "Ready."
    _, asked, answered = server.requests[1].json()["messages"]
    assert asked["tool_calls"] == [call | {"type": "function", "signature": "s"}]
    assert (answered["tool_call_id"], json.loads(answered["content"])["number"]) == ("t", 7)


def test_the_conversation_keeps_only_whole_turns(server):
    replies = iter([chat_frames(["one"]), [delta(content="cut")], chat_frames(["three"])])
    server.reply = lambda _: Reply(next(replies))
    assert re.fullmatch(r"one\ncut\n\[incomplete.*\nthree", run("conversation", stdin=b"a\nb\n\nc"))
    assert [each["content"] for each in server.requests[2].json()["messages"]] == ["a", "one", "c"]


def test_the_feed_reconnects_with_the_last_id(server):
    replies = iter(
        [
            Reply(b"retry: 10\n\nid: 1\ndata: a\n\nid: 2\ndata: cut", end="reset"),
            Reply(end="drop"),
            Reply(b"\xef\xbb\xbfdata: b\n\nid: 3\n\n"),
            Reply(status=204),
        ]
    )
    server.reply = lambda _: next(replies)
    with httpx.Client(transport=sse.Transport()) as http:
        events = list(reconnecting_feed.follow(http, server.url))
    assert [(event.id, event.data) for event in events] == [("1", "a"), ("1", "b")]
    assert [each.headers.get("last-event-id") for each in server.requests] == [None, "1", "1", "3"]


@pytest.fixture
def relay(caplog):
    """The relay's URL, and a function that waits for its next record."""

    def next_record():
        assert eventually(lambda: any(each.name == "relay" for each in caplog.records))
        [record] = [each.getMessage() for each in caplog.records if each.name == "relay"]
        caplog.clear()
        return record

    with caplog.at_level(logging.INFO, "relay"), uvicorn_serving(fastapi_relay.app) as url:
        yield f"{url}/v1/chat/completions", next_record


def test_the_relay_passes_on_and_bills_a_stream_and_a_json_reply(relay, server):
    url, next_record = relay
    whole = {"choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]}
    for asked, server.reply in [
        ({"stream": True}, Reply(b"".join(chat_frames("ab")), split=7)),
        ({"q": 1}, Reply.json(whole | {"usage": {"total_tokens": 14}})),
    ]:
        response = httpx.post(url, json=asked)
        assert (response.content, server.requests[-1].json()) == (server.reply.body, asked)
        assert response.headers["content-type"] == server.reply.content_type
        assert re.match(r"completed, 14 tokens, first output after 0\.\d+ s, 0\.", next_record())


def test_the_relay_keeps_a_refusals_status(relay, server):
    url, _ = relay
    server.reply = Reply.json(
        {"error": {"message": "忙"}}, status=429, headers={"Retry-After": "7"}
    )
    response = httpx.post(url, json={})
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json() == {"error": {"message": "忙"}}
    server.reply = Reply(end="drop")
    assert httpx.post(url, json={}).status_code == 502


@pytest.mark.parametrize("end", ["finish", "close", "reset"])
def test_a_cut_stays_a_cut_for_the_sdk_behind_the_relay(relay, server, end):
    url, next_record = relay
    server.reply, seen = Reply([delta(content="a"), frame({"choices": []})], end=end), []
    with openai.OpenAI(base_url=url.removesuffix("/chat/completions"), api_key="key") as sdk:
        chunks = sdk.chat.completions.create(model="m", messages=[], stream=True)
        with pytest.raises(Exception, match=r"Connection error|incomplete chunked"):
            seen.extend(chunks)
    assert (len(seen), next_record().startswith("incomplete")) == (2, True)


@pytest.mark.parametrize("reply", [Reply(delta(content="a"), end="stall"), Reply(delay=30)])
def test_a_client_that_leaves_frees_the_relays_upstream(relay, server, reply):
    url, next_record = relay
    server.reply = reply
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(url, json={"stream": True}, timeout=0.3)
    assert next_record().startswith("stopped")
    assert eventually(lambda: server.open_connections == 0)
