#!/usr/bin/env python3
"""Project tasks. Each first sets up `.venv` and builds the extension in release mode.

    python3 dev.py demo       run `blade-sse demo`
    python3 dev.py test       run the Rust tests, then the Python tests on both backends
    python3 dev.py lint       run ruff, mypy, rustfmt and clippy
    python3 dev.py bench      run the benchmarks and rewrite the published table and chart
    python3 dev.py wheels     build the compiled wheel, the sdist and the pure wheel into dist/
    python3 dev.py lock       pin the development dependencies again

Further arguments go to pytest, the demo or the benchmarks. BLADE_SSE_VENV names another
environment, for trying another Python.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("BLADE_SSE_VENV", ROOT / ".venv")).resolve()
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PINS = "requirements-dev.txt"
GROUPS = ("build", "test", "lint", "bench")


def run(program: str, *arguments: str | Path, **variables: str) -> None:
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    found = shutil.which(program, path=path)
    if found is None:
        sys.exit(f"dev.py: {program} was not found; see the README for what to install")
    environment = os.environ | {"PATH": path, "VIRTUAL_ENV": str(VENV)} | variables
    # maturin refuses to choose between two environments.
    environment.pop("CONDA_PREFIX", None)
    if status := subprocess.run([found, *arguments], cwd=ROOT, env=environment).returncode:
        sys.exit(status)


def install_uv() -> None:
    if not shutil.which("uv", path=SCRIPTS):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")


def set_up(*groups: str) -> None:
    install_uv()
    wanted = [f"--group={group}" for group in ("build", *groups)]
    run("uv", "pip", "install", "--quiet", "-c", PINS, "-r", "pyproject.toml", *wanted)
    run("maturin", "develop", "--release", "--uv", "--quiet")


def demo(arguments: list[str]) -> None:
    set_up()
    run("blade-sse", "demo", *arguments)


def test(arguments: list[str]) -> None:
    set_up("test")
    run("cargo", "test", "--locked", "--quiet", "--package", "blade-sse-core")
    run("pytest", "-q", *arguments, BLADE_SSE_BACKEND="rust")
    run("pytest", "-q", *arguments, BLADE_SSE_BACKEND="python")


def lint(_: list[str]) -> None:
    set_up("test", "lint")
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    run("cargo", "fmt", "--all", "--check")
    run("cargo", "clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings")


def bench(arguments: list[str]) -> None:
    set_up("test", "bench")
    run("python", "-m", "benches.run", *arguments)


def wheels(_: list[str]) -> None:
    install_uv()
    run("uv", "pip", "install", "--quiet", "-c", PINS, "--group=build")
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    # With --sdist the wheel is built from the sdist, which proves that the sdist is whole.
    run("maturin", "build", "--release", "--sdist", "--out", dist)
    with tempfile.TemporaryDirectory() as scratch:
        run("wheel", "unpack", "--dest", scratch, next(dist.glob("*.whl")))
        tree = next(Path(scratch).iterdir())
        for extension in [*tree.rglob("*.so"), *tree.rglob("*.pyd")]:
            extension.unlink()
        info = next(tree.glob("*.dist-info"))
        shutil.rmtree(info / "sboms", ignore_errors=True)
        header = "Wheel-Version: 1.0\nGenerator: dev.py\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        (info / "WHEEL").write_text(header)
        run("wheel", "pack", "--dest-dir", dist, tree)


def lock(arguments: list[str]) -> None:
    install_uv()
    groups = [f"--group={group}" for group in GROUPS]
    options = ["--universal", "--python-version=3.10", "--no-header", "--no-annotate", "--quiet"]
    run("uv", "pip", "compile", "pyproject.toml", *groups, *options, "-o", PINS, *arguments)


TASKS: dict[str, Callable[[list[str]], None]] = {
    task.__name__: task for task in (demo, test, lint, bench, wheels, lock)
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    TASKS[sys.argv[1]](sys.argv[2:])
