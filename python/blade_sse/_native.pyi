# Apart from the de-chunker, the extension has the interface of its pure-Python twin.
from ._framing.fallback import FrameReader as FrameReader
from ._framing.fallback import Parser as Parser
from ._framing.fallback import Schema as Schema

def drop_spare_events(*_: object) -> None: ...
def try_json(data: str | bytes, /) -> object: ...

class Dechunker:
    has_ended: bool
    has_excess: bool
    fault: str | None
    def feed(self, data: bytes, /) -> bytes: ...
