"""CPU, delay and memory with many live streams: `python -m benches.scale URL STACK COUNT`."""

import asyncio
import json
import statistics
import sys
import time
from array import array

import psutil

from . import stacks
from .serve import allow_many_sockets

STACKS = {"blade-sse": stacks.ours, "hand-tuned": stacks.hand_tuned, "usual": stacks.usual}
RATE = 50
EVENTS = 400


async def measure(url: str, stack: str, streams: int) -> dict[str, float]:
    process, delays = psutil.Process(), array("q", bytes(8 * streams * EVENTS))
    opened = taken = 0
    # The figures cover the time from when the last stream opens until the first one ends.
    marks: list[tuple[float, float, int, int]] = []

    def mark() -> None:
        marks.append((time.monotonic(), time.process_time(), taken, process.memory_info().rss))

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

        await asyncio.sleep(number / streams)
        await read({"count": EVENTS, "pace": 1 / RATE, "stamp": True}, take)
        if len(marks) == 1:
            mark()

    async with STACKS[stack](url) as read:
        await read({"count": 5}, len)
        before = process.memory_info().rss
        await asyncio.gather(*map(read_one, range(streams)))
    assert taken == streams * EVENTS
    (start, cpu_start, first, resident), (end, cpu_end, last, _) = marks
    percentiles = statistics.quantiles(delays[first:last], n=100)
    return {
        "rate": (last - first) / (end - start),
        "streams_per_core": (last - first) / (cpu_end - cpu_start) / RATE,
        "median_ms": percentiles[49] / 1e6,
        "p99_ms": percentiles[98] / 1e6,
        "kib_per_stream": (resident - before) / streams / 1024,
    }


if __name__ == "__main__":
    allow_many_sockets()
    print(json.dumps(asyncio.run(measure(sys.argv[1], sys.argv[2], int(sys.argv[3])))))
