import importlib.metadata
import os
import subprocess
import sys
import sysconfig

import pytest

import blade_sse as sse
from tests.support import on_rust_run, run_python

WITHOUT_EXTENSION = "import sys; sys.modules['blade_sse._native'] = None\n"
IMPORT = """
try:
    import blade_sse
    print(blade_sse.BACKEND, len(blade_sse.Parser().feed(b"data:\\n\\n")))
except ImportError as error:
    print(error)
"""


def test_the_backend_under_test_is_the_one_asked_for():
    wanted = os.environ.get("BLADE_SSE_BACKEND") or "rust"
    assert wanted == sse.BACKEND
    assert (type(sse.Parser.feed).__name__ == "function") == (wanted == "python")


@pytest.mark.parametrize(
    ("wanted", "printed"),
    [("", "python 1"), ("rust", "Rust extension cannot be loaded"), ("c", "must be 'rust' or")],
)
def test_with_no_extension(wanted, printed):
    assert printed in run_python(WITHOUT_EXTENSION + IMPORT, BLADE_SSE_BACKEND=wanted)


def test_every_export_resolves():
    assert [name for name in sse.__all__ if not hasattr(sse, name)] == []
    assert set(sse.__all__) <= set(dir(sse))
    assert not hasattr(sse, "Nothing")
    assert sse.__version__ == importlib.metadata.version("blade-sse")


def test_decoding_loads_no_http_library():
    code = """
import sys, blade_sse as sse
sse.Parser(), sse.ChatDecoder().close(), sse.FlowDecoder(), sse.WorkspaceDecoder(), sse.Spellings
print([name for name in ("httpx", "aiohttp", "anyio", "rich", "asyncio") if name in sys.modules])
"""
    assert run_python(code) == "[]"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="not free-threaded")
def test_the_gil_stays_off():
    code = "import sys, blade_sse as s; s.Client, s.AsyncClient; print(sys._is_gil_enabled())"
    assert run_python(code) == "False"


TYPED_PROGRAM = """
import httpx
from typing_extensions import assert_type
import blade_sse as sse
from blade_sse.httpx_sse import connect_sse

assert_type(sse.Parser().feed(b""), list[sse.ServerSentEvent])
assert_type(sse.ChatDecoder().feed(b""), list[sse.ChatEvent])
assert_type(sse.FlowDecoder().close().runs, list[sse.NodeRun])
with sse.Client() as client, client.stream_chat({}, check=False) as stream:
    for event in stream:
        assert_type(event, sse.ChatEvent)
        match event:
            case sse.TextDelta(text):
                assert_type(text, str)
    assert_type(stream.result.usage, sse.Usage | None)
    client.chat({}, chek=False)  # type: ignore[call-arg]
    stream.result.txet  # type: ignore[attr-defined]
with connect_sse(httpx.Client(), "GET", "") as source:
    assert_type(source.response, httpx.Response)

async def main(client: sse.AsyncClient) -> None:
    async with client.stream_workspace("", {}) as stream:
        async for event in stream:
            assert_type(event, sse.WorkspaceEvent)
    assert_type(await client.execute(1, {}), sse.FlowResult)
sse.Nothing  # type: ignore[attr-defined]
"""


@on_rust_run
def test_a_users_mypy_sees_exact_types(tmp_path):
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
