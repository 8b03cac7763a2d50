"""`connect` makes a client on each engine, behind one blocking interface."""

import contextlib

import httpx
import pytest

import blade_sse as sse
from tests.blocking import Blocking, portal_for

KEY = "sk-live/4f9c2a7e1b8d4c6f=a3e5"
BODY = {"model": "m", "messages": []}

# Each engine's event loop, and the library of the user's own client.
ENGINES = {
    "sync": (None, None),
    "async": ("asyncio", None),
    "uvloop": ("uvloop", None),
    "sync-own-httpx": (None, "httpx"),
    "async-own-httpx": ("asyncio", "httpx"),
    "trio-own-httpx": ("trio", "httpx"),
    "sync-own-httpx2": (None, "httpx2"),
    "async-own-httpx2": ("asyncio", "httpx2"),
}
default_engines = pytest.mark.parametrize("engine", ["sync", "async", "uvloop"], indirect=True)
own_clients = pytest.mark.parametrize("engine", [e for e in ENGINES if "own" in e], indirect=True)
main_engines = pytest.mark.parametrize(
    "engine",
    ["sync", "async", "uvloop", "sync-own-httpx", "async-own-httpx", "trio-own-httpx"],
    indirect=True,
)


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def connect(engine, server):
    loop, library = ENGINES[engine]
    library = library and pytest.importorskip(library)
    with contextlib.ExitStack() as stack:
        portal = loop and stack.enter_context(portal_for(loop))

        def wrap(client):
            return stack.enter_context(Blocking(portal, client) if loop else client)

        def make(url=server.url, key=KEY, *, own=None, **options):
            if library or own is not None:
                module = library or httpx
                own = {"verify": options.pop("verify", False)} | (own or {})
                options["http_client"] = (module.AsyncClient if loop else module.Client)(**own)
                make.http = wrap(options["http_client"])
            return wrap((sse.AsyncClient if loop else sse.Client)(url, key, **options))

        make.library = library or httpx
        yield make


@pytest.fixture
def client(connect):
    return connect()
