import asyncio
import ssl
import threading
import time
from itertools import pairwise

import pytest

import blade_sse as sse
from blade_sse._client import retries
from blade_sse.testing import Reply, Server
from tests.http.conftest import default_engines, main_engines, own_clients
from tests.servers import free_port, server_tls
from tests.support import DONE, delta, eventually

AT_ONCE = {"Retry-After": "0"}


def in_turn(server, *replies):
    """Have the server give these replies, and return the times at which it is asked."""
    times, left = [], iter(replies)
    server.reply = lambda _: times.append(time.monotonic()) or next(left)
    return times


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE", 0.05)


def test_429_and_503_are_retried_as_the_server_asks(connect, server, tmp_path):
    busy = Reply(b"busy", 429, headers={"Retry-After": "0.2"})
    times = in_turn(server, busy, Reply(status=503, headers=AT_ONCE), Reply(DONE))
    assert connect(max_retries=2).chat({"q": 1}, save_to=tmp_path / "saved").ok
    assert times[1] - times[0] >= 0.2
    assert [request.json() for request in server.requests] == [{"q": 1}] * 3
    assert (tmp_path / "saved").read_bytes() == DONE


@default_engines
@pytest.mark.parametrize("max_retries", [0, 3])
def test_the_last_refusal_is_raised(connect, server, short_pauses, max_retries):
    times = in_turn(server, *[Reply.json({"message": "busy"}, status=429)] * 9)
    options = {"max_retries": max_retries} if max_retries else {}
    with pytest.raises(sse.APIError, match="busy"):
        connect(**options).request("GET", "/")
    assert len(times) == max_retries + 1
    assert all(b - a >= 0.025 * 2**n for n, (a, b) in enumerate(pairwise(times)))


def test_pauses_grow_to_a_limit_and_have_jitter():
    pauses = {retries.pause_before(1, {}) for _ in range(20)}
    assert len(pauses) > 1 and all(0.25 <= pause <= 0.5 for pause in pauses)
    assert 4 <= retries.pause_before(5000, {}) <= 8


@main_engines
def test_a_failed_connect_is_retried(connect, short_pauses, caplog):
    with caplog.at_level("INFO", "blade_sse"):
        with pytest.raises(sse.TransportError, match="ConnectError"):
            connect(f"http://127.0.0.1:{free_port()}", max_retries=2).chat({})
        assert caplog.text.count(": retry ") == 2


def test_a_bad_certificate_is_not_retried(connect, caplog):
    with caplog.at_level("INFO", "blade_sse"), Server(tls=server_tls()) as untrusted:
        with pytest.raises(sse.TransportError, match="VERIFY"):
            connect(untrusted.url, verify=True, max_retries=2).chat({})
        assert ": retry " not in caplog.text


@pytest.mark.parametrize("engine", ["sync"], indirect=True)
def test_a_certificate_error_of_the_callers_own_stops_no_retry(connect, short_pauses, caplog):
    try:
        raise ssl.SSLCertVerificationError
    except ssl.SSLError:
        with caplog.at_level("INFO", "blade_sse"), pytest.raises(sse.TransportError):
            connect(f"http://127.0.0.1:{free_port()}", max_retries=1).chat({})
    assert ": retry " in caplog.text


@main_engines
@pytest.mark.parametrize(
    "reply",
    [
        Reply(end="drop"),
        Reply(delay=0.5),
        Reply(status=500, headers=AT_ONCE),
        Reply(status=504, headers=AT_ONCE),
        Reply(delta(content="a"), end="reset"),
        Reply.json({"code": 429, "msg": "busy"}),
    ],
    ids=range(6),
)
def test_what_may_have_run_is_never_sent_again(connect, server, short_pauses, reply):
    server.reply = reply
    with pytest.raises(sse.Error):
        connect(max_retries=3).chat({}, timeouts=sse.Timeouts(idle=0.2))
    assert len(server.requests) == 1


@own_clients
def test_a_request_that_was_redirected_may_have_run(connect, server, short_pauses):
    client = connect(own={"follow_redirects": True}, max_retries=2)
    for location in ("/busy", f"http://127.0.0.1:{free_port()}"):
        moved = Reply(status=303, headers={"Location": location})
        server.reply = lambda request, moved=moved: moved if request.body else Reply(status=503)
        with pytest.raises(sse.Error):
            client.chat({})
    assert [request.method for request in server.requests] == ["POST", "GET", "POST"]


@default_engines
def test_a_pause_that_would_pass_the_total_deadline_is_not_begun(connect, server):
    server.reply, start = Reply(status=429, headers={"Retry-After": "5"}), time.monotonic()
    with pytest.raises(sse.APIError) as caught:
        connect(max_retries=2, timeouts=sse.Timeouts(total=3)).chat({})
    assert (caught.value.retry_after, time.monotonic() - start < 1) == (5, True)


@main_engines
def test_a_stop_ends_the_pause(connect, server):
    server.reply, start = Reply(status=429, headers={"Retry-After": "30"}), time.monotonic()
    stream = connect(max_retries=2).stream_chat({})
    threading.Timer(0.3, stream.stop).start()
    assert stream.read().status == "stopped"
    assert (len(server.requests), time.monotonic() - start < 2) == (1, True)


def test_cancelling_ends_the_pause(server):
    async def main():
        async with sse.AsyncClient(server.url, max_retries=2) as client:
            await asyncio.wait_for(client.chat({}), 0.2)

    server.reply = Reply(status=503, headers={"Retry-After": "30"})
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(main())
    assert len(server.requests) == 1


@own_clients
def test_a_refusal_after_an_auth_challenge_is_retried(connect, server):
    challenge = Reply(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n"'})
    in_turn(server, challenge, Reply(status=429, headers=AT_ONCE), Reply(DONE))
    client = connect(own={"auth": connect.library.DigestAuth("user", "word")}, max_retries=1)
    assert client.chat({}).ok


@pytest.mark.parametrize("engine", ["sync-own-httpx"], indirect=True)
def test_an_abandoned_retry_frees_its_connection_as_a_first_attempt_does(connect, server):
    in_turn(server, Reply(status=429, headers=AT_ONCE), Reply(delay=30))
    with pytest.raises(sse.TransportError):
        connect(max_retries=1, timeouts=sse.Timeouts(idle=0.5)).chat({})
    assert len(server.requests) == 2
    assert eventually(lambda: server.open_connections == 0)


@default_engines
def test_a_timestamp_as_retry_after_is_not_waited_for(connect, server):
    server.reply = Reply(status=429, headers={"Retry-After": "1790000000000"})
    with pytest.raises(sse.APIError, match="429"):
        connect(max_retries=1, timeouts=sse.Timeouts(idle=None)).chat({})
    assert len(server.requests) == 1
