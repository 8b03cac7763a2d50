"""Pass a chat on unchanged, and record its usage, timing and outcome.

It spends your key for whoever calls it, so put your own authentication in front.
Run it with `uvicorn examples.fastapi_relay:app`.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

import blade_sse as sse

logger = logging.getLogger("relay")

DIALECT: Any = os.environ.get("AI_API_DIALECT", "bladex")
ChatStream = sse.AsyncStream[sse.ChatEvent, sse.ChatResult]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with sse.AsyncClient(dialect=DIALECT) as app.state.client:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/v1/chat/completions")
async def chat(body: dict[str, Any]) -> Response:
    return Relay(app.state.client.stream_chat(body, as_given=True, check=False))


class Relay(Response):
    """Makes the upstream call as it responds, so that a client who leaves ends it at any stage."""

    def __init__(self, stream: ChatStream) -> None:
        super().__init__()
        self.stream = stream
        self.has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watcher = asyncio.create_task(self.stop_on_disconnect(receive))
        try:
            async with self.stream:
                await self.forward(send)
        except sse.APIError as error:
            # A refusal that is labelled as a stream shows itself only after it has been passed on.
            if not self.has_begun:
                # The library has decoded the body, and it goes out again as UTF-8.
                media_type = error.headers.get("content-type", "text/plain").partition(";")[0]
                headers = passed_on(error.headers) | {
                    "content-type": f"{media_type}; charset=utf-8"
                }
                await Response(error.body, error.status_code or 502, headers)(scope, receive, send)
        except sse.Error as error:
            if not self.has_begun:
                await JSONResponse({"error": {"message": error.message}}, 502)(scope, receive, send)
        finally:
            watcher.cancel()
            record(self.stream.result)

    async def stop_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.stream.stop()

    async def forward(self, send: Send) -> None:
        head = StreamingResponse((), headers=passed_on(self.stream.headers)).raw_headers
        status = self.stream.status_code or 502
        await send({"type": "http.response.start", "status": status, "headers": head})
        self.has_begun = True
        async for chunk in self.stream.aiter_bytes():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        # A response that is left unfinished makes the server drop the connection. That is how
        # the client learns of a cut: a clean end would look like success to most SDKs.
        if self.stream.result.status not in (sse.Status.INCOMPLETE, sse.Status.FAILED):
            await send({"type": "http.response.body"})


def passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    names = ("content-type", "retry-after", "x-request-id")
    return {name: headers[name] for name in names if name in headers}


def record(result: sse.ChatResult) -> None:
    """Bill from here. `result.usage.raw` has any cost that the provider reports."""
    assert result.diagnosis is not None
    first, total = result.diagnosis.first_output_seconds, result.diagnosis.total_seconds
    tokens = result.usage and result.usage.total_tokens
    logger.info(
        "%s, %s tokens, first output after %s s, %s s in all", result.status, tokens, first, total
    )
