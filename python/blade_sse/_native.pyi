# The extension has the interface of its pure-Python twin.
from ._framing.fallback import Parser as Parser
from ._framing.fallback import Pump as Pump
from ._framing.fallback import Schema as Schema
from ._framing.fallback import text_of as text_of

class Dechunker:
    has_ended: bool
    has_excess: bool
    fault: str | None
    def feed(self, data: bytes, /) -> bytes: ...
