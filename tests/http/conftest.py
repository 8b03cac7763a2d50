"""`connect` makes a client on each engine, behind one blocking interface."""

import contextlib
import inspect

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

import blade_sse as sse

KEY = "sk-live/4f9c2a7e1b8d4c6f=a3e5"
BODY = {"model": "m", "messages": []}

# Each engine's event loop, and the library of the user's own client.
ENGINES = {
    "sync": (None, None),
    "async": ("asyncio", None),
    "sync-own-httpx": (None, "httpx"),
    "async-own-httpx": ("asyncio", "httpx"),
    "trio-own-httpx": ("trio", "httpx"),
    "sync-own-httpx2": (None, "httpx2"),
    "async-own-httpx2": ("asyncio", "httpx2"),
}
default_engines = pytest.mark.parametrize("engine", ["sync", "async"], indirect=True)
own_clients = pytest.mark.parametrize("engine", [e for e in ENGINES if "own" in e], indirect=True)
main_engines = pytest.mark.parametrize(
    "engine", ["sync", "async", "async-own-httpx", "trio-own-httpx"], indirect=True
)


class Blocking:
    """An async client or stream, driven from the test's thread under its sync names."""

    def __init__(self, portal, target):
        self._portal, self.target = portal, target

    def __getattr__(self, name):
        value = getattr(self.target, {"close": "aclose"}.get(name, name))
        if name.startswith("stream_"):
            return lambda *given, **named: Blocking(self._portal, value(*given, **named))
        if inspect.iscoroutinefunction(value):
            return lambda *given, **named: self._portal.call(lambda: value(*given, **named))
        return value

    def __enter__(self):
        self._portal.call(self.target.__aenter__)
        return self

    def __exit__(self, *details):
        self._portal.call(self.target.__aexit__, *details)

    def __iter__(self):
        return self._drain(aiter(self.target))

    def iter_text(self):
        return self._drain(self.target.aiter_text())

    def __repr__(self):
        return repr(self.target)

    def _drain(self, iterator):
        async def step():
            return await anext(iterator, None)

        return iter(lambda: self._portal.call(step), None)


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def connect(engine, server):
    loop, library = ENGINES[engine]
    library = library and pytest.importorskip(library)
    with contextlib.ExitStack() as stack:
        portal = loop and stack.enter_context(start_blocking_portal(loop))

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
