"""Against a server that is not ours: sse-starlette under uvicorn."""

import asyncio
import json

import pytest
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.routing import Route

from tests.servers import uvicorn_serving
from tests.support import eventually

FRAMES = {
    "chat": [
        {
            "data": json.dumps(
                {"choices": [{"delta": {"content": "你\u2028好"}}]}, ensure_ascii=False
            )
        },
        {"data": json.dumps({"result": {"done": True}}, indent=1), "id": "1", "retry": 5},
    ],
    "flow": [
        {"data": json.dumps({"executed": "SUCCESS", "runs": [{"nodeId": "a"}], "duration": 0})}
    ],
    "workspace": [
        {"event": "text_chunk", "data": '{"text": "a"}'},
        {"event": "workflow_finished", "data": '{"status": "SUCCESS"}'},
    ],
}
ended = []


async def respond(request):
    asked = await request.json()

    async def frames():
        try:
            for frame in FRAMES[asked["protocol"]][: asked.get("only")]:
                yield frame
                await asyncio.sleep(asked.get("pause", 0.03))
        finally:
            ended.append(asked)

    return EventSourceResponse(frames(), ping=0.02)


@pytest.fixture(scope="module")
def url():
    with uvicorn_serving(Starlette(routes=[Route("/{_:path}", respond, methods=["POST"])])) as url:
        yield url


def test_every_protocol(connect, url):
    client = connect(url)
    with client.stream_chat({"protocol": "chat"}) as stream:
        assert list(stream.iter_text()) == ["你\u2028好"]
    assert client.execute("a", {"protocol": "flow"}).ok
    assert client.stream_workspace("/w", {"protocol": "workspace"}).read().text == "a"
    assert client.chat({"protocol": "chat", "only": 1}, check=False).status == "incomplete"


def test_leaving_reaches_the_server(connect, url, engine):
    asked = {"protocol": "chat", "pause": 60, "engine": engine, "stream": True}
    with connect(url).stream_chat(asked) as stream:
        next(iter(stream))
    assert stream.result.status == "stopped"
    assert eventually(lambda: asked in ended)
