import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from blade_sse.testing import Server

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=30_000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
# A shell starts a background job with Ctrl+C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith("AI_API_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with Server() as running:
        yield running
