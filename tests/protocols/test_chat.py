import json

import pytest

import blade_sse as sse
from blade_sse.testing import chat_frames, frame
from tests.support import DONE, decode, delta

USAGE = {"usage": {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}}


def finish(reason, index=0):
    return {"choices": [{"index": index, "finish_reason": reason}]}


def call(arguments="", name=None, **fields):
    return delta(tool_calls=[fields | {"function": {"name": name, "arguments": arguments}}])


def test_typed_events_in_order():
    events, result = decode("chat", *chat_frames(["a", "b"], reasoning=["r"]))
    assert events == [
        sse.ConversationId("1902345678901234567"),
        sse.ReasoningDelta("r"),
        sse.TextDelta("a"),
        sse.TextDelta("b"),
        sse.Finish("stop"),
        sse.Usage(12, 3, 15),
        sse.Done(),
    ]
    match events[3]:
        case sse.TextDelta(text, choice):
            assert (text, choice) == ("b", 0)
        case _:
            pytest.fail("no match")
    assert (result.refusal, result.model, result.error) == ("", None, None)


def test_frames_option_reaches_fields_that_are_not_modelled():
    sent = [{"choices": [{"delta": {"content": "a"}, "logprobs": n}]} for n in range(3)]
    events, _ = decode("chat", *sent, frames=True)
    assert events == [e for each in sent for e in (sse.Frame("message", each), sse.TextDelta("a"))]


@pytest.mark.parametrize(
    ("reasons", "bladex", "openai"),
    [
        (["END_TURN"], "completed", "completed"),
        (["null"], "completed", "incomplete"),
        (["length", "stop"], "truncated", "truncated"),
        (["Safety", "stop"], "filtered", "filtered"),
        (["network_error"], "failed", "failed"),
        (["cancelled"], "stopped", "stopped"),
        (["new_word", "stop"], "completed", "incomplete"),
    ],
)
def test_finish_reasons(reasons, bladex, openai):
    frames = [delta(content="a"), *map(finish, reasons), {"result": {"done": True}}]
    assert decode("chat", *frames)[1].status == bladex
    assert decode("chat-openai", *frames)[1].status == openai


def test_a_missing_done_names_the_other_dialect():
    assert "openai" in decode("chat", finish("stop"))[1].error.message
    assert "openai" not in decode("chat", delta(content="a"))[1].error.message


def test_a_dropped_last_frame_is_named():
    result = decode("chat-openai", delta(content="a"), USAGE, b"data: [DONE]")[1]
    assert result.status == "incomplete"
    assert "blank line" in result.error.message


def test_running_usage_keeps_the_last_set_value_of_each_count():
    def counted(**usage):
        return {"choices": [{"delta": {"content": "a"}}], "usage": usage}

    frames = [counted(promptTokens=5, completionTokens=n) for n in range(4)]
    frames += [counted(promptTokens=-1, completionTokens=str(n)) for n in range(4, 9)]
    assert decode("chat", *frames)[1].usage == sse.Usage(5, 8, None)
    assert decode("chat", {"x_groq": USAGE})[1].usage == sse.Usage(1, 2, 3)
    assert decode("chat", {"choices": [USAGE]})[1].usage == sse.Usage(1, 2, 3)


def test_extra_merges_and_placeholders_overwrite_nothing():
    frames = [{"extra": {"conversationId": 5, "a": 1}}, {"extra": {"conversationId": "", "b": [0]}}]
    events, result = decode("chat", *frames, frames[0])
    assert events == [sse.ConversationId("5")]
    assert result.extra == {"conversationId": 5, "a": 1, "b": [0]}


def test_tool_calls_interleave_and_parse():
    events, result = decode(
        "chat",
        call(name="f", id="a", index=0),
        call(name="g", id="b", index=1),
        *[call(piece, index=n) for piece in ('{"x":', " ", "1}") for n in (0, 1)],
        call(name="h", index=1),
        delta(function_call={"name": "old", "arguments": {"城市": 1}}),
        call("{", name="cut", id="c"),
    )
    assert events[5] == sse.ToolCallDelta(" ", 1, "b", "g")
    assert [(c.id, c.name, c.parse_arguments()) for c in result.tool_calls[:4]] == [
        ("a", "f", {"x": 1}),
        ("b", "g", {"x": 1}),
        (None, "h", {}),
        (None, "old", {"城市": 1}),
    ]
    with pytest.raises(ValueError, match="'cut'"):
        result.tool_calls[4].parse_arguments()


def test_a_message_is_used_only_if_no_delta_brings_text():
    message = {"choices": [{"message": {"content": "whole", "reasoning_content": "why"}}]}
    events, result = decode("chat", message, DONE)
    assert events[-2:] == [sse.ReasoningDelta("why"), sse.TextDelta("whole")]
    assert (result.text, result.status) == ("whole", "completed")
    assert decode("chat", message, delta(content="d"), message, DONE)[1].text == "d"


def test_a_refusal_filters_the_result():
    events, result = decode("chat", delta(refusal="no"), delta(refusal="pe"), DONE)
    assert events[0] == sse.RefusalDelta("no")
    assert (result.status, result.refusal, result.text) == ("filtered", "nope", "")


def test_halves_of_a_pair_join_only_in_their_own_channel():
    _, result = decode(
        "chat",
        *[delta(content="a")] * 3,
        delta(content="\ud83c"),
        delta(1, content="\udf3f"),
        delta(reasoning="\ud83c"),
        delta(content=""),
        delta(content="\udf3f\ud83cx\ud83c"),
        delta(content="a"),
    )
    assert (result.text, result.reasoning) == ("aaa🌿\ufffdx\ufffda", "\ufffd")
    assert result.choices[1].text == "\ufffd"


@pytest.mark.parametrize(
    "bad",
    [
        *({"choices": value} for value in (5, 0, "x", [5], {"a": 1})),
        *({"choices": [{key: 7.5}]} for key in ("index", "delta", "finish_reason", "message")),
        *(delta(**{key: 7}) for key in ("reasoning", "refusal", "tool_calls")),
        delta(content=0.5),
        delta(content=True),
        delta(content=["x"]),
        call(["list"]),
        {"choices": [{"message": {"content": 7.5}}]},
        {"usage": {"total_tokens": "many"}},
        {"result": {"done": "true"}},
        {"extra": 1},
        {"error": True},
        "[1]",
    ],
    ids=str,
)
def test_a_wrong_type_fails_and_never_crashes(bad):
    events, result = decode("chat", bad, DONE)
    assert result.status == "failed"
    assert sse.Failure(result.error.message) in events


@pytest.mark.parametrize(
    "bad",
    [
        {"extra": 1, "choices": [{"delta": {"content": "a"}}]},
        {"choices": [5, {"delta": {"content": "a"}}]},
        {"choices": [{"finish_reason": 7, "delta": {"reasoning": 7, "content": "a"}}]},
        {"choices": [{"delta": {"content": "b"}, "index": "x"}, {"delta": {"content": "a"}}]},
    ],
    ids=str,
)
def test_text_beside_a_wrong_type_is_kept_unless_its_choice_is_in_doubt(bad):
    result = decode("chat", bad, DONE)[1]
    assert (result.status, result.text, len(result.choices)) == ("failed", "a", 1)


def test_a_wrong_type_leaves_earlier_output_alone():
    calls = decode("chat", call("{}", "f", id="a"), call("[]", "f", id=["b"]))[1]
    held = {"choices": [{"message": {"content": "whole"}}]}
    message = decode("chat", held, {"choices": [{"message": "oops", "text": "x"}]})[1]
    assert calls.status == "failed"
    assert calls.tool_calls == [sse.ToolCall("a", "f", "{}"), sse.ToolCall(None, "f", "[]")]
    assert (message.status, message.text) == ("failed", "whole")


@pytest.mark.parametrize(
    ("bad", "name"),
    [
        ({"choices": [5]}, "choices[]"),
        ({"result": {"done": 1}}, "result.done"),
        (call(index="x"), "choices[].delta.tool_calls[].index"),
    ],
    ids=str,
)
def test_a_wrong_type_is_named_by_its_path(bad, name):
    assert f"({name} should be" in decode("chat", bad)[1].error.message


def test_an_empty_choice_is_no_choice_but_one_with_only_unread_keys_is():
    empty, unread = [{"choices": [{}]}] * 4, {"choices": [{"unread": 1}]}
    result = decode("chat", *empty)[1]
    assert (result.choices, result.error.message) == ([], "no result.done arrived")
    assert len(decode("chat", *empty, unread)[1].choices) == 1


def test_no_item_continues_one_whose_index_is_nan():
    sent = '{"choices":[{"delta":{"items":[{"index":[NaN]}]}}]}'
    assert len(decode("chat", *[sent] * 4)[1].message["items"]) == 4


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('"content":"a","content":null', {"content": None}),
        ('"content":null,"content":"a"', {"content": "a"}),
        ('"x":1,"x":""', {"content": None}),
        ('"x":"","y":2,"x":1', {"content": None, "x": 1, "y": 2}),
        (' "c\\u006fntent"\t: "a" , "x" : [ ] , "y":{\t},"z":-1.0e0', {"content": "a"}),
        ('"x":-1.5,"y":0,"z":{"":null}', {"content": None, "x": -1.5, "y": 0, "z": {"": None}}),
        ('"x":' + "[" * 30 + "]" * 30, {"content": None, "x": json.loads("[" * 30 + "]" * 30)}),
    ],
)
def test_a_delta_is_read_as_the_json_module_would_read_it(written, message):
    result = decode("chat", '{"choices":[{"delta":{' + written + "}}]}")[1]
    assert list(result.message.items()) == [("role", "assistant"), *message.items()]


def test_a_message_is_used_whole_until_a_delta_brings_text():
    def sent(text, **delta):
        return {"choices": [{"delta": {"reasoning": "r"} | delta, "message": {"content": text}}]}

    growing = [sent("m" * size) for size in range(1, 9)]
    assert decode("chat", *growing)[1].text == "m" * 8
    assert decode("chat", *growing, *[sent("x", content="a")] * 5, *growing)[1].text == "aaaaa"


def test_an_unreadable_frame_is_numbered_and_quoted_and_reading_goes_on():
    _, result = decode("chat", *[delta(content="a")] * 4, "<html>oops", delta(content="b"))
    assert "frame 5" in result.error.message
    assert "<html>oops" in result.error.message
    assert result.text == "aaaab"


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999", str(2**70), "9" * 5000])
def test_unusual_numbers_are_valid(number):
    sent = f'{{"x":{number},"choices":[{{"delta":{{"content":"a"}}}}]}}'
    result = decode("chat", sent, sent, DONE)[1]
    assert (result.status, result.text) == ("completed", "aa")


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        ({"error": {"msg": "m"}, "code": "c"}, sse.ErrorInfo("m", "c")),
        ({"error": {"code": 7}, "message": "top"}, sse.ErrorInfo("top", 7)),
        ({"event": "error", "message": "m\ud83c"}, sse.ErrorInfo("m\ufffd")),
        ({"error": "Bad Request", "message": "why"}, sse.ErrorInfo("Bad Request: why")),
        ({"error": "Bad Request", "message": "", "msg": "why"}, sse.ErrorInfo("Bad Request: why")),
        ({"error": "why", "success": True, "msg": "操作成功"}, sse.ErrorInfo("why")),
        ({"error": "why so", "message": "why"}, sse.ErrorInfo("why so")),
        ({"code": "c", "result": {"error": "m"}}, sse.ErrorInfo("m", "c")),
        ({"choices": [{"error": {"message": "inner"}}]}, sse.ErrorInfo("inner")),
        (frame({"error": "named"}, "trace"), sse.ErrorInfo("named")),
        (b"event: error\n\n", sse.ErrorInfo("the server sent an error event")),
        ({"error": {"code": -1, "message": ""}}, None),
        ({"code": -1, "success": False, "msg": ""}, None),
        ({"code": 200, "msg": "ok"}, None),
    ],
    ids=str,
)
def test_what_counts_as_an_error(sent, error):
    sent = sent if isinstance(sent, bytes) else json.dumps(sent)
    assert decode("chat", sent, DONE)[1].error == error
    assert decode("chat", DONE, sent, {"error": "second"})[1].error == (
        error or sse.ErrorInfo("second")
    )


def test_an_unknown_event_is_passed_on():
    events, result = decode("chat", frame(USAGE, "trace"), frame("text", "note"), DONE)
    assert [event.event for event in events[:2]] == ["trace", "note"]
    assert (result.status, result.usage) == ("completed", None)


def test_a_bad_dialect_is_named():
    with pytest.raises(ValueError, match="'claude'"):
        sse.ChatDecoder("claude")


def test_a_frames_events_do_not_depend_on_the_rest_of_its_chunk():
    half = frame(json.dumps({"choices": [{"delta": {"content": "\ud83c"}}]} | USAGE))
    assert decode("chat", frame(finish("stop")) + half) == decode("chat", finish("stop"), half)


def test_changing_a_usage_event_leaves_the_results_counts_alone():
    decoder = sse.ChatDecoder()
    [event] = decoder.feed(b'data:{"usage":{"total_tokens":7}}\n\n')
    event.total_tokens += 100
    assert decoder.close().usage.total_tokens == 7


@pytest.mark.parametrize("message", [{"role": "", "content": ""}, {"role": "assistant"}])
def test_an_empty_message_after_the_finish_reason_is_no_output(message):
    frames = call("{}", "f"), finish("tool_calls"), {"choices": [{"message": message}]}
    assert decode("chat-openai", *frames)[1].status == "completed"


@pytest.mark.parametrize("good_frames", [0, 4])
@pytest.mark.parametrize("bad", [{"model": 5}, {"id": [1]}], ids=str)
def test_a_wrong_id_or_model_fails_on_any_frame_and_keeps_the_text(bad, good_frames):
    good = {"id": "i", "model": "m", "choices": [{"delta": {"content": "a"}}]}
    result = decode("chat", *[good] * good_frames, good | bad, DONE)[1]
    assert (result.status, result.text) == ("failed", "a" * (good_frames + 1))


def test_one_text_in_two_spellings_does_not_confuse_its_channels():
    first = r'{"choices":[{"delta":{"reasoning_content":"/","content":"\/"}}]}'
    second = '{"choices":[{"delta":{"reasoning_content":"R","content":"C"}}]}'
    result = decode("chat", first, second)[1]
    assert (result.reasoning, result.text) == ("/R", "/C")


def test_a_frames_own_error_is_not_masked_anew_for_each_choice_that_fails():
    masked = []
    sent = {"choices": [{"error": {"code": 1}}] * 500, "message": "top", "error": ["x"] * 500}
    events, _ = decode("chat", sent, mask=lambda text: masked.append(text) or text)
    assert events[1:] == [sse.Failure("top", 1)] * 500
    assert 500 <= masked.count("x") <= 1000


def test_an_error_on_several_lines_with_no_data_field_is_quoted_whole():
    sent = json.dumps({"error": {"code": 503, "message": "Overloaded."}}, indent=2).encode()
    events, result = decode("chat", delta(content="a"), sent + b"\n", b"more\n" * 5000)
    assert (result.status, result.text, len(events)) == ("failed", "a", 2)
    assert '{ "error": { "code": 503, "message": "Overloaded." } }' in result.error.message
    assert len(result.error.message) < 700


def test_an_error_on_several_lines_ends_at_its_closing_brace():
    first = json.dumps({"error": "first"}, indent=2).encode()
    events, result = decode("chat", delta(content="a"), first + b"\n\n", b'{"error":"second"}\n')
    assert result.error.message.endswith('{ "error": "first" }')
    assert "second" in events[-1].message


def test_a_vendors_error_at_the_end_of_a_long_frame_is_quoted():
    sent = {"id": "x" * 300, "choices": None, "base_resp": {"status_msg": "no balance"}}
    assert "no balance" in decode("chat-openai", sent)[1].error.message


def test_the_lenient_dialect_is_not_advised_for_a_server_that_sends_reasons():
    message = decode("chat-openai", delta(content="a"), finish("stop", 1), "[DONE]")[
        1
    ].error.message
    assert message == "no finish reason arrived for choice 0"
