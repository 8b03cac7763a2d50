"""Flows and workspace runs, beyond the shared cases."""

import pytest

import blade_sse as sse
from blade_sse.testing import flow_frames, frame, workspace_frames
from tests.support import decode

RUN = {"nodeId": "n", "step": 1, "status": "SUCCESS"}
FINAL = {"executed": "SUCCESS", "runs": [RUN], "duration": 5}
FINISHED = frame({"status": "SUCCESS"}, "workflow_finished")


def node(event, node_id="a", **fields):
    return frame({"nodeId": node_id, **fields}, f"node_{event}")


def visit(event, visit_id, **fields):
    return {"event": f"node_{event}", "data": {"id": visit_id, "node_id": "n", **fields}}


def test_flow_events_and_latest_progress():
    events, result = decode("flow", *flow_frames([1], nodes="abcd"))
    assert events[:4] == [sse.FlowProgress(f"{name}节点执行中") for name in "abcd"]
    assert events[4:] == [sse.FlowFinal(result.execution)]
    assert (result.progress, result.output, result.duration) == ("d节点执行中", [1], 840)
    assert result.runs[3] == sse.NodeRun("n4", "llm", "d", 4, "SUCCESS")


@pytest.mark.parametrize("output", [False, -1, "", [], {}, 0, None])
def test_a_final_frames_output_is_left_alone(output):
    result = decode("flow", {"progress": "p", "result": {}}, FINAL | {"result": output})[1]
    assert repr(result.output) == repr(output)


@pytest.mark.parametrize(
    ("frames", "status"),
    [
        ([FINAL, "[DONE]", frame("", "ping"), b": hi"], "completed"),
        ([FINAL, b"data:[DO"], "completed"),
        ([FINAL, {"event": "ping", "error": "", "result": {}}], "completed"),
        ([FINAL, b"d"], "incomplete"),
        ([FINAL, b"event:message\n"], "incomplete"),
        ([FINAL, b"event:ping\n"], "completed"),
        ([FINAL, b'data:{"progress":"'], "incomplete"),
        ([{"executed": "SUCCESS"}, FINAL | {"executed": ""}], "incomplete"),
        ([{"executed": "Stopped"}, {"progress": "p"}], "stopped"),
        ([{"executed": "PAUSED"}], "waiting"),
        ([{"executed": "PAUSED"}, FINAL], "completed"),
        ([{"executed": "error"}, FINAL], "failed"),
        ([FINAL | {"executed": "partial-succeeded"}], "partial"),
        ([FINAL | {"runs": [RUN | {"status": "FAILED"}]}], "partial"),
        ([FINAL | {"runs": [RUN | {"status": "FAILED"}, RUN]}], "completed"),
        ([FINAL | {"runs": [RUN, RUN | {"status": "Error"}]}], "partial"),
        ([FINAL | {"runs": [{"status": "FAILED"}, {"status": "SUCCESS"}]}], "partial"),
        ([FINAL | {"runs": [{"nodeId": "n", "error": "boom"}]}], "partial"),
        ([FINAL | {"runs": [RUN | {"error": ""}]}], "completed"),
        ([FINAL | {"executed": "FAILED", "runs": [RUN | {"status": "FAILED"}]}], "failed"),
        ([FINAL | {"runs": [RUN | {"step": "2", "nodeId": 9}], "duration": "5"}], "completed"),
        ([FINAL | {"runs": [{"status": "Running", "step": None}]}], "incomplete"),
        ([FINAL | {"runs": [RUN | {"step": "two"}]}], "failed"),
        ([FINAL | {"runs": [RUN | {"nodeName": [1]}]}], "failed"),
        ([FINAL | {"runs": [7]}], "failed"),
        ([FINAL | {"runs": [{}]}], "incomplete"),
    ],
    ids=str,
)
def test_flow_endings(frames, status):
    result = decode("flow", *frames)[1]
    assert result.to_dict()["status"] == status


def test_a_flow_with_no_runs_points_to_chat():
    assert "through chat" in decode("flow", {"progress": "p"})[1].error.message


def test_workspace_events():
    frames = workspace_frames({"a": ["x", "y"], "b": None})
    events, result = decode("workspace", *frames[:-1], node("interrupt", "c"), frames[-1])
    assert [type(event).__name__ for event in events] == [
        *("WorkflowStarted", "NodeStarted", "TextDelta", "TextDelta", "NodeFinished"),
        *("NodeSkipped", "NodeWaiting", "WorkflowFinished"),
    ]
    assert events[0].plan == ["a", "b"]
    assert events[3] == sse.TextDelta("y", source="a")
    assert events[5].raw == {"nodeId": "b"}
    assert result.ok


def test_every_visit_stays_in_the_trace():
    _, result = decode(
        "workspace",
        frame({"nodes": [{"id": "a", "nodeName": "检索"}]}, "workflow_started"),
        node("started"),
        node("finished", error="timeout"),
        node("started"),
        node("started"),
        node("finished", result=1),
    )
    assert [(n.status, n.error, n.output, n.name) for n in result.trace] == [
        ("failed", "timeout", None, "检索"),
        ("running", None, None, "检索"),
        ("completed", None, 1, "检索"),
    ]
    assert result.nodes["a"].status == "completed"


def test_interleaved_sources_keep_arrival_order():
    chunks = [{"source": "ab"[n % 2], "content": str(n)} for n in range(8)]
    chunks += [{"reasoning_content": "r", "text": ""}, {"type": "THINKING", "text": "s"}]
    dify = {"event": "reasoning_chunk", "data": {"reasoning": "t", "node_id": "a"}}
    _, result = decode("workspace", *(frame(each, "text_chunk") for each in chunks), dify)
    assert (result.text, result.reasoning) == ("01234567", "rst")
    assert result.sources == {
        "a": sse.Source("0246", "t"),
        "b": sse.Source("1357", ""),
        "": sse.Source("", "rs"),
    }


@pytest.mark.parametrize(
    ("frames", "status"),
    [
        ([node("interrupt"), node("started", "b")], "incomplete"),
        ([node("started", "b"), node("interrupt"), node("finished", "b")], "waiting"),
        ([node("started", "b"), node("interrupt"), {"event": "workflow_paused"}], "waiting"),
        ([node("started"), frame({}, "node_interrupt")], "waiting"),
        ([node("started"), node("started", "b"), frame({}, "node_interrupt")], "incomplete"),
        ([node("interrupt"), node("started")], "incomplete"),
        ([node("started"), node("interrupt"), node("finished")], "incomplete"),
        ([node("interrupt"), node("interrupt"), node("finished")], "incomplete"),
        ([{"event": "workflow_paused"}, node("started")], "incomplete"),
        (
            [node(each) for each in ("started", "interrupt", "started", "finished") for _ in "12"],
            "incomplete",
        ),
        ([*[node("started")] * 3, *[node("interrupt")] * 3], "waiting"),
        ([visit("started", "1"), visit("interrupt", "2"), visit("skipped", "3")], "incomplete"),
        ([*[node("started")] * 2, node("interrupt")], "incomplete"),
        ([*[node("started")] * 2, node("interrupt"), node("finished")], "incomplete"),
        ([frame({"status": "paused"}, "workflow_finished")], "waiting"),
        ([frame({"status": "paused"}, "workflow_finished"), node("started")], "incomplete"),
        ([frame({"text": "", "delta": {"content": "x"}}, "text_chunk"), FINISHED], "incomplete"),
        ([frame({"text": "", "usage": {"unit": "x"}}, "text_chunk"), FINISHED], "completed"),
        ([node("interrupt"), FINISHED], "completed"),
        ([FINISHED, frame({}, "workflow_started")], "incomplete"),
        ([FINISHED, {"error": "late"}], "failed"),
        ([node("retry", error="once"), FINISHED], "completed"),
        ([frame({"text": "x", "error": "e"}, "text_chunk"), FINISHED], "failed"),
        ([frame({"text": "", "task_id": "t"}, "text_chunk"), FINISHED], "completed"),
        ([frame({"content": "", "delta": "x"}, "text_chunk"), FINISHED], "incomplete"),
        (
            [*(frame({"text": t, "at": "noon"}, "text_chunk") for t in ("", "x")), FINISHED],
            "completed",
        ),
        (
            [frame({"error": "e", "data": {"error": {"code": -1}}}, "text_chunk"), FINISHED],
            "failed",
        ),
        ([frame({"status": "SUCCESS", "error": "e"}, "workflow_finished")], "failed"),
        ([frame("not json", "node_started"), FINISHED], "failed"),
        (
            [frame({"status": "FAILED", "data": {"status": "success"}}, "workflow_finished")],
            "completed",
        ),
    ],
    ids=str,
)
def test_workspace_endings(frames, status):
    assert decode("workspace", *frames)[1].status == status


@pytest.mark.parametrize(
    ("word", "status"), [("stopped", "stopped"), ("partial-succeeded", "partial")]
)
def test_a_stop_or_partial_word_keeps_its_error_as_the_reason(word, status):
    result = decode("workspace", frame({"status": word, "error": "why"}, "workflow_finished"))[1]
    assert (result.status, result.error.message) == (status, "why")


def test_an_unknown_text_key_is_named_and_can_be_added():
    frames = [frame({"nodeId": "a", "piece": text}, "text_chunk") for text in "abc"]
    assert "nodeId, piece" in decode("workspace", *frames, FINISHED)[1].error.message
    spellings = sse.Spellings().extend(text="piece")
    result = decode("workspace", *frames, FINISHED, spellings=spellings)[1]
    assert (result.status, result.text) == ("completed", "abc")
    with pytest.raises(TypeError, match="'txet'"):
        spellings.extend(txet="piece")


def test_an_error_event_keeps_what_else_it_holds():
    events, result = decode("flow", frame(FINAL | {"id": "f", "error": "e"}, "error"))
    assert (result.status, result.id, len(result.runs)) == ("failed", "f", 1)
    assert events.count(sse.Failure("e")) == 1
    nested = {"event": "error", "data": {"message": "m", "code": 5}}
    assert decode("workspace", nested)[1].error == sse.ErrorInfo("m", 5)


def test_a_snapshot_that_the_run_went_on_from_is_not_its_execution():
    assert decode("flow", FINAL, {"error": "e"})[1].execution == FINAL
    assert decode("flow", FINAL, {"progress": "p"}, {"error": "e"})[1].execution is None


def test_parallel_visits_are_paired_by_their_own_id_and_a_retry_continues_one():
    _, result = decode(
        "workspace",
        *(visit("started", name) for name in "abc"),
        visit("retry", "b", error="once"),
        visit("finished", "a", outputs=1),
        visit("finished", "c", status="stopped", error="halted"),
        visit("started", "b"),
        visit("finished", "b", outputs=2),
    )
    assert [(n.status, n.output, n.error) for n in result.trace] == [
        ("completed", 1, None),
        ("completed", 2, None),
        ("stopped", None, "halted"),
    ]


def test_a_message_event_is_text_only_if_it_has_some():
    chunks = [{"event": "message", "answer": piece} for piece in "abc"]
    events, result = decode("workspace", *chunks, frame({"note": 1}, "message"), FINISHED)
    assert (result.status, result.text) == ("completed", "abc")
    assert events[3] == sse.Unknown("message", '{"note":1}')


def test_a_visit_that_waited_is_finished_by_its_own_id():
    steps = visit("started", "a"), visit("interrupt", "a"), visit("started", "b")
    result = decode("workspace", *steps, *(visit("finished", v, outputs=v) for v in "ab"))[1]
    assert [(n.status, n.output) for n in result.trace] == [("completed", v) for v in "ab"]


def test_skipping_another_visit_leaves_the_running_one_alone():
    steps = visit("started", "a"), visit("skipped", "b"), visit("finished", "a")
    assert [n.status for n in decode("workspace", *steps)[1].trace] == ["completed", "skipped"]


def test_an_integer_as_a_chunks_content_is_its_digits():
    chunks = [frame({"content": piece}, "text_chunk") for piece in ("共", "计", 3, -1, 0, "天")]
    result = decode("workspace", *chunks, FINISHED)[1]
    assert (result.status, result.text) == ("completed", "共计30天")


def test_a_reasoning_kind_can_be_added_as_the_server_spells_it():
    spellings = sse.Spellings().extend(reasoning_kinds="THOUGHT")
    chunk = frame({"type": "THOUGHT", "text": "r"}, "text_chunk")
    result = decode("workspace", chunk, spellings=spellings)[1]
    assert (result.text, result.reasoning) == ("", "r")


@pytest.mark.parametrize("key", ["msg", "code", "type", "runId", "event", ".", "*"])
def test_a_text_key_that_has_another_meaning_is_read_on_every_frame(key):
    sent = [{key: first, "text": second} for first, second in ["aa", "aa", "ab", "cb"]]
    chunks = [frame(each, "text_chunk") for each in sent]
    assert (
        decode("workspace", *chunks, spellings=sse.Spellings().extend(text=key))[1].text == "aaac"
    )


@pytest.mark.parametrize("other", [None, {}])
@pytest.mark.parametrize("output", [False, -1, "", []], ids=repr)
def test_an_empty_output_is_not_replaced_by_another_keys_null(output, other):
    for keys in (("result", "outputs"), ("outputs", "result")):
        sent = dict(zip(keys, (output, other), strict=True))
        result = decode("workspace", node("finished", **sent), frame(sent, "workflow_finished"))[1]
        assert repr([result.output, result.nodes["a"].output]) == repr([output] * 2)


def test_a_frame_that_fails_keeps_its_id_its_output_and_its_error():
    assert decode("workspace", {"event": "error", "workflow_run_id": "R"})[1].id == "R"
    result = decode("flow", FINAL | {"result": [1], "totalTokens": "n/a"})[1]
    assert (result.status, result.output, len(result.runs)) == ("failed", [1], 1)
    assert decode("flow", frame(FINAL | {"error": "e"}, "error"))[1].execution["error"] == "e"


def test_a_wait_outlasts_the_start_and_end_of_parallel_visits():
    steps = "started a, started b, interrupt a, started c, finished b, finished c".split(", ")
    assert decode("workspace", *(visit(*step.split()) for step in steps))[1].status == "waiting"


def test_masking_changes_nothing_in_a_final_frames_json_but_its_errors():
    sent = (
        b'{"code":200,"msg":"KEY?","error":"x","data":{"runs":[{"error":{"why":["\\u004bEY!"]}}],'
        b'"result":["KEY", "\\"",1.10,1e999,NaN]}}'
    )
    decoder = sse.FlowDecoder(mask=lambda text: text.replace("KEY", "*"))
    decoder.feed(sent)
    decoder.flush()[-1].raw["result"].clear()
    expected = sent.replace(b"KEY?", b"*?").replace(b"\\u004bEY!", b"*!")
    assert decoder.close().execution_json == expected


def test_data_wins_in_any_spelling():
    chunk = {"event": "text_chunk", "text": "outer", "data": {"content": "inner"}}
    unset_inside = {"event": "text_chunk", "text": "!", "data": {"text": "", "content": ""}}
    finish = {"event": "workflow_finished", "status": "success", "result": "outer"}
    finish["data"] = {"executed": "FAILED", "outputs": {"a": 1}}
    result = decode("workspace", *[chunk] * 3, unset_inside, finish)[1]
    assert (result.status, result.text, result.output) == ("failed", "inner" * 3 + "!", {"a": 1})


@pytest.mark.parametrize("error", [{}, {"error": "down"}])
def test_an_event_that_is_also_a_failing_envelope_is_still_read(error):
    envelope = {"code": 500, "msg": "down"} | error
    sent = (
        node("started"),
        frame({"text": "paid for"} | envelope, "text_chunk"),
        node("finished", **envelope),
        frame({"event": "workflow_finished", "status": "success", "outputs": [1]} | envelope),
    )
    decoder = sse.WorkspaceDecoder()
    events = list(decoder.iter_events(sent))
    result = decoder.close()
    assert (result.status, result.error) == ("failed", sse.ErrorInfo("down", 500))
    assert (result.text, result.output, result.nodes["a"].status) == ("paid for", [1], "failed")
    assert [event for event in events if isinstance(event, sse.Failure)] == [
        sse.Failure("down", 500)
    ] * 3
    assert decoder.finished and events[-1].status == "failed"


@pytest.mark.parametrize(
    ("name", "marks"), [("error", {}), ("", {"code": 500, "success": False})], ids=str
)
def test_no_event_contradicts_the_error_that_carries_it(name, marks):
    def events_of(event, **fields):
        sent = frame({"event": event, "nodeId": "a", "message": "bad KEY"} | fields | marks, name)
        events, _ = decode("workspace", sent, mask=lambda text: text.replace("KEY", "***"))
        assert events[0].message == "bad ***" and "KEY" not in repr(events)
        return events[1:]

    assert [event.status for event in events_of("node_finished")] == ["failed"]
    for word in ("success", "stopped"):
        assert [event.status for event in events_of("workflow_finished", status=word)] == ["failed"]
    assert [event.event for event in events_of("node_retry")] == ["node_retry"]
    assert events_of("something_else") == []


def test_a_chatflows_text_beside_a_failing_envelope_is_kept():
    result = decode("workspace", {"event": "message", "answer": "paid", "code": 500, "msg": "m"})[1]
    assert (result.status, result.text) == ("failed", "paid")
