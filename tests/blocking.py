"""Driving async objects from a test's own thread, so that one test serves sync and async."""

import asyncio
import inspect

import pytest
from anyio.from_thread import start_blocking_portal


class LoopWithoutReaders(asyncio.SelectorEventLoop):
    """Like Windows' default loop, it has only transports to offer."""

    def add_reader(self, *_):
        raise NotImplementedError


def portal_for(loop):
    if loop == "no_readers":
        return start_blocking_portal("asyncio", {"loop_factory": LoopWithoutReaders})
    pytest.importorskip(loop)
    if loop == "uvloop":
        return start_blocking_portal("asyncio", {"use_uvloop": True})
    return start_blocking_portal(loop)


class Blocking:
    """An async client, stream or response, under its sync names."""

    def __init__(self, portal, target):
        self._portal, self.target = portal, target

    def __getattr__(self, name):
        if name.startswith("iter_"):
            return lambda: self._drain(getattr(self.target, f"a{name}")())
        value = getattr(self.target, {"close": "aclose"}.get(name, name))
        if name.startswith("stream"):
            return lambda *given, **named: Blocking(self._portal, value(*given, **named))
        if inspect.iscoroutinefunction(value):
            return lambda *given, **named: self._portal.call(lambda: value(*given, **named))
        return value

    def wrap(self, other):
        return Blocking(self._portal, other)

    def __enter__(self):
        entered = self._portal.call(self.target.__aenter__)
        return self if entered is self.target else Blocking(self._portal, entered)

    def __exit__(self, *details):
        self._portal.call(self.target.__aexit__, None, None, None)

    def __iter__(self):
        return self._drain(aiter(self.target))

    def __repr__(self):
        return repr(self.target)

    def _drain(self, iterator):
        async def step():
            return await anext(iterator, None)

        return iter(lambda: self._portal.call(step), None)
