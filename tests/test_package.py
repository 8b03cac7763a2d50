import importlib.metadata
import inspect
import os
import subprocess
import sys
import sysconfig
import typing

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
print([name for name in ("httpx", "httpcore", "anyio", "rich", "asyncio") if name in sys.modules])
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


PUBLIC = {name: getattr(sse, name) for name in sse.__all__ if callable(getattr(sse, name))}
PUBLIC = {name: value for name, value in PUBLIC.items() if hasattr(value, "__name__")}


@pytest.mark.parametrize("name", PUBLIC)
def test_what_people_meet_at_the_prompt(name):
    value, members = PUBLIC[name], {}
    assert value.__doc__ and not value.__doc__.startswith(f"{name}(")
    typing.get_type_hints(value)
    if isinstance(value, type):
        assert value.__module__ == "blade_sse"
        ours = [base for base in value.__mro__ if base.__module__.startswith("blade_sse")]
        members = {
            key: getattr(value, key)
            for base in ours
            for key in vars(base)
            if key[0] != "_" or key == "__init__"
        }
    for key, member in members.items():
        if isinstance(member, property):
            member = member.fget
        if inspect.isfunction(member):
            assert key == "__init__" or member.__doc__, key
            typing.get_type_hints(member)
            kinds = {each.kind for each in inspect.signature(member).parameters.values()}
            assert inspect.Parameter.VAR_KEYWORD not in kinds or key == "extend"


SECOND_INTERPRETER = """
import blade_sse, sys, _testcapi
inner = '''
import blade_sse as sse
[event] = sse.Parser().feed(b"data: 1" + bytes([10, 10]))
print(sse.BACKEND, type(event) is sse.ServerSentEvent, event.json(), flush=True)
'''
assert _testcapi.run_in_subinterp(inner) == 0
print(blade_sse.BACKEND)
"""


@on_rust_run
def test_a_second_interpreter_falls_back():
    pytest.importorskip("_testcapi")
    printed = run_python(SECOND_INTERPRETER, BLADE_SSE_BACKEND="")
    assert printed.split() == ["python", "True", "1", "rust"]
