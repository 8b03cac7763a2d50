"""Pass a chat's bytes on unchanged, and record its usage and outcome.

It spends your key for whoever calls it, so put your own authentication in front.
Run it with `uvicorn examples.fastapi_relay:app`.
"""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import httpx
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

import blade_sse as sse

logger = logging.getLogger("relay")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    headers = {
        "Authorization": f"Bearer {os.environ['AI_API_KEY']}",
        "Accept": "text/event-stream, application/json",
        "Content-Type": "application/json",
    }
    base_url = os.environ["AI_API_BASE"]
    async with httpx.AsyncClient(base_url=base_url, headers=headers, timeout=600) as app.state.http:
        yield


app = FastAPI(lifespan=lifespan)


async def relay(upstream: httpx.Response) -> AsyncIterator[bytes]:
    decoder, stopped, broken = sse.ChatDecoder(), True, None
    try:
        async for chunk in upstream.aiter_bytes():
            decoder.absorb(chunk)
            yield chunk
        stopped = False
    except (httpx.TransportError, sse.LimitError) as error:
        stopped, broken = False, type(error).__name__
    finally:
        result = decoder.close(stopped=stopped, broken=broken)
        logger.info("%s, %s", result.status, result.usage)
        with anyio.CancelScope(shield=True):
            await upstream.aclose()


@app.post("/v1/chat/completions")
async def chat(request: Request) -> StreamingResponse:
    http: httpx.AsyncClient = app.state.http
    outgoing = http.build_request("POST", "/v1/chat/completions", content=await request.body())
    outgoing.headers.pop("cookie", None)
    upstream = await http.send(outgoing, stream=True)
    media_type = upstream.headers.get("content-type")
    return StreamingResponse(relay(upstream), upstream.status_code, media_type=media_type)
