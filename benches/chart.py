"""The README's chart."""

from pathlib import Path

from matplotlib.figure import Figure

from .report import Comparison, typical

_AIOHTTP = ("hand-tuned stack", "aiohttp + msgspec")
_STDLIB = ("hand-tuned stack", "http.client + msgspec")
# Each panel's title and row, and its baseline with the label of that bar.
_PANELS = [
    ("AsyncClient, live HTTPS streams", "`AsyncClient`, 200 live streams", *_AIOHTTP),
    ("Client, live HTTPS streams", "`Client`, 50 live threads", *_STDLIB),
    ("AsyncClient, HTTPS flat out", "`AsyncClient`, flat out", *_AIOHTTP),
    ("Client, HTTPS flat out", "`Client`, flat out", *_STDLIB),
    ("AsyncClient, short HTTPS calls", "`AsyncClient`, whole calls of 20 events", *_AIOHTTP),
    (
        "The openai SDK, live HTTPS streams",
        "The openai SDK on `AsyncTransport`, 100 live streams",
        "the SDK as it comes",
        "its own transport",
    ),
    (
        "Parser, in memory",
        "`Parser.feed`, reading each `.data`",
        "fastest SSE parser",
        "fastest other parser",
    ),
    (
        "ChatDecoder, a long chat in memory",
        "`ChatDecoder.feed`, 2,000 events",
        "hand-tuned",
        "split + msgspec",
    ),
]


def draw(comparisons: list[Comparison], path: Path) -> None:
    found = typical(comparisons)
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    figure.suptitle("CPU time per event, in µs (shorter is better)", fontsize=11)
    panels = zip(figure.subplots(4, 2).flat, _PANELS, strict=True)
    for axes, (title, row, baseline, label) in panels:
        values = [found[row, baseline].ours, found[row, baseline].theirs]
        bars = axes.barh(["blade-sse", label], values, color=["#d9480f", "#adb5bd"])
        axes.bar_label(bars, [f"{value:.{2 if value < 10 else 0}f}" for value in values], padding=3)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.set(xticks=[], xlim=(0, max(values) * 1.15))
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(path, dpi=110)
