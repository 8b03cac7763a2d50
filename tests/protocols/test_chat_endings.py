"""What ends a chat in each dialect, and what is said when nothing does."""

import json

import pytest

import blade_sse as sse
from blade_sse.testing import frame
from tests.support import CORPUS, DONE, cut_at, decode, delta, make_decoder, needs_corpus


def finish(reason="stop", index=0, **others):
    return frame({"choices": [{"index": index, "finish_reason": reason, **others}]})


FRAMES = {
    "text": delta(content="a"),
    "empty": delta(content="", role="assistant"),
    "other": delta(1, content="b"),
    "tool": delta(tool_calls=[{"id": "t", "function": {"name": "f"}}]),
    "stop": finish(),
    "text+stop": finish(delta={"content": "a"}),
    "message+stop": finish(message={"content": "a"}),
    "novel": finish("novel"),
    "usage": frame({"choices": [], "usage": {"total_tokens": 3}}),
    "[DONE]": frame("[DONE]"),
}


@pytest.mark.parametrize(
    ("frames", "openai", "openai_done"),
    [
        ("text stop", True, True),
        ("text+stop", True, True),
        ("message+stop", True, True),
        ("text stop empty empty usage", True, True),
        ("text text usage [DONE]", False, True),
        ("text usage", False, False),
        ("usage [DONE]", False, False),
        ("text text text [DONE] text text", False, False),
        ("text text text stop text text", False, False),
        ("text stop tool", False, False),
        ("text stop text [DONE]", True, True),
        ("text stop text stop", True, True),
        ("text stop [DONE] text", False, False),
        ("text other stop", False, False),
        ("text other stop [DONE]", False, True),
        ("text novel [DONE]", False, False),
    ],
)
def test_what_ends_an_openai_stream(frames, openai, openai_done):
    sent = [FRAMES[name] for name in frames.split()]
    for protocol, has_ended in [("chat-openai", openai), ("chat-openai-done", openai_done)]:
        assert decode(protocol, *sent)[1].status == ("completed" if has_ended else "incomplete")


@pytest.mark.parametrize(
    ("last", "status"),
    [([], "incomplete"), (["[DONE]"], "completed"), ([finish(index=1)], "completed")],
)
def test_a_missing_second_choice(last, status):
    assert decode("chat-openai", FRAMES["text+stop"], *last, n=2)[1].status == status


@pytest.mark.parametrize(
    ("reason", "native", "status"),
    [
        ("stop", "MAX_TOKENS", "truncated"),
        ("stop", "SPII", "filtered"),
        ("length", "end_turn", "truncated"),
        ("stop", 7, "completed"),
        (None, "stop", "incomplete"),
        ("MALFORMED_FUNCTION_CALL", None, "failed"),
        ("pause_turn", None, "truncated"),
    ],
)
def test_a_native_reason_can_only_worsen(reason, native, status):
    assert decode("chat-openai", finish(reason, native_finish_reason=native))[1].status == status


@pytest.mark.parametrize(
    "last",
    [
        frame({"base_resp": "quota used"}),
        frame({"base_resp": "quota used"}) + frame("[DONE]") + frame("null"),
        frame("quota used", "notice"),
        b"quota used\n",
        b"quota used",
        b"data: quota used",
    ],
)
def test_the_servers_last_words_are_quoted_until_something_follows(last):
    texts = [FRAMES["text"]] * 4
    assert "quota used" in decode("chat", *texts, last)[1].error.message
    if last.endswith(b"\n"):
        assert "quota used" not in decode("chat", *texts, last, *texts)[1].error.message


@pytest.mark.parametrize("front", [b" ", b"\xef\xbb\xbf", b"1a\t", b"\x1b[0m", b"\0"])
def test_a_frame_with_anything_in_front_of_it_fails_the_stream(front):
    result = decode("chat", *[FRAMES["text"]] * 4, front + delta(content="lost"), DONE)[1]
    assert (result.status, "lost" in result.error.message) == ("failed", True)
    assert decode("chat", *[b"trace: 1\n" + FRAMES["text"]] * 4, DONE)[1].ok


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\xef\xbb\xbf\r\n \t", b"\n" * 9])
def test_a_whole_reply_at_any_cut(start):
    reply = {"choices": [{"message": {"content": "四"}, "finish_reason": "stop"}]}
    body = start + json.dumps({"code": 200, "msg": "", "data": reply}, indent=1).encode()
    for place in range(len(body)):
        decoder = sse.ChatDecoder()
        assert sse.TextDelta("四") in list(decoder.iter_events(cut_at(body, [place])))
        assert decoder.close().ok
        assert not sse.ChatDecoder().read(body[:place]).ok


def test_a_whole_reply_that_is_cut_or_too_large():
    def cut(**how):
        decoder = sse.ChatDecoder()
        decoder.absorb(b'{"choices": [')
        return decoder.close(**how).status

    assert [cut(), cut(broken="reset"), cut(stopped=True)] == ["failed", "incomplete", "stopped"]
    with pytest.raises(sse.LimitError, match="max_event_size"):
        sse.ChatDecoder(max_event_size=50).read([b'{"a":"', *[b"x"] * 50])


@needs_corpus
@pytest.mark.parametrize("path", sorted(CORPUS.glob("other/*")) if CORPUS else [], ids=str)
def test_another_api_is_never_a_success_and_gets_a_clear_message(path):
    result = make_decoder("chat-openai-done").read(path.read_bytes())
    assert not result.ok
    assert result.status == "failed" or "last words" in result.error.message


def test_half_a_character_after_the_finish_reason_is_output():
    result = decode("chat-openai", delta(content="a"), finish(), delta(content="\ud83d"))[1]
    assert (result.status, result.text) == ("incomplete", "a\ufffd")
