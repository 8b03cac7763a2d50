"""Which tool call a fragment belongs to."""

from .._events import ToolCallDelta
from .model import Channel


class PendingCall:
    __slots__ = ("arguments", "choice", "id", "name", "position")

    def __init__(self, choice: int, position: int, call_id: str | None, name: str | None) -> None:
        self.choice = choice
        self.position = position
        self.id = call_id
        self.name = name
        self.arguments = Channel(ToolCallDelta, (position, call_id, name, choice))

    def set_name(self, name: str) -> None:
        self.name = name
        self.arguments.lane = (
            *self.arguments.lane[:3],
            (self.position, self.id, name, self.choice),
        )


class ToolCalls:
    """The calls of one choice, in the order in which they started."""

    def __init__(self, choice: int) -> None:
        self.calls: list[PendingCall] = []
        self._choice = choice
        # The latest call for each index and id, where None stands for any.
        self._latest: dict[tuple[int | None, str | None], PendingCall] = {}

    def continued_by(
        self, index: int | None, call_id: str | None, name: str | None
    ) -> PendingCall | None:
        call = self._latest.get((index, call_id))
        if call and not call_id and name and call.name and name != call.name:
            return None
        return call

    def start(self, index: int | None, call_id: str | None, name: str | None) -> PendingCall:
        call = PendingCall(self._choice, len(self.calls), call_id, name)
        self.calls.append(call)
        for key in ((index, call_id), (index, None), (None, call_id), (None, None)):
            self._latest[key] = call
        return call
