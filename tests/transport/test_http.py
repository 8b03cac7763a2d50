"""The transport as a general one: any method, upload and body, and each library's own errors."""

import asyncio
import gc
import gzip
import queue
import socket
import threading
import time
import traceback

import httpx
import openai
import pytest
import trio
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

import blade_sse as sse
from blade_sse.testing import Reply, Server
from tests.servers import (
    CHUNKED,
    chunks,
    free_port,
    raw_server,
    read_head,
    read_request,
    server_tls,
    trust,
    uvicorn_serving,
)
from tests.support import eventually

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
OK = b"HTTP/1.1 200 OK\r\n"
plain_and_tls = pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])


@pytest.fixture(scope="module")
def echo():
    async def respond(request):
        return Response(await request.body(), headers={"Method": request.method})

    with uvicorn_serving(Starlette(routes=[Route("/", respond, methods=METHODS)])) as url:
        yield url


def answering(reply, *, then_close=False, seen=None):
    def serve(sock):
        while True:
            read_request(sock)
            if seen is not None:
                seen.append(sock)
            sock.sendall(reply)
            if then_close:
                return

    return serve


def test_every_method_and_kind_of_upload(http, open_http, echo):
    large = bytes(range(256)) * 20_000

    async def async_pieces():
        for piece in (b"a", b"", large):
            yield piece

    for method in METHODS:
        response = http.request(method, echo, content=b"small")
        assert (response.headers["method"], response.content) == (method, b"small")
    assert http.put(echo, content=large).content == large
    pieces = async_pieces() if open_http.is_async else iter([b"a", b"", large])
    assert http.post(echo, content=pieces).content == b"a" + large
    assert b"\r\n\r\nfile\r\n" in http.post(echo, files={"f": b"file"}).content
    assert http.get(echo).http_version == "HTTP/1.1"


@plain_and_tls
@pytest.mark.parametrize(
    ("method", "reply", "content", "connections"),
    [
        ("GET", OK + b"Content-Length: 4\r\n\r\na\n\nb", b"a\n\nb", 1),
        ("GET", OK + b"Content-Length: 0\r\n\r\n", b"", 1),
        ("GET", CHUNKED + chunks(b"a\r\n\r\n", b"b") + b"0\r\nCost: 1\r\n\r\n", b"a\r\n\r\nb", 1),
        ("GET", b"HTTP/1.1 103 Hints\r\n\r\n" + CHUNKED + chunks(b"a", b""), b"a", 1),
        ("GET", CHUNKED.replace(b"\r", b"") + chunks(b"a", b""), b"a", 1),
        ("HEAD", CHUNKED, b"", 1),
        ("GET", CHUNKED.replace(b"200", b"304"), b"", 1),
        ("GET", CHUNKED[:-2] + b"Connection: close\r\n\r\n" + chunks(b"a", b""), b"a", 2),
        ("GET", OK + b"Connection: x, Close\r\nContent-Length: 1\r\n\r\na", b"a", 2),
        ("GET", b"HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\na", b"a", 2),
        ("GET", b"HTTP/1.0 200 OK\r\n\r\nto the close", b"to the close", 2),
        (
            "GET",
            CHUNKED[:-2] + b"Content-Encoding: gzip\r\n\r\n" + chunks(gzip.compress(b"z"), b""),
            b"z",
            1,
        ),
        # What follows a reply's end must not be taken for the next request's answer.
        ("GET", OK + b"Content-Length: 1\r\n\r\na" + OK + b"Content-Length: 0\r\n\r\n", b"a", 2),
        ("GET", CHUNKED + chunks(b"a", b"") + OK + b"Content-Length: 0\r\n\r\n", b"a", 2),
    ],
    ids=range(14),
)
def test_every_kind_of_body(http, tls, method, reply, content, connections):
    seen = []
    with raw_server(answering(reply, then_close=b"the close" in reply, seen=seen), tls) as url:
        assert [http.request(method, url).content for _ in range(2)] == [content] * 2
    assert len(set(seen)) == connections


def test_a_reply_that_comes_a_byte_at_a_time(http):
    def serve(sock):
        read_request(sock)
        for byte in CHUNKED + chunks(b"ab", b"c", b""):
            sock.sendall(bytes([byte]))
            time.sleep(0.0005)

    with raw_server(serve) as url:
        assert http.get(url).content == b"abc"


@plain_and_tls
@pytest.mark.parametrize(
    "reply",
    [
        CHUNKED + chunks(b"text") + b"zz\r\n",
        CHUNKED + chunks(b"text"),
        b"HTTP/1.1 103 Hints\r\n\r\n" + CHUNKED + chunks(b"text") + b"\r\n\r\n",
        CHUNKED + chunks(b"text") + b"1;" + b"x" * 200_000,
        OK + b"Content-Length: 9\r\n\r\ntext",
    ],
    ids=range(5),
)
def test_bytes_before_a_break_are_delivered(http, library, tls, reply):
    pieces = []
    with raw_server(answering(reply, then_close=True), tls) as url, http.stream("GET", url) as got:
        time.sleep(0.02)
        with pytest.raises(library.RemoteProtocolError):
            pieces.extend(got.iter_bytes())
    assert b"".join(pieces) == b"text"


@pytest.mark.parametrize("size", [600_000, 3_000_000])
def test_a_slow_consumer_gets_the_tail_of_a_tls_reply(http, size):
    def serve(sock):
        read_request(sock)
        sock.sendall(CHUNKED + chunks(*[b"x" * 1000] * (size // 1000), b""))
        sock.unwrap()

    with raw_server(serve, tls=True) as url, http.stream("GET", url) as response:
        time.sleep(0.1)
        assert sum(time.sleep(0.001) or len(piece) for piece in response.iter_bytes()) == size


def test_each_timeout_is_the_librarys_own(open_http, library, server):
    http = open_http(timeout=0.1)
    for server.reply in (Reply(delay=9), Reply(b"a", end="stall")):
        with pytest.raises(library.ReadTimeout, match="timed out"):
            http.get(server.url)
    assert eventually(lambda: server.open_connections == 0)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        with pytest.raises(library.ConnectTimeout):
            http.get(f"https://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(library.WriteTimeout):
            http.post(f"http://127.0.0.1:{deaf.getsockname()[1]}", content=bytes(40 << 20))


def test_the_read_timeout_starts_again_with_each_read(open_http, server):
    server.reply = Reply([b"a"] * 25, pace=0.04)
    assert open_http(timeout=0.5).get(server.url).content == b"a" * 25


def test_each_error_is_the_librarys_own(open_http, library, server):
    http = open_http(verify=True)
    with pytest.raises(library.ConnectError, match=r"\w"):
        http.get(f"http://127.0.0.1:{free_port()}")
    with Server(tls=server_tls()) as untrusted, pytest.raises(library.ConnectError, match="VERIFY"):
        http.get(untrusted.url)
    with raw_server(lambda _: None) as url, pytest.raises(library.ConnectError, match=r"\w"):
        http.get(url.replace("http", "https"))
    with pytest.raises(library.UnsupportedProtocol):
        http.get("ftp://127.0.0.1/")
    server.reply = Reply(b"a", end="reset")
    with pytest.raises(library.ReadError, match="reset"):
        http.get(server.url)


def test_a_bad_header_is_not_quoted(http, library, server):
    key = "sk-4f9c2a7e"
    with pytest.raises(library.LocalProtocolError, match="line break") as caught:
        http.get(server.url, headers={"Authorization": f"Bearer {key}\n"})
    assert key not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "GET"])
def test_nothing_is_sent_twice_on_a_dropped_connection(http, library, server, method):
    http.get(server.url)
    server.reply = Reply(end="drop")
    with pytest.raises(library.RemoteProtocolError):
        http.request(method, server.url)
    assert (len(server.requests), server.connections) == (2, 1)


def test_leaving_a_response_early_closes_its_connection(http, server):
    server.reply = Reply(b"a", end="stall")
    with http.stream("GET", server.url) as response:
        assert next(response.iter_bytes()) == b"a"
    assert eventually(lambda: server.open_connections == 0)


def test_the_openai_sdk(server):
    httpx2 = pytest.importorskip("httpx2")
    asked = {"model": "m", "messages": [], "stream": True}
    settings = {"base_url": server.url, "api_key": "key"}

    def text(received):
        return "".join(chunk.choices[0].delta.content for chunk in received if chunk.choices)

    async def ask():
        http = httpx2.AsyncClient(transport=sse.AsyncTransport())
        async with openai.AsyncOpenAI(**settings, http_client=http) as client:
            return [chunk async for chunk in await client.chat.completions.create(**asked)]

    http = httpx2.Client(transport=sse.Transport())
    with openai.OpenAI(**settings, http_client=http) as client:
        assert text(client.chat.completions.create(**asked)) == "Hello, 世界!"
    assert text(asyncio.run(ask())) == "Hello, 世界!"


def test_trio_is_told_what_to_do(server):
    with pytest.raises(RuntimeError, match="needs asyncio"):
        trio.run(httpx.AsyncClient(transport=sse.AsyncTransport()).get, server.url)


def test_a_streamed_upload_that_a_hook_has_read_into_memory(http, library, echo):
    request = library.Request("POST", echo, content=iter([b"a", b"b"]))
    request.read()
    request.extensions["timeout"] = {"read": 2}
    assert http.send(request).content == b"ab"


@plain_and_tls
def test_an_upload_that_is_refused_early(http, tls):
    def serve(sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        read_head(sock)
        sock.sendall(b"HTTP/1.1 413 No\r\nContent-Length: 3\r\nConnection: close\r\n\r\nbig")

    with raw_server(serve, tls) as url:
        replies = [http.post(url, content=bytes(8 << 20)) for _ in range(6)]
    assert [(reply.status_code, reply.content) for reply in replies] == [(413, b"big")] * 6


@pytest.mark.parametrize("kind", [sse.Transport, sse.AsyncTransport])
def test_a_bad_verify(kind):
    with pytest.raises(TypeError, match="verify"):
        kind(verify=0)


def test_a_server_that_half_closes_on_an_upload_and_then_reads_it(http, caplog):
    def serve(sock):
        time.sleep(0.1)
        sock.sendall(b"HTTP/1.1 413 No\r\nContent-Length: 2\r\n\r\nno")
        sock.shutdown(socket.SHUT_WR)
        time.sleep(0.05)
        while sock.recv(1 << 20):
            pass

    with raw_server(serve) as url, http.stream("POST", url, content=b"y" * 20_000_000) as got:
        time.sleep(0.2)
        assert (got.status_code, b"".join(got.iter_bytes())) == (413, b"no")
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_flood_after_the_last_chunk_is_not_read(http):
    sent = []

    def serve(sock):
        read_request(sock)
        sock.sendall(CHUNKED + chunks(b"a", b""))
        while True:
            sent.append(sock.send(b"x" * 65536))

    with raw_server(serve) as url, http.stream("GET", url) as got:
        time.sleep(0.3)
        assert b"".join(got.iter_bytes()) == b"a"
    assert sum(sent) < 32 << 20


@pytest.mark.parametrize("half_closes", [False, True])
def test_an_upload_that_is_accepted_early_arrives_whole(http, half_closes):
    size, received = 12_000_000, queue.SimpleQueue()

    def serve(sock):
        read_head(sock)
        sock.sendall(b"HTTP/1.1 202 Accepted\r\nConnection: close\r\nContent-Length: 13\r\n\r\n")
        sock.sendall(b"\nHTTP/1.1 404")
        if half_closes:
            sock.shutdown(socket.SHUT_WR)
        pieces = iter(lambda: time.sleep(0.001) or sock.recv(1 << 16), b"")
        received.put(sum(map(len, pieces)))

    with raw_server(serve) as url:
        assert http.post(url, content=bytes(size)).status_code == 202
        assert received.get(timeout=20) == size


def test_the_addresses_outlast_the_servers_close(http):
    def serve(sock):
        read_request(sock)
        sock.sendall(CHUNKED + chunks(b"a", b""))

    with raw_server(serve) as url, http.stream("GET", url) as response:
        time.sleep(0.1)
        network = response.extensions["network_stream"]
        assert "http://{}:{}".format(*network.get_extra_info("server_addr")) == url
        assert network.get_extra_info("client_addr")[0] == "127.0.0.1"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_cancel_at_any_step_of_connecting_leaves_no_socket(server, loop, host):
    async def cancel_after(turns):
        async with httpx.AsyncClient(transport=sse.AsyncTransport(verify=trust())) as http:
            call = asyncio.create_task(http.get(server.url.replace("127.0.0.1", host)))
            for _ in range(turns):
                time.sleep(0.002)
                await asyncio.sleep(0)
            call.cancel()
            await asyncio.wait([call])

    server.reply, run = Reply(delay=9), pytest.importorskip(loop).run
    gc.disable()
    try:
        for turns in range(25):
            run(cancel_after(turns))
        assert eventually(lambda: server.open_connections == 0)
    finally:
        gc.enable()
    assert 0 < len(server.requests) < server.connections


@plain_and_tls
@pytest.mark.parametrize("half_closes", [False, True])
@pytest.mark.parametrize(
    "before", [b"", b"HTTP/1.1 103 Hints\r\nLink: <a>\r\n\r\n"], ids=["", "103"]
)
@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 3\r\n\r\nbig",
        b"Transfer-Encoding: chunked\r\n\r\n3\r\nbig\r\n0\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n3\r\nbig\r\n00;a=b\r\nX-T: 1\r\n\r\n",
    ],
    ids=["sized", "chunked", "trailer"],
)
def test_a_refusal_ends_an_upload_that_nobody_reads(http, tls, half_closes, before, rest):
    answered = threading.Event()

    def serve(sock):
        read_head(sock)
        time.sleep(0.1)
        sock.sendall(before + b"HTTP/1.1 413 No\r\n" + rest)
        if half_closes:
            socket.socket.shutdown(sock, socket.SHUT_WR)
        answered.wait(20)

    with raw_server(serve, tls) as url:
        reply = http.post(url, content=bytes(20_000_000))
        answered.set()
    assert (reply.status_code, reply.content) == (413, b"big")


@plain_and_tls
@pytest.mark.parametrize(
    ("start", "end"),
    [
        (b"Content-Length: 3\r\n\r\nb", b"ad"),
        (b"Transfer-Encoding: chunked\r\n\r\n3\r\nbad\r\n", b"0\r\n\r\n"),
    ],
    ids=["sized", "chunked"],
)
def test_an_upload_goes_on_if_its_refusal_waits_for_it(http, tls, start, end):
    def serve(sock):
        read_head(sock)
        sock.sendall(b"HTTP/1.1 401 No\r\n" + start)
        time.sleep(0.2)
        while (data := sock.recv(1 << 20)) and not data.endswith(b"!"):
            pass
        sock.sendall(end)

    with raw_server(serve, tls) as url:
        reply = http.post(url, content=bytes(20_000_000) + b"!")
    assert (reply.status_code, reply.content) == (401, b"bad")


@pytest.mark.parametrize(
    "reply",
    [
        CHUNKED + chunks(b"a"),
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na",
        b"HTTP/1.1 200 OK\r\n\r\na",
    ],
    ids=["chunks", "length", "until close"],
)
def test_a_response_that_is_closed_while_it_is_read_raises_read_error(http, library, reply):
    def serve(sock):
        read_request(sock)
        sock.sendall(reply)
        sock.recv(1)

    with raw_server(serve) as url, http.stream("POST", url) as response:
        pieces = response.iter_raw()
        assert next(pieces) == b"a"
        response.close()
        with pytest.raises(library.ReadError):
            next(pieces)
