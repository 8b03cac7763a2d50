"""Cases written for this project from the WHATWG standard's section on server-sent events."""

import pytest

import blade_sse as sse
from tests.support import ways_to_cut

BOM = b"\xef\xbb\xbf"
# Each event is its data, or its name, data and id.
CASES = {
    "each line end": (b"data:a\n\ndata:b\r\rdata:c\r\n\r\ndata:d\n\r", ["a", "b", "c", "d"]),
    "LF then CR is two line ends": (b"data:a\n\rdata:b\n\n", ["a", "b"]),
    "no other line end": ("data:a\u2028b\x85c\x0bd\n\n".encode(), ["a\u2028b\x85c\x0bd"]),
    "one space is dropped": (b"data: a\n\ndata:  b\n\ndata:\tc\n\n", ["a", " b", "\tc"]),
    "the first colon splits": (b"data:: a:b\n\n", [": a:b"]),
    "data lines are joined": (b"data:a\ndata\ndata:b\n\n", ["a\n\nb"]),
    "empty data is an event": (b"data\n\ndata:\ndata:\n\n", ["", "\n"]),
    "no data is no event": (b"event:e\n\nid:\n\nretry:1\n\ndata:a\n\n", ["a"]),
    "comments": (b":a\n:\ndata:b\n:data:c\n\n", ["b"]),
    "field names are exact": (b"Data:a\n data:b\ndata :c\ndatas:d\ndata:e\n\n", ["e"]),
    "a name lasts one event": (b"event:x\nevent:e\ndata:a\n\ndata:b\n\n", [("e", "a", ""), "b"]),
    "an empty name is message": (b"event:e\nevent\ndata:a\n\n", ["a"]),
    "an id lasts until it is reset": (
        b"id:1\ndata:a\n\ndata:b\n\nid\ndata:c\n\n",
        [("message", "a", "1"), ("message", "b", "1"), "c"],
    ),
    "an id with NUL is ignored": (b"id:1\n\nid:2\0\ndata:\0\n\n", [("message", "\0", "1")]),
    "one BOM, at the start": (
        BOM + b"data:a\n\n" + BOM + b"data:b\n\ndata:" + BOM + b"\n\n",
        ["a", "\ufeff"],
    ),
    "a second BOM spoils the line": (BOM + BOM + b"data:a\n\ndata:b\n\n", ["b"]),
    "bad bytes": (b"data:\xff\xe4\xb8a\xed\xa0\x80\n\n", ["\ufffd\ufffda\ufffd\ufffd\ufffd"]),
    "an unfinished block is dropped": (b"data:a\n\ndata:b\n", ["a"]),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    body, events = CASES[name]
    expected = [("message", each, "") if isinstance(each, str) else each for each in events]
    for chunks in ways_to_cut(body):
        assert [(e.event, e.data, e.id) for e in sse.iter_events(chunks)] == expected
