"""The local server in a process of its own, so that only the client's CPU is counted."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache

from blade_sse.testing import Reply, Request, Server

from . import workloads


@cache
def stream_of(count: int) -> workloads.Workload:
    return workloads.chat(count=count)


def _stamped(events: list[bytes]) -> Iterator[bytes]:
    """Replaces each text by the time at which it is sent."""
    head, _, rest = events[1].partition(b'"content":"')
    tail = rest[rest.index(b'"},"finish') :]
    yield events[0]
    for _ in events[1:-1]:
        yield b'%b"content":"%d%b' % (head, time.monotonic_ns(), tail)
    yield events[-1]


def _reply(request: Request) -> Reply:
    asked = request.json()
    events = stream_of(asked["count"]).events
    return Reply(_stamped(events) if asked.get("stamp") else events, pace=asked.get("pace", 0))


def allow_many_sockets() -> None:
    with contextlib.suppress(ImportError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192), hard))


@contextlib.contextmanager
def server_process() -> Iterator[str]:
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        yield process.stdout.readline().decode().strip()


if __name__ == "__main__":
    allow_many_sockets()
    with Server(_reply) as server:
        print(server.url, flush=True)
        sys.stdin.read()
