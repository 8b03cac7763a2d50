"""Installs what `dev.py wheels` built into clean environments outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from blade_sse.testing import Reply, chat_frames
from tests.support import CORPUS, ROOT, corpus_cases

DIST = os.environ.get("BLADE_SSE_DIST")
pytestmark = [
    pytest.mark.skipif(not DIST, reason="BLADE_SSE_DIST is not set"),
    pytest.mark.timeout(900),
]


def a_recorded_stream():
    for case in corpus_cases("expected.json"):
        if case["name"] == "openai-text":
            return (CORPUS / case["file"]).read_bytes(), case["expect"]["text"]
    return b"".join(chat_frames("some text")), "some text"


@pytest.mark.parametrize(
    ("source", "backend"),
    [("*-cp3*.whl", "rust"), ("*-none-any.whl", "python"), ("*.tar.gz", "rust"), ("git", "rust")],
)
def test_install_and_run(source, backend, server, tmp_path, monkeypatch):
    def run(*command, stdin=""):
        return subprocess.run(
            command, cwd=tmp_path, input=stdin, capture_output=True, encoding="utf-8"
        )

    monkeypatch.delenv("BLADE_SSE_BACKEND", raising=False)
    target = f"git+{ROOT.as_uri()}" if source == "git" else next(Path(DIST).resolve().glob(source))
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(sys.executable, "-m", "venv", "env")
    installed = run(scripts / "python", "-m", "pip", "install", target)
    assert installed.returncode == 0, installed.stderr
    demo = run(scripts / "blade-sse", "demo")
    assert (demo.returncode, f"on the {backend} backend" in demo.stderr) == (0, True)

    body, text = a_recorded_stream()
    monkeypatch.setenv("AI_API_KEY", "key")
    call = [scripts / "blade-sse", "-", "--url", server.url, "--protocol=chat", "--dialect=openai"]
    server.reply = Reply(body, split=500)
    whole = run(*call, stdin="{}")
    assert (whole.returncode, whole.stdout) == (0, text)
    server.reply = Reply(body, cut=len(body) // 2, end="close")
    cut = run(*call, stdin="{}")
    assert (cut.returncode, cut.stderr.startswith("incomplete")) == (3, True)
    assert cut.stdout and text.startswith(cut.stdout) and cut.stdout != text
