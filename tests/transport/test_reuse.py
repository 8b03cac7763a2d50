"""When a connection is used again, and when it must not be."""

import asyncio
import gc
import os
import select
import sys
import time
from contextlib import closing

import httpx
import pytest

import blade_sse as sse
from blade_sse.testing import Reply
from tests.servers import CHUNKED, chunks, raw_server, read_request, trust
from tests.support import eventually

REPLY = CHUNKED[:-2] + b"Keep-Alive: timeout=5\r\n\r\n" + chunks(b"a", b"")


@pytest.mark.parametrize("tls", [False, True])
def test_a_server_that_closes_just_after_each_stream(http, tls):
    def serve(sock):
        read_request(sock)
        sock.sendall(REPLY)
        time.sleep(0.005)

    with raw_server(serve, tls) as url:
        assert [http.post(url, content=b"q").content for _ in range(12)] == [b"a"] * 12


def test_a_server_that_keeps_connections_costs_one_rest(http, server):
    start = time.monotonic()
    assert all(http.post(server.url).is_success for _ in range(30))
    assert server.connections == 1
    assert time.monotonic() - start < 1.5


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_close_that_a_busy_loop_has_not_seen(loop, tls):
    def serve(sock):
        while True:
            read_request(sock)
            sock.sendall(REPLY)
            if not select.select([sock], [], [], 0.25)[0]:
                return

    async def main():
        async with httpx.AsyncClient(transport=sse.AsyncTransport(trust())) as http:
            for pause in (0, 0, 0.4, 0):
                time.sleep(pause)
                assert (await http.post(url)).content == b"a"

    with raw_server(serve, tls) as url:
        pytest.importorskip(loop).run(main())


def test_a_request_that_asks_for_a_close(http):
    seen = set()

    def serve(sock):
        while True:
            read_request(sock)
            seen.add(sock)
            sock.sendall(REPLY)

    with raw_server(serve) as url:
        assert all(http.get(url, headers={"Connection": "close"}).is_success for _ in range(2))
    assert len(seen) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has epoll")
def test_a_loops_connections_share_one_epoll_that_goes_with_the_last(server):
    def epolls():
        return sum("eventpoll" in os.path.realpath(each) for each in os.scandir("/proc/self/fd"))

    async def main():
        counts = [epolls()]
        async with sse.AsyncClient(server.url) as one, sse.AsyncClient(server.url) as other:
            assert all(r.ok for r in await asyncio.gather(one.chat({}), other.chat({})))
            counts.append(epolls())
        return [count - counts[0] for count in (*counts, epolls())]

    gc.collect()
    assert asyncio.run(main()) == [0, 1, 0]


def test_idle_connections_expire(http, server, monkeypatch):
    monkeypatch.setattr("blade_sse._transport.pool.LONGEST_IDLE", 0.05)
    http.get(server.url)
    time.sleep(0.1)
    http.get(server.url)
    assert server.connections == 2
    assert eventually(lambda: server.open_connections == 1)


def test_a_loop_takes_its_connections_with_it(server):
    http = httpx.AsyncClient(transport=sse.AsyncTransport())
    for _ in range(2):
        assert asyncio.run(http.get(server.url)).is_success
        assert eventually(lambda: server.open_connections == 0)


def test_a_call_too_urgent_for_the_rest_opens_a_connection(server, monkeypatch):
    monkeypatch.setattr("blade_sse._transport.pool.REST", 3)
    with sse.Client(server.url, timeouts=sse.Timeouts(total=2)) as client:
        assert [client.stream_chat({}).read().status for _ in range(2)] == ["completed"] * 2
    assert server.connections == 2


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_response_outlives_its_client(server, loop):
    async def open_response():
        http = httpx.AsyncClient(transport=sse.AsyncTransport())
        return await http.send(http.build_request("GET", server.url), stream=True)

    async def relay():
        response = await open_response()
        gc.collect()
        body = await response.aread()
        del response
        gc.collect()
        return body, await asyncio.to_thread(eventually, lambda: server.open_connections == 0)

    server.reply = Reply([b"a", b"b", b"c"], pace=0.02)
    assert pytest.importorskip(loop).run(relay()) == (b"abc", True)


def test_closing_reaches_the_connections_of_a_loop_that_is_at_rest(server):
    http = httpx.AsyncClient(transport=sse.AsyncTransport())
    with closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(http.get(server.url))
        asyncio.run(http.aclose())
        loop.run_until_complete(asyncio.sleep(0.01))
        assert eventually(lambda: server.open_connections == 0)
        loop.run_until_complete(loop.shutdown_asyncgens())
