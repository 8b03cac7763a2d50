"""The local server, as a user's own tests see it."""

import ssl
import time

import httpx
import pytest
import trustme

from blade_sse.testing import Pause, Reply, Server, chat_frames, frame


def test_frames_are_in_springs_style():
    assert frame({"a": "中"}, "e") == 'event:e\ndata:{"a":"中"}\n\n'.encode()
    assert frame("a\nb\u2028") == "data:a\ndata:b\u2028\n\n".encode()
    assert b"null" not in b"".join(chat_frames("a"))


def test_split_cut_pace_and_pause(server):
    server.reply = Reply([b"abcde", Pause(0.1), b"fgh"], split=2, cut=7, pace=0.03)
    start = time.monotonic()
    with httpx.stream("GET", server.url) as response:
        assert list(response.iter_raw()) == [b"ab", b"cd", b"e", b"fg"]
    assert time.monotonic() - start > 0.2


@pytest.mark.parametrize(
    ("end", "error"),
    [
        ("close", httpx.RemoteProtocolError),
        ("reset", httpx.ReadError),
        ("stall", httpx.ReadTimeout),
    ],
)
def test_broken_endings(server, end, error):
    server.reply = Reply(b"a", end=end)
    with pytest.raises(error):
        httpx.get(server.url, timeout=0.5)


def test_a_fault_in_the_script_reaches_the_test():
    with (
        pytest.raises(ZeroDivisionError),
        Server(lambda _: 1 / 0) as server,
        pytest.raises(httpx.TransportError),
    ):
        httpx.get(server.url)


def test_tls():
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    with Server(Reply(b"a"), tls=context) as server:
        assert server.url.startswith("https://")
        assert httpx.get(server.url, verify=trust).content == b"a"


@pytest.mark.parametrize("body", ["data: x\n\n", [b"data:", " x\n\n"]])
def test_a_body_of_text_is_refused(body):
    with pytest.raises(TypeError, match="bytes, not str"):
        list(Reply(body).parts())


def test_a_request_in_chunks(server):
    with httpx.Client() as http:
        for _ in range(2):
            assert http.post(server.url, content=iter([b"[1,", b"\n2]"])).status_code == 200
    assert ([each.json() for each in server.requests], server.connections) == ([[1, 2]] * 2, 1)
