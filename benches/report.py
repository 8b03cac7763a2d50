"""The tables of docs/performance.md."""

import os
import platform
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from statistics import median

from cpuinfo import get_cpu_info

SCHEMES = ["HTTP", "HTTPS"]
_PEERS = (
    "aiofastnet aiohttp httpx httpx2 httpx-sse launchdarkly-eventsource msgspec openai orjson "
    "sseclient-py uvloop"
)
# The rows of the opening table, each with its baseline and the words that explain that.
_SUMMARY = [
    ("`AsyncClient`, 200 live streams", "hand-tuned stack", "aiohttp with msgspec"),
    ("`AsyncClient`, 100 live streams", "usual stack", "httpx2 with `json`"),
    ("`AsyncClient`, flat out", "hand-tuned stack", "aiohttp with msgspec"),
    ("`AsyncClient`, whole calls of 20 events", "hand-tuned stack", "aiohttp with msgspec"),
    ("`Client`, 50 live threads", "hand-tuned stack", "`http.client` with msgspec"),
    ("`Client`, flat out", "hand-tuned stack", "`http.client` with msgspec"),
    (
        "`blade_sse.httpx_sse` on `AsyncTransport`, 100 live streams",
        "usual stack",
        "httpx2 with `json`",
    ),
    (
        "The openai SDK on `AsyncTransport`, 100 live streams",
        "the SDK as it comes",
        "the SDK as it comes",
    ),
    ("`Parser.feed`, reading each `.data`", "fastest SSE parser", "the fastest SSE parser"),
    ("`Parser.feed` with `event.json()`", "usual parser", "httpx-sse with `json`"),
    ("`ChatDecoder.feed`, 2,000 events", "hand-tuned", "`split` with msgspec"),
    ("`ChatDecoder.absorb`, 2,000 events", "hand-tuned", "`split` with msgspec"),
    ("The median recorded stream, by `feed`", "usual parser", "httpx-sse with `json`"),
    ("The median recorded stream, by `feed`", "hand-tuned", "`split` with msgspec"),
    ("`WorkspaceDecoder.feed`, 100-byte frames", "hand-tuned", "`split` with msgspec"),
    ("A flow of 200 nodes, reading `runs`", "usual parser", "httpx-sse with `json`"),
    ("The pure-Python `Parser`", "httpx-sse", "httpx-sse"),
    ("The pure-Python `ChatDecoder`", "usual parser", "httpx-sse with `json`"),
]


@dataclass(frozen=True)
class Comparison:
    """Our and a baseline's microseconds per event, in one case of one row of a table."""

    table: str
    row: str
    case: str
    baseline: str
    ours: float
    theirs: float
    ratio: float


def by_row(comparisons: list[Comparison], table: str) -> dict[tuple[str, str], list[Comparison]]:
    rows = defaultdict(list)
    for each in comparisons:
        if each.table == table:
            rows[each.row, each.baseline].append(each)
    return rows


def typical(comparisons: list[Comparison]) -> dict[tuple[str, str], Comparison]:
    """For each row and baseline, the HTTPS case over sockets and the worst case in memory."""
    https = {(each.row, each.baseline): each for each in comparisons if each.case == "HTTPS"}
    return https | {key: _worst(cases) for key, cases in by_row(comparisons, "memory").items()}


def _worst(cases: list[Comparison]) -> Comparison:
    return min(cases, key=lambda each: each.ratio)


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}×"


def _microseconds(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def machine() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in _PEERS.split())
    rust = subprocess.check_output(["rustc", "--version"], text=True).split()[1]
    return (
        f"The machine is a shared {get_cpu_info()['brand_raw']} with {os.cpu_count()} cores, "
        f"running {platform.system()}, CPython {platform.python_version()} and Rust {rust}. "
        f"The peers are {versions}."
    )


def summary(comparisons: list[Comparison]) -> str:
    found = typical(comparisons)
    rows = [
        [row, words, times(found[row, baseline].ratio)]
        for row, baseline, words in _SUMMARY
        if (row, baseline) in found
    ]
    return _table(["What you use", "Compared with", "Speed"], rows)


def sockets(comparisons: list[Comparison]) -> str:
    rows = [
        [
            row,
            baseline,
            *(times(each.ratio) for each in cases),
            *(_microseconds(each.ours) for each in cases),
        ]
        for (row, baseline), cases in by_row(comparisons, "sockets").items()
    ]
    return _table(["Work", "Baseline", *SCHEMES, *(f"Our µs, {name}" for name in SCHEMES)], rows)


def scale(held: dict[tuple[str, str], dict[str, float]]) -> str:
    columns = {"streams": ",", "p99_ms": ".1f", "kib_per_stream": ".0f"}
    rows = [
        [
            scheme,
            stack,
            *(format(found[key], form) if found else "" for key, form in columns.items()),
        ]
        for (scheme, stack), found in held.items()
    ]
    return _table(["Scheme", "Client", "Streams", "99th percentile, ms", "KiB per stream"], rows)


def memory(comparisons: list[Comparison]) -> str:
    rows = [
        [
            row,
            baseline,
            times(_worst(cases).ratio),
            times(max(each.ratio for each in cases)),
            _microseconds(_worst(cases).ours),
        ]
        for (row, baseline), cases in by_row(comparisons, "memory").items()
    ]
    return _table(["Work", "Baseline", "Worst case", "Best case", "Our µs, worst case"], rows)


def shapes(comparisons: list[Comparison]) -> str:
    ratios = defaultdict(list)
    for each in comparisons:
        if each.table == "shapes":
            ratios[each.baseline].append(each.ratio)
    rows = [
        [
            baseline,
            *(times(pick(found)) for pick in (min, median, max)),
            f"{sum(ratio < 1 for ratio in found)} of {len(found)}",
        ]
        for baseline, found in ratios.items()
    ]
    return _table(["Baseline", "Worst", "Median", "Best", "Shapes where we are slower"], rows)


def tokenizers(figures: dict[str, dict[str, float]]) -> str:
    names = ["blade-sse", "sse-core", "sseer", "memchr"]
    rows = [[case, *(f"{found[name]:.0f}" for name in names)] for case, found in figures.items()]
    return _table(["Read", *names], rows)
