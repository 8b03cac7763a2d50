import asyncio
import gc
import json
import pickle
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blade_sse as sse
from tests.support import (
    CORPUS,
    corpus_cases,
    cut_at,
    delta,
    naive_events,
    needs_corpus,
    ways_to_cut,
)

PIECES = [
    *(b"data", b"data:", b"data: ", b"event:", b"id:", b"retry:", b":", b" ", b"12", b"x"),
    *(b"\n", b"\n", b"\n\n", b"\r", b"\r\n", b"\0", b"\xef\xbb\xbf", b"\xef\xbb", b"\xff"),
    *(b"\xed\xa0\x80", b"\xf0\x9f", b"\x0b\x0c\x1c", *(c.encode() for c in "é中🌿\u2028\x85")),
]
streams = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=50).map(b"".join)


def triples(chunks):
    return [(event.event, event.data, event.id) for event in sse.iter_events(chunks)]


@needs_corpus
@pytest.mark.parametrize("case", corpus_cases("wpt.json"), ids=lambda case: case["name"])
def test_web_platform_cases(case):
    for chunks in ways_to_cut(bytes.fromhex(case["input_hex"])):
        parser = sse.Parser()
        events = [event for chunk in chunks for event in parser.feed(chunk)]
        assert [{"event": e.event, "data": e.data, "id": e.id} for e in events] == case["events"]
        assert parser.retry == case["retry"]


@needs_corpus
@pytest.mark.parametrize("path", sorted(CORPUS.glob("other/*")) if CORPUS else [], ids=str)
def test_other_providers_frame_as_the_reference_does(path):
    body = path.read_bytes()
    expected = naive_events(body)
    assert expected
    for chunks in ways_to_cut(body):
        assert triples(chunks) == expected


@given(streams, st.lists(st.integers(0, 150), max_size=8))
def test_any_bytes_at_any_cuts_equal_the_reference(body, places):
    assert triples(cut_at(body, places)) == naive_events(body)


@given(
    st.lists(st.text(min_size=1, max_size=3) | st.sampled_from(["a" * 17, "中文" * 40, "ÿ", "Ā"]))
)
def test_strings_of_every_width_are_canonical(pieces):
    text = "".join(pieces).replace("\r", "").replace("\n", "")
    [event] = sse.Parser().feed(f"data: {text}\n\n".encode())
    assert (event.data, hash(event.data), event.data.isascii()) == (
        text,
        hash(text),
        text.isascii(),
    )


def test_id_takes_effect_at_the_blank_line_and_retry_at_once():
    parser = sse.Parser()
    assert parser.feed(b"id: 7\nretry: 250\n") == []
    assert (parser.last_event_id, parser.retry) == ("", 250)
    assert parser.feed(b"\ndata: a\n\nretry: 9\ndata: b\n\n") == [
        sse.ServerSentEvent("message", "a", "7", None),
        sse.ServerSentEvent("message", "b", "7", 9),
    ]


@pytest.mark.parametrize(
    ("value", "retry"),
    [("0" * 5000 + "7", 7), ("9" * 5000, None), ("+5", None), ("٥", None), (str(2**64), None)],
    ids=range(5),
)
def test_odd_retry_values(value, retry):
    parser = sse.Parser()
    parser.feed(f"retry:{value}\n".encode())
    assert parser.retry == retry


@pytest.mark.parametrize("make", [sse.Parser, sse.ChatDecoder])
@pytest.mark.parametrize("chunk", ["data: x\n\n", None, 5, [1]])
def test_only_bytes_are_taken(make, chunk):
    with pytest.raises(TypeError, match=f"bytes.*not {type(chunk).__name__}"):
        make().feed(chunk)


@pytest.mark.parametrize("wrap", [lambda buffer: buffer, memoryview])
def test_changing_a_buffer_after_feed_changes_no_event(wrap):
    parser, buffer = sse.Parser(), bytearray(b"data: one\n\ndata: tw")
    events = parser.feed(wrap(buffer))
    buffer[:] = b"x" * len(buffer)
    assert [event.data for event in events + parser.feed(b"o\n\n")] == ["one", "two"]


def test_a_strided_memoryview():
    assert triples([memoryview(b"d.a.t.a.:.x.\n.\n.")[::2]]) == [("message", "x", "")]


@pytest.mark.parametrize("make", [sse.Parser, sse.ChatDecoder])
@pytest.mark.parametrize(("size", "error"), [(0, ValueError), (-1, ValueError), ("1", TypeError)])
def test_a_bad_limit_is_named(make, size, error):
    with pytest.raises(error, match="max_event_size"):
        make(max_event_size=size)


@pytest.mark.parametrize("large", [b"data:" + b"x" * 96, b"data:0123456789\n" * 9, b":" * 101])
def test_the_limit_is_passed_at_once_and_loses_no_earlier_event(large):
    for chunks in ways_to_cut(b"data:" + b"y" * 95 + b"\n\n" + large):
        parser, events = sse.Parser(max_event_size=100), []
        with pytest.raises(sse.LimitError, match=r"max_event_size \(100 ") as caught:
            for chunk in chunks:
                events += parser.feed(chunk)
        assert [event.data for event in events + caught.value.events] == ["y" * 95]
        with pytest.raises(sse.LimitError):
            parser.feed(b"\n\ndata: later\n\n")


def test_comments_do_not_add_up_to_the_limit():
    assert len(sse.Parser(max_event_size=20).feed(b": ping\n" * 100 + b"data: x\n\n")) == 1


def test_iterators_yield_the_events_before_a_limit():
    body, seen = b"data: a\n\ndata: " + b"b" * 50, []

    async def chunks():
        yield body

    async def read():
        async for event in sse.aiter_events(chunks(), max_event_size=20):
            seen.append(event.data)

    with pytest.raises(sse.LimitError):
        seen.extend(event.data for event in sse.iter_events(body, max_event_size=20))
    with pytest.raises(sse.LimitError):
        asyncio.run(read())
    assert seen == ["a", "a"]


def test_events_and_lists_that_are_kept_are_never_reused():
    parser, kept_events, kept_lists = sse.Parser(), [], []
    for number in range(60):
        events = parser.feed(b"data: %d\n\ndata: %d\n\n" % (number, -number))
        if number % 3 == 0:
            kept_lists.append(events)
        elif number % 3 == 1:
            kept_events.append(events[0])
    assert [event.data for event in kept_events] == [str(n) for n in range(1, 60, 3)]
    assert [events[1].data for events in kept_lists] == [str(-n) for n in range(0, 60, 3)]


def test_what_a_caller_does_to_spent_events_does_not_reach_later_ones():
    class Reenters:
        def __del__(self):
            sse.Parser().feed(b"data: other\n\n" * 3)

    parser = sse.Parser()
    for number in range(20):
        events = parser.feed(b"data: %d\n\n" % number)
        assert events == [sse.ServerSentEvent(data=str(number))]
        events[0].event = Reenters()
        del events[0].id
        events += [Reenters()] * (number % 3)
        if number % 4 == 0:
            events.reverse()
        gc.collect(0)


def test_an_event_is_a_value():
    [event] = sse.Parser().feed(b'event: e\ndata: {"a": 1}\n\n')
    assert pickle.loads(pickle.dumps(event)) == event
    assert repr(event) == """ServerSentEvent(event='e', data='{"a": 1}', id='', retry=None)"""
    assert event.json() == {"a": 1}


JSON_TEXTS = [
    *("null", " [1, -0, -0.0, 1e999, 0.1, 1E2] ", "NaN", "-Infinity", str(2**200), "9" * 5000),
    *(
        '{"a": 1, "a": 2}',
        '"\\ud83c"',
        '"\\ud83c\\udf3f"',
        '"\ud83c"',
        '"中\\u0000"',
        '"\t"',
        "-NaN",
    ),
    *(
        "",
        "[DONE]",
        "[1,]",
        "01",
        "1.",
        "\ufeff1",
        "{} {}",
        "\x0c1",
        "nul",
        "+1",
        "2.2250738585072011e-308",
    ),
    *("[" * depth + "]" * depth for depth in (200, 201, 500, 200_000)),
]


def outcome_of(parse):
    try:
        return repr(parse())
    except (ValueError, RecursionError) as error:
        return type(error), str(error)


@pytest.mark.parametrize("text", JSON_TEXTS, ids=range(len(JSON_TEXTS)))
def test_json_has_the_standard_modules_values_and_exceptions(text):
    assert outcome_of(sse.ServerSentEvent(data=text).json) == outcome_of(lambda: json.loads(text))


@given(st.from_regex(r'[-\[\]{}",:0-9eE. \\u]{1,12}', fullmatch=True) | st.floats().map(json.dumps))
def test_json_on_any_text(text):
    assert outcome_of(sse.ServerSentEvent(data=text).json) == outcome_of(lambda: json.loads(text))


def test_a_parser_is_an_ordinary_object():
    class Named(sse.Parser):
        def __init__(self, name, *, limit):
            super().__init__(max_event_size=limit)
            self.name = name

    with pytest.raises(sse.LimitError, match=r"\(9 bytes"):
        Named("n", limit=9).feed(b"data: too long")
    parser = sse.Parser()
    parser.note = "mine"
    assert weakref.ref(parser)().note == "mine"
    with pytest.raises(TypeError):
        sse.Parser(limit=9)


@pytest.mark.parametrize(("make", "field"), [(sse.Parser, "data"), (sse.ChatDecoder, "text")])
def test_a_cycle_through_an_event_is_collected(make, field):
    class Holder:
        pass

    reader, holder = make(), Holder()
    for _ in range(5):
        [holder.event] = reader.feed(delta(content="a"))
    setattr(holder.event, field, holder)
    reference = weakref.ref(holder)
    del holder
    gc.collect()
    assert reference() is None


def test_a_last_event_id_is_a_string_or_none():
    assert sse.Parser(last_event_id=None).last_event_id == ""
    with pytest.raises(TypeError, match="str"):
        sse.Parser(last_event_id=5)
