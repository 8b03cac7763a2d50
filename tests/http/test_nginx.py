"""Through a real reverse proxy, over TLS."""

import shutil
import threading
import time

import httpx
import pytest

import blade_sse as sse
from blade_sse.testing import Pause, Reply, chat_frames
from tests.http.conftest import default_engines, main_engines
from tests.servers import AUTHORITY, nginx_serving, trust
from tests.support import DONE, delta, eventually

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
pytestmark = pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
own_httpx = pytest.mark.parametrize("engine", ["sync-own-httpx", "async-own-httpx"], indirect=True)

STALLS = Reply(delta(content="part"), end="stall")


@pytest.fixture
def proxy(server, tmp_path):
    with nginx_serving(NGINX, tmp_path, server.url) as url:
        yield url


@pytest.fixture
def through(connect, proxy):
    def make(location, **options):
        return connect(f"{proxy}/{location}", verify=trust(), **options)

    return make


@default_engines
def test_certificates(connect, proxy, server, monkeypatch, tmp_path):
    with pytest.raises(sse.TransportError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(f"{proxy}/live").chat({})
    assert server.requests == []
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert connect(f"{proxy}/live").chat({}).ok
    with pytest.raises(sse.TransportError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(f"{proxy}/live".replace("127.0.0.1", "localhost")).chat({})


def test_the_gzip_location_does_compress(proxy):
    response = httpx.post(f"{proxy}/gzip/", headers={"Accept-Encoding": "gzip"}, verify=trust())
    assert response.headers["content-type"] == "text/event-stream"
    assert response.headers["content-encoding"] == "gzip"


@default_engines
@pytest.mark.parametrize("location", ["buffered", "live", "gzip"])
def test_whole_and_cut_streams(through, server, location):
    client, frames = (
        through(location, headers={"Accept-Encoding": "gzip"}),
        chat_frames("中文" * 300),
    )
    server.reply = Reply(frames)
    assert client.chat({}).text == "中文" * 300
    server.reply = Reply([*frames[:-1], Pause(0.1)], end="close")
    result = client.chat({}, check=False)
    assert result.status == "incomplete"
    # With buffering on, nginx itself drops what it holds when its upstream breaks.
    assert location == "buffered" or result.text == "中文" * 300


@main_engines
@pytest.mark.parametrize("location", ["live", "gzip"])
def test_events_arrive_at_once_and_a_stop_reaches_the_upstream(through, server, location):
    server.reply = STALLS
    client = through(location, headers={"Accept-Encoding": "gzip"}, timeouts=sse.Timeouts(idle=5))
    with client.stream_chat({}) as stream:
        assert next(iter(stream)) == sse.TextDelta("part")
        threading.Timer(0.1, stream.stop).start()
        assert stream.read().status == "stopped"
    assert eventually(lambda: server.open_connections == 0, seconds=1)


@default_engines
@pytest.mark.parametrize(("reply", "status"), [(Reply(end="drop"), 502), (Reply(delay=9), 504)])
def test_its_own_error_pages(through, server, reply, status):
    server.reply = reply
    with pytest.raises(sse.APIError, match=f"HTTP {status} with text/html.*Gateway"):
        through("impatient").chat({})
    assert len(server.requests) == 1


@own_httpx
def test_a_retry_over_http2(through, server):
    replies = iter([Reply(b"busy", 429, headers={"Retry-After": "0"}), Reply(DONE)])
    server.reply = lambda _: next(replies)
    assert through("live", own={"http2": True}, max_retries=1).chat({}).ok
    assert len(server.requests) == 2


@own_httpx
def test_http2_streams_end_one_by_one(through, server, caplog):
    client = through("live", own={"http2": True})
    replies = {
        "slow": Reply([delta(content="a"), Pause(1.6), DONE]),
        "held": Reply(DONE, end="stall"),
    }
    server.reply = lambda request: replies.get(request.json().get("kind"), STALLS)
    with caplog.at_level("INFO", "httpx"), client.stream_chat({"kind": "slow"}) as slow:
        start = time.monotonic()
        with client.stream_chat({}) as stopped:
            threading.Timer(0.1, stopped.stop).start()
            assert stopped.read().status == "stopped"
        timed_out = client.chat({}, check=False, timeouts=sse.Timeouts(idle=0.2))
        assert (timed_out.text, "idle" in timed_out.error.message) == ("part", True)
        assert time.monotonic() - start < 1.2
        assert slow.read().ok
    start = time.monotonic()
    assert client.chat({"kind": "held"}).ok
    assert time.monotonic() - start < 1
    assert "HTTP/2 200" in caplog.text


@own_httpx
def test_an_http2_call_that_gets_no_head_leaves_a_quiet_neighbour_alone(through, server):
    client = through("live", own={"http2": True})
    server.reply = Reply([delta(content="a"), Pause(1.5), DONE])
    with client.stream_chat({}) as quiet:
        assert next(iter(quiet)) == sse.TextDelta("a")
        server.reply = Reply(DONE, delay=9)
        with pytest.raises(sse.TransportError, match="total"):
            client.chat({}, timeouts=sse.Timeouts(total=0.3))
        time.sleep(0.2)
        assert quiet.read().ok
