"""Every Python example in the manual runs against the local server."""

import re

import pytest

import blade_sse as sse
from blade_sse._cli import exits
from tests.support import ROOT, run_python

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
