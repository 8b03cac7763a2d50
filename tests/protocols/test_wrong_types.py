"""A field of the wrong type fails the stream, and the rest of its frame is still read."""

import copy

import pytest

import blade_sse as sse
from tests.support import DONE, decode, delta

COUNTS = {"prompt_tokens": 1, "prompt_tokens_details": {"cached_tokens": 2}, "total_tokens": 3}
CHAT = {
    "id": "c1",
    "model": "m",
    "extra": {"conversationId": "talk"},
    "x_groq": {"usage": {"completion_tokens": 4}},
    "choices": [
        {
            "message": {"role": "assistant"},
            "delta": {
                "reasoning_content": "why",
                "reasoning_details": [{"text": "why"}],
                "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}],
                "tool_calls": [
                    {"index": 0, "id": "t0", "function": {"name": "f", "arguments": "[0]"}},
                    {"index": 1, "id": "t1", "function": {"name": "g", "arguments": "[1]"}},
                ],
            },
            "finish_reason": "stop",
            "usage": {"reasoning_tokens": 5},
        },
        {"index": 1, "delta": {"content": "second"}},
    ],
    "usage": COUNTS,
    "result": {"done": True},
}
FLOW = {
    "id": "f1",
    "executed": "SUCCESS",
    "progress": "half",
    "runs": [{"nodeId": "a", "step": 1, "status": "SUCCESS"}, {"nodeId": "b", "nodeName": "B"}],
    "result": "out",
    "duration": 7,
    "totalTokens": 8,
}
CHUNK = {
    "event": "text_chunk",
    "runId": "w1",
    "source": "s",
    "type": "text",
    "text": "a",
    "reasoning": "why",
}
NODE = {"event": "node_finished", "nodeId": "a", "title": "A", "status": "success", "result": "out"}
START = {"event": "workflow_started", "runId": "w1", "plan": [{"id": "a", "title": "A"}, "b"]}
FINISH = {"event": "workflow_finished", "runId": "w1", "status": "success", "result": "out"}

FIELDS = {
    "chat": (
        CHAT,
        "id model extra extra.conversationId x_groq x_groq.usage x_groq.usage.completion_tokens "
        "choices choices.0 choices.0.message choices.0.delta choices.0.delta.reasoning_content "
        "choices.0.delta.reasoning_details choices.0.delta.reasoning_details.0 "
        "choices.0.delta.content choices.0.delta.content.0 choices.0.delta.content.0.type "
        "choices.0.delta.content.0.text choices.0.delta.tool_calls choices.0.delta.tool_calls.0 "
        "choices.0.delta.tool_calls.0.id choices.0.delta.tool_calls.0.function "
        "choices.0.delta.tool_calls.0.function.name choices.0.finish_reason choices.0.usage "
        "choices.0.delta.tool_calls.0.function.arguments choices.0.usage.reasoning_tokens usage "
        "usage.prompt_tokens usage.prompt_tokens_details usage.prompt_tokens_details.cached_tokens "
        "result result.done",
    ),
    "flow": (
        FLOW,
        "id executed progress runs runs.0 runs.0.nodeId runs.0.step runs.0.status duration "
        "totalTokens",
    ),
    "workspace chunk": (CHUNK, "runId source type text reasoning"),
    "workspace node": (NODE, "nodeId title"),
    "workspace start": (START, "runId plan plan.0 plan.0.id plan.0.title"),
    "workspace finish": (FINISH, "runId status"),
}
CASES = [(kind, path) for kind, (_, paths) in FIELDS.items() for path in paths.split()]


def with_value(frame, path, value):
    frame = holder = copy.deepcopy(frame)
    *outer, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in outer:
        holder = holder[key]
    holder[last] = value
    return frame


def output_of(result):
    """Leave out the ending, and the payloads that keep a value as it was sent."""
    values = result.to_dict()
    return {key: values[key] for key in values.keys() - {"status", "error", "extra"}}


@pytest.mark.parametrize(("kind", "path"), CASES)
def test_a_field_of_the_wrong_type_fails_and_counts_as_not_set(kind, path):
    protocol, (frame, _) = kind.split()[0], FIELDS[kind]
    events, result = decode(protocol, with_value(frame, path, 1.5 if path != "duration" else True))
    _, without_it = decode(protocol, with_value(frame, path, None))

    assert result.status == "failed"
    assert "frame 1 cannot be read" in result.error.message
    assert sum(isinstance(event, sse.Failure) for event in events) == 1
    assert output_of(result) == output_of(without_it)


def test_text_beside_a_wrong_conversation_id_is_yielded_and_kept():
    frame = {"choices": [{"delta": {"content": "paid for"}}], "extra": {"conversationId": True}}
    events, result = decode("chat", frame, DONE)
    assert events[0] == sse.TextDelta("paid for")
    assert (result.status, result.text) == ("failed", "paid for")


def test_a_whole_message_keeps_what_follows_a_wrong_field():
    call = {"id": "t", "function": {"name": "f", "arguments": "{}"}}
    message = {"reasoning_details": 5, "content": "paid for", "tool_calls": [7, call]}
    _, result = decode("chat", {"choices": [{"message": message}]}, DONE)
    assert (result.status, result.text) == ("failed", "paid for")
    assert result.tool_calls == [sse.ToolCall("t", "f", "{}")]


def test_a_choice_with_a_wrong_index_is_not_taken_for_another():
    choices = [{"index": "x", "delta": {"content": "whose?"}}, {"delta": {"content": "mine"}}]
    _, result = decode("chat", {"choices": choices}, DONE)
    assert (result.status, result.text) == ("failed", "mine")


def test_a_node_whose_status_cannot_be_read_is_not_called_completed():
    _, result = decode("workspace", NODE | {"status": 500}, FINISH)
    node = result.nodes["a"]
    assert (result.status, node.status, node.output) == ("failed", "incomplete", "out")


def test_each_repeat_of_a_wrong_frame_is_reported():
    frame = {"choices": [{"delta": {"content": "a"}}], "extra": {"conversationId": True}}
    events, result = decode("chat", *[frame] * 5, DONE)
    assert sum(isinstance(event, sse.Failure) for event in events) == 5
    assert result.text == "aaaaa"


@pytest.mark.parametrize(
    ("call_id", "name", "expected"),
    [
        ("b", 5, ["[0", ",1]"]),
        (None, 5, ["[0", ",1]"]),
        (True, None, ["[0", ",1]"]),
        ("a", 5, ["[0,1]"]),
    ],
)
def test_a_doubtful_fragment_joins_only_the_call_with_its_id(call_id, name, expected):
    first = {"index": 0, "id": "a", "function": {"name": "f", "arguments": "[0"}}
    second = {"index": 0, "id": call_id, "function": {"name": name, "arguments": ",1]"}}
    _, result = decode("chat", delta(tool_calls=[first]), delta(tool_calls=[second]), DONE)
    assert result.status == "failed"
    assert [call.arguments for call in result.tool_calls] == expected


def test_wrong_reasoning_details_leave_an_earlier_signature_alone():
    details = [{"type": "reasoning.text", "text": "t", "signature": "S"}]
    _, result = decode("chat", delta(reasoning_details=details), delta(reasoning_details=5), DONE)
    assert (result.status, result.message["reasoning_details"]) == ("failed", details)


def test_a_node_is_not_blamed_for_another_field():
    _, result = decode("workspace", {"event": "node_finished", "nodeId": "a", "runId": [1]})
    assert (result.status, result.nodes["a"].status) == ("failed", "completed")
