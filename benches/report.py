"""The tables of docs/performance.md."""

import os
import platform
import subprocess
from collections.abc import Iterable
from importlib.metadata import version
from statistics import median

from cpuinfo import get_cpu_info

from .peers import PARSERS

#: For each row and case, each contender's nanoseconds per event in each run.
Timings = dict[tuple[str, str], dict[str, list[float]]]

FASTEST = "fastest SSE parser"
# Each target's title, row, cases, our contender, baseline, required ratio and goal.
_FOUR = [f"{text}; {read}" for read in ("one event", "16 KiB") for text in ("ASCII", "Chinese")]
_LIVE, _FLAT = [f"200 live streams of {count} events" for count in (150, 500)], ["flat out"]
TARGETS = [
    ("`Parser.feed`", "framing", _FOUR, "rust", FASTEST, 5, 7),
    ("`ChatDecoder.feed`", "chat", _FOUR, "rust", "hand-tuned", 3, 5),
    ("`ChatDecoder.absorb`", "chat", _FOUR, "rust absorb", "hand-tuned", 5, 10),
    ("`WorkspaceDecoder.feed`, 70-byte frames", "workspace", _FOUR, "rust", "hand-tuned", 3, 5),
    (
        "`WorkspaceDecoder.feed`, Dify's frames",
        "workspace, Dify",
        _FOUR,
        "rust",
        "hand-tuned",
        3,
        5,
    ),
    ("`ChatDecoder.absorb`, recorded streams", "recorded", ["all"], "rust", "hand-tuned", 1, 3),
    ("`FlowDecoder.feed`", "flow", _FOUR, "rust", "hand-tuned", 1, 2),
    ("`AsyncClient`, 200 live streams", "async", _LIVE, "rust", "usual stack", 4, 10),
    ("`AsyncClient`, 200 live streams", "async", _LIVE, "rust", "hand-tuned stack", 1, 2),
    ("`AsyncClient`, flat out", "async", _FLAT, "rust", "usual stack", 7, 15),
    ("`AsyncClient`, flat out", "async", _FLAT, "rust", "hand-tuned stack", 1, 2),
    ("`Client`, flat out", "sync", _FLAT, "rust", "usual stack", 1.5, 5),
    ("`ChatDecoder.feed` on Rust", "chat", _FOUR, "rust", "fallback", 12, 25),
    ("`Parser.feed` on the fallback", "framing", _FOUR, "fallback", "httpx-sse", 1, 2),
]


def ratio(contenders: dict[str, list[float]], ours: str, baseline: str) -> float:
    """The median, over the runs, of the ratio within a run."""
    peers = [contenders[name] for name in (PARSERS if baseline == FASTEST else [baseline])]
    return median(
        min(theirs) / mine for mine, *theirs in zip(contenders[ours], *peers, strict=True)
    )


def _table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}×"


def machine(runs: int) -> str:
    packages = "aiohttp httpx httpx2 httpx-sse launchdarkly-eventsource msgspec openai orjson"
    versions = ", ".join(f"{name} {version(name)}" for name in [*packages.split(), "sseclient-py"])
    rust = subprocess.check_output(["rustc", "--version"], text=True).split()[1]
    return (
        f"The median of {runs} runs on {get_cpu_info()['brand_raw']}, {os.cpu_count()} cores, "
        f"{platform.system()}, CPython {platform.python_version()}, Rust {rust}. Peers: {versions}."
    )


def required(timings: Timings) -> str:
    rows = []
    for title, row, cases, ours, baseline, target, goal in TARGETS:
        if (row, cases[0]) not in timings:
            rows.append([title, baseline, "not run", f"{target}×", f"{goal}×", ""])
            continue
        ratios = [ratio(timings[row, case], ours, baseline) for case in cases]
        verdict = "goal" if min(ratios) >= goal else "yes" if min(ratios) >= target else "**no**"
        rows.append(
            [title, baseline, " / ".join(map(_times, ratios)), f"{target}×", f"{goal}×", verdict]
        )
    table = _table("Targets", ["Work", "Against", "Measured", "Target", "Goal", "Met"], rows)
    two = "Two are for streams of 150 and of 500 events."
    return f"{table}\n\nFour figures are, in order: {' / '.join(_FOUR)}.\n{two}"


def parsers(timings: Timings) -> str:
    names = ["rust", "fallback", *PARSERS]
    rows = [
        [case, *(f"{median(timings['framing', case][n]):,.0f}" for n in names)] for case in _FOUR
    ]
    return _table("Framing, ns per event", ["Text; read", *names], rows)


def wide(timings: Timings) -> str:
    rows = [
        [
            case,
            *(f"{median(contenders[name]):,.0f}" for name in ("rust", "fallback")),
            *(_times(ratio(contenders, "rust", peer)) for peer in ("hand-tuned", "httpx-sse")),
        ]
        for (row, case), contenders in sorted(timings.items())
        if row == "chat"
    ]
    header = [
        "Stream; read",
        "Rust, ns",
        "Fallback, ns",
        "Against hand-tuned",
        "Against httpx-sse with `json`",
    ]
    return _table("`ChatDecoder.feed` on other streams", header, rows)


def clients(timings: Timings) -> str:
    names = ["rust", "fallback", "hand-tuned stack", "usual stack", "swapped import"]
    rows = [
        [
            f"{row}, {case}",
            *(f"{median(found[n]) / 1000:.1f}" if n in found else "" for n in names),
            _times(ratio(found, "swapped import", "usual stack")),
        ]
        for (row, case), found in timings.items()
        if row in ("sync", "async")
    ]
    return _table("Over loopback, µs per event", ["Client", *names, "Gain from the swap"], rows)


def scale(figures: dict[tuple[int, str], dict[str, float] | None], time_limit: int) -> str:
    columns = {
        "rate": ("Events a second", ",.0f"),
        "streams_per_core": ("Streams per core", ",.0f"),
        "median_ms": ("Median delay, ms", ",.2f"),
        "p99_ms": ("99th percentile, ms", ",.2f"),
        "kib_per_stream": ("KiB per stream", ".0f"),
    }
    unfinished = [f"not done in {time_limit} s", "", "", "", ""]
    rows = [
        [
            f"{streams:,}",
            stack,
            *([format(found[k], f) for k, (_, f) in columns.items()] if found else unfinished),
        ]
        for (streams, stack), found in figures.items()
    ]
    return _table(
        "Scale, one run", ["Streams", "Stack", *(title for title, _ in columns.values())], rows
    )


def tokenizers(figures: dict[str, dict[str, float]]) -> str:
    names = ["blade-sse", "sse-core", "sseer", "memchr"]
    rows = [[case, *(f"{found[name]:.0f}" for name in names)] for case, found in figures.items()]
    return _table("The tokenizer alone, in Rust, ns per event", ["Read", *names], rows)


def growth(ratios: dict[str, list[float]]) -> str:
    header = ["Stream, in 1 KiB reads", "Default malloc", "All large blocks newly mapped"]
    rows = [[case, *map(_times, found)] for case, found in ratios.items()]
    return _table("Time for ten times the input (target: 12× at most)", header, rows)


def imports(milliseconds: dict[str, float]) -> str:
    rows = [[f"`{statement}`", f"{ms:.0f}"] for statement, ms in milliseconds.items()]
    return _table("Start-up, in a bare interpreter", ["Statement", "ms"], rows)
