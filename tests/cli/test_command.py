import json
import os
import re
import signal
import subprocess
import sys
from itertools import product

import pytest

import blade_sse as sse
from blade_sse.testing import Pause, Reply, chat_frames, flow_frames, frame, workspace_frames
from tests.support import DONE, delta, eventually, run_python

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


def on_terminal(*arguments, command=COMMAND):
    leader, follower = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*command, *arguments], stdout=follower, stderr=follower, env=environment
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


@pytest.mark.parametrize(
    ("variable", "value"),
    [*product(["AI_API_URL", "AI_API_PROTOCOL"], ["", "not valid"]), ("AI_API_KEY", "not valid")],
)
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


WITH_SHORT_PROGRESS = """
import functools, runpy
import blade_sse as sse
sse.Timeouts = functools.partial(sse.Timeouts, progress=0.1)
runpy.run_module("blade_sse", run_name="__main__")
"""


def test_a_long_idle_timeout_is_not_cut_short_by_the_progress_deadline(request_file, server):
    server.reply = Reply([Pause(0.3), delta(content="a"), DONE])
    assert run_python(WITH_SHORT_PROGRESS, request_file, "--idle-timeout", "5") == "a"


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


def in_shell(redirection, *arguments):
    done = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, *arguments], capture_output=True
    )
    return done.returncode, done.stderr.decode()


@posix_only
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_what_a_user_does_gives_no_traceback(request_file, server, tmp_path):
    for redirection, arguments, told in [
        ("<&-", ["-"], "stdin is closed"),
        ("<&-", ["replay", "-"], "stdin is closed"),
        (">/dev/full", [request_file], "No space left"),
        (">/dev/full", [request_file, "--json"], "No space left"),
        ("", [request_file, "-H", "Content-Length: 5"], "content-length"),
        ("", [request_file, "--timeout", "0"], "--timeout must be"),
        ("", [request_file, "--idle-timeout", "nan"], "--idle-timeout must be"),
        ("", [request_file, "--save", tmp_path], "Is a directory"),
        ("", [request_file, "--save", "/dev/full"], "completed.*\n.*--save.*No space left"),
        ("", ["replay", request_file, "--encoding", "hex"], "not a known text encoding"),
    ]:
        code, err = in_shell(redirection, *arguments)
        assert (code, "Traceback" in err, "Exception" in err) == (2, False, False), err
        assert re.search(told, err)
    assert in_shell("2>/dev/full", request_file) == (2, "")


def test_no_key_is_needed_until_the_server_asks_for_one(request_file, server, monkeypatch):
    monkeypatch.delenv("AI_API_KEY")
    assert run(request_file)[0] == 0
    assert "authorization" not in server.requests[0].headers
    server.reply = Reply(status=401)
    code, _, err = run(request_file)
    assert (code, "AI_API_KEY is not set" in err) == (10, True)


@pytest.mark.parametrize(
    ("reply", "arguments", "advice"),
    [
        (Reply(frame({"choices": [{"finish_reason": "stop"}]})), [], "use --dialect openai "),
        (
            Reply([delta(content="a"), frame("[DONE]")]),
            ["--dialect=openai"],
            "--dialect openai-done",
        ),
        (Reply(flow_frames(1)), [], "use --protocol flow"),
        (Reply(chat_frames("a")), ["--protocol=flow"], "--protocol chat"),
        (Reply(workspace_frames({})), [], "check --protocol"),
        (Reply(end="stall"), ["--timeout=0.2"], "see --timeout"),
        (Reply(delay=5), ["--idle-timeout=0.2"], "see --idle-timeout"),
    ],
)
def test_advice_names_the_commands_own_flags(request_file, server, reply, arguments, advice):
    server.reply = reply
    assert advice in run(request_file, *arguments)[2]


def test_a_doubled_v1_is_named(request_file, server):
    server.reply = Reply(status=404)
    assert (
        "/v1 twice: take one out of --url" in run(request_file, "--url", f"{server.url}/v1/v1/x")[2]
    )


def test_save_refuses_the_request_file_itself(request_file, server, tmp_path):
    os.link(request_file, tmp_path / "alias")
    code, _, err = run(request_file, "--save", tmp_path / "alias")
    assert (code, "request file" in err, server.requests) == (2, True, [])
    assert request_file.read_text("utf-8") == '{"q": "问"}'


@posix_only
def test_sigterm_leaves_what_was_saved(request_file, server, tmp_path):
    server.reply = Reply(delta(content="part"), end="stall")
    with start(request_file, "--save", tmp_path / "saved") as process:
        assert process.stdout.read(4) == b"part"
        process.terminate()
    assert (tmp_path / "saved").read_bytes() == server.reply.body


def test_replay_says_what_an_odd_file_is():
    body = b"".join(chat_frames(["中文"]))
    in_gbk = body.decode().encode("gbk")
    code, out, err = run("replay", "-", stdin=in_gbk)
    assert (code, out, "not in UTF-8" in err) == (2, "", True)
    assert run("replay", "-", "--encoding", "gbk", stdin=in_gbk)[:2] == (0, "中文")
    damaged = body.replace("文".encode(), b"\xff")
    assert run("replay", "-", "--encoding", "utf-8", stdin=damaged)[:2] == (0, "中\ufffd")
    assert run("replay", "-", stdin=body[: body.index("中".encode()) + 1])[0] == 3
    code, _, err = run("replay", "-", stdin=b"HTTP/2 200\r\nserver: x\r\n\r\n" + body)
    assert (code, "curl -i" in err) == (2, True)


@pytest.mark.parametrize(
    "stray", [["-H", "Authorization:", "Bearer", KEY], ["--api-key", KEY], [f"--key={KEY}"]]
)
@pytest.mark.parametrize("comes_first", [False, True])
def test_a_key_among_the_arguments_is_not_quoted(request_file, stray, comes_first):
    code, _, err = run(*([*stray, request_file] if comes_first else [request_file, *stray]))
    assert (code, KEY in err, "AI_API_KEY" in err) == (2, False, True)


@posix_only
def test_nothing_is_redrawn_over_what_a_pipe_shows(request_file, server):
    server.reply = Reply(workspace_frames({"answer": ["part", "s"]}))
    through_cat = ["sh", "-c", '"$@" | cat', "sh", *COMMAND]
    shown = on_terminal(request_file, "--protocol", "workspace", command=through_cat)
    assert ("[node] answer: completed" in shown, "\x1b[2K" in shown) == (True, False)
