"""`open_http` makes an httpx or httpx2 client on our transport, behind one blocking interface."""

import contextlib

import pytest

import blade_sse as sse
from tests.blocking import Blocking, portal_for
from tests.servers import trust


@pytest.fixture(params=["sync", "asyncio", "uvloop", "no_readers", "sync-httpx2", "asyncio-httpx2"])
def open_http(request):
    loop, _, library = request.param.partition("-")
    library = pytest.importorskip(library or "httpx")
    with contextlib.ExitStack() as stack:
        portal = loop != "sync" and stack.enter_context(portal_for(loop))

        def make(timeout=5, **options):
            options = {"verify": trust()} | options
            if not portal:
                client = library.Client(transport=sse.Transport(**options), timeout=timeout)
                return stack.enter_context(client)
            client = library.AsyncClient(transport=sse.AsyncTransport(**options), timeout=timeout)
            return stack.enter_context(Blocking(portal, client))

        make.library, make.is_async = library, bool(portal)
        yield make


@pytest.fixture
def http(open_http):
    return open_http()


@pytest.fixture
def library(open_http):
    return open_http.library
