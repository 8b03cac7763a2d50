"""The Rust shortcut must give what the fallback gives, which reads every frame in full."""

import json
import random
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blade_sse as sse
from benches.workloads import WIDE, ascii_token, dify_workspace, flow, workspace
from blade_sse._protocols.model import Model
from tests.support import cut_at, everything_in, make_decoder, on_rust_run
from tests.twin import load_fallback

pytestmark = on_rust_run

TEXT, OTHER_TEXT, WORD, NUMBER, FLOAT, ANY = "$text $other $word $number $float $any".split()
TEXTS = ["a", " the", "中文", "é", "🌿", '"', "\\", "\n\t\b\f\r/", "x" * 15, "y" * 16, "长" * 99]
ODD_TEXTS = ["", "\ud83c", "\udf3f", "a\ud83c", "\0", "[DONE]", '"}}]}']
ODD_VALUES = [None, "", -1, False, [], {}, 0, 1, 1.0, True, "7", "007", "-1", 2**64, "stop", "x"]
ODD_VALUES += ["error", "ping", "running", "PAUSED", "thinking", [{}], {"a": [1, {"b": "\ud83c"}]}]
KEYS = """
    event error code success msg message id model extra result done x_groq usage choices index
    finish_reason delta content reasoning reasoning_content refusal tool_calls function_call
    function name arguments type text thinking promptTokens total_tokens executed runs variables
    duration totalTokens progress data source nodeId node_id runId from_variable_selector other
    reasoning_details summary audio expires_at transcript custom input role token_id answer
    native_finish_reason prompt_tokens_details cached_tokens cost conversationId signature
""".split()
ODD_BYTES = [
    *(bytes([b]) for b in b'"\\,:{}[] \n\r\t0-e\0\xff\xe4'),
    b"\\u",
    b"\n\n",
    b"\ndata:",
    b"\nstray line\n",
]


def choice(delta, index=0, **others):
    return {"id": "c", "choices": [{"index": index, "delta": delta}], **others}


def tool(**fields):
    return choice({"tool_calls": [{"function": {"arguments": TEXT, "name": None}, **fields}]})


CHAT = [
    choice({"content": TEXT}),
    choice({"content": TEXT}, 1, id=TEXT, pad=ANY),
    choice({"content": "", "reasoning_content": TEXT}, result={"done": False, "error": ""}),
    choice({"reasoning": TEXT, "reasoning_content": TEXT}, created=NUMBER),
    choice({"content": TEXT}, usage={"prompt_tokens": 3, "completion_tokens": NUMBER}),
    choice({"content": TEXT}, usage={"promptTokens": NUMBER, "totalTokens": -1}),
    choice({"content": TEXT}, x_groq={"usage": {"total_tokens": 4}}),
    choice({"content": TEXT}, extra={"conversationId": 1}),
    choice({"content": TEXT}, extra={"conversationId": 2}),
    choice({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": TEXT}]}]}),
    choice({"refusal": TEXT}),
    choice({"content": TEXT, "reasoning": OTHER_TEXT}),
    choice({"content": TEXT, "token_id": NUMBER, "role": WORD}),
    choice({"content": TEXT, "new": {"score": FLOAT, "text": TEXT, "id": WORD, "flag": ANY}}),
    choice({"reasoning": TEXT, "reasoning_details": [{"index": 0, "type": "t", "text": TEXT}]}),
    choice({"reasoning_details": [{"index": NUMBER, "summary": TEXT, "signature": WORD}]}),
    choice({"audio": {"data": TEXT, "transcript": OTHER_TEXT}}),
    choice({"audio": {"expires_at": 5}}),
    choice({"content": TEXT, "annotations": [{"url": WORD}]}),
    choice({"content": [{"type": "text", "text": TEXT}, {"type": "thinking", "thinking": TEXT}]}),
    choice({"content": [{"type": "thinking", "thinking": TEXT, "signature": WORD}]}),
    choice({"content": [{"type": "thinking", "thinking": TEXT, "index": NUMBER}]}),
    choice({"content": [{"type": "thinking", "thinking": TEXT}]}),
    choice({"content": [{"type": "thinking", "signature": "a"}]}),
    choice({"content": [{"type": "thinking", "thinking": [{"text": TEXT, "signature": WORD}]}]}),
    choice({"content": [{"type": "audio", "index": 0, "audio": {"data": TEXT}}]}),
    choice(
        {"tool_calls": [{"function": {"arguments": TEXT}}], "function_call": {"arguments": WORD}}
    ),
    choice({"tool_calls": [{"function": {"arguments": TEXT}, "custom": {"input": "", "at": ANY}}]}),
    choice({"tool_calls": [{"function": {"name": "f"}, "custom": {"input": TEXT}}], "z": NUMBER}),
    choice({"tool_calls": [{"custom": {"input": TEXT}}], "z": NUMBER}),
    *(
        choice({"tool_calls": [{"type": t, "custom": {"input": TEXT}}]})
        for t in ("function", "custom")
    ),
    choice({"content": TEXT}, model=ANY, id=ANY),
    choice({"content": TEXT}, extra={"seq": NUMBER, "at": {"word": WORD}}),
    choice({"content": TEXT}, extra={"found": [WORD, ANY], "note": OTHER_TEXT, "other": ANY}),
    choice({"content": TEXT, "note": OTHER_TEXT}, usage={"cost": ANY, "parts": [WORD]}),
    choice({"content": TEXT}, usage={"total_tokens": -1, "cost": ANY}),
    choice({"content": TEXT}, result={"done": False, "seq": NUMBER}),
    choice(
        {"content": TEXT}, usage={"cost": FLOAT, "prompt_tokens_details": {"cached_tokens": NUMBER}}
    ),
    {"choices": [{"delta": {"content": TEXT}, "usage": {"total_tokens": NUMBER}}]},
    {"choices": [{"text": TEXT}, {"index": 1, "text": OTHER_TEXT, "delta": {"content": NUMBER}}]},
    tool(index=0, id=WORD, extra_content={"signature": WORD}),
    choice({"tool_calls": [{"index": 0, "custom": {"name": "c", "input": TEXT}}]}),
    {"vendor_error": WORD},
    {"choices": [{"unread": ANY}], "result": {"unread": ANY}, "x_groq": {"unread": ANY}},
    choice({"function_call": {"arguments": TEXT}}),
    choice({"content": ""}),
    *(tool(index=0), tool(), tool(index=0, id="a"), tool(index=0, id="b"), tool(index=1)),
    {"choices": [{"delta": {"content": TEXT}, "message": {"content": OTHER_TEXT, "role": ANY}}]},
    {"choices": [{"delta": {"reasoning": TEXT}, "message": {"content": "m"}}]},
    {"choices": [{"delta": {"content": TEXT}, "finish_reason": "stop"}]},
    {"usage": {"total_tokens": NUMBER}},
    {"result": {"done": True}},
    "[DONE]",
    "ping",
]
FLOW = [
    {"id": TEXT, "executed": "SUCCESS", "progress": TEXT, "runs": [], "duration": -1, "at": ANY},
    {"executed": "PAUSED", "progress": TEXT},
    {"progress": TEXT, "duration": 1, "totalTokens": 1},
    {"progress": TEXT, "duration": 1.0, "totalTokens": 2},
    {"progress": TEXT, "result": NUMBER},
    {"progress": TEXT, "duration": FLOAT, "totalTokens": NUMBER, "id": NUMBER},
    {"progress": TEXT, "executed": "SUCCESS", "runs": [{"status": "SUCCESS"}], "duration": 1},
]
WORKSPACE = [
    ("text_chunk", {"nodeId": "a", "text": TEXT, "at": ANY}),
    ("text_chunk", {"nodeId": "b", "type": "reasoning", "content": TEXT, "runId": TEXT}),
    ("text_chunk", {"text": TEXT, "data": {"text": TEXT, "source": "s"}}),
    {"event": "text_chunk", "data": {"text": TEXT, "from_variable_selector": ["a", "text"]}},
    {"event": "message", "answer": TEXT, "id": WORD},
    ("text_chunk", {"text": TEXT, "reasoning": OTHER_TEXT}),
    {"event": "reasoning_chunk", "data": {"reasoning": TEXT}},
    *((name, {"nodeId": "a", "text": TEXT}) for name in ("node_started", "node_interrupt", "new")),
    ("workflow_finished", {"status": "SUCCESS"}),
]
TEMPLATES = {
    "chat": CHAT,
    "chat-openai": CHAT,
    "chat-openai-done": CHAT,
    "flow": FLOW,
    "workspace": WORKSPACE,
}


def fill(template, text, rng):
    if isinstance(template, dict):
        return {key: fill(value, text, rng) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(item, text, rng) for item in template]
    choices = {
        TEXT: [text],
        OTHER_TEXT: TEXTS,
        WORD: ["a", "a", "b", "中" * 20, "w" * 62, "w" * 70],
        NUMBER: [0, 7, 10**6],
        FLOAT: [0.5, -0.25, -1.0, 3],
        ANY: ODD_VALUES,
    }
    # `mutate` must not change the lists above, or a seed would no longer decide its stream.
    return deepcopy(rng.choice(choices.get(template, [template])))


def mutate(value, rng):
    """Set one key, old or new, in one of the objects."""
    objects, queue = [], [value]
    for item in queue:
        if isinstance(item, dict):
            objects.append(item)
        if isinstance(item, dict | list):
            queue += item.values() if isinstance(item, dict) else item
    for chosen in rng.sample(objects, min(1, len(objects))):
        key = rng.choice(list(chosen) if chosen and rng.random() < 0.5 else KEYS)
        chosen[key] = json.loads(json.dumps(rng.choice([*ODD_VALUES, TEXT])))


def garble(line, rng):
    place, key = rng.randrange(len(line)), rng.choice(KEYS).encode()
    return rng.choice(
        [
            line[:place] + rng.choice(ODD_BYTES) + line[place + rng.randrange(2) :],
            line[:place] + line[place + 1 :],
            line[:place] + line[place:].replace(b"}", b',"%b":"twice"}' % key, 1),
            line[:place] + line[place:].replace(b"{", b'{"\\u00%x%b":"e",' % (key[0], key[1:]), 1),
        ]
    )


def generate(protocol, rng):
    """Long runs of frames of a few shapes, now and then with one small change."""
    shapes = json.loads(json.dumps(rng.choices(TEMPLATES[protocol], k=rng.randint(1, 4))))
    shapes += json.loads(json.dumps(shapes[: rng.randrange(3)]))
    for shape in shapes[::-1][: rng.randrange(3)]:
        mutate(shape, rng)
    prefix, end = rng.choice([b"data:", b"data: "]), rng.choice([b"\n", b"\n", b"\r\n", b"\r"])
    options = {"ensure_ascii": rng.random() < 0.3, "separators": rng.choice([(",", ":"), None])}
    body = b""
    for _ in range(rng.randint(1, 12)):
        shape = rng.choice(shapes)
        for _ in range(rng.randint(1, 6)):
            name, template = shape if isinstance(shape, list) else ("", shape)
            sent = fill(template, rng.choice(ODD_TEXTS if rng.random() < 0.04 else TEXTS), rng)
            if rng.random() < 0.04:
                mutate(sent, rng)
            data = sent if isinstance(sent, str) else json.dumps(sent, **options)
            block = (f"event:{name}".encode() + end if name else b"") + prefix
            block += data.encode(errors="backslashreplace") + end * 2
            body += garble(block, rng) if rng.random() < 0.04 else block
    return body[: rng.randint(0, len(body))] if rng.random() < 0.2 else body


def outcome(package, protocol, chunks, method="feed", **options):
    decoder, events = make_decoder(protocol, package, **options), []
    try:
        for chunk in chunks:
            events += getattr(decoder, method)(chunk) or []
        events += decoder.flush()
    except package.LimitError as error:
        events += [*error.events, error.message]
    # repr, since each copy of the package has its own classes.
    return repr(events), repr(everything_in(decoder.close()))


def assert_all_agree(protocol, body, places, **options):
    expected = outcome(load_fallback(), protocol, [body], **options)
    chunks = cut_at(body, places)
    assert outcome(sse, protocol, [body], **options) == expected
    assert outcome(sse, protocol, chunks, **options) == expected
    assert outcome(load_fallback(), protocol, chunks, **options) == expected
    assert outcome(sse, protocol, chunks, "absorb", **options)[1] == expected[1]


def test_a_seed_decides_its_stream():
    first, again = ([generate("chat", random.Random(seed)) for seed in range(300)] for _ in "12")
    assert first == again


def test_both_backends_are_loaded():
    assert (sse.BACKEND, load_fallback().BACKEND) == ("rust", "python")


@pytest.mark.parametrize("protocol", TEMPLATES)
@given(seed=st.integers(0, 2**48))
def test_runs_of_like_frames_with_small_changes(protocol, seed):
    rng = random.Random(seed)
    for _ in range(3):
        body = generate(protocol, rng)
        limits = [
            {"max_event_size": rng.randint(60, 400)},
            {"max_output_size": rng.randint(1, 4000)},
        ]
        places = [rng.randint(0, len(body)) for _ in range(rng.randrange(12))]
        assert_all_agree(protocol, body, places, **rng.choice([{}] * 6 + limits))


@pytest.mark.parametrize("protocol", TEMPLATES)
@given(
    pieces=st.lists(st.binary(max_size=6) | st.sampled_from([*ODD_BYTES, b"event:error", b"{}"])),
    places=st.lists(st.integers(0, 60)),
)
def test_any_bytes(protocol, pieces, places):
    assert_all_agree(protocol, b"".join(pieces), places)


def test_every_change_of_one_byte_in_a_learnt_frame():
    def sent(n):
        fields = {"usage": {"total_tokens": n}, "id": f"i{n}", "pad": [n, "p"], "s": f"s{n}"}
        return b"data:%b\n\n" % json.dumps(choice({"content": f"t{n}"}, **fields)).encode()

    before, last = b"".join(map(sent, range(4))), sent(10)
    for place in range(len(last)):
        for odd in [b"", *ODD_BYTES]:
            for skip in (0, 1):
                body = before + last[:place] + odd + last[place + skip :] + sent(11)
                assert outcome(sse, "chat", [body]) == outcome(load_fallback(), "chat", [body])


@pytest.mark.parametrize("details", ["x", ["x"], {"a": 1}])
def test_a_wrong_type_beside_running_values_fails_with_or_without_text(details):
    sent = [
        choice({"reasoning": "r", "reasoning_details": details}, usage={"total_tokens": n})
        for n in range(5)
    ]
    body = "".join(f"data:{json.dumps(each)}\n\n" for each in sent).encode()
    assert_all_agree("chat", body, [])
    assert "reasoning_details" in sse.ChatDecoder().read(body).error.message


@pytest.mark.parametrize("limit", range(20_000, 60_000, 1700))
def test_a_running_value_that_passes_the_limit_for_one_frame(limit):
    sizes = [*[1, 2] * 5, 250, *[1, 2] * 30, 600, 1]
    sent = [choice({"content": "a" * 99}, extra={"found": [0] * size}) for size in sizes]
    body = "".join(f"data:{json.dumps(each, separators=(',', ':'))}\n\n" for each in sent)
    assert_all_agree("chat", body.encode(), [999], max_output_size=limit)


def test_more_kinds_of_frame_than_the_shortcut_keeps():
    frames = [json.dumps(choice({"content": str(n)}, n % 70)) for n in range(700)]
    assert_all_agree("chat", "".join(f"data:{each}\n\n" for each in frames).encode(), [999])


WORKLOADS = {name: ("chat", make) for name, make in WIDE.items()} | {
    "flow": ("flow", lambda: flow(ascii_token)),
    "workspace": ("workspace", lambda: workspace(ascii_token)),
    "Dify": ("workspace", lambda: dify_workspace(ascii_token)),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_benchmark_workloads_take_the_shortcut_and_agree(name, monkeypatch):
    protocol, make = WORKLOADS[name]
    chunks, read, reads = make().reads(1460), Model.read_parsed, []

    def counted(*given, **options):
        reads.append(1)
        return read(*given, **options)

    monkeypatch.setattr(Model, "read_parsed", counted)
    assert outcome(sse, protocol, chunks) == outcome(load_fallback(), protocol, chunks)
    assert 0 < len(reads) <= 14
