"""`blade-sse replay`: show a saved reply as a call would."""

import codecs
import io
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .. import ChatDecoder, Decoder, FlowDecoder, LimitError, WorkspaceDecoder
from . import exits
from .exits import UsageError
from .files import open_input
from .views import View


def run(arguments: Namespace, view: View) -> int:
    decoder: Decoder[Any, Any]
    if arguments.protocol == "chat":
        decoder = ChatDecoder(arguments.dialect)
    else:
        decoder = FlowDecoder() if arguments.protocol == "flow" else WorkspaceDecoder()
    with open_input(arguments.file) as file:
        _check_start(file.peek(64), arguments.file, arguments.encoding)
        chunks = _as_utf8(file, arguments.file, arguments.encoding)
        try:
            # The result reports a limit that was passed.
            with suppress(LimitError):
                view.follow(arguments.protocol, decoder.iter_events(chunks))
        except KeyboardInterrupt:
            view.conclude(decoder.close(stopped=True))
            return exits.INTERRUPTED
    return view.conclude(decoder.close())


def _check_start(start: bytes, name: str, encoding: str | None) -> None:
    if start.removeprefix(codecs.BOM_UTF8).startswith(b"HTTP/"):
        raise UsageError(f"{name} starts with HTTP headers, as curl -i writes: save only the body")
    if not encoding and (start.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in start[:2]):
        raise UsageError(f"{name} is in UTF-16: save it as UTF-8, or pass --encoding utf-16")


def _as_utf8(file: io.BufferedReader, name: str, encoding: str | None) -> Iterator[bytes]:
    try:
        # Unlike the look-up below, this refuses a codec that gives no text, such as base64.
        b"-".decode(encoding or "utf-8", "replace")
        text = codecs.getincrementaldecoder(encoding or "utf-8")(
            "replace" if encoding else "strict"
        )
        # A character that the end of the file cuts short belongs to a frame that was cut.
        while chunk := file.read1(64 << 10):
            yield text.decode(chunk).encode(errors="replace")
    except LookupError:
        raise UsageError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError:
        advice = "name its encoding, as in --encoding gbk, or pass --encoding utf-8 to go on"
        raise UsageError(f"{name} is not in {encoding or 'UTF-8'}: {advice}") from None
