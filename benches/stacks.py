"""Whole clients. Each yields a function that reads one stream and passes on each piece of text."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

import aiohttp
import httpx
import httpx_sse

import blade_sse
import blade_sse.httpx_sse

from . import peers

Take = Callable[[str], object]
Read = Callable[[dict[str, Any], Take], None]
AsyncRead = Callable[[dict[str, Any], Take], Awaitable[None]]
PATH = "/v1/chat/completions"
KEY = "sk-4f9c2a7e1b8d4c6fa3e5907d12b6c8e4"
HEADERS = {"Authorization": f"Bearer {KEY}"}


@contextlib.asynccontextmanager
async def ours(url: str, sse: Any = blade_sse) -> AsyncIterator[AsyncRead]:
    wanted = sse.TextDelta

    async def read(body: dict[str, Any], take: Take) -> None:
        async with client.stream_chat(body) as stream:
            async for event in stream:
                if isinstance(event, wanted):
                    take(event.text)

    async with sse.AsyncClient(url, KEY) as client:
        yield read


@contextlib.asynccontextmanager
async def usual(url: str, module: Any = httpx_sse) -> AsyncIterator[AsyncRead]:
    async def read(body: dict[str, Any], take: Take) -> None:
        async with module.aconnect_sse(client, "POST", url + PATH, json=body) as source:
            async for event in source.aiter_sse():
                if text := event.json()["choices"][0]["delta"].get("content"):
                    take(text)

    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(headers=HEADERS, limits=limits, timeout=None) as client:
        yield read


@contextlib.asynccontextmanager
async def hand_tuned(url: str) -> AsyncIterator[AsyncRead]:
    decode = peers.chat_decoder()

    async def read(body: dict[str, Any], take: Take) -> None:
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


@contextlib.contextmanager
def ours_sync(url: str, sse: Any = blade_sse) -> Iterator[Read]:
    wanted = sse.TextDelta

    def read(body: dict[str, Any], take: Take) -> None:
        with client.stream_chat(body) as stream:
            for event in stream:
                if isinstance(event, wanted):
                    take(event.text)

    with sse.Client(url, KEY) as client:
        yield read


@contextlib.contextmanager
def usual_sync(url: str, module: Any = httpx_sse) -> Iterator[Read]:
    def read(body: dict[str, Any], take: Take) -> None:
        with module.connect_sse(client, "POST", url + PATH, json=body) as source:
            for event in source.iter_sse():
                if text := event.json()["choices"][0]["delta"].get("content"):
                    take(text)

    with httpx.Client(headers=HEADERS, timeout=None) as client:
        yield read
