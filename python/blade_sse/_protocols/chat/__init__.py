"""The chat protocol: BladeX's, and that of any OpenAI-compatible server."""

from typing import get_args

from ..._events import ChatEvent
from ..._framing.checks import MAX_EVENT_SIZE
from ..._results import ChatResult
from ..decoder import Decoder
from ..ending import ChatEnding, Dialect
from ..failures import Mask
from ..output import MAX_OUTPUT_SIZE
from .frames import SCHEMA
from .model import ChatModel

DIALECTS: tuple[str, ...] = get_args(Dialect)


def check_dialect(dialect: str) -> None:
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")


class ChatDecoder(Decoder[ChatEvent, ChatResult]):
    """Reads one chat's stream or JSON reply. `Decoder` describes the other arguments.

    Args:
        dialect: What ends the stream: `result.done` in `bladex`, a finish reason in `openai`, and
            that or `[DONE]` in `openai-done`.
        n: How many choices the request asked for, by which a missing one is noticed.
    """

    def __init__(
        self,
        dialect: Dialect = "bladex",
        *,
        n: int = 1,
        frames: bool = False,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
        mask: Mask = str,
    ) -> None:
        check_dialect(dialect)
        if not isinstance(n, int):
            raise TypeError(f"n must be a number of choices, not {type(n).__name__}")
        model = ChatModel(ChatEnding(dialect, n), frames, max_event_size, max_output_size, mask)
        super().__init__(model, SCHEMA)
