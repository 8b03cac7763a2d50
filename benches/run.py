"""Runs every benchmark, and rewrites the figures in docs/performance.md and the chart."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import chart, growth, report, scale
from .serve import server_process

ROOT = Path(__file__).parent.parent
SCALE_TIME_LIMIT = 90


def time_contenders(runs: int) -> report.Timings:
    timings: report.Timings = defaultdict(lambda: defaultdict(list))
    options = "-q --benchmark-timer=time.process_time --benchmark-max-time=0.2 --benchmark-quiet"
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch, "run.json")
            command = ["-m", "pytest", "benches", *options.split(), f"--benchmark-json={saved}"]
            subprocess.run([sys.executable, *command, "--timeout=0"], cwd=ROOT, check=True)
            for entry in json.loads(saved.read_bytes())["benchmarks"]:
                info = entry["extra_info"]
                nanoseconds = entry["stats"]["median"] / info["events"] * 1e9
                timings[info["row"], info["case"]][info["contender"]].append(nanoseconds)
    return timings


def time_tokenizers() -> dict[str, dict[str, float]]:
    command = "cargo bench --locked --quiet -p blade-sse-tokenizer-bench -- --measurement-time 2"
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


def measure_scale() -> dict[tuple[int, str], dict[str, float] | None]:
    figures: dict[tuple[int, str], dict[str, float] | None] = {}
    for streams in (100, 2000):
        for stack in scale.STACKS:
            with server_process() as url:
                command = [sys.executable, "-m", "benches.scale", url, stack, str(streams)]
                try:
                    printed = subprocess.check_output(command, cwd=ROOT, timeout=SCALE_TIME_LIMIT)
                    figures[streams, stack] = json.loads(printed)
                except subprocess.TimeoutExpired:
                    figures[streams, stack] = None
    return figures


def time_imports() -> dict[str, float]:
    def milliseconds(statement: str, cache: str) -> float:
        code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        return 1000 * float(subprocess.check_output([sys.executable, "-c", code], env=variables))

    statements = [
        "import blade_sse",
        "from blade_sse import Parser",
        "from blade_sse import ChatDecoder",
    ]
    with tempfile.TemporaryDirectory() as cache:
        return {s: statistics.median(milliseconds(s, cache) for _ in range(9)) for s in statements}


def measure_growth() -> dict[str, list[float]]:
    """Each case's time over that of a tenth of it: with malloc as it is, then with no reuse."""

    def seconds(case: str, tenths: int, variables: dict[str, str]) -> float:
        command = [sys.executable, "-m", "benches.growth", case, str(tenths)]
        return float(subprocess.check_output(command, cwd=ROOT, env=os.environ | variables))

    # glibc reuses freed blocks below 32 MiB and maps larger ones afresh. This maps both afresh.
    settings = [{}, {"MALLOC_MMAP_THRESHOLD_": str(128 << 10)}]
    return {
        case: [seconds(case, 10, variables) / seconds(case, 1, variables) for variables in settings]
        for case in growth.CASES
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="how many runs to take the median of")
    runs = parser.parse_args().runs
    timings = time_contenders(runs)
    sections = [
        report.machine(runs),
        report.required(timings),
        report.parsers(timings),
        report.wide(timings),
        report.clients(timings),
        report.scale(measure_scale(), SCALE_TIME_LIMIT),
        report.tokenizers(time_tokenizers()),
        report.growth(measure_growth()),
        report.imports(time_imports()),
    ]
    figures = "\n\n".join(sections)
    page = ROOT / "docs" / "performance.md"
    before, start, rest = page.read_text("utf-8").partition("<!-- figures -->\n")
    _, end, after = rest.partition("\n<!-- /figures -->")
    page.write_text(before + start + figures + end + after, "utf-8")
    chart.draw(timings, ROOT / "docs" / "benchmark.png")
    print(figures)


if __name__ == "__main__":
    main()
