"""Runs every benchmark, and rewrites the figures in docs/performance.md and the chart."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import chart, report, scale

ROOT = Path(__file__).parent.parent


def compare_with_peers() -> list[report.Comparison]:
    options = "-q --timeout=0 --benchmark-timer=time.process_time --benchmark-max-time=0.02"
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "run.json")
        command = [sys.executable, "-m", "pytest", "benches", *options.split()]
        command += ["--benchmark-quiet", f"--benchmark-json={saved}"]
        subprocess.run(command, cwd=ROOT, check=True)
        entries = json.loads(saved.read_bytes())["benchmarks"]
    return [report.Comparison(**entry["extra_info"]) for entry in entries]


def time_tokenizers() -> dict[str, dict[str, float]]:
    command = "cargo bench --locked --quiet -p blade-sse-tokenizer-bench --"
    command += " --warm-up-time 1 --measurement-time 2"
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(
            command.split(), cwd=ROOT, env=os.environ | {"CRITERION_HOME": home}, check=True
        )
        figures: dict[str, dict[str, float]] = defaultdict(dict)
        for path in sorted(Path(home).glob("*/*/new/benchmark.json")):
            about = json.loads(path.read_bytes())
            median = json.loads(path.with_name("estimates.json").read_bytes())["median"]
            per_event = median["point_estimate"] / about["throughput"]["Elements"]
            figures[about["group_id"]][about["function_id"]] = per_event
    return figures


def publish(sections: dict[str, str]) -> None:
    """Put each section between the page's comments of that name."""
    page = ROOT / "docs" / "performance.md"
    text = page.read_text("utf-8")
    for name, section in sections.items():
        before, _, after = re.split(f"<!-- /?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{section}\n<!-- /{name} -->{after}"
        print(section, end="\n\n")
    page.write_text(text, "utf-8")


def main() -> None:
    comparisons = compare_with_peers()
    held = {
        (scheme, stack): scale.most_streams(stack, tls=scheme == "HTTPS")
        for scheme in report.SCHEMES
        for stack in scale.STACKS
    }
    publish(
        {
            "summary": report.summary(comparisons),
            "machine": report.machine(),
            "sockets": report.sockets(comparisons),
            "scale": report.scale(held),
            "memory": report.memory(comparisons),
            "shapes": report.shapes(comparisons),
            "tokenizers": report.tokenizers(time_tokenizers()),
        }
    )
    chart.draw(comparisons, ROOT / "docs" / "benchmark.png")


if __name__ == "__main__":
    main()
