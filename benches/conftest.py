import gc
import time
from statistics import median

import pytest

import blade_sse

_records = []


def pytest_configure():
    if blade_sse.BACKEND != "rust":
        raise pytest.UsageError("the benchmarks need the Rust extension")


def pytest_terminal_summary(terminalreporter):
    line = "{ratio:6.2f}x {ours:9.3f} us against {theirs:9.3f} us of {baseline}: {row}; {case}"
    for each in _records:
        terminalreporter.write_line(line.format(**each))


@pytest.fixture
def record(benchmark):
    """Keep a comparison for the report. Each round is our and their microseconds per event."""

    def keep(table, row, case, baseline, rounds):
        benchmark.group = table
        benchmark.extra_info.update(table=table, row=row, case=case, baseline=baseline)
        benchmark.extra_info.update(
            ours=median(ours for ours, _ in rounds),
            theirs=median(theirs for _, theirs in rounds),
            ratio=median(theirs / ours for ours, theirs in rounds),
        )
        _records.append(benchmark.extra_info)

    return keep


def in_turns(ours, theirs, events, seconds=0.6):
    """Time two functions in turns, so that a busy machine slows both alike."""

    def microseconds(function):
        # The first call brings the function back into the caches that the other has used.
        function()
        start = time.process_time()
        function()
        return (time.process_time() - start) / events * 1e6

    gc.collect()
    rounds, end = [], time.monotonic() + seconds
    while len(rounds) < 5 or time.monotonic() < end:
        rounds.append((microseconds(ours), microseconds(theirs)))
    return rounds


@pytest.fixture
def compare(benchmark, record):
    """Check our output and each baseline's, and record our time beside the fastest one's."""

    def run(table, row, case, ours, baseline, functions, *, events, expect):
        assert benchmark(ours) == expect
        assert all(function() == expect for function in functions)
        each = [in_turns(ours, function, events) for function in functions]
        rounds = min(each, key=lambda rounds: median(theirs / mine for mine, theirs in rounds))
        record(table, row, case, baseline, rounds)

    return run
