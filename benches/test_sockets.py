"""Whole clients over loopback. Connecting and sending are timed; making the client is not."""

import asyncio
import contextlib
from functools import partial

import pytest

import blade_sse.httpx_sse
from tests.twin import load_fallback

from . import stacks
from .serve import server_process, stream_of

ASYNC = {
    "rust": stacks.ours,
    "fallback": partial(stacks.ours, sse=load_fallback()),
    "usual stack": stacks.usual,
    "hand-tuned stack": stacks.hand_tuned,
    "swapped import": partial(stacks.usual, module=blade_sse.httpx_sse),
}
SYNC = {
    "rust": stacks.ours_sync,
    "fallback": partial(stacks.ours_sync, sse=load_fallback()),
    "usual stack": stacks.usual_sync,
    "swapped import": partial(stacks.usual_sync, module=blade_sse.httpx_sse),
}
FLAT_OUT = 20_000


@pytest.fixture(scope="module")
def url():
    with server_process() as address:
        yield address


@pytest.mark.parametrize("contender", ASYNC)
@pytest.mark.parametrize(
    ("case", "streams", "body", "rounds"),
    [
        ("flat out", 1, {"count": FLAT_OUT}, 9),
        ("200 live streams of 150 events", 200, {"count": 150, "pace": 0.02}, 3),
        ("200 live streams of 500 events", 200, {"count": 500, "pace": 0.02}, 1),
    ],
)
def test_async(measure, url, case, streams, body, rounds, contender):
    async def read_one(read, number):
        # Real streams do not tick in step, and ones that did would share their wake-ups.
        await asyncio.sleep(body.get("pace", 0) * number / streams)
        parts = []
        await read(body, parts.append)
        return "".join(parts)

    async def read_all():
        return await asyncio.gather(*(read_one(read, number) for number in range(streams)))

    workload, clients = stream_of(body["count"]), contextlib.AsyncExitStack()
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        run = loop.run_until_complete
        read = run(clients.enter_async_context(ASYNC[contender](url)))
        try:
            measure(
                "async",
                case,
                contender,
                lambda: run(read_all()),
                events=streams * len(workload.events),
                expect=[workload.text] * streams,
                rounds=rounds,
            )
        finally:
            run(clients.aclose())
            run(loop.shutdown_asyncgens())


@pytest.mark.parametrize("contender", SYNC)
def test_sync(measure, url, contender):
    def read_one():
        parts = []
        read({"count": FLAT_OUT}, parts.append)
        return "".join(parts)

    workload = stream_of(FLAT_OUT)
    with SYNC[contender](url) as read:
        events = len(workload.events)
        measure(
            "sync", "flat out", contender, read_one, events=events, expect=workload.text, rounds=9
        )
