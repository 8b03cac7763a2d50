"""Loads a second copy of the package on the fallback, so that one process can compare the two."""

import importlib
import os
import sys
from functools import cache
from unittest import mock


def _ours():
    return {name: m for name, m in sys.modules.items() if name.partition(".")[0] == "blade_sse"}


@cache
def load_fallback():
    loaded = _ours()
    for name in loaded:
        del sys.modules[name]
    try:
        with mock.patch.dict(os.environ, BLADE_SSE_BACKEND="python"):
            twin = importlib.import_module("blade_sse")
    finally:
        for name in _ours():
            del sys.modules[name]
        sys.modules.update(loaded)
    return twin
