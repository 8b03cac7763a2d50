import asyncio
import os
import signal
import socket
import sys
import threading
import time

import httpx
import pytest

import blade_sse as sse
from blade_sse.testing import Reply
from tests.http.conftest import default_engines, main_engines
from tests.support import DONE, delta, eventually

STALLS = Reply(delta(content="part"), end="stall")


def assert_stopped(stream, server):
    assert (stream.result.status, stream.result.text) == ("stopped", "part")
    assert eventually(lambda: server.open_connections == 0, seconds=1)


def test_leaving_the_block(client, server):
    server.reply = STALLS
    with client.stream_chat({}) as stream:
        next(iter(stream))
    assert_stopped(stream, server)


def test_stop_in_the_loop_frees_the_connection_before_the_block_ends(client, server):
    server.reply = STALLS
    with client.stream_chat({}) as stream:
        for _ in stream:
            stream.stop()
            assert_stopped(stream, server)


def test_stop_from_another_thread_wakes_a_blocked_read(client, server):
    server.reply = STALLS
    with client.stream_chat({}, timeouts=sse.Timeouts(idle=5)) as stream:
        timer = threading.Timer(0.2, stream.stop)
        timer.start()
        start = time.monotonic()
        assert len(list(stream)) == 1
        assert time.monotonic() - start < 1
        timer.join()
        assert_stopped(stream, server)


@main_engines
def test_stop_while_waiting_for_the_head(client, server):
    client.chat({})
    server.reply = Reply(DONE, delay=20)
    for _ in ("a reused connection", "a new one"):
        stream = client.stream_chat({}, timeouts=sse.Timeouts(idle=5))
        timer = threading.Timer(0.2, stream.stop)
        timer.start()
        start = time.monotonic()
        assert stream.read().status == "stopped"
        assert time.monotonic() - start < 1
        timer.join()
        assert eventually(lambda: server.open_connections == 0, seconds=1)


@main_engines
def test_stop_before_sending_sends_nothing(client, server):
    stream = client.stream_chat({})
    stream.stop()
    assert (stream.read().status, server.requests) == ("stopped", [])


@main_engines
def test_a_late_stop_changes_nothing_and_spares_the_released_connection(client, server):
    first = client.stream_chat({})
    first.read()
    server.reply = Reply([delta(content="a"), DONE], pace=0.1)
    with client.stream_chat({}) as second:
        first.stop()
        assert second.read().ok
    assert (first.result.status, server.connections) == ("completed", 1)


@default_engines
def test_closing_the_client_stops_its_streams(client, server):
    server.reply = STALLS
    with client.stream_chat({}) as stream:
        next(iter(stream))
        client.close()
        assert list(stream) == []
    assert_stopped(stream, server)


def test_leaving_a_loop_that_has_no_block(server):
    server.reply = STALLS
    with sse.Client(server.url) as client:
        stream = client.stream_chat({})
        for _ in stream:
            break
        assert_stopped(stream, server)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c(server):
    server.reply = STALLS
    with sse.Client(server.url) as client:
        with pytest.raises(KeyboardInterrupt), client.stream_chat({}) as stream:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            list(stream)
        assert_stopped(stream, server)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("how", ["cancel", "stop", "aclose"])
def test_from_another_task(server, how, own):
    server.reply = STALLS

    async def main():
        async def consume():
            async with stream:
                async for _ in stream.aiter_text():
                    started.set()

        async with (
            httpx.AsyncClient() as http,
            sse.AsyncClient(server.url, http_client=http if own else None) as client,
        ):
            stream, started = client.stream_chat({}), asyncio.Event()
            task = asyncio.create_task(consume())
            await started.wait()
            if how == "aclose":
                await stream.aclose()
            else:
                (task.cancel if how == "cancel" else stream.stop)()
            await asyncio.wait([task], timeout=1)
            assert task.cancelled() if how == "cancel" else task.result() is None
            await asyncio.to_thread(assert_stopped, stream, server)

    asyncio.run(main())


@default_engines
def test_stop_during_a_stalled_tls_handshake(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        stream = connect(f"https://127.0.0.1:{silent.getsockname()[1]}").stream_chat({})
        threading.Timer(0.2, stream.stop).start()
        start = time.monotonic()
        assert stream.read().status == "stopped"
        assert time.monotonic() - start < 2


@default_engines
def test_a_plain_request_that_is_stopped_is_not_a_success(client, server):
    server.reply = Reply.json([1], delay=20)
    closer = threading.Timer(0.2, client.close)
    closer.start()
    with pytest.raises(sse.TransportError, match="stopped"):
        client.request("GET", "/")
    closer.join()
