"""Only a user's own client follows redirects, and no credential goes to another origin."""

import threading
import time

import pytest

import blade_sse as sse
from blade_sse.testing import Reply, Server
from tests.http.conftest import own_clients
from tests.support import DONE, eventually

LOGINS = {
    "blade-auth": "bearer 0123456789",
    "x-api-key": "98765",
    "ocp-apim-subscription-key": "4",
    "x-openai-key": "0123456789abcdef",
}
FOLLOWS = {"follow_redirects": True}


def moved_to(location):
    return Reply(status=307, headers={"Location": location})


def moved_once(request):
    return Reply(DONE) if request.path == "/moved" else moved_to("/moved")


def test_a_redirect_is_not_followed(client, server):
    with Server() as other:
        server.reply = moved_to(other.url)
        with pytest.raises(sse.APIError, match="not followed"):
            client.chat({})
        assert other.requests == []


@own_clients
@pytest.mark.parametrize("auth", [None, ("user", "password")], ids=["plain", "auth"])
def test_credentials_are_left_behind_with_their_origin(connect, server, auth):
    with Server(moved_once) as other:
        server.reply = moved_to(other.url)
        client = connect(own=FOLLOWS | {"auth": auth}, headers=LOGINS | {"x-trace": "1"})
        assert client.chat({"q": 1}).ok
        assert server.requests[0].headers.keys() >= {"authorization", *LOGINS}
        assert [(r.json(), r.headers["x-trace"]) for r in other.requests] == [({"q": 1}, "1")] * 2
        assert not any(r.headers.keys() & {"authorization", *LOGINS} for r in other.requests)


@own_clients
def test_a_login_header_that_the_clients_auth_adds_is_left_behind(connect, server):
    def sign(request):
        request.headers.update(LOGINS)
        return request

    with Server(Reply(DONE)) as other:
        server.reply = moved_to(other.url)
        assert connect(own=FOLLOWS | {"auth": sign}).chat({}).ok
        assert server.requests[0].headers.keys() >= LOGINS.keys()
        assert not other.requests[0].headers.keys() & LOGINS.keys()


@own_clients
@pytest.mark.parametrize(
    ("start", "target", "keeps_them"),
    [
        ("https://api.test", "https://api.test:443/moved", True),
        ("http://api.test", "https://api.test/moved", True),
        ("https://api.test", "http://api.test/moved", False),
        ("https://api.test", "https://api.test:8443/moved", False),
        ("https://api.test", "https://www.api.test/moved", False),
    ],
)
def test_login_headers_go_as_far_as_the_key_does(connect, start, target, keeps_them):
    library, sent = connect.library, []

    def handle(request):
        sent.append(request.headers)
        if request.url.path == "/moved":
            return library.Response(200, content=DONE)
        return library.Response(307, headers={"Location": target})

    own = FOLLOWS | {"transport": library.MockTransport(handle), "headers": LOGINS}
    assert connect(start, own=own).chat({}).ok
    assert {name in sent[1] for name in ("authorization", *LOGINS)} == {keeps_them}


@own_clients
def test_a_loop_ends_at_the_clients_limit(connect, server):
    server.reply = moved_to("/again")
    limits = connect.library.Limits(max_connections=1)
    client = connect(own=FOLLOWS | {"max_redirects": 3, "limits": limits})
    with pytest.raises(sse.TransportError, match="TooManyRedirects"):
        client.chat({})
    assert len(server.requests) == 4
    server.reply = moved_once
    assert client.chat({}).ok


@own_clients
def test_the_body_of_a_redirect_is_not_read(connect, server):
    endless = Reply(b"moved", 307, headers={"Location": "/moved"}, end="stall")
    server.reply = lambda request: Reply(DONE) if request.path == "/moved" else endless
    assert connect(own=FOLLOWS, timeouts=sse.Timeouts(total=5)).chat({}).ok


@own_clients
@pytest.mark.parametrize("location", ["https:login", "http://xn--a/"])
def test_a_location_that_is_no_url_gives_our_own_error(connect, location):
    library = connect.library
    transport = library.MockTransport(
        lambda _: library.Response(302, headers={"Location": location})
    )
    with pytest.raises((sse.TransportError, sse.APIError)):
        connect("http://api.test", own={"transport": transport}).chat({})


@own_clients
def test_a_stopped_call_follows_no_redirect(connect, server):
    server.reply = Reply(status=307, headers={"Location": "/moved"}, delay=0.5)
    stream = connect(own=FOLLOWS).stream_chat({})
    threading.Thread(target=lambda: eventually(lambda: server.requests) and stream.stop()).start()
    assert stream.read().status == "stopped"
    time.sleep(0.7)
    assert len(server.requests) == 1
