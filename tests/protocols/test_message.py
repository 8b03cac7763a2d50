"""`result.message` and `result.usage`: nothing that a delta held is dropped."""

import copy
import json

import pytest

import blade_sse as sse
from tests.support import DONE, decode, delta


def message_of(*deltas):
    return decode("chat", *(delta(**each) for each in deltas), DONE)[1].message


def thinking(body, **others):
    return {"type": "thinking", "thinking": body, **others}


def text_part(text, **others):
    return {"type": "text", "text": text, **others}


def whole(*messages, **others):
    choices = [{"message": each, "finish_reason": "stop", "index": -1} for each in messages]
    return json.dumps({"choices": choices, **others}).encode()


def test_the_plainest_messages():
    assert message_of({"content": "a"}, {"content": "b"}) == {"role": "assistant", "content": "ab"}
    assert message_of({"content": "", "tool_calls": [], "refusal": None, "role": ""}) == {
        "role": "assistant",
        "content": None,
    }
    assert message_of({"refusal": "no"}, {"refusal": "pe"})["refusal"] == "nope"


def test_reasoning_stays_under_each_key_that_brought_it():
    deltas = [{"reasoning_content": text, "reasoning": text.upper()} for text in "abcd"]
    result = decode("chat", *(delta(**each) for each in deltas))[1]
    assert result.reasoning == result.message["reasoning_content"] == "abcd"
    assert result.message["reasoning"] == "ABCD"


@pytest.mark.parametrize(
    ("values", "merged"),
    [
        ([1, 2, 3, 4, -1, None], 4),
        (["a", "b", "c", "d", ""], "d"),
        ([{"text": c, "n": n} for n, c in enumerate("abcd")], {"text": "abcd", "n": 3}),
        ([{"a": 1, "thinking": ""}, {"a": None, "b": 2}], {"a": 1, "thinking": "", "b": 2}),
        ([[1], [1], [{"a": 1}], [{"a": 1}]], [1, 1, {"a": 1}, {"a": 1}]),
        (
            [[{"index": 0, "data": "a"}], [{"index": 0, "id": "x", "data": "b"}]],
            [{"index": 0, "data": "ab", "id": "x"}],
        ),
        (
            [[{"index": n // 4 % 2, "input": "a"}] for n in range(12)],
            [{"index": n % 2, "input": "aaaa"} for n in range(3)],
        ),
        ([[{"index": 0, "id": i}] for i in "xy"], [{"index": 0, "id": i} for i in "xy"]),
        ([{"text": "\ud83c"}, {"text": "\udf3f"}], {"text": "🌿"}),
        ([{"a": 1}, 5, [1]], [1]),
    ],
    ids=range(10),
)
def test_a_field_that_we_have_never_heard_of(values, merged):
    assert message_of(*({"content": "x", "novel": value} for value in values))["novel"] == merged


def test_tool_calls_are_in_wire_form():
    def call(index, **fields):
        return {"tool_calls": [{"index": index, **fields}]}

    assert message_of(
        call(0, id="a", function={"name": "f", "arguments": "{"}),
        call(1, id="b", type="custom", custom={"name": "sql", "input": "SELECT"}),
        call(0, function={"arguments": "}", "strict": True}),
        call(0, extra_content={"signature": "s"}),
    )["tool_calls"] == [
        {
            "id": "a",
            "type": "function",
            "function": {"name": "f", "arguments": "{}", "strict": True},
            "extra_content": {"signature": "s"},
        },
        {"id": "b", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}},
    ]
    legacy = message_of({"function_call": {"name": "f"}}, {"function_call": {"arguments": "{}"}})
    assert legacy["function_call"] == {"name": "f", "arguments": "{}"}


def test_content_parts_that_are_not_text_keep_their_place():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    contents = ["a", "b", *([thinking([text_part(text)])] for text in "cdef"), [image], *"ghij"]
    assert message_of(*({"content": content} for content in contents))["content"] == [
        {"type": "text", "text": "ab"},
        thinking([text_part("cdef")]),
        image,
        {"type": "text", "text": "ghij"},
    ]
    assert message_of(*[{"content": [{"type": "text", "text": "a"}]}] * 4)["content"] == "aaaa"


def test_a_whole_replys_message_comes_back_as_it_was_sent():
    sent = {
        "role": "assistant",
        "content": "a",
        "reasoning": "r",
        "reasoning_details": [{"index": 0, "data": "x"}, {"index": 0, "data": "y"}],
        "tool_calls": [{"id": "t", "type": "function", "function": {"name": "f", "arguments": ""}}]
        * 2,
    }
    reply = json.dumps({"choices": [{"message": sent, "finish_reason": "stop"}]}).encode()
    assert sse.ChatDecoder().read(reply).message == sent


def test_each_choice_has_its_own_message_and_frames_are_left_alone():
    sent = [{"choices": [{"index": n % 2, "delta": {"audio": {"data": str(n)}}}]} for n in range(4)]
    events, result = decode("chat", *copy.deepcopy(sent), frames=True)
    assert [choice.message["audio"]["data"] for choice in result.choices] == ["02", "13"]
    assert [event.json for event in events] == sent


@pytest.mark.parametrize(
    ("usage", "cached", "reasoning"),
    [
        ({"prompt_cache_hit_tokens": 1, "reasoning_tokens": "2"}, 1, 2),
        ({"prompt_tokens_details": {"cached_tokens": 0}, "prompt_cache_hit_tokens": 9}, 0, None),
        ({"prompt_tokens_details": {"cached_tokens": None}, "prompt_cache_hit_tokens": 9}, 9, None),
        ({"completionTokensDetails": {"reasoningTokens": 3}, "reasoning_tokens": 9}, None, 3),
    ],
)
def test_cached_and_reasoning_tokens(usage, cached, reasoning):
    result = decode("chat", {"usage": usage})[1]
    assert result.usage == sse.Usage(cached_tokens=cached, reasoning_tokens=reasoning)
    assert result.to_dict()["usage"]["cached_tokens"] == cached


def test_raw_usage_is_the_last_that_was_set():
    def counted(usage):
        return {"choices": [{"delta": {"content": "a"}, "usage": usage}]}

    sent = [{"total_tokens": n, "cost": {"usd": n / 8}} for n in range(9)]
    result = decode("chat", *map(counted, [*sent, {"total_tokens": -1}, {}]))[1]
    assert (result.usage.raw, result.usage.total_tokens) == (sent[-1], 8)
    assert "raw" not in result.to_dict()["usage"]


@pytest.mark.parametrize("key", ["type", "index", "id"])
def test_text_under_an_identity_key_is_not_taken_for_the_content(key):
    message = message_of(*({"content": text, "meta": {key: {"text": "X"}}} for text in "XXXabc"))
    assert (message["content"], message["meta"]) == ("XXXabc", {key: {"text": "XXXXXX"}})


def test_a_tool_call_takes_an_id_that_comes_late():
    fragments = [
        {"index": 0, "function": {"name": "f"}},
        *({"index": 0, "id": "c1", "function": {"arguments": text}} for text in "[12]"),
    ]
    events, result = decode("chat", *(delta(tool_calls=[each]) for each in fragments))
    assert result.tool_calls == [sse.ToolCall("c1", "f", "[12]")]
    assert events[-1] == sse.ToolCallDelta("]", 0, "c1", "f", 0)


@pytest.mark.parametrize(
    "parts",
    [
        [thinking("A", signature="a"), thinking("B", signature="b")],
        [thinking("A"), thinking("B"), text_part("C"), thinking([])],
        [{"type": "image", "url": "A"}, {"type": "image", "url": "B", "index": 1}],
        [text_part("A", citations=[1]), text_part("B"), text_part("C", citations=[2])],
        [thinking([text_part("A", signature="a"), {"type": "reference"}, text_part("B")])],
        [{"type": "tool_use", "input": {}}, {"type": "tool_use", "input": {}}],
    ],
    ids=range(6),
)
def test_the_parts_of_one_list_stay_apart(parts):
    assert sse.ChatDecoder().read(whole({"content": parts})).message["content"] == parts
    assert message_of({"content": parts})["content"] == parts


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (
            [thinking(text, index=n) for n, text in [(0, "a"), (0, "b"), (0, "c"), (1, "d")]],
            [thinking("abc", index=0), thinking("d", index=1)],
        ),
        (
            [*map(thinking, "abc"), thinking("", signature="s"), *map(thinking, "def")],
            [thinking("abc", signature="s"), thinking("def")],
        ),
        (
            [thinking(text, signature=mark) for text, mark in zip("abcd", "ssst", strict=True)],
            [thinking("abc", signature="s"), thinking("d", signature="t")],
        ),
        (
            [thinking("a", index=0, signature="s"), thinking("b", index=0)],
            [thinking("ab", index=0, signature="s")],
        ),
        (
            [thinking([text_part("a")]), {"type": "thinking", "signature": "s"}],
            [thinking([text_part("a")], signature="s")],
        ),
        (
            [{"type": "audio", "index": 0, "data": text} for text in "abc"],
            [{"type": "audio", "index": 0, "data": "abc"}],
        ),
    ],
    ids=range(6),
)
def test_a_streamed_part_goes_on_until_it_is_signed_or_its_index_changes(sent, kept):
    assert message_of(*({"content": [part]} for part in sent))["content"] == kept


@pytest.mark.parametrize(
    ("streamed", "message"),
    [
        (
            {"reasoning": "r"},
            {"content": "a", "reasoning": "r", "reasoning_details": [{"data": "S"}]},
        ),
        ({"reasoning": "r"}, {"content": "a", "reasoning_details": [{"text": "r", "id": "S"}]}),
        ({"content": [thinking("r")]}, {"content": [thinking("r", signature="S"), text_part("a")]}),
    ],
    ids=range(3),
)
def test_a_message_after_streamed_reasoning_adds_its_signature_once(streamed, message):
    events, result = decode("chat", delta(**streamed), {"choices": [{"message": message}]})
    assert events == [sse.ReasoningDelta("r"), sse.TextDelta("a")]
    assert (result.reasoning, result.message) == ("r", {"role": "assistant"} | streamed | message)


def test_a_whole_reply_yields_each_choices_text_before_its_end():
    reply = whole({"content": "a"}, {"content": "b"}, result={"done": True})
    assert decode("chat", reply)[0] == [
        *(sse.TextDelta("a"), sse.Finish("stop")),
        *(sse.TextDelta("b", 1), sse.Finish("stop", 1)),
        sse.Done(),
    ]


@pytest.mark.parametrize(
    ("fragments", "kept"),
    [
        (
            [{"id": "c", "type": "custom"}, {"custom": {"name": "f", "input": "x"}}],
            {"id": "c", "type": "custom", "custom": {"name": "f", "input": "x"}},
        ),
        (
            [{"type": "own", "function": {"mark": "S"}}, {"function": {"name": "f"}}],
            {"type": "own", "function": {"name": "f", "arguments": "", "mark": "S"}},
        ),
        (
            [{"function": {"name": "f", "arguments": "x"}, "custom": {"name": None, "input": ""}}],
            {"type": "function", "function": {"name": "f", "arguments": "x"}},
        ),
    ],
    ids=range(3),
)
def test_a_calls_form_comes_from_all_that_is_set_in_its_fragments(fragments, kept):
    assert message_of(*({"tool_calls": [each]} for each in fragments))["tool_calls"] == [kept]


def test_a_call_that_comes_in_both_forms_is_one_call():
    def both(**function):
        old_form = {"name": None} | function
        return {"tool_calls": [{"id": "c", "function": function}], "function_call": old_form}

    streamed = decode("chat", delta(**both(name="f")), *(delta(**both(arguments=c)) for c in "[1]"))
    reply = sse.ChatDecoder().read(whole(both(name="f", arguments="[1]")))
    assert streamed[1].tool_calls == reply.tool_calls == [sse.ToolCall("c", "f", "[1]")]


def test_a_message_has_no_lone_surrogate():
    assert message_of({"notes": [{"title": "a\ud83d"}, ["\ude00"]]})["notes"] == [
        {"title": "a\ufffd"},
        ["\ufffd"],
    ]
    parts = message_of({"content": "a\ud83d"}, {"content": [{"type": "image"}]})["content"]
    assert parts == [text_part("a\ufffd"), {"type": "image"}]


def test_parts_with_no_text_do_not_split_a_streamed_one():
    contents = [[text_part(""), thinking(text)] for text in "abcd"]
    contents[-1].append({"type": "thinking", "signature": "s"})
    message = message_of(*({"content": content} for content in contents))
    assert message["content"] == [thinking("abcd", signature="s")]


@pytest.mark.parametrize("part", [thinking("r", signature="S"), thinking("r"), {"type": "image"}])
def test_a_message_leaves_the_streamed_parts_that_it_does_not_repeat(part):
    held = {"choices": [{"message": {"content": [text_part("a")]}}]}
    result = decode("chat", delta(content=[part]), held)[1]
    assert result.message["content"] == [part, text_part("a")]


def test_a_whole_reply_in_which_one_choice_has_no_index():
    sent = [{"index": 1, "message": {"content": "b"}}, {"message": {"content": "a"}}]
    result = sse.ChatDecoder().read(json.dumps({"choices": sent}).encode())
    assert [choice.text for choice in result.choices] == ["a", "b"]


@pytest.mark.parametrize(
    "second", [{"text": "b"}, {"delta": {"content": "b"}}, {"message": {"content": "b"}}]
)
def test_a_whole_replys_unnumbered_texts_are_choices_in_any_form(second):
    sent = [{"text": "a", "finish_reason": "stop"}, second]
    result = sse.ChatDecoder().read(json.dumps({"choices": sent}).encode())
    assert [choice.text for choice in result.choices] == ["a", "b"]
    assert result.status == "incomplete"


def test_a_fragment_with_only_a_type_starts_no_call():
    assert "tool_calls" not in message_of({"tool_calls": [{"index": 0, "type": "custom"}]})


@pytest.mark.parametrize("streamed", [{}, {"signature": "S"}])
@pytest.mark.parametrize("repeated", [{"signature": "S"}, {"index": 0, "signature": "S"}])
def test_a_part_that_a_message_repeats_is_kept_once_and_in_its_place(streamed, repeated):
    first, second = ({"type": "image", "url": url} for url in "12")
    held = {"choices": [{"message": {"content": [thinking("r", **repeated), second]}}]}
    result = decode("chat", delta(content=[thinking("r", **streamed), first]), held)[1]
    assert result.message["content"] == [thinking("r", signature="S"), first, second]


def test_one_answer_that_a_whole_reply_spreads_over_several_choices():
    calls = [{"tool_calls": [{"id": name, "function": {"name": name}}]} for name in "fg"]
    result = sse.ChatDecoder().read(
        whole({"reasoning": "r"}, {"content": "a", "reasoning": "s"}, *calls)
    )
    assert result.reasoning == "rs"
    assert (result.text, [call.name for call in result.tool_calls]) == ("a", ["f", "g"])


def test_a_placeholder_hides_no_summary():
    result = decode("chat", delta(reasoning_details=[{"text": -1, "summary": "why"}]), DONE)[1]
    assert result.reasoning == "why"


def test_a_placeholder_function_is_left_out_of_a_custom_call():
    call = {"id": "t", "type": "custom", "custom": {"name": "f", "input": "x"}}
    sent = call | {"function": {"name": "", "arguments": ""}}
    assert message_of({"tool_calls": [sent]})["tool_calls"] == [call]
