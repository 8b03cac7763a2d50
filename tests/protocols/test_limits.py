import sys
from contextlib import suppress

import pytest

import blade_sse as sse
from blade_sse.testing import frame
from tests.support import DONE, decode, delta, make_decoder, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's memory accounting")

CAPPED = """
import resource, sys
import blade_sse as sse
resource.setrlimit(resource.RLIMIT_AS, (1500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
text = lambda size: b'data:{"choices":[{"delta":{"content":"%b"}}]}\\n\\n' % (b"x" * size)
"""


@pytest.mark.parametrize("innermost", ["", "1"])
@pytest.mark.parametrize(
    ("depth", "status"), [(200, "completed"), (201, "failed"), (10**5, "failed")]
)
def test_nesting(depth, innermost, status):
    def nested(levels):
        value = "[" * (levels - 1) + innermost + "]" * (levels - 1)
        return f'{{"choices":[{{"delta":{{"content":"a"}}}}],"x":{value}}}'

    result = decode("chat", nested(2), nested(3), nested(4), nested(depth), DONE)[1]
    assert result.status == status
    assert result.ok or "200 levels" in result.error.message


def test_brackets_in_text_are_not_nesting():
    assert decode("chat", *[delta(content="[{" * 500)] * 2, DONE)[1].ok


def test_a_limit_keeps_earlier_events_and_fails_the_result():
    decoder = sse.ChatDecoder(max_event_size=200)
    with pytest.raises(sse.LimitError, match="max_event_size") as caught:
        decoder.feed(delta(content="a") * 4 + delta(content="b" * 200) + DONE)
    assert caught.value.events == [sse.TextDelta("a")] * 4
    with pytest.raises(sse.LimitError):
        decoder.feed(DONE)
    result = decoder.close()
    assert (result.status, result.text) == ("failed", "aaaa")


@pytest.mark.parametrize(
    ("protocol", "make"),
    [
        ("chat", lambda n: delta(content="x" * 50)),
        ("chat", lambda n: delta(n)),
        ("chat", lambda n: delta(tool_calls=[{"id": f"call{n}", "function": {"name": "f"}}])),
        ("chat", lambda n: delta(tool_calls=[{"index": 0, "id": "t", f"key{n}": 1}])),
        ("chat", lambda n: delta(annotations=[{"url": "u"}])),
        ("chat", lambda n: delta(audio={"data": "x" * 50})),
        ("chat", lambda n: delta(**{f"key{n}": 1})),
        ("chat", lambda n: delta(never_heard_of="x" * 50 * n)),
        ("chat", lambda n: delta(content=[{"type": "image"}])),
        ("chat", lambda n: frame({"extra": {f"key{n}": 1}})),
        ("chat", lambda n: frame({"choices": [{"message": {"content": "x" * 50 * n}}]})),
        ("workspace", lambda n: frame({"nodeId": "a"}, "node_started")),
        ("workspace", lambda n: frame({"plan": [f"n{n}"]}, "workflow_started")),
        ("workspace", lambda n: frame({"source": f"s{n}", "text": "x"}, "text_chunk")),
    ],
)
def test_everything_that_is_kept_counts_as_output(protocol, make):
    decoder = make_decoder(protocol, max_output_size=20_000)
    with pytest.raises(sse.LimitError, match=r"max_output_size \(20000 "):
        decoder.read(map(make, range(1000)))
    assert decoder.close().status == "failed"


def test_close_gives_a_result_when_the_last_frame_passes_the_limit():
    decoder = sse.ChatDecoder(max_output_size=2000)
    decoder.absorb(delta(content="a") + delta(content="x" * 2000).rstrip())
    assert (decoder.close().status, decoder.close().text) == ("failed", "a")


def test_a_huge_index_allocates_nothing():
    result = decode("chat", delta(10**30, content="a", tool_calls=[{"index": 10**18, "id": "t"}]))[
        1
    ]
    assert ([choice.index for choice in result.choices], len(result.tool_calls)) == ([10**30], 1)


@linux_only
@pytest.mark.parametrize(
    ("chunk", "setting", "mebibytes"),
    [
        ('b"x" * 2**16', "max_event_size", 64),
        ('(b"data:" + b"x" * 122 + b"\\n") * 512', "max_event_size", 66),
        ("text(2**16)", "max_output_size", 256),
    ],
)
def test_default_limits_stop_endless_input_under_a_memory_and_cpu_cap(chunk, setting, mebibytes):
    code = f"""
decoder, chunk, sent = sse.ChatDecoder(), {chunk}, 0
try:
    while True:
        sent += len(chunk)
        decoder.absorb(chunk)
except sse.LimitError as error:
    print(sent >> 20, decoder.close().status, error)
"""
    printed = run_python(CAPPED + code)
    assert printed.startswith(f"{mebibytes} failed")
    assert setting in printed


@linux_only
def test_a_huge_event_in_small_reads_is_read_under_a_cpu_cap():
    # Copying or scanning the event once per read would take hours.
    code = """
body, decoder = text(32 << 20), sse.ChatDecoder()
print(len(decoder.read(body[at : at + 1024] for at in range(0, len(body), 1024)).text))
"""
    assert run_python(CAPPED + code) == str(32 << 20)


@linux_only
def test_a_large_held_value_is_not_measured_again_for_each_frame():
    code = """
from blade_sse.testing import frame
large = list(range(300_000))
first = frame({"extra": {"a": large}, "choices": [{"message": {"content": large}}]})
later = frame({"extra": {"a": []}, "choices": [{"message": {"reasoning": "r"}}]})
print(len(sse.ChatDecoder().read(first + later * 20_000).extra["a"]))
"""
    assert run_python(CAPPED + code) == "300000"


@pytest.mark.parametrize(("blanks", "status"), [(200, "completed"), (201, "failed")])
def test_leading_blank_lines_count_alike_however_they_are_cut(blanks, status):
    body = b"\n" * blanks + DONE
    for cut in range(len(body)):
        decoder = sse.ChatDecoder(max_event_size=200)
        with suppress(sse.LimitError):
            decoder.read([body[:cut], body[cut:]])
        assert decoder.close().status == status
