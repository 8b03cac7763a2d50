import copy
import io
import json
import logging
import pickle
import traceback
from urllib.parse import quote

import httpx
import pytest

import blade_sse as sse
from blade_sse.testing import Reply, frame
from tests.http.conftest import KEY, default_engines, main_engines, own_clients
from tests.support import DONE, delta

CORE = "4f9c2a7e"
ECHO = f"bad key {KEY}!"
ESCAPED = json.dumps({"error": ECHO}).replace("/", "\\/").replace("=", "\\u003D")
REPLIES = {
    "401": Reply.json({"code": 401, "msg": ECHO}, status=401, headers={"X-Request-Id": KEY}),
    "page": Reply(b"x" * 175 + ECHO.encode(), 502, "text/html"),
    "redirect": Reply(status=302, headers={"Location": f"/login?key={quote(KEY, safe='')}"}),
    "frame": Reply(frame({"error": {"message": ECHO, "code": KEY}}), split=1),
    "escaped": Reply(frame(ESCAPED), split=3),
    "cut": Reply(frame(ECHO, "error")[:-8], end="close"),
    "unreadable": Reply(frame(ECHO)),
    "stray line": Reply(f'oops {{"said": "{ECHO}"}}\n'.encode()),
    "last words": Reply(frame(ECHO, "vendor_error")[:-2]),
    "header": Reply(frame({"error": ECHO}), headers={"X-Echo": ECHO}),
    "node": Reply([frame({"nodeId": "a", "error": ECHO}, "node_finished")]),
    "retry": Reply([frame({"event": "node_retry", "nodeId": "a", "error": ECHO})]),
    "bad header": Reply(headers={f"bad {KEY}": "x"}),
}


def everything_about(error):
    chain = []
    while error is not None:
        chain += [repr(error), str(error), *traceback.format_exception(error)]
        error = error.__cause__ or error.__context__
    return "".join(chain)


@main_engines
@pytest.mark.parametrize("protocol", ["chat", "workspace"])
@pytest.mark.parametrize("name", REPLIES)
def test_an_echoed_key_is_nowhere(client, server, caplog, name, protocol):
    server.reply, saved, events = REPLIES[name], io.BytesIO(), []
    options = {"save_to": saved, "frames": True}
    if protocol == "chat":
        stream = client.stream_chat({}, **options)
    else:
        stream = client.stream_workspace("/", {}, **options)
    with caplog.at_level(logging.DEBUG, "blade_sse"), pytest.raises(sse.Error) as caught, stream:
        events.extend(stream)
    told = everything_about(caught.value) + repr((client, stream, events)) + caplog.text
    assert CORE not in told
    assert CORE.encode() not in pickle.dumps((caught.value, events)) + saved.getvalue()
    assert "[redacted]" in told or b"[redacted]" in saved.getvalue()


@default_engines
def test_a_login_header_is_a_secret_too(client, server):
    server.reply = Reply(frame({"error": "expired: eyJhbGciOi.J9"}))
    result = client.chat({}, headers={"Blade-Auth": "bearer eyJhbGciOi.J9"}, check=False)
    assert result.error.message == "expired: [redacted]"


@default_engines
def test_a_key_that_is_a_word_is_masked_in_errors_but_not_in_the_answer(connect, server):
    server.reply = Reply([delta(content="run ollama"), frame({"error": "key ollama, ollamas"})])
    with connect(key="ollama").stream_chat({}, check=False) as stream:
        events = list(stream)
    assert stream.result.text == "run ollama"
    assert stream.result.error.message == events[1].message == "key [redacted], ollamas"


@default_engines
def test_masking_delays_no_event(client, server):
    server.reply = Reply(delta(content="a").replace(b"\n", b"\r") + b"data:sk-li", end="stall")
    with client.stream_chat({}, timeouts=sse.Timeouts(idle=5)) as stream:
        assert next(iter(stream)) == sse.TextDelta("a")


@pytest.mark.parametrize("key", [f"{KEY}\nx", f"{KEY}密", f"Bearer {KEY}"])
def test_a_malformed_key_is_refused_without_being_quoted(key):
    with pytest.raises(ValueError, match="API key") as caught:
        sse.Client("http://127.0.0.1", key)
    assert CORE not in everything_about(caught.value)


@pytest.mark.parametrize("make", [sse.Client, sse.AsyncClient])
def test_clients_and_streams_cannot_be_pickled(make):
    client = make("http://127.0.0.1", KEY)
    for holder in (client, client.stream_chat({})):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(holder)


@default_engines
def test_other_headers_are_not_secrets(client, server):
    server.reply = Reply([delta(content="order-20270102"), DONE])
    headers = {"Idempotency-Key": "order-20270102", "X-Author": "order-20270102"}
    assert client.chat({}, headers=headers).text == "order-20270102"


@default_engines
def test_a_session_cookie_is_masked_and_a_short_one_is_not(client, server):
    server.reply = Reply(frame({"error": "zh: 0123456789abcdef01"}))
    result = client.chat({}, headers={"Cookie": "token=0123456789abcdef01; lang=zh"}, check=False)
    assert result.error.message == "zh: [redacted]"


@main_engines
@pytest.mark.parametrize("key", ["not-needed", KEY])
def test_an_answer_that_holds_the_key_is_not_altered(connect, server, key):
    call = {"id": "t", "function": {"name": "f", "arguments": json.dumps({"why": key})}}
    server.reply = Reply([delta(content=key), delta(tool_calls=[call]), DONE], split=5)
    saved = io.BytesIO()
    result = connect(key=key).chat({}, save_to=saved)
    assert (result.text, result.tool_calls[0].parse_arguments()) == (key, {"why": key})
    assert key not in repr(result) + saved.getvalue().decode()
    assert sse.ChatDecoder().read(saved.getvalue()).text == "[redacted]"
    assert pickle.loads(pickle.dumps(result)) == result


@default_engines
def test_a_cookie_that_is_echoed_as_a_number_breaks_no_frame(client, server):
    user = 1902345678901234567
    server.reply, saved = Reply([frame({"extra": {"user": user}}), DONE]), io.BytesIO()
    assert client.chat({}, headers={"Cookie": f"u={user}"}, save_to=saved).extra == {"user": user}
    assert sse.ChatDecoder().read(saved.getvalue()).extra == {"user": 1}


@default_engines
def test_a_page_token_is_no_secret(client, server):
    server.reply, saved = Reply.json({"next": "cursor-0042-b"}), io.BytesIO()
    headers = {"X-Page-Token": "cursor-0042"}
    assert client.request("GET", "/", headers=headers) == {"next": "cursor-0042-b"}
    client.chat({}, headers=headers, save_to=saved, check=False)
    assert saved.getvalue() == server.reply.body


@pytest.mark.parametrize("padding", [0, 65])
def test_a_key_in_an_unknown_finish_reason(connect, server, padding):
    server.reply = Reply(frame({"choices": [{"finish_reason": "x" * padding + " " + KEY}]}))
    with pytest.raises(sse.StreamError, match="is not known") as caught:
        connect(dialect="openai").chat({})
    assert KEY[:10] not in str(caught.value)


@own_clients
def test_a_key_that_an_own_clients_auth_adds_is_masked(connect, server):
    def sign(request):
        request.headers["X-Api-Key"] = KEY
        return request

    server.reply, saved = REPLIES["401"], io.BytesIO()
    with pytest.raises(sse.AuthenticationError, match=r"bad key \[redacted\]") as caught:
        connect(key="", own={"auth": sign}).chat({}, save_to=saved)
    assert CORE not in repr((caught.value.body, caught.value.headers, saved.getvalue()))


@default_engines
@pytest.mark.parametrize(
    "failure",
    [
        {"error": ECHO},
        {"code": 500, "msg": ECHO},
        {"runs": [{"nodeId": "n", "error": ECHO}, {"nodeId": "n", "status": "SUCCESS"}]},
    ],
    ids=["frame", "envelope", "node that then succeeded"],
)
def test_a_flows_final_frame_has_its_errors_masked_as_bytes_too(client, server, failure):
    server.reply = Reply(
        frame({"executed": "SUCCESS", "runs": [{"step": 1}], "duration": 1} | failure)
    )
    result = client.execute("app", {}, check=False)
    assert json.loads(result.execution_json) == result.execution
    assert b"[redacted]" in result.execution_json
    assert CORE.encode() not in pickle.dumps(result)


@default_engines
@pytest.mark.parametrize("make_copy", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_result_hides_the_key_in_its_repr(client, server, make_copy):
    server.reply = Reply([delta(content=ECHO), DONE])
    result = client.chat({})
    copied = make_copy(result)
    assert (copied, copied.diagnosis, repr(copied)) == (result, result.diagnosis, repr(result))
    assert (copied.choices is result.choices) == (make_copy is copy.copy)
    assert CORE not in repr(copied)


@main_engines
def test_the_bytes_of_a_refusal_that_is_labelled_as_a_stream_are_not_relayed(client, server):
    server.reply, relayed = Reply(json.dumps({"code": 401, "msg": ECHO}).encode(), split=9), []
    with pytest.raises(sse.AuthenticationError), client.stream_chat({}) as stream:
        relayed.extend(stream.iter_bytes())
    assert relayed == []


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [
        *(
            (name, True)
            for name in ("X-Access-Key", "x-functions-key", "Homepage-Token", "satoken")
        ),
        *((name, False) for name in ("Idempotency-Key", "X-Next-Token", "X-Tenant-Key")),
    ],
)
def test_which_headers_are_logins(connect, server, name, is_secret):
    server.reply = Reply(frame({"error": "0123-abcd"}))
    result = connect().chat({}, headers={name: "0123-abcd"}, check=False)
    assert result.error.message == ("[redacted]" if is_secret else "0123-abcd")


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [
        *((name, True) for name in ("X-OpenAI-Key", "x-portkey-virtual-key", "Key")),
        *((name, False) for name in ("Idempotency-Key", "X-Routing-Key", "X-Key-Id")),
    ],
)
def test_a_long_key_is_a_login_under_any_vendors_name(connect, server, name, is_secret):
    value, saved = "0123456789abcdef", io.BytesIO()
    server.reply = Reply(frame({"error": value}), headers={"X-Echo": value})
    result = connect().chat({}, headers={name: value}, check=False, save_to=saved)
    shown = "[redacted]" if is_secret else value
    assert (result.error.message, result.headers["x-echo"]) == (shown, shown)
    assert saved.getvalue() == frame({"error": shown})


@pytest.mark.parametrize("split", [1, 7, None])
def test_a_saved_reply_in_utf16_is_masked(connect, server, split):
    body, saved = json.dumps({"msg": ECHO}).encode("utf-16"), io.BytesIO()
    server.reply = Reply(body, 401, "application/json; charset=utf-16", split=split)
    with pytest.raises(sse.AuthenticationError):
        connect().chat({}, save_to=saved)
    assert json.loads(saved.getvalue()) == {"msg": "bad key [redacted]!"}


@pytest.mark.parametrize("split", [1, 7, None])
def test_a_key_of_digits_leaves_valid_json_inside_a_longer_number(connect, server, split):
    body, saved = b'{"a":12345678,"b":123456789,"c":1712345678}', io.BytesIO()
    server.reply = Reply(body, 200, "application/json", split=split)
    connect(key="12345678").chat({}, save_to=saved, check=False)
    assert json.loads(saved.getvalue()) == {"a": 1, "b": 19, "c": 171}


def test_a_key_that_a_header_echoes_is_not_in_httpcores_log(client, server, caplog):
    server.reply = Reply(status=401, headers={"WWW-Authenticate": ECHO})
    with caplog.at_level(logging.DEBUG), pytest.raises(sse.AuthenticationError):
        client.chat({})
    assert "bad key [redacted]" in caplog.text
    assert KEY not in caplog.text


def test_the_log_of_other_calls_is_left_alone(server, caplog):
    server.reply = Reply(DONE, headers={"X-Echo": KEY})
    with sse.Client(server.url, KEY) as client:
        client.chat({})
    with caplog.at_level(logging.DEBUG):
        httpx.get(server.url)
    assert KEY in caplog.text


def test_a_call_inside_a_hook_leaves_the_outer_log_masked(server, caplog):
    server.reply = lambda request: Reply(DONE, headers={"X-Echo": request.headers["authorization"]})
    with sse.Client(server.url, "another-key") as inner:
        hooks = {"request": [lambda _: inner.chat({})]}
        with httpx.Client(event_hooks=hooks) as http, caplog.at_level(logging.DEBUG):
            sse.Client(server.url, KEY, http_client=http).chat({})
    assert caplog.text.count("Bearer [redacted]") == 2


@default_engines
def test_a_phrase_is_no_key(client, server):
    server.reply = Reply(frame({"error": "limit of 5 calls"}))
    result = client.chat({}, headers={"X-Topic-Key": "summary of ticket 5"}, check=False)
    assert result.error.message == "limit of 5 calls"
