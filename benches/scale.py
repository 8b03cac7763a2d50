"""Delay and memory with many live streams: `python -m benches.scale URL STACK COUNT`."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from array import array

import psutil

from . import stacks
from .serve import PERIOD_MS, allow_many_sockets, server_process

STACKS = ["AsyncClient", "hand-tuned stack"]
MAX_DELAY_MS = 20
EVENTS = 250
#: Streams open one after another over this time, as they would in a server.
RAMP_SECONDS = 2


async def measure(url: str, stack: str, streams: int) -> dict[str, float]:
    # The first and last event of a stream have no text.
    process, delays = psutil.Process(), array("q", bytes(8 * streams * (EVENTS - 2)))
    opened = taken = 0
    # The figures cover the time from when the last stream opens until the first one ends.
    marks: list[tuple[float, int, int]] = []

    def mark() -> None:
        marks.append((time.monotonic(), taken, process.memory_info().rss))

    async def read_one(number: int) -> None:
        is_open = False

        def take(stamp: str) -> None:
            nonlocal is_open, opened, taken
            delays[taken] = time.monotonic_ns() - int(stamp)
            taken += 1
            if not is_open:
                is_open, opened = True, opened + 1
                if opened == streams:
                    mark()

        await asyncio.sleep(RAMP_SECONDS * number / streams)
        await read({"count": EVENTS, "live": True, "stamp": True}, take)
        if len(marks) == 1:
            mark()

    async with stacks.ASYNC[stack](url) as read:
        await read({"count": 5}, len)
        before = process.memory_info().rss
        await asyncio.gather(*map(read_one, range(streams)))
    assert taken == len(delays)
    (start, first, resident), (end, last, _) = marks
    return {
        "streams": streams,
        "share_of_events": (last - first) / (end - start) / (streams * 1000 / PERIOD_MS),
        "p99_ms": statistics.quantiles(delays[first:last], n=100)[98] / 1e6,
        "kib_per_stream": (resident - before) / streams / 1024,
    }


def most_streams(stack: str, tls: bool) -> dict[str, float]:
    """The figures of the largest number of streams, to the nearest 100, that arrive in time."""
    held, too_many, best = 0, 3200, {}
    with server_process(tls) as (url, variables):
        while too_many - held > 100:
            streams = (held + too_many) // 2
            command = [sys.executable, "-m", __name__, url, stack, str(streams)]
            found = json.loads(subprocess.check_output(command, env=os.environ | variables))
            # A server that falls behind stamps its events late, which would hide their delay.
            if found["p99_ms"] < MAX_DELAY_MS and found["share_of_events"] > 0.98:
                held, best = streams, found
            else:
                too_many = streams
    return best


if __name__ == "__main__":
    allow_many_sockets()
    stacks.free_a_large_block()
    print(json.dumps(asyncio.run(measure(sys.argv[1], sys.argv[2], int(sys.argv[3])))))
