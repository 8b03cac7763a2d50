"""Whole clients over loopback, each beside its baseline at the same moment."""

import pytest

from .contender import Contender, Load, race

OURS, HAND_TUNED, USUAL = map(Contender, ["AsyncClient", "hand-tuned stack", "usual stack"])
SYNC, HAND_TUNED_SYNC = Contender("Client"), Contender("hand-tuned stack, sync")
FLAT_OUT = Load(streams=1, calls=10, events=20_000, live=False)


def live(streams):
    return Load(streams, calls=1, events=200, live=True)


# Each row's contender, its baseline with the name that the report gives it, and its load.
ROWS = {
    "`AsyncClient`, 200 live streams": (OURS, HAND_TUNED, "hand-tuned stack", live(200)),
    "`AsyncClient` on uvloop, 200 live streams": (
        Contender("AsyncClient", "uvloop"),
        Contender("hand-tuned stack", "uvloop with aiofastnet"),
        "hand-tuned stack at its best",
        live(200),
    ),
    "`AsyncClient`, 200 live streams, only the result": (
        Contender("AsyncClient, result only"),
        HAND_TUNED,
        "hand-tuned stack",
        live(200),
    ),
    "`AsyncClient`, 100 live streams": (OURS, USUAL, "usual stack", live(100)),
    "`AsyncClient`, flat out": (OURS, HAND_TUNED, "hand-tuned stack", FLAT_OUT),
    "`AsyncClient`, whole calls of 20 events": (
        OURS,
        HAND_TUNED,
        "hand-tuned stack",
        Load(streams=20, calls=100, events=20, live=False),
    ),
    "`Client`, 50 live threads": (SYNC, HAND_TUNED_SYNC, "hand-tuned stack", live(50)),
    "`Client`, flat out": (SYNC, HAND_TUNED_SYNC, "hand-tuned stack", FLAT_OUT),
    "`blade_sse.httpx_sse` on `AsyncTransport`, 100 live streams": (
        Contender("httpx_sse module"),
        USUAL,
        "usual stack",
        live(100),
    ),
    "The openai SDK on `AsyncTransport`, 100 live streams": (
        Contender("openai SDK on AsyncTransport"),
        Contender("openai SDK"),
        "the SDK as it comes",
        live(100),
    ),
}


@pytest.mark.parametrize("scheme", ["HTTP", "HTTPS"])
@pytest.mark.parametrize("row", ROWS)
def test_over_sockets(benchmark, record, row, scheme):
    ours, baseline, name, load = ROWS[row]
    rounds = benchmark.pedantic(race, [[ours, baseline], load, scheme == "HTTPS", 3], rounds=1)
    record("sockets", row, scheme, name, rounds)
