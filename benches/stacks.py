"""Whole clients. Each yields a function that makes a call and passes on each piece of text."""

import contextlib
import http.client
import json
import queue
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any

import aiohttp
import httpx
import httpx2
import openai

import blade_sse as sse
from blade_sse.httpx_sse import aconnect_sse

from . import peers

Take = Callable[[str], object]
Body = dict[str, Any]
Read = Callable[[Body, Take], None]
AsyncRead = Callable[[Body, Take], Awaitable[None]]
PATH = "/v1/chat/completions"
KEY = "sk-4f9c2a7e1b8d4c6fa3e5907d12b6c8e4"
HEADERS = {"Authorization": f"Bearer {KEY}"}


def free_a_large_block() -> None:
    """Until one has been freed, glibc maps and unmaps each of asyncio's read buffers."""
    bytearray(8 << 20)


@contextlib.asynccontextmanager
async def each_event(url: str) -> AsyncIterator[AsyncRead]:
    async def read(body: Body, take: Take) -> None:
        async with client.stream_chat(body) as stream:
            async for event in stream:
                if isinstance(event, sse.TextDelta):
                    take(event.text)

    async with sse.AsyncClient(url, KEY) as client:
        yield read


@contextlib.asynccontextmanager
async def only_the_result(url: str) -> AsyncIterator[AsyncRead]:
    async def read(body: Body, take: Take) -> None:
        take((await client.stream_chat(body).read()).text)

    async with sse.AsyncClient(url, KEY) as client:
        yield read


@contextlib.asynccontextmanager
async def hand_tuned(url: str) -> AsyncIterator[AsyncRead]:
    decode = peers.chat_decoder()

    async def read(body: Body, take: Take) -> None:
        async with session.post(url + PATH, json=body) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                frames = (rest + chunk).split(b"\n\n")
                rest = frames.pop()
                for frame in frames:
                    for choice in decode(frame[5:]).choices:
                        if text := choice.delta.text:
                            take(text)

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=HEADERS) as session:
        yield read


@contextlib.asynccontextmanager
async def usual(url: str) -> AsyncIterator[AsyncRead]:
    async def read(body: Body, take: Take) -> None:
        async with client.sse(url + PATH, method="POST", json=body) as source:
            async for event in source:
                if text := json.loads(event.data)["choices"][0]["delta"].get("content"):
                    take(text)

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    async with httpx2.AsyncClient(headers=HEADERS, limits=limits, timeout=None) as client:
        yield read


@contextlib.asynccontextmanager
async def httpx_sse_module(url: str) -> AsyncIterator[AsyncRead]:
    async def read(body: Body, take: Take) -> None:
        async with aconnect_sse(client, "POST", url + PATH, json=body) as source:
            async for event in source.aiter_sse():
                if text := event.json()["choices"][0]["delta"].get("content"):
                    take(text)

    transport = sse.AsyncTransport()
    async with httpx.AsyncClient(headers=HEADERS, transport=transport, timeout=None) as client:
        yield read


@contextlib.asynccontextmanager
async def openai_sdk(url: str, on_our_transport: bool = False) -> AsyncIterator[AsyncRead]:
    async def read(body: Body, take: Take) -> None:
        create = client.chat.completions.create
        async for chunk in await create(model="m", messages=[], stream=True, extra_body=body):
            if text := chunk.choices[0].delta.content:
                take(text)

    http = httpx2.AsyncClient(transport=sse.AsyncTransport()) if on_our_transport else None
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY, http_client=http) as client:
        yield read


@contextlib.contextmanager
def each_event_sync(url: str) -> Iterator[Read]:
    def read(body: Body, take: Take) -> None:
        with client.stream_chat(body) as stream:
            for event in stream:
                if isinstance(event, sse.TextDelta):
                    take(event.text)

    with sse.Client(url, KEY) as client:
        yield read


@contextlib.contextmanager
def hand_tuned_sync(url: str) -> Iterator[Read]:
    decode, (scheme, _, address) = peers.chat_decoder(), url.partition("://")
    secure = partial(http.client.HTTPSConnection, context=ssl.create_default_context())
    connect = secure if scheme == "https" else http.client.HTTPConnection
    idle: queue.SimpleQueue[http.client.HTTPConnection] = queue.SimpleQueue()

    def read(body: Body, take: Take) -> None:
        try:
            connection = idle.get_nowait()
        except queue.Empty:
            connection = connect(address)
        connection.request("POST", PATH, json.dumps(body).encode(), HEADERS)
        response, rest = connection.getresponse(), b""
        while chunk := response.read1():
            frames = (rest + chunk).split(b"\n\n")
            rest = frames.pop()
            for frame in frames:
                for choice in decode(frame[5:]).choices:
                    if text := choice.delta.text:
                        take(text)
        idle.put(connection)

    yield read


ASYNC = {
    "AsyncClient": each_event,
    "AsyncClient, result only": only_the_result,
    "hand-tuned stack": hand_tuned,
    "usual stack": usual,
    "httpx_sse module": httpx_sse_module,
    "openai SDK": openai_sdk,
    "openai SDK on AsyncTransport": partial(openai_sdk, on_our_transport=True),
}
SYNC = {"Client": each_event_sync, "hand-tuned stack, sync": hand_tuned_sync}
