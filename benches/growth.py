"""CPU seconds for a stream in 1 KiB reads: `python -m benches.growth CASE TENTHS`."""

import sys
import time

from blade_sse import ChatDecoder
from blade_sse.testing import chat_frames

#: Each case's pieces of text, at so many tenths of its full size.
CASES = {
    "200,000 events": lambda tenths: ["some text"] * 20_000 * tenths,
    "one 32 MiB event": lambda tenths: ["x" * ((32 << 20) * tenths // 10)],
}

if __name__ == "__main__":
    pieces = CASES[sys.argv[1]](int(sys.argv[2]))
    body = b"".join(chat_frames(pieces))
    chunks = [body[start : start + 1024] for start in range(0, len(body), 1024)]
    seconds = []
    for _ in range(5):
        start = time.process_time()
        text = ChatDecoder().read(chunks).text
        seconds.append(time.process_time() - start)
        assert text == "".join(pieces)
    print(min(seconds))
