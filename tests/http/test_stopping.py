import asyncio
import contextlib
import os
import queue
import select
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import blade_sse as sse
from blade_sse.testing import Reply
from tests.http.conftest import default_engines, main_engines, own_clients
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
        events = iter(stream)
        next(events)
        stream.stop()
        assert_stopped(stream, server)
        assert list(events) == []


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
def test_stop_while_waiting_for_the_head(client, server, engine):
    client.chat({})
    server.reply = Reply(DONE, delay=1.5)
    for _ in ("a reused connection", "a new one"):
        stream = client.stream_chat({}, timeouts=sse.Timeouts(idle=5))
        timer = threading.Timer(0.2, stream.stop)
        timer.start()
        start = time.monotonic()
        assert stream.read().status == "stopped"
        assert time.monotonic() - start < 1
        timer.join()
        # httpx does not say which socket a request is on until the head has come.
        assert engine == "sync-own-httpx" or eventually(lambda: server.open_connections == 0, 1)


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


@contextlib.contextmanager
def on_signal(handler, after):
    earlier = signal.signal(signal.SIGUSR1, lambda *_: handler())
    timer = threading.Timer(after, os.kill, [os.getpid(), signal.SIGUSR1])
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, earlier)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("kind", ["sync", "own", "async"])
@pytest.mark.parametrize("reply", [STALLS, Reply(DONE, delay=1)], ids=["body", "head"])
def test_stop_and_result_in_a_signal_handler(server, kind, reply):
    def stop():
        streams[0].stop()
        seen.append(streams[0].result)

    async def read_async():
        async with sse.AsyncClient(server.url) as client:
            streams.append(client.stream_chat({}))
            return await streams[0].read()

    server.reply, streams, seen = reply, [], []
    with (
        httpx.Client() as http,
        sse.Client(server.url, http_client=http if kind == "own" else None) as client,
    ):
        streams += [] if kind == "async" else [client.stream_chat({})]
        with on_signal(stop, after=0.3):
            result = asyncio.run(read_async()) if kind == "async" else streams[0].read()
        assert seen == [result]
        assert (result.status, result.text) == ("stopped", "part" if reply is STALLS else "")
        assert eventually(lambda: server.open_connections == 0)


def test_a_stop_that_races_the_end_never_harms_another_call(server):
    def stop_each():
        while stream := finishing.get():
            stream.stop()

    server.reply, finishing = Reply([delta(content="a"), DONE]), queue.SimpleQueue()
    with sse.Client(server.url) as client, ThreadPoolExecutor(1) as pool:
        stopper = pool.submit(stop_each)
        try:
            for _ in range(300):
                with client.stream_chat({}) as raced:
                    for event in raced:
                        if isinstance(event, sse.Done):
                            finishing.put(raced)
                assert (raced.result.status, client.chat({}).status) == ("completed", "completed")
        finally:
            finishing.put(None)
        stopper.result()


@default_engines
def test_a_slow_name_look_up_is_covered_by_stop_and_the_deadlines(
    connect, server, engine, monkeypatch
):
    if engine == "uvloop":
        pytest.skip("uvloop looks names up in C")
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: time.sleep(1) or look_up(*a, **k))
    client, start = connect(server.url.replace("127.0.0.1", "localhost")), time.monotonic()
    for name in ("connect", "total"):
        with pytest.raises(sse.TransportError, match=f"{name} deadline of 0.1 s"):
            client.chat({}, timeouts=sse.Timeouts(**{name: 0.1}))
    stream = client.stream_chat({})
    threading.Timer(0.1, stream.stop).start()
    assert stream.read().status == "stopped"
    assert time.monotonic() - start < 0.9
    assert server.requests == []


def test_a_stop_needs_no_shutdown_to_wake_a_read(server, monkeypatch):
    """On Windows, shutting a socket wakes no reader, and there is no poll."""
    monkeypatch.setattr(socket.socket, "shutdown", lambda *_: None)
    monkeypatch.setattr("blade_sse._transport.sync_wire._RECV_CAN_WAIT", False)
    monkeypatch.delattr(select, "poll", raising=False)
    server.reply = STALLS
    with (
        sse.Client(server.url) as client,
        client.stream_chat({}, timeouts=sse.Timeouts(idle=5)) as stream,
    ):
        threading.Timer(0.1, stream.stop).start()
        start = time.monotonic()
        assert stream.read().status == "stopped"
        assert time.monotonic() - start < 1


@own_clients
def test_a_call_that_is_stopped_while_it_waits_for_a_connection_is_never_sent(connect, server):
    client = connect(own={"limits": connect.library.Limits(max_connections=1)})
    server.reply = STALLS
    with client.stream_chat({"call": "first"}):
        waiting = client.stream_chat({"call": "stopped"})
        threading.Timer(0.2, waiting.stop).start()
        assert waiting.read().status == "stopped"
        server.reply = Reply(DONE)
    assert client.chat({"call": "last"}).ok
    assert [request.json()["call"] for request in server.requests] == ["first", "last"]


@pytest.mark.parametrize("closed", ["client", "stream"])
def test_closing_from_another_task_drops_no_event(server, closed):
    async def read():
        client = sse.AsyncClient(server.url)
        async with client, client.stream_chat({}) as stream:
            pieces = []
            async for text in stream.aiter_text():
                pieces.append(text)
                await asyncio.create_task((client if closed == "client" else stream).aclose())
            return pieces, stream.result

    server.reply = Reply(b"".join(delta(content=text) for text in "abc"), end="stall")
    pieces, result = asyncio.run(read())
    assert (pieces, result.status, result.text) == (["a", "b", "c"], "stopped", "abc")


def test_a_stop_just_as_the_connection_is_made(server):
    def stop_after_connecting(frame, event, function):
        if event == "c_return" and frame.f_code.co_name == "connect":
            steps.append(function)
            if len(steps) == last_step:
                stream.stop()

    server.reply, last_step = STALLS, 0
    with sse.Client(server.url, timeouts=sse.Timeouts(idle=0.2)) as client:
        # A signal handler can run after any step, and the profiler's hook stands in for one.
        while True:
            stream, steps, last_step = client.stream_chat({}, check=False), [], last_step + 1
            sys.setprofile(stop_after_connecting)
            try:
                status = stream.read().status
            finally:
                sys.setprofile(None)
            if len(steps) < last_step:
                break
            assert status == "stopped"
    assert last_step > 3
