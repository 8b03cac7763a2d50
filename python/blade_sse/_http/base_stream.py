"""What `Stream` and `AsyncStream` share."""

from typing import Generic, NoReturn

from .._events import TextDelta
from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .exchange import Exchange


def answer_text(event: object) -> str:
    """What an event adds to the result's `text`, assuming that the first choice is 0."""
    return event.text if type(event) is TextDelta and event.choice == 0 else ""


class BaseStream(Generic[EventT, ResultT]):
    def __init__(self, exchange: Exchange[EventT, ResultT]) -> None:
        self._exchange = exchange
        self._is_opened = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._exchange!r}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream holds a key and a socket, and cannot be pickled; its result can")

    @property
    def result(self) -> ResultT:
        """The result, once the stream has ended or been stopped."""
        if self._exchange.halted:
            self._settle()
        if self._exchange.result is None:
            raise RuntimeError("the stream has not ended: read it to the end, or stop() it")
        return self._exchange.result

    def _settle(self) -> None:
        """Finish a halted exchange, if that can be done from here."""
        raise NotImplementedError

    def _should_send(self) -> bool:
        """True once, so that a request is never sent twice."""
        if self._exchange.failure:
            raise self._exchange.failure
        was_opened, self._is_opened = self._is_opened, True
        return not (was_opened or self._exchange.halted)

    def _text_of_other_choice(self) -> str:
        """The result's text, if there was no choice 0 to stream it from."""
        choices = getattr(self._exchange.result, "choices", None)
        return choices[0].text if choices and choices[0].index else ""
