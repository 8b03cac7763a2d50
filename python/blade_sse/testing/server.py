"""The server. It writes raw HTTP/1.1, since no real server will break a reply on request."""

import asyncio
import contextlib
import io
import socket
import ssl
import struct
import threading
from collections.abc import Callable
from http.client import parse_headers, responses

from .script import Pause, Reply, Request, default_reply

_BATCH_SIZE = 64 << 10


class Server:
    """Serves on a free loopback port, from a thread of its own, inside a `with` block.

    `reply` is one `Reply` for every request, or a function that chooses. It can be changed while
    the server runs.
    """

    def __init__(
        self,
        reply: Reply | Callable[[Request], Reply] = default_reply,
        *,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.reply = reply
        self.requests: list[Request] = []
        #: How many connections were ever accepted.
        self.connections = 0
        self._tls = tls
        self._open: set[asyncio.WriteTransport] = set()
        self._errors: list[Exception] = []

    @property
    def open_connections(self) -> int:
        """How many connections are open now."""
        return len(self._open)

    def __enter__(self) -> "Server":
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.port: int = listener.getsockname()[1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        self._is_stopping = False
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(listener)], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopping = True
        # A last connection wakes the server. Cancelling its wait could lose one that just came.
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()
        self._thread.join()
        if self._errors:
            raise self._errors[0]

    async def _run(self, listener: socket.socket) -> None:
        serving: set[asyncio.Task[None]] = set()
        with listener:
            listener.setblocking(False)
            while not self._is_stopping:
                sock, _ = await asyncio.get_running_loop().sock_accept(listener)
                serving.add(task := asyncio.create_task(self._accept(sock)))
                task.add_done_callback(serving.discard)
        # Let every task start, so that it has its socket to close when it is cancelled.
        await asyncio.sleep(0)

    async def _accept(self, sock: socket.socket) -> None:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        with contextlib.suppress(OSError):
            transport, _ = await loop.connect_accepted_socket(lambda: protocol, sock, ssl=self._tls)
            await self._serve(reader, asyncio.StreamWriter(transport, protocol, reader, loop))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        transport = writer.transport
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connections += 1
        self._open.add(transport)
        answering = None
        # Reading goes on during a reply, to notice at once when the client hangs up.
        try:
            with contextlib.suppress(EOFError, OSError, asyncio.CancelledError):
                while True:
                    request = await _read_request(reader)
                    self.requests.append(request)
                    answering = asyncio.create_task(self._answer(request, writer))
        finally:
            if answering is not None:
                answering.cancel()
            transport.abort()
            self._open.discard(transport)
            # asyncio logs a reset that nobody has waited for.
            with contextlib.suppress(OSError, asyncio.CancelledError):
                await writer.wait_closed()

    async def _answer(self, request: Request, writer: asyncio.StreamWriter) -> None:
        try:
            await _send(
                self.reply if isinstance(self.reply, Reply) else self.reply(request), writer
            )
        except OSError:
            pass
        except Exception as error:
            self._errors.append(error)
            writer.transport.abort()


async def _read_request(reader: asyncio.StreamReader) -> Request:
    line, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
    method, path, _version = line.decode("latin-1").split(" ")
    headers = {name.lower(): value for name, value in parse_headers(io.BytesIO(rest)).items()}
    if "transfer-encoding" in headers:
        return Request(method, path, headers, await _read_chunks(reader))
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Request(method, path, headers, body)


async def _read_chunks(reader: asyncio.StreamReader) -> bytes:
    body = bytearray()
    while size := int((await reader.readuntil()).partition(b";")[0], 16):
        body += await reader.readexactly(size)
        await reader.readuntil()
    while (await reader.readuntil()).strip():
        pass  # A trailer.
    return bytes(body)


async def _send(reply: Reply, writer: asyncio.StreamWriter) -> None:
    await asyncio.sleep(reply.delay)
    has_body = reply.status not in (204, 304)
    if reply.end != "drop":
        headers = {"Content-Type": reply.content_type, "Transfer-Encoding": has_body and "chunked"}
        lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, '')}"]
        lines += [
            f"{name}: {value}" for name, value in {**headers, **reply.headers}.items() if value
        ]
        writer.write("\r\n".join([*lines, "", ""]).encode())
        await _send_body(reply, writer)

    if reply.end == "finish":
        writer.write(b"0\r\n\r\n" * has_body)
    elif reply.end in ("close", "drop"):
        writer.close()
    elif reply.end != "stall":
        # Let the client get what was sent: a reset discards what the kernel still holds.
        writer.transport.set_write_buffer_limits(0)
        await writer.drain()
        await asyncio.sleep(0.05)
        if reply.end == "garble":
            writer.write(b"not a chunk size\r\n")
        else:
            no_linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, no_linger
            )
            writer.transport.abort()


async def _send_body(reply: Reply, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    due = loop.time()
    batch = bytearray()
    for part in reply.parts():
        pause = part.seconds if isinstance(part, Pause) else reply.pace
        if isinstance(part, bytes):
            batch += b"%x\r\n%b\r\n" % (len(part), part)
        if pause or len(batch) >= _BATCH_SIZE:
            writer.write(bytes(batch))
            batch.clear()
            await writer.drain()
            due = due + pause if isinstance(part, bytes) else loop.time() + pause
            await asyncio.sleep(due - loop.time())
    writer.write(bytes(batch))
