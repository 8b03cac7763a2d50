"""`blade-sse replay`: show a saved reply as a call would."""

import contextlib
import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._errors import LimitError
from .._http.plain_reply import PlainReply
from .._protocols.chat import ChatDecoder
from .._protocols.decoder import Decoder
from .._protocols.flow import FlowDecoder
from .._protocols.workspace import WorkspaceDecoder
from . import exits
from .exits import UsageError
from .views import View


def run(arguments: Namespace, view: View) -> int:
    decoder: Decoder[Any, Any]
    if arguments.protocol == "chat":
        decoder = ChatDecoder(arguments.dialect)
    else:
        decoder = FlowDecoder() if arguments.protocol == "flow" else WorkspaceDecoder()
    with open(sys.stdin.fileno() if arguments.file == "-" else arguments.file, "rb") as file:
        try:
            view.follow(arguments.protocol, _events(file, arguments.file, decoder))
        except KeyboardInterrupt:
            view.conclude(decoder.close(stopped=True))
            return exits.INTERRUPTED
    return view.conclude(decoder.close())


def _events(file: io.BufferedReader, name: str, decoder: Decoder[Any, Any]) -> Iterator[object]:
    start = file.peek(64)[:64]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in start[:2]:
        raise UsageError(f"{name} is in UTF-16, and an event stream is UTF-8: save it as UTF-8")
    chunks = iter(partial(file.read1, 64 << 10), b"")
    # A file has no content type, so its first character has to say what kind of reply was saved.
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        reply = PlainReply(200, "application/json", None)
        all(map(reply.add, chunks))
        yield from reply.read_into(decoder)
        yield from decoder._last_events()
    else:
        # The result reports a limit that was passed.
        with contextlib.suppress(LimitError):
            yield from decoder.iter_events(chunks)
