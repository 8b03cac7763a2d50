"""A forked child has copies of its parent's sockets, and neither may suffer for it."""

import os

import pytest

from blade_sse.testing import Reply, chat_frames
from tests.support import DONE, delta, run_python

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

STALLS = Reply(delta(content="a"), end="stall")

FORKING = """
import asyncio, multiprocessing, sys
import blade_sse as sse

client, async_client = sse.Client(sys.argv[1]), sse.AsyncClient(sys.argv[1])
loop = asyncio.new_event_loop()

def ask(say):
    mine = [client.chat({"say": say}).text, asyncio.run(async_client.chat({"say": say})).text]
    return mine == [say, say]

def time_out(_):
    result = client.chat({"fate": "timed out"}, check=False, timeouts=sse.Timeouts(idle=0.1))
    client.close()
    return "idle deadline" in result.error.message

def in_parent(say):
    mine = [client.chat({"say": say}), loop.run_until_complete(async_client.chat({"say": say}))]
    return [result.text for result in mine] == [say, say]

assert in_parent("a") and in_parent("b")
with client.stream_chat({"say": "held"}) as held:
    assert in_parent("c")
    with multiprocessing.get_context("fork").Pool(4) as pool:
        print(sum(pool.map(ask, [f"call {n}" for n in range(48)], 1)), pool.map(time_out, [0]))
    print(held.read().text, in_parent("d"))
"""


def test_a_forked_child_uses_its_own_connections(server):
    def reply(request):
        asked = request.json()
        pace = 0.2 if asked.get("say") == "held" else 0.001
        return STALLS if "fate" in asked else Reply(chat_frames(asked["say"]), pace=pace)

    server.reply = reply
    assert run_python(FORKING, server.url).split() == ["48", "[True]", "held", "True"]


CLIENTS = """
import asyncio, os, sys, time
import httpx
import blade_sse as sse

url, loop_name, is_own = sys.argv[1], sys.argv[2], sys.argv[3] == "own"

def in_child(work):
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    return child

def async_client():
    return sse.AsyncClient(url, http_client=httpx.AsyncClient() if is_own else None)

def run(main):
    __import__(loop_name).run(main())
"""

CHILD_MEDDLES = """
def report(read):
    try:
        read()
    except sse.StreamError as error:
        print(error, flush=True)

async def main():
    async with async_client() as client, client.stream_chat({}) as stream:
        def meddle():
            report(lambda: asyncio.run(stream.read()))
            asyncio.run(client.aclose())
        await asyncio.to_thread(lambda: os.waitpid(in_child(meddle), 0))
        print((await stream.read()).text)

if loop_name == "sync":
    client = sse.Client(url, http_client=httpx.Client() if is_own else None)
    with client.stream_chat({}) as stream:
        os.waitpid(in_child(lambda: (report(stream.read), client.close())), 0)
        print(stream.read().text)
else:
    run(main)
"""


@pytest.mark.parametrize("http", ["default", "own"])
@pytest.mark.parametrize("loop", ["sync", "asyncio"])
def test_a_child_can_neither_read_nor_end_its_parents_stream(server, loop, http):
    server.reply = Reply(chat_frames("abcdef"), pace=0.05)
    refusal, text = run_python(CLIENTS + CHILD_MEDDLES, server.url, loop, http).splitlines()
    assert "open at a fork" in refusal
    assert text == "abcdef"


CHILD_READS_ON = """
parent, saved = os.getpid(), sys.argv[4]
client = sse.Client(url, "sk-0123456789", http_client=httpx.Client() if is_own else None)
with client.stream_chat({}, save_to=saved, check=False) as stream:
    for text in stream.iter_text():
        if text == "a" and (child := os.fork()):
            os.waitpid(child, 0)
print(stream.result.status, stream.result.text)
"""


@pytest.mark.parametrize("http", ["default", "own"])
def test_a_child_that_goes_on_with_the_loop_takes_nothing_from_its_parent(server, http, tmp_path):
    # The first part ends in what could be the start of the key, which is not saved at once.
    start, end = delta(content="sir").split(b"r", 1)
    parts = [delta(content="a") + start, b"r" + end, DONE]
    server.reply, saved = Reply(parts, pace=0.1), tmp_path / "saved"
    printed = run_python(CLIENTS + CHILD_READS_ON, server.url, "sync", http, saved)
    assert printed.splitlines() == ["incomplete a", "completed asir"]
    assert saved.read_bytes() == b"".join(parts)


PARENT_STOPS = """
async def main():
    async with async_client().stream_chat({}) as stream:
        child = in_child(lambda: time.sleep(30))
        stream.stop()
    await asyncio.sleep(0.2)
    print(sse.Client(url).request("GET", "/open"))
    os.kill(child, 9)

run(main)
"""


@pytest.mark.parametrize("http", ["default", "own"])
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_stop_reaches_the_server_although_a_child_has_the_socket(server, loop, http):
    pytest.importorskip(loop)
    server.reply = lambda r: Reply.json(server.open_connections) if r.path == "/open" else STALLS
    assert run_python(CLIENTS + PARENT_STOPS, server.url, loop, http) == "1"
