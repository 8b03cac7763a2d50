"""The README's chart."""

from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from .report import Timings

_STACKS = {
    "rust": "blade-sse",
    "hand-tuned stack": "aiohttp + msgspec",
    "usual stack": "httpx-sse + json",
}
# Each panel's title, row, case, and contenders with their labels.
_PANELS = [
    (
        "Parse events",
        "framing",
        "Chinese; one event",
        {"rust": "blade-sse", "launchdarkly": "launchdarkly", "httpx-sse": "httpx-sse"},
    ),
    (
        "Decode a chat stream",
        "chat",
        "Chinese; one event",
        {"rust": "blade-sse", "hand-tuned": "split + msgspec", "httpx-sse": "httpx-sse + json"},
    ),
    ("Async client, server flat out", "async", "flat out", _STACKS),
    ("Async client, 200 live streams", "async", "200 live streams of 500 events", _STACKS),
]


def draw(timings: Timings, path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    figure.suptitle("CPU time per event, in µs (shorter is better)", fontsize=11)
    for axes, (title, row, case, labels) in zip(figure.subplots(2, 2).flat, _PANELS, strict=True):
        values = [median(timings[row, case][name]) / 1000 for name in labels]
        bars = axes.barh(list(labels.values()), values, color=["#d9480f", "#adb5bd", "#adb5bd"])
        axes.bar_label(bars, [f"{value:.{2 if value < 10 else 0}f}" for value in values], padding=3)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.set(xticks=[], xlim=(0, max(values) * 1.15))
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(path, dpi=110)
