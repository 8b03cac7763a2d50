import random
import ssl
from contextlib import suppress
from itertools import accumulate

import pytest

from blade_sse._transport.tls import Tls
from tests.servers import server_tls, trust
from tests.support import cut_at


def connected():
    """Our end of a session, and a function that makes the server's record for some bytes."""
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = server_tls().wrap_bio(incoming, outgoing, server_side=True)
    ours, is_done = Tls(trust(), "localhost", None), False
    while not is_done:
        is_done = ours.shake_hands()
        incoming.write(ours.encrypt(b""))
        with suppress(ssl.SSLWantReadError):
            server.do_handshake()
        ours.decrypt(outgoing.read())

    def record(data):
        server.write(data)
        return outgoing.read()

    return ours, record


@pytest.mark.parametrize("seed", range(20))
def test_each_record_is_given_whole_as_soon_as_its_last_byte_comes(seed):
    rng, (ours, record) = random.Random(seed), connected()
    texts = [rng.randbytes(rng.choice([1, 300, 479, 5000, 16 << 10])) for _ in range(12)]
    records = list(map(record, texts))
    ends = list(accumulate(map(len, records)))
    places = [end - rng.choice([0, 1, 20, 300]) for end in rng.sample(ends[1:], 6)]
    received, position = b"", 0
    for read in cut_at(b"".join(records), [max(place, 0) for place in places]):
        received += ours.decrypt(read)
        position += len(read)
        due = [text for text, end in zip(texts, ends, strict=True) if end <= position]
        assert received == b"".join(due)
    assert (received, ours.ending) == (b"".join(texts), None)
