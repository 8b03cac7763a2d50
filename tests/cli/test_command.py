import json
import os
import re
import signal
import subprocess
import sys

import pytest

import blade_sse as sse
from blade_sse.testing import Pause, Reply, chat_frames, flow_frames, frame, workspace_frames
from tests.support import DONE, delta, eventually

COMMAND = [sys.executable, "-m", "blade_sse"]
KEY = "sk-4f9c2a7e1b8d4c6f"
NASTY = "a\x1b]0;title\x07\x9b2J\u202e[red]b"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, pipes or a pty")


@pytest.fixture
def request_file(server, tmp_path, monkeypatch):
    monkeypatch.setenv("AI_API_URL", f"{server.url}/api/v1/chat/completions")
    monkeypatch.setenv("AI_API_PROTOCOL", "chat")
    monkeypatch.setenv("AI_API_KEY", KEY)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    path = tmp_path / "request.json"
    path.write_text('{"q": "问"}', "utf-8")
    return path


def run(*arguments, stdin=b""):
    done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, timeout=30)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def start(*arguments):
    return subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def on_terminal(*arguments):
    leader, follower = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=follower, stderr=follower, env=environment
    ):
        os.close(follower)
        shown = b""
        try:
            while piece := os.read(leader, 4096):
                shown += piece
        except OSError:
            pass
    os.close(leader)
    return shown.decode()


def test_chat(request_file, server):
    server.reply = Reply(chat_frames(["你好\r\n", NASTY], reasoning=["think"]))
    code, out, err = run(request_file)
    assert (code, out) == (0, "你好\r\n" + NASTY)
    assert err.startswith("[reasoning] think\ncompleted")
    [request] = server.requests
    assert (request.path, request.json()) == (
        "/api/v1/chat/completions",
        {"q": "问", "stream": True},
    )
    assert request.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("reply", "protocol", "code", "told"),
    [
        (Reply(chat_frames("a", error=f"bad {KEY}")), "chat", 1, r"failed: bad \[redacted\]"),
        (Reply(chat_frames("a")[:-1], end="reset"), "chat", 3, "incomplete: the connection broke"),
        (Reply(chat_frames("a", finish="length")), "chat", 4, "truncated"),
        (Reply(chat_frames("a", finish="safety")), "chat", 5, "filtered"),
        (Reply(chat_frames("a", finish="abort")), "chat", 6, "stopped"),
        (Reply(workspace_frames({"n": "a"}, status="paused")), "workspace", 7, "waiting"),
        (
            Reply(workspace_frames({"n": "a"}, status="partial-succeeded")),
            "workspace",
            8,
            "partial",
        ),
        (Reply(status=404), "chat", 9, "blade-sse: .*404.*published"),
        (Reply.json({"code": 401, "msg": "no"}), "flow", 10, "blade-sse: no.*API key"),
        (Reply(end="drop"), "chat", 11, "blade-sse: no reply"),
    ],
)
def test_each_ending_has_its_exit_code(request_file, server, reply, protocol, code, told):
    server.reply = reply
    actual, out, err = run(request_file, "--protocol", protocol)
    assert (actual, out) == (code, "a" if code < 9 else "")
    assert re.match(told, err.splitlines()[-1])


def test_flow_prints_the_execution_object(request_file, server, monkeypatch):
    monkeypatch.setenv("AI_API_PROTOCOL", "flow")
    frames = flow_frames({"答": -1})
    server.reply = Reply(frames)
    code, out, err = run(request_file)
    assert (code, json.loads(out)) == (0, json.loads(frames[-1][5:]))
    assert '"答"' in out
    assert "[progress] 开始节点执行中\n" in err
    server.reply = Reply([frames[-1], frames[0]])
    assert run(request_file)[:2] == (3, "")


def test_workspace_in_a_pipe_with_a_login_header(request_file, server, monkeypatch):
    monkeypatch.delenv("AI_API_KEY")
    options = ["--protocol", "workspace", "--url", f"{server.url}/workspace", "-H", "Blade-Auth: t"]
    code, out, err = run(request_file, *options)
    assert (code, out) == (0, "三个工作日内受理。")
    assert "[node] escalate: skipped\n" in err
    assert "\x1b" not in err
    assert server.requests[0].headers["blade-auth"] == "t"


@posix_only
@pytest.mark.parametrize(
    ("protocol", "frames"),
    [
        ("chat", chat_frames([NASTY], reasoning=[NASTY], error=NASTY)),
        ("flow", flow_frames(NASTY, nodes=[NASTY])),
        ("workspace", workspace_frames({NASTY: [NASTY + "\n", NASTY], "other": None})),
    ],
)
def test_a_terminal_shows_control_sequences_and_does_not_obey(
    request_file, server, protocol, frames
):
    server.reply = Reply(frames)
    shown = on_terminal(request_file, "--protocol", protocol)
    assert not {"\x07", "\x9b", "\u202e"} & set(shown)
    assert "\x1b]" not in shown
    assert "\\u001b]0;title\\u0007\\u009b2J\\u202e[red]b" in shown
    assert ("✓" in shown) == (protocol == "workspace")


@posix_only
def test_text_comes_as_it_arrives_and_ctrl_c_keeps_it(request_file, server):
    server.reply = Reply(delta(content="part"), end="stall")
    with start(request_file) as process:
        assert process.stdout.read(4) == b"part"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=5) == (b"", b"stopped\n")
    assert process.returncode == 130
    assert eventually(lambda: server.open_connections == 0)


@posix_only
def test_a_closed_pipe_is_quiet(request_file, server):
    server.reply = Reply([delta(content="a"), Pause(0.3), delta(content="b")], end="stall")
    with start(request_file) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait(5)) == (b"", 141)


@pytest.mark.parametrize("variable", ["AI_API_URL", "AI_API_PROTOCOL", "AI_API_KEY"])
@pytest.mark.parametrize("value", ["", "not valid"])
def test_a_missing_or_bad_variable(request_file, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    code, out, err = run(request_file)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert (variable[7:] if value else variable) in err.upper()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[1]", "JSON object"),
        (b'{"a": 1,\n}', "line"),
        (b"", "not valid JSON"),
        (b'{"a": NaN}', "not valid JSON"),
        ('{"a": "中"}'.encode("gbk"), "UTF-8"),
        (None, "No such file"),
    ],
)
def test_a_bad_request_file(request_file, server, content, cause):
    request_file.unlink() if content is None else request_file.write_bytes(content)
    code, _, err = run(request_file)
    assert (code, err.count("\n"), server.requests) == (2, 1, [])
    assert cause in err and "request.json" in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_request_file_as_windows_saves_it(request_file, server, encoding):
    request_file.write_bytes('{\r\n"q": "问"\r\n}'.encode(encoding))
    assert run(request_file)[0] == 0
    assert server.requests[0].json()["q"] == "问"


@pytest.mark.parametrize(
    "reply",
    [
        Reply(chat_frames("ab")),
        Reply.json({"choices": [{"message": {"content": "ab"}, "finish_reason": "stop"}]}),
    ],
)
def test_save_then_replay(request_file, server, tmp_path, reply):
    server.reply, saved = reply, tmp_path / "saved"
    live = run(request_file, "--save", saved)
    assert live[:2] == (0, "ab")
    assert run("replay", saved, "--protocol", "chat") == live
    as_edited = b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n").rstrip()
    assert run("replay", "-", stdin=as_edited) == live


def test_replay_json_and_dialect():
    body = delta(content="a") + frame({"choices": [{"finish_reason": "stop"}]})
    code, out, _ = run("replay", "-", "--dialect", "openai", "--json", stdin=body)
    assert (code, json.loads(out)) == (0, sse.ChatDecoder("openai").read(body).to_dict())
    assert run("replay", "-", stdin=body)[:2] == (3, "a")


def test_replay_names_utf16():
    code, _, err = run("replay", "-", stdin=DONE.decode().encode("utf-16"))
    assert (code, "UTF-16" in err) == (2, True)


def test_a_timeout(request_file, server):
    server.reply = Reply(delta(content="a"), end="stall")
    code, out, err = run(request_file, "--idle-timeout", "0.2")
    assert (code, out, "idle deadline" in err) == (3, "a", True)


def test_help_and_version():
    assert run("--version")[:2] == (0, f"blade-sse {sse.__version__} ({sse.BACKEND} backend)\n")
    assert all(
        word in run("--help")[1] for word in ("replay", "demo", "AI_API_KEY", "3 incomplete")
    )
    assert run()[0] == 2


def test_demo_needs_no_settings():
    code, out, err = run("demo")
    assert (code, "包裹" in out) == (0, True)
    assert re.findall("^(completed|incomplete)", err, re.M) == ["completed"] * 3 + ["incomplete"]


def test_a_flows_numbers_are_printed_as_sent():
    sent = '{"executed":"SUCCESS","runs":[{"a":1}],'
    sent += '"duration":1,"result":[1234567890123456789.10,"\\u4e2d"]}'
    for saved in (f"data:{sent}", f'{{"code":200,"msg":"","data":{sent}}}'):
        code, out, _ = run("replay", "-", "--protocol", "flow", stdin=saved.encode())
        assert (code, "".join(out.split())) == (0, sent.replace("\\u4e2d", "中"))


@posix_only
def test_a_closed_stderr_does_not_lose_the_answer(request_file):
    done = subprocess.run(
        ["sh", "-c", '"$@" 2>&-', "sh", *COMMAND, request_file], capture_output=True
    )
    assert (done.returncode, done.stdout.decode()) == (0, "Hello, 世界!")


def test_a_missing_certificate_file_is_named(request_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/no/such/file")
    code, _, err = run(request_file)
    assert (code, "SSL_CERT_FILE" in err) == (2, True)
