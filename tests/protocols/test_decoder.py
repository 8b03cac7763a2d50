"""What the three decoders share."""

import asyncio
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import copy as shallow_copy
from copy import deepcopy

import pytest

import blade_sse as sse
from blade_sse.testing import chat_frames, flow_frames, workspace_frames
from tests.support import DONE, decode, delta, make_decoder

STREAMS = {
    "chat": chat_frames(["你", "好", "!"], reasoning=["hm"]),
    "flow": flow_frames({"answer": "}"}),
    "workspace": workspace_frames({"a": ["你", "好"], "b": None}),
}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("protocol", STREAMS)
def test_no_cut_is_completed_before_the_business_end_is_whole(protocol, newline):
    body = b"".join(STREAMS[protocol]).replace(b"\n", newline)
    whole_at = len(body.rstrip())
    for length in range(len(body) + 1):
        status = make_decoder(protocol).read(body[:length]).status
        assert status == ("completed" if length >= whole_at else "incomplete"), length


@pytest.mark.parametrize("protocol", STREAMS)
def test_a_stop_or_a_break_counts_only_before_the_business_end(protocol):
    def close(frames, **how):
        decoder = make_decoder(protocol)
        decoder.absorb(b"".join(frames))
        return decoder.close(**how)

    frames = STREAMS[protocol]
    assert close(frames, stopped=True) == close(frames, broken="reset") == close(frames)
    stopped = close(frames[:-1], stopped=True)
    assert (stopped.status, stopped.stopped_by_caller) == ("stopped", True)
    stopped.raise_for_status()
    assert close(frames[:-1], broken="reset").error.message.startswith("reset; ")
    assert close([b'data:{"error":"x"}\n\n'], stopped=True).status == "failed"


@pytest.mark.parametrize(
    ("reason", "raises"),
    [("stop", False), ("length", False), ("abort", True), ("safety", True), ("error", True)],
)
def test_raise_for_status(reason, raises):
    result = decode("chat", *chat_frames(["part"], finish=reason))[1]
    try:
        result.raise_for_status()
    except sse.StreamError as error:
        copy = pickle.loads(pickle.dumps(error))
        assert (copy.result.text, str(copy)) == ("part", str(error))
        assert raises
    else:
        assert not raises


def test_one_call_delivers_the_last_events_even_if_the_source_fails():
    def chunks():
        yield delta(content="a") + delta(content="b").rstrip()
        raise OSError("reset")

    async def async_chunks():
        for chunk in chunks():
            yield chunk

    async def read():
        async for event in sse.ChatDecoder().aiter_events(async_chunks()):
            seen.append(event.text)

    seen = []
    with pytest.raises(OSError, match="reset"):
        seen.extend(event.text for event in sse.ChatDecoder().iter_events(chunks()))
    with pytest.raises(OSError, match="reset"):
        asyncio.run(read())
    assert seen == ["a", "b", "a", "b"]


def test_aread():
    async def chunks():
        yield DONE.rstrip()

    assert asyncio.run(sse.ChatDecoder().aread(chunks())).ok


def test_a_closed_decoder_keeps_its_result_and_takes_no_more():
    decoder = sse.ChatDecoder()
    assert not decoder.finished
    decoder.absorb(DONE)
    assert decoder.finished
    assert decoder.close() is decoder.close()
    assert decoder.flush() == []
    with pytest.raises(ValueError, match="input has ended"):
        decoder.feed(b"")


def test_an_interrupted_feed_cannot_end_in_success():
    def interrupt(frame, event, _):
        if event == "call" and frame.f_code.co_name == "read_record":
            raise KeyboardInterrupt

    decoder, tracer = sse.ChatDecoder(), sys.gettrace()
    sys.settrace(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            decoder.feed(delta(content="lost"))
    finally:
        sys.settrace(tracer)
    with pytest.raises(ValueError, match="input has ended"):
        decoder.feed(DONE)
    assert decoder.close().status == "incomplete"


def test_a_subclass_can_wrap_feed():
    class Counting(sse.ChatDecoder):
        def feed(self, chunk):
            self.size = len(chunk)
            return super().feed(chunk)

    decoder = Counting("openai")
    assert list(decoder.iter_events([delta(content="a")])) == [sse.TextDelta("a")]
    assert decoder.size == len(delta(content="a"))


def test_a_decoder_that_is_in_use_refuses_a_second_thread():
    def mask(text):
        inside.set()
        assert may_leave.wait(5)
        return text

    decoder, inside, may_leave = sse.ChatDecoder(mask=mask), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(decoder.feed, delta(content="a") + b'data:{"error":"e"}\n\n')
        assert inside.wait(5)
        for misuse in (lambda: decoder.feed(delta(content="b")), decoder.close):
            with pytest.raises(RuntimeError, match="borrowed"):
                misuse()
        may_leave.set()
    assert first.result() == [sse.TextDelta("a"), sse.Failure("e")]
    assert decoder.close().text == "a"


@pytest.mark.parametrize("protocol", STREAMS)
def test_a_stream_as_an_editor_saves_it(protocol):
    body = b"".join(STREAMS[protocol])
    padded = b"\r\n".join(line + b" " if line else line for line in body.split(b"\n"))
    saved = b"\xef\xbb\xbf" + padded.rstrip(b"\r\n")
    assert make_decoder(protocol).read(saved) == make_decoder(protocol).read(body)
    assert make_decoder(protocol).read(body + b"event: error \ndata: {}\n\n").status == "failed"
    assert "no events" in make_decoder(protocol).read(b"<html>").error.message


@pytest.mark.parametrize("make", [sse.Parser, sse.ChatDecoder])
@pytest.mark.parametrize("duplicate", [shallow_copy, deepcopy, pickle.dumps])
def test_neither_backend_copies_a_reader(make, duplicate):
    with pytest.raises(TypeError, match="cannot pickle"):
        duplicate(make())
