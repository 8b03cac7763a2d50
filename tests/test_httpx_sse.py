"""Side by side with the installed httpx-sse."""

import asyncio
import pickle

import httpx
import httpx_sse as theirs
import pytest

from blade_sse import httpx_sse as ours
from blade_sse.testing import Reply

BODY = (
    ': hi\n\nevent: a\ndata: 中\u2028\ndata:  two\r\n\r\nretry: 5\nid: 1\ndata: {"x": 1}\r\r'
    "data\n\nid\nfoo: bar\ndata:last\n\ndata: cut"
).encode()


@pytest.fixture(params=["httpx", "httpx2"])
def library(request):
    return pytest.importorskip(request.param)


@pytest.fixture(params=["sync", "async"])
def read(request, library, server):
    def fields(event):
        return event.event, event.data, event.id, event.retry, repr(event)

    def read_sync(module, **options):
        with (
            library.Client() as http,
            module.connect_sse(http, "POST", server.url, **options) as source,
        ):
            assert isinstance(source.response, library.Response)
            return [fields(event) for event in source.iter_sse()]

    async def read_async(module, **options):
        async with (
            library.AsyncClient() as http,
            module.aconnect_sse(http, "POST", server.url, **options) as source,
        ):
            return [fields(event) async for event in source.aiter_sse()]

    if request.param == "sync":
        return read_sync
    return lambda module, **options: asyncio.run(read_async(module, **options))


@pytest.mark.parametrize("split", [None, 1])
def test_the_same_request_and_events(read, server, split):
    server.reply, headers = Reply(BODY, split=split), {"X-A": "1"}
    events = read(ours, json={"q": 1}, headers=headers)
    assert headers == {"X-A": "1"}
    assert events == read(theirs, json={"q": 1}, headers=headers)
    assert len(events) == 4
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize("split", [None, 1])
def test_a_block_that_sets_a_field_but_has_no_data(read, server, split):
    body = b"id:\n\nfoo: 1\n\nretry: 0\n\nevent: end\n\nid: 7\n\nretry: 250\n\nid\n\n"
    server.reply = Reply(body, split=split)
    assert read(ours) == read(theirs)
    assert [event[3] for event in read(ours)] == [0, None, None, 250]


@pytest.mark.parametrize(
    ("body", "charset", "by_whatwg", "by_httpx_sse"),
    [
        (b"\xef\xbb\xbfdata: a\n\n", "", ["a"], []),
        (b"id: 1\ndata: a\n\n: hi\n\n\n", "", ["a"], ["a", "", ""]),
        ("data: é\n\n".encode(), "; charset=latin-1", ["é"], ["Ã©"]),
    ],
)
def test_the_listed_differences(read, server, body, charset, by_whatwg, by_httpx_sse):
    server.reply = Reply(body, content_type="text/event-stream" + charset)
    assert [event[1] for event in read(ours)] == by_whatwg
    assert [event[1] for event in read(theirs)] == by_httpx_sse


def test_existing_except_blocks_catch_a_wrong_content_type(read, server, library):
    server.reply = Reply.json({})
    with pytest.raises(library.TransportError, match="text/event-stream") as caught:
        read(ours)
    assert isinstance(caught.value, httpx.TransportError)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ours.SSEError)


def test_an_endless_event_is_an_sse_error():
    response = httpx.Response(
        200, headers={"content-type": "text/event-stream"}, content=bytes(65 << 20)
    )
    with pytest.raises(ours.SSEError, match="max_event_size"):
        list(ours.EventSource(response).iter_sse())


@pytest.mark.parametrize(
    "given", [{}, {"event": "", "data": None}, {"data": "[1]", "id": "i", "retry": 0}]
)
def test_a_constructed_event(given):
    mine, other = ours.ServerSentEvent(**given), theirs.ServerSentEvent(**given)
    for name in ("event", "data", "id", "retry"):
        assert getattr(mine, name) == getattr(other, name)
    assert repr(mine) == repr(other)
    assert not mine.data or mine.json() == other.json()


def test_the_same_public_names():
    assert set(ours.__all__) == set(theirs.__all__) - {"__version__"}


def test_a_clients_subclass_gets_a_dict_of_headers(server):
    class Signing(httpx.Client):
        def stream(self, *arguments, headers):
            return super().stream(*arguments, headers={**headers, "X-B": "2"})

    given = {"X-A": "1", "accept": "text/html"}
    with Signing() as client, ours.connect_sse(client, "GET", server.url, headers=given) as source:
        sent = source.response.request.headers
    assert (sent["x-a"], sent["x-b"], sent["accept"]) == ("1", "2", "text/event-stream")
