"""What `Stream` and `AsyncStream` share."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, NoReturn
from weakref import WeakSet

from .._events import TextDelta
from .._protocols.decoder import EventT
from .._protocols.model import ResultT
from .call import Call
from .state import HALTED_STATES, NEW


def answer_text(event: object) -> str:
    """What an event adds to the result's `text`, assuming that the first choice is 0."""
    return event.text if isinstance(event, TextDelta) and event.choice == 0 else ""


class BaseStream(Generic[EventT, ResultT]):
    _exchange: object
    _all: ClassVar["WeakSet[BaseStream[Any, Any]]"] = WeakSet()

    def __init__(self, call: Call[EventT, ResultT]) -> None:
        self._call = call
        self._all.add(self)

    def __repr__(self) -> str:
        status = self._call.result.status if self._call.result else "unfinished"
        return f"<{type(self).__name__} {self._call} {status}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream holds a key and a socket, and cannot be pickled; its result can")

    @property
    def headers(self) -> Mapping[str, str]:
        """The reply's headers by lower-case name. There are none until the stream is entered."""
        return self._call.headers

    @property
    def status_code(self) -> int | None:
        """The reply's HTTP status, once the stream has been entered."""
        return self._call.status_code

    @property
    def result(self) -> ResultT:
        """The result, once the stream has ended or been stopped."""
        if self._call.state in HALTED_STATES:
            self._finish()
        if self._call.result is None:
            raise RuntimeError("the stream has not ended: read it to the end, or stop() it")
        return self._call.result

    def _finish(self) -> None:
        """Finish a call that has halted, from any thread."""
        raise NotImplementedError

    def _text_of_other_choice(self) -> str:
        """The result's text, if there was no choice 0 to stream it from."""
        choices = getattr(self._call.result, "choices", None)
        return choices[0].text if choices and choices[0].index else ""

    @classmethod
    def _leave_all_to_parent(cls) -> None:
        """A forked child that read or closed a connection would damage its parent's answer."""
        for stream in cls._all:
            if stream._call.state is not NEW:
                stream._exchange = None
                stream._call.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=BaseStream._leave_all_to_parent)
