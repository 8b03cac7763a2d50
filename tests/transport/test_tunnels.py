"""The `network_stream` of a 101 or a CONNECT."""

import asyncio
import importlib
import queue
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import blade_sse as sse
from tests.servers import raw_server, read_head, server_tls, trust

SWITCHING = b"HTTP/1.1 101 Switching\r\nUpgrade: other\r\nConnection: upgrade\r\n\r\n"
UPGRADE = {"Upgrade": "other", "Connection": "upgrade"}


def core_of(library):
    return importlib.import_module(library.__name__.replace("httpx", "httpcore"))


@pytest.fixture
def open_tunnel(http):
    def open_to(url, method="GET"):
        request = http.build_request(method, url, headers=UPGRADE, timeout=0.3)
        tunnel = http.send(request, stream=True).extensions["network_stream"]
        return http.wrap(tunnel) if hasattr(http, "wrap") else tunnel

    return open_to


@pytest.mark.parametrize("method", ["GET", "CONNECT"])
def test_tls_inside_a_tunnel(open_tunnel, method):
    def serve(sock):
        read_head(sock)
        sock.sendall(SWITCHING if method == "GET" else b"HTTP/1.1 200 OK\r\n\r\n")
        with server_tls().wrap_socket(sock, server_side=True) as secure:
            secure.sendall(secure.recv(99).upper())
            secure.recv(1)

    with raw_server(serve) as url:
        tunnel = open_tunnel(url, method)
        tunnel.start_tls(trust(), "localhost", 5)
        tunnel.write(b"secret")
        assert [tunnel.read(4, 5), tunnel.read(4, 5)] == [b"SECR", b"ET"]
        tunnel.close()


def test_a_tunnel_outlasts_the_connect_timeout(open_tunnel):
    def serve(sock):
        read_head(sock)
        sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        time.sleep(0.5)
        sock.sendall(b"banner")

    with raw_server(serve) as url:
        assert open_tunnel(url, "CONNECT").read(99, 5) == b"banner"


def test_a_tunnel_raises_the_errors_of_the_clients_own_core(open_tunnel, library):
    def serve(sock):
        read_head(sock)
        sock.sendall(SWITCHING)
        sock.recv(1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    core = core_of(library)
    with raw_server(serve) as url:
        tunnel = open_tunnel(url)
        with pytest.raises(core.ReadTimeout):
            tunnel.read(99, 0.05)
        tunnel.write(b"x")
        with pytest.raises(core.ReadError):
            tunnel.read(99, 5)
        with pytest.raises(core.WriteError):
            tunnel.write(b"x")


def test_a_cancelled_read_loses_nothing():
    def serve(sock):
        read_head(sock)
        sock.sendall(SWITCHING)
        while data := sock.recv(1):
            sock.sendall(data)

    async def read_after_cancels(url):
        http = httpx.AsyncClient(transport=sse.AsyncTransport())
        async with http, http.stream("GET", url, headers=UPGRADE) as response:
            tunnel, received = response.extensions["network_stream"], []
            for turns in range(5):
                reading = asyncio.create_task(tunnel.read(1))
                await asyncio.sleep(0)
                await tunnel.write(b"%d" % turns)
                time.sleep(0.05)
                for _ in range(turns):
                    await asyncio.sleep(0)
                reading.cancel()
                await asyncio.wait([reading])
                received += [await tunnel.read(1, 2) if reading.cancelled() else await reading]
        return b"".join(received)

    with raw_server(serve) as url:
        assert asyncio.run(read_after_cancels(url)) == b"01234"


def test_what_was_written_arrives_although_the_tunnel_is_closed(open_tunnel, library):
    closed, received = threading.Event(), queue.SimpleQueue()

    def serve(sock):
        read_head(sock)
        sock.sendall(SWITCHING)
        closed.wait(20)
        received.put(sum(map(len, iter(lambda: sock.recv(1 << 20), b""))))

    with raw_server(serve) as url:
        tunnel, written = open_tunnel(url), 0
        with pytest.raises(core_of(library).WriteTimeout):
            while True:
                tunnel.write(bytes(8000), 0.2)
                written += 8000
        tunnel.close()
        closed.set()
        assert received.get(timeout=20) >= written


def test_one_thread_reads_a_tls_tunnel_while_another_writes_it():
    piece, count = bytes(range(250)) * 36, 20_000

    def serve(sock):
        read_head(sock)
        sock.sendall(SWITCHING)
        while data := sock.recv(1 << 16):
            sock.sendall(data)

    def write_all():
        for _ in range(count):
            tunnel.write(piece, 10)

    with (
        raw_server(serve, tls=True) as url,
        httpx.Client(transport=sse.Transport(verify=trust())) as http,
        http.stream("GET", url, headers=UPGRADE) as response,
        ThreadPoolExecutor(1) as pool,
    ):
        tunnel, left = response.extensions["network_stream"], len(piece) * count
        writing = pool.submit(write_all)
        while left and (data := tunnel.read(1 << 16, 10)):
            left -= len(data)
        assert (left, writing.result()) == (0, None)
