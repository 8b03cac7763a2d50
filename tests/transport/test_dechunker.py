"""The Rust de-chunker must read a body as h11 does, which has that job on the fallback."""

import random

import h11
import pytest

from tests.support import cut_at, on_rust_run

pytestmark = on_rust_run

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
JUNK = [b"", b"\r", b"\n", b"\r\n", b"0", b"f", b"g", b";", b" ", b"\t", b":", b"\0", b"-", b"\xff"]
# Both readers wait for a line's end before they judge it, but not for the same one.
LINE_ENDS = b"\r\n" * 3


def by_h11(sent):
    connection, body = h11.Connection(h11.CLIENT), b""
    connection.send(h11.Request(method="GET", target="/", headers={"Host": "h"}.items()))
    connection.send(h11.EndOfMessage())
    connection.receive_data(HEAD + sent)
    try:
        while (event := connection.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.EndOfMessage):
                return body, "excess" if connection.trailing_data[0] else "clean"
            body += getattr(event, "data", b"")
    except h11.RemoteProtocolError:
        return body, "broken"
    return body, "open"


def by_rust(reads):
    from blade_sse._native import Dechunker

    dechunker = Dechunker()
    body = b"".join(map(dechunker.feed, reads))
    if not dechunker.has_ended:
        return body, "open"
    return body, "broken" if dechunker.fault else "excess" if dechunker.has_excess else "clean"


def chunked_body(rng):
    def header(size):
        digits = rng.choice([b"%x", b"%X", b"%08x", b"%020x"]) % size
        return digits + rng.choice([b"", b"", b" ", b";a=b", b'; q="\r" \t']) + b"\r\n"

    pieces = [
        bytes(rng.choices(b"ab0\r\n;", k=rng.randint(1, 20))) for _ in range(rng.randrange(4))
    ]
    trailers = rng.choice([b"", b"", b"A: b\r\n", b"A:\nB-c:  d e \r\n\tmore\r\n"])
    return b"".join(header(len(p)) + p + b"\r\n" for p in pieces) + header(0) + trailers + b"\r\n"


def assert_agrees_at_every_cut(sent):
    expected = by_h11(sent)
    for place in range(len(sent) + 1):
        assert by_rust(cut_at(sent, [place])) == expected, (sent, place)
    assert by_rust(cut_at(sent, range(len(sent)))) == expected
    return expected[1]


@pytest.mark.parametrize("seed", range(5))
def test_sound_bodies_whole_and_cut_short(seed):
    rng = random.Random(seed)
    for _ in range(60):
        sent = chunked_body(rng)
        assert assert_agrees_at_every_cut(sent) == "clean"
        assert assert_agrees_at_every_cut(sent[: rng.randrange(len(sent))]) == "open"


@pytest.mark.parametrize("seed", range(5))
def test_broken_bodies(seed):
    rng, endings = random.Random(seed), set()
    for _ in range(400):
        sent = chunked_body(rng)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(sent))
            sent = sent[:place] + rng.choice(JUNK) + sent[place + rng.randrange(2) :]
        endings.add(assert_agrees_at_every_cut(sent + LINE_ENDS))
    assert endings >= {"broken", "excess", "open"}
