"""A name with several addresses."""

import contextlib
import socket
import sys
import threading
import time

import psutil
import pytest

import blade_sse as sse
from tests.servers import free_port
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a full backlog to stall")
# uvloop looks names up in C.
python_look_ups = pytest.mark.parametrize("open_http", ["sync", "asyncio"], indirect=True)


@pytest.fixture
def stalled_port():
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        stack.enter_context(socket.create_connection(listener.getsockname()))
        yield listener.getsockname()[1]


@pytest.fixture
def name_for(monkeypatch):
    def make(*ports):
        found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port)) for port in ports]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        return "http://localhost"

    return make


def attempts_on(port):
    return [
        each
        for each in psutil.Process().net_connections()
        if each.status == "SYN_SENT" and each.raddr.port == port
    ]


@python_look_ups
def test_addresses_that_stall_or_refuse_are_passed_over(open_http, server, stalled_port, name_for):
    url = name_for(free_port(), stalled_port, free_port(), int(server.url.rpartition(":")[2]))
    assert open_http(timeout=2).get(url).status_code == 200
    assert eventually(lambda: not attempts_on(stalled_port))


@python_look_ups
def test_every_address_refuses(http, library, name_for):
    with pytest.raises(library.ConnectError, match="111"):
        http.get(name_for(free_port(), free_port()))


def test_a_stop_ends_every_attempt(stalled_port, name_for):
    with sse.Client(name_for(stalled_port, stalled_port)) as client:
        stream, start = client.stream_chat({}), time.monotonic()
        threading.Thread(
            target=lambda: eventually(lambda: attempts_on(stalled_port)) and stream.stop()
        ).start()
        assert stream.read().status == "stopped"
        assert (attempts_on(stalled_port), time.monotonic() - start < 5) == ([], True)


@python_look_ups
def test_refusals_and_one_stalled_family_do_not_delay_the_rest(
    open_http, server, stalled_port, monkeypatch
):
    stalled = (socket.AF_INET6, socket.SOCK_STREAM, 6, "", ("::ffff:127.0.0.1", stalled_port, 0, 0))
    ports = [*(free_port() for _ in range(30)), int(server.url.rpartition(":")[2])]
    *refused, good = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", p)) for p in ports]
    for found in ([*[stalled] * 30, good], [stalled, *refused, good]):
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, found=found, **__: found)
        assert open_http(timeout=3).get("http://localhost").status_code == 200
