import pytest

import blade_sse


def pytest_configure():
    if blade_sse.BACKEND != "rust":
        raise pytest.UsageError("the benchmarks need the Rust extension")


@pytest.fixture
def measure(benchmark):
    """Time one contender, check its output, and label the figure for the report."""

    def run(row, case, contender, function, *arguments, events, expect, rounds=None):
        benchmark.group = f"{row}: {case}"
        benchmark.extra_info.update(row=row, case=case, contender=contender, events=events)
        if rounds:
            output = benchmark.pedantic(function, arguments, rounds=rounds)
        else:
            output = benchmark(function, *arguments)
        assert output == expect

    return run
