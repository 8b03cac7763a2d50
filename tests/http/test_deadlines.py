import asyncio
import socket
import sys
import time
from itertools import chain, repeat

import anyio
import httpx
import pytest

import blade_sse as sse
from benches.serve import allow_many_sockets
from blade_sse import Timeouts
from blade_sse.testing import Pause, Reply, chat_frames, frame, workspace_frames
from tests.http.conftest import default_engines, main_engines
from tests.servers import CHUNKED, chunks, raw_server, read_request
from tests.support import DONE, delta, eventually, run_python

TEXT = delta(content="a")
HEARTBEATS = b": hi\n\n" + frame("{}", "ping") + frame("ping") + frame({"event": "ping"})


def timed(call):
    start = time.monotonic()
    return call(), time.monotonic() - start


@main_engines
@pytest.mark.parametrize("method", ["iterate", "read"])
@pytest.mark.parametrize(
    ("name", "more", "pace"),
    [("idle", b"", 0), ("progress", HEARTBEATS, 0.02), ("total", TEXT, 0.02)],
    ids=["idle", "progress", "total"],
)
def test_a_deadline_mid_stream(connect, server, name, more, pace, method):
    server.reply = Reply(chain([TEXT], repeat(more, 500)), pace=pace, end="stall")
    with connect(timeouts=Timeouts(**{name: 0.25})).stream_chat({}, check=False) as stream:
        _, seconds = timed(stream.read if method == "read" else lambda: list(stream))
    assert 0.15 < seconds < 2
    assert (stream.result.status, stream.result.text[0]) == ("incomplete", "a")
    assert f"{name} deadline of 0.25 s" in stream.result.error.message
    assert eventually(lambda: server.open_connections == 0)


@main_engines
def test_a_flood_of_heartbeats_is_not_progress(client, server):
    server.reply = Reply(repeat(HEARTBEATS * 50))
    result = client.chat({}, check=False, timeouts=Timeouts(progress=0.2))
    assert "progress" in result.error.message


@main_engines
@pytest.mark.parametrize("name", ["idle", "progress", "total"])
def test_a_deadline_before_the_reply(client, server, name):
    server.reply = Reply(DONE, delay=20)
    with pytest.raises(sse.TransportError, match=f"{name} deadline"):
        client.chat({}, timeouts=Timeouts(**{name: 0.15}))
    assert eventually(lambda: server.open_connections == 0)


@main_engines
def test_the_connect_deadline(connect):
    # The TLS handshake is part of connecting, and this listener never answers one.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = connect(f"https://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(sse.TransportError, match="connect deadline"):
            client.chat({}, timeouts=Timeouts(connect=0.15))


@main_engines
def test_activity_and_a_slow_consumer_trip_no_deadline(connect, server):
    beats, thinking = [HEARTBEATS] * 4, [frame({"choices": []})] * 4
    server.reply = Reply([TEXT, *beats, TEXT, *thinking, *thinking, DONE], pace=0.1)
    client = connect(timeouts=Timeouts(idle=0.4, progress=0.8))
    assert client.chat({}).ok
    server.reply = Reply([TEXT, Pause(0.9), DONE])
    with client.stream_chat({}) as stream:
        next(iter(stream))
        time.sleep(1)
        assert stream.read().ok


@main_engines
@pytest.mark.parametrize(
    ("frames", "dialect"),
    [
        (chat_frames("a"), "bladex"),
        ([DONE, frame("[DONE]")], "openai"),
        (workspace_frames({}), None),
    ],
)
def test_a_server_that_holds_on_after_the_end(connect, server, frames, dialect):
    server.reply = Reply(
        chain(frames, repeat(HEARTBEATS, 5 if dialect else 999)), pace=0.01, end="stall"
    )
    client = connect(dialect=dialect or "bladex")
    with client.stream_chat({}) if dialect else client.stream_workspace("/", {}) as stream:
        result, seconds = timed(stream.read)
    assert result.ok
    assert seconds < 1.1
    assert eventually(lambda: server.open_connections == 0)


@main_engines
def test_what_comes_just_after_the_end_counts_even_for_a_slow_consumer(client, server):
    server.reply = Reply([DONE, Pause(0.05), TEXT, Pause(0.05), frame({"error": "late"})])
    assert client.chat({}, check=False).error.message == "late"
    with client.stream_chat({}, check=False) as stream:
        for _ in stream:
            time.sleep(0.2)
    assert stream.result.error.message == "late"
    assert server.connections == 1


@default_engines
def test_a_flow_is_read_to_its_end(client, server):
    final = frame({"executed": "SUCCESS", "runs": [{"nodeId": "n"}], "duration": 1})
    server.reply = Reply([final, Pause(0.8), frame({"error": "late"})])
    assert client.execute("a", {}, check=False).status == "failed"


def test_defaults_suit_slow_models_and_bad_values_are_refused():
    assert min(Timeouts().idle, Timeouts().progress) >= 600
    with pytest.raises(ValueError, match="positive"):
        Timeouts(idle=0)


@main_engines
@pytest.mark.parametrize("last", [TEXT, DONE], ids=["before the end", "after the end"])
def test_the_total_deadline_loses_nothing_that_came_in_time(client, server, last):
    server.reply = Reply([TEXT, Pause(0.05), TEXT, TEXT, last], end="stall")
    with client.stream_chat({}, check=False, timeouts=Timeouts(total=0.3)) as stream:
        next(iter(stream))
        time.sleep(0.5)
        result = stream.read()
    assert (result.text, result.ok) == (("aaa", True) if last is DONE else ("aaaa", False))
    assert result.ok or "total deadline" in result.error.message


@pytest.mark.parametrize("method", ["iterate", "read"])
@pytest.mark.parametrize(
    ("loop", "is_own"), [("asyncio", False), ("uvloop", False), ("asyncio", True), ("trio", True)]
)
def test_a_blocked_loop_trips_no_deadline_while_bytes_are_waiting(server, loop, is_own, method):
    async def block():
        for _ in range(2):
            await anyio.sleep(0.05)
            time.sleep(0.45)

    async def main():
        async with httpx.AsyncClient() as http, anyio.create_task_group() as group:
            await http.get(server.url)
            server.reply = Reply([TEXT, Pause(0.1)] * 10 + [DONE], delay=0.1)
            options = {"timeouts": Timeouts(idle=0.3), "http_client": http if is_own else None}
            async with sse.AsyncClient(server.url, **options) as client:
                group.start_soon(block)
                stream = client.stream_chat({})
                if method == "iterate":
                    assert [text async for text in stream.aiter_text()] == ["a"] * 10
                return await stream.read()

    pytest.importorskip(loop)
    options = {"use_uvloop": True} if loop == "uvloop" else {}
    assert anyio.run(main, backend=loop.replace("uvloop", "asyncio"), backend_options=options).ok


def test_a_blocked_loop_finds_the_bytes_of_every_stream():
    count, accepted = 1200, []

    async def main():
        async with sse.AsyncClient(url, timeouts=Timeouts(idle=5)) as client:
            streams = [client.stream_chat({}) for _ in range(count)]
            reading = asyncio.gather(*(stream.read() for stream in streams))
            while len(accepted) < count and not reading.done():
                accepted.append((await asyncio.get_running_loop().sock_accept(listener))[0])
            await asyncio.sleep(0.3)
            for sock in accepted:
                sock.send(CHUNKED + chunks(DONE, b""))
            time.sleep(5.2)
            return await reading

    allow_many_sockets()
    with socket.create_server(("127.0.0.1", 0), backlog=count) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            assert [result.status for result in asyncio.run(main())] == ["completed"] * count
        finally:
            for sock in accepted:
                sock.close()


def test_deadlines_in_a_greenlet(server):
    server.reply = Reply(b": hello\n\n", end="stall")
    code = """
from gevent import monkey, spawn
monkey.patch_all()
import sys, blade_sse as sse
client = sse.Client(sys.argv[1], timeouts=sse.Timeouts(idle=0.3))
print(spawn(client.stream_chat({}, check=False).read).get(timeout=10).error.message)
"""
    assert "the idle deadline of 0.3 s passed" in run_python(code, server.url)


def test_a_call_as_the_interpreter_exits(server):
    code = """
import atexit, sys, blade_sse as sse
client = sse.Client(sys.argv[1])
atexit.register(lambda: print(client.stream_chat({}).read().status))
"""
    assert run_python(code, server.url) == "completed"


@pytest.mark.parametrize("engine", ["sync-own-httpx"], indirect=True)
def test_the_consumers_time_is_left_out_on_our_transport_in_an_own_client(connect, server):
    server.reply = Reply([delta(content="a"), Pause(0.9), DONE])
    client = connect(own={"transport": sse.Transport()}, timeouts=sse.Timeouts(idle=0.5))
    with client.stream_chat({}) as stream:
        next(iter(stream))
        time.sleep(1.2)
        assert stream.read().ok


@main_engines
@pytest.mark.parametrize("name", ["idle", "progress"])
def test_the_time_before_the_first_read_is_the_callers_own(client, server, name):
    server.reply = Reply([Pause(0.6), TEXT, DONE])
    with client.stream_chat({}, timeouts=Timeouts(**{name: 0.4})) as stream:
        time.sleep(0.5)
        assert stream.read().text == "a"


@main_engines
def test_interim_replies_do_not_outlast_a_deadline(connect):
    def serve(sock):
        read_request(sock)
        end = time.monotonic() + 3
        while time.monotonic() < end:
            sock.sendall(b"HTTP/1.1 102 Processing\r\n\r\n" * 1000)

    with raw_server(serve) as url:
        start = time.monotonic()
        with pytest.raises(sse.TransportError, match="total deadline"):
            connect(url).chat({}, timeouts=Timeouts(total=0.2))
        assert time.monotonic() - start < 1.5


@main_engines
def test_a_huge_deadline_is_as_good_as_none(client):
    assert client.chat({}, timeouts=Timeouts(*[sys.maxsize] * 4)).ok
