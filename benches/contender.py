"""One client in a process of its own, so that two can be timed at the same moment.

It prints a line whenever it is ready for the next step, and takes that step on a line of input.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

from . import stacks
from .serve import allow_many_sockets, server_process, stream_of


@dataclass(frozen=True)
class Load:
    #: How many calls run at once, and how many each of those makes in turn.
    streams: int
    calls: int
    events: int
    live: bool


@dataclass(frozen=True)
class Contender:
    stack: str
    #: `asyncio`, `uvloop`, or `uvloop with aiofastnet`.
    loop: str = "asyncio"


def new_loop(name: str) -> asyncio.AbstractEventLoop:
    if name == "asyncio":
        return asyncio.new_event_loop()
    import aiofastnet
    import uvloop

    if name == "uvloop":
        return uvloop.new_event_loop()
    return aiofastnet.loop_factory(uvloop.new_event_loop)()


def race(contenders: list[Contender], load: Load, tls: bool, rounds: int) -> list[list[float]]:
    """Each round's microseconds of CPU per event, for each contender."""
    with server_process(tls) as (url, variables), contextlib.ExitStack() as stack:
        processes = []
        for contender in contenders:
            order = json.dumps([url, asdict(contender), asdict(load)])
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, order],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | variables,
                bufsize=0,
            )
            processes.append(stack.enter_context(process))
        figures = []
        for _ in range(2 + rounds):
            figures.append([float(process.stdout.readline()) for process in processes])
            for process in processes if len(figures) < 2 + rounds else ():
                process.stdin.write(b"\n")
    return figures[2:]


def _run_steps(run: Callable[[Load], list[str]], load: Load) -> None:
    stacks.free_a_large_block()
    print(0, flush=True)
    step = replace(load, events=20) if load.live else load
    while sys.stdin.readline():
        expected = [stream_of(step.events).text] * (step.streams * step.calls)
        start = time.process_time()
        texts = run(step)
        seconds = time.process_time() - start
        assert texts == expected
        print(seconds / len(texts) / step.events * 1e6, flush=True)
        step = load


def _body(load: Load) -> stacks.Body:
    return {"count": load.events, "live": load.live}


def _run_async(url: str, contender: Contender, load: Load) -> None:
    async def calls(step: Load) -> list[str]:
        texts = []
        for _ in range(step.calls):
            await read(_body(step), (parts := []).append)
            texts.append("".join(parts))
        return texts

    async def streams(step: Load) -> list[str]:
        each = await asyncio.gather(*(calls(step) for _ in range(step.streams)))
        return [text for texts in each for text in texts]

    loop, clients = new_loop(contender.loop), contextlib.AsyncExitStack()
    read = loop.run_until_complete(clients.enter_async_context(stacks.ASYNC[contender.stack](url)))
    _run_steps(lambda step: loop.run_until_complete(streams(step)), load)
    loop.run_until_complete(clients.aclose())
    loop.run_until_complete(loop.shutdown_asyncgens())


def _run_sync(url: str, contender: Contender, load: Load) -> None:
    def call(step: Load) -> str:
        read(_body(step), (parts := []).append)
        return "".join(parts)

    with stacks.SYNC[contender.stack](url) as read, ThreadPoolExecutor(load.streams) as pool:
        _run_steps(lambda step: list(pool.map(call, [step] * step.streams * step.calls)), load)


if __name__ == "__main__":
    allow_many_sockets()
    url, contender, load = json.loads(sys.argv[1])
    run = _run_sync if contender["stack"] in stacks.SYNC else _run_async
    run(url, Contender(**contender), Load(**load))
