"""Many streams: at once, across threads, and with nothing left behind."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

import blade_sse as sse
from benches.serve import allow_many_sockets
from blade_sse.testing import Reply, chat_frames, frame
from tests.support import delta, eventually

TEXT = delta(content="a")
FATES = {
    "stopped": Reply(TEXT, end="stall"),
    "cancelled": Reply(TEXT, end="stall"),
    "failed": Reply(TEXT + frame({"error": "x"}), end="close"),
    "refused": Reply(status=500),
    "timed out": Reply(TEXT, end="stall"),
}
ONE_CONNECTION = httpx.Limits(max_connections=1)


@pytest.fixture
def no_leftovers(server):
    def leftovers():
        clients = [c for c in psutil.Process().net_connections() if c.raddr[1:] == (server.port,)]
        return len(clients), server.open_connections, threading.active_count()

    def reply(request):
        return FATES.get(request.json().get("fate")) or Reply(chat_frames("a"), end="close")

    server.reply, expected = reply, leftovers()
    return lambda: eventually(lambda: leftovers() == expected)


def start(client, fate):
    return client.stream_chat(
        {"fate": fate}, timeouts=sse.Timeouts(idle=0.01 if fate == "timed out" else 9)
    )


def assert_met_its_fate(fate, stream, raised):
    status, exception = {
        "stopped": ("stopped", type(None)),
        "cancelled": ("stopped", KeyboardInterrupt | asyncio.CancelledError),
        "failed": ("failed", sse.StreamError),
        "refused": ("incomplete", sse.APIError),
        # On a busy machine so short a deadline can pass before the reply begins.
        "timed out": ("incomplete", sse.StreamError | sse.TransportError),
    }[fate]
    assert (stream.result.status, isinstance(raised, exception)) == (status, True), raised
    assert fate != "timed out" or "deadline" in raised.message


@pytest.mark.parametrize("own", [False, True])
def test_a_thousand_bad_endings_leave_nothing(server, no_leftovers, own):
    with (
        httpx.Client(limits=ONE_CONNECTION) as http,
        sse.Client(server.url, http_client=http if own else None) as client,
    ):
        for fate in list(FATES) * 200:
            stream, raised = start(client, fate), None
            try:
                with stream:
                    for _ in stream:
                        if fate == "stopped":
                            stream.stop()
                        elif fate == "cancelled":
                            raise KeyboardInterrupt
            except (sse.Error, KeyboardInterrupt) as error:
                raised = error
            assert_met_its_fate(fate, stream, raised)
        assert client.chat({}).ok
        assert no_leftovers()


@pytest.mark.parametrize("own", [False, True])
def test_a_thousand_bad_async_endings_leave_nothing(server, no_leftovers, own):
    async def suffer(stream, fate):
        async with stream:
            async for _ in stream:
                if fate == "stopped":
                    stream.stop()
                elif fate == "cancelled":
                    asyncio.current_task().cancel()

    async def main():
        async with (
            httpx.AsyncClient(limits=ONE_CONNECTION) as http,
            sse.AsyncClient(server.url, http_client=http if own else None) as client,
        ):
            for fate in list(FATES) * 200:
                stream = start(client, fate)
                [raised] = await asyncio.gather(suffer(stream, fate), return_exceptions=True)
                assert_met_its_fate(fate, stream, raised)
            assert (await client.chat({})).ok
            await asyncio.sleep(0.1)
            assert len(asyncio.all_tasks()) == 1
            assert no_leftovers()

    asyncio.run(main())


def test_a_thousand_streams_at_once_with_no_options(server):
    allow_many_sockets()
    server.reply = Reply(TEXT, end="stall")

    async def main():
        async with sse.AsyncClient(server.url) as client:
            streams = [client.stream_chat({}) for _ in range(1000)]
            await asyncio.gather(*(stream.__aenter__() for stream in streams))
            assert [await anext(aiter(stream)) for stream in streams] == [sse.TextDelta("a")] * 1000
            assert server.open_connections == 1000
        assert {stream.result.status for stream in streams} == {"stopped"}

    asyncio.run(main())


def test_one_client_across_threads(server):
    server.reply = lambda request: Reply(chat_frames(request.json()["say"]), split=50)

    def call(number):
        with client.stream_chat({"say": f"call {number}"}) as stream:
            if number % 5:
                return "".join(stream.iter_text())
        return stream.result.status

    with sse.Client(server.url) as client, ThreadPoolExecutor(16) as pool:
        expected = [f"call {number}" if number % 5 else "stopped" for number in range(400)]
        assert list(pool.map(call, range(400))) == expected
