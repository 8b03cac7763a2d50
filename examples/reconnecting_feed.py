"""Follow a GET feed across broken connections: `python examples/reconnecting_feed.py URL`.

This is for a feed that can be asked for again. Never reconnect to a chat, which would run again.
"""

import sys
import time
from collections.abc import Iterator

import httpx

import blade_sse as sse


def follow(http: httpx.Client, url: str) -> Iterator[sse.ServerSentEvent]:
    last_id, pause = "", 3.0
    while True:
        headers = {b"Accept": b"text/event-stream"}
        if last_id:
            headers[b"Last-Event-ID"] = last_id.strip().encode()
        parser = sse.Parser(last_event_id=last_id)
        try:
            with http.stream("GET", url, headers=headers) as response:
                # This is how a server says that the feed is over.
                if response.status_code == httpx.codes.NO_CONTENT:
                    return
                response.raise_for_status()
                for chunk in response.iter_bytes():
                    yield from parser.feed(chunk)
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError) as error:
            print(f"reconnecting after {error!r}", file=sys.stderr)
        last_id = parser.last_event_id
        pause = pause if parser.retry is None else min(parser.retry / 1000, 3600)
        time.sleep(pause)


if __name__ == "__main__":
    with httpx.Client(transport=sse.Transport(), timeout=60) as http:
        for event in follow(http, sys.argv[1]):
            print(repr(event.id), repr(event.data), flush=True)
