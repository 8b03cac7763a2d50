"""A cheap server in a process of its own: `python -m benches.serve [CERTIFICATE]`.

It answers any POST with a chat of `count` events. If `live` is set, it sends one every 20 ms.
"""

import asyncio
import contextlib
import json
import re
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from itertools import count, cycle
from pathlib import Path

import trustme

from . import workloads

#: Live streams are spread over the milliseconds of this period, as real ones are not in step.
PERIOD_MS = 20
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_LAST_CHUNK = b"0\r\n\r\n"


@cache
def stream_of(count: int) -> workloads.Workload:
    """A chat of `count` events in all."""
    return workloads.chat(count=count - 2)


def _chunk(event: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(event), event)


@cache
def _chunks(count: int) -> list[bytes]:
    *chunks, last = map(_chunk, stream_of(count).events)
    return [*chunks, last + _LAST_CHUNK]


@cache
def _whole_reply(count: int) -> bytes:
    return b"".join([_HEAD, *_chunks(count)])


def _stamped(count: int) -> Iterator[bytes]:
    """The same stream, with each text replaced by the time at which it is sent."""
    head, _, rest = stream_of(count).events[1].partition(b'"content":"')
    tail = rest[rest.index(b'"},"finish') :]
    yield _chunks(count)[0]
    for _ in range(count - 2):
        yield _chunk(b'%b"content":"%d%b' % (head, time.monotonic_ns(), tail))
    yield _chunks(count)[-1]


Slot = dict[asyncio.Transport, Iterator[bytes]]
_slots: list[Slot] = [{} for _ in range(PERIOD_MS)]
_next_slot = cycle(_slots)


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport, self._request = transport, b""

    def data_received(self, data: bytes) -> None:
        self._request += data
        head, _, body = self._request.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not length or len(body) < int(length[1]):
            return
        self._request, asked = b"", json.loads(body)
        if not asked.get("live"):
            self._transport.write(_whole_reply(asked["count"]))
            return
        self._transport.write(_HEAD)
        chunks = _stamped(asked["count"]) if asked.get("stamp") else _chunks(asked["count"])
        next(_next_slot)[self._transport] = iter(chunks)


async def _serve(context: ssl.SSLContext | None) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(_Connection, "127.0.0.1", 0, ssl=context, backlog=8192)
    print(f"http{'s' * bool(context)}://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    parent_gone, start = loop.run_in_executor(None, sys.stdin.read), time.monotonic()
    for tick in count():
        if parent_gone.done():
            return
        slot = _slots[tick % PERIOD_MS]
        for transport, chunks in list(slot.items()):
            chunk = next(chunks)
            if transport.is_closing() or chunk.endswith(_LAST_CHUNK):
                del slot[transport]
            if not transport.is_closing():
                transport.write(chunk)
        await asyncio.sleep(start + tick / 1000 - time.monotonic())


def allow_many_sockets() -> None:
    with contextlib.suppress(ImportError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 16384), hard))


@contextlib.contextmanager
def server_process(tls: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Gives the URL, and the variables under which a client trusts the server."""
    with tempfile.TemporaryDirectory() as folder:
        authority, trusted, own = trustme.CA(), Path(folder, "ca.pem"), Path(folder, "server.pem")
        authority.cert_pem.write_to_path(trusted)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
        command = [sys.executable, "-m", __name__, *[str(own)] * tls]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            url = process.stdout.readline().decode().strip()
            yield url, {"SSL_CERT_FILE": str(trusted), "NO_PROXY": "*"}


if __name__ == "__main__":
    import aiofastnet
    import uvloop

    allow_many_sockets()
    tls = None
    if sys.argv[1:]:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(sys.argv[1])
    aiofastnet.loop_factory(uvloop.new_event_loop)().run_until_complete(_serve(tls))
