"""Every Python example in the manual and in examples/ runs against the local server."""

import logging
import re

import httpx
import pytest

import blade_sse as sse
from blade_sse._cli import exits
from blade_sse.testing import Reply, chat_frames
from examples import fastapi_relay
from tests.servers import uvicorn_serving
from tests.support import ROOT, eventually, run_python

PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
BLOCKS = {
    f"{path.name}-{number}": code
    for path, text in sorted(PAGES.items())
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.S), 1)
}


@pytest.fixture(autouse=True)
def _settings(server, monkeypatch):
    monkeypatch.setenv("AI_API_BASE", server.url)
    monkeypatch.setenv("AI_API_KEY", "sk-example-key")
    monkeypatch.setenv("PYTHONUTF8", "1")


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_prints_what_it_says(name):
    promised = re.findall("# prints: (.*)", BLOCKS[name])
    printed = run_python(BLOCKS[name])
    assert promised
    assert [line for line in promised if line not in printed] == []


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("with_aiohttp", "Hello, 世界!\ncompleted"),
        ("with_openai", "Hello, 世界!\ncompleted"),
        ("with_requests", '"done":true'),
        ("batch", "{'completed': 200}"),
    ],
)
def test_a_recipe(name, printed):
    assert printed in run_python(f"import examples.{name}").replace("\r\n", "\n")


def test_the_relay_passes_bytes_on_and_records_the_outcome(server, caplog):
    frames = chat_frames("ab")
    with caplog.at_level(logging.INFO, "relay"), uvicorn_serving(fastapi_relay.app) as url:
        url += "/v1/chat/completions"
        for sent, end in [(frames, "finish"), (frames[:2], "close")]:
            server.reply = Reply(sent, split=7, end=end)
            assert httpx.post(url, json={"q": 1}).content == b"".join(sent)
        server.reply = Reply(frames[:2], end="stall")
        with httpx.stream("POST", url) as response:
            next(response.iter_bytes())
        assert eventually(lambda: "stopped" in caplog.text)
    assert [record.getMessage() for record in caplog.records if record.name == "relay"] == [
        f"completed, {sse.Usage(12, 2, 14)}",
        "incomplete, None",
        "stopped, None",
    ]
    assert server.requests[0].json() == {"q": 1}


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page, text in PAGES.items()
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text)
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_export_and_exit_code_is_documented():
    manual = "".join(PAGES.values())
    assert [name for name in sse.__all__ if not re.search(rf"`(\w+\.)?{name}\b", manual)] == []
    for status, code in exits.BY_STATUS.items():
        assert f"| {code} | `{status}`" in PAGES[ROOT / "docs" / "command.md"]


def test_the_two_readmes_are_in_step():
    def skeleton(name):
        text = PAGES[ROOT / name]
        blocks = "".join(re.findall("```.*?```", text, re.S))
        code = re.sub(r' *#.*|"content": ".*?"', "", blocks)
        return code, re.findall(r"\(docs/.*?\)", text), re.findall(r"[\d.]+×", text)

    assert skeleton("README.md") == skeleton("README.zh-CN.md")
