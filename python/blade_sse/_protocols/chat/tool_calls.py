"""A choice's tool calls, put together from their fragments."""

import json

from ..._events import ToolCallDelta
from ..._fields import Checker, Object, is_set, set_keys
from ..._results import ToolCall
from ..output import RECORD_SIZE, Output, Text
from .frames import CallFragment
from .merging import merge

#: Each kind of call, which is also the key of its details, and the key of its arguments there.
_ARGUMENT_KEYS = {"function": "arguments", "custom": "input"}
#: All that most fragments have in their details.
_USUAL_DETAILS = {kind: {"name", key} for kind, key in _ARGUMENT_KEYS.items()}


class _Call:
    def __init__(self, position: int, call_id: str | None, is_legacy: bool) -> None:
        self.position = position
        self.id = call_id
        self.kind = "function"
        #: It came as `function_call`, and goes back that way.
        self.is_legacy = is_legacy
        self.name: str | None = None
        self.arguments = Text(ToolCallDelta)
        self.other_keys: Object = {}
        self.other_details: Object = {}


class ToolCalls:
    """The calls of one choice, in the order in which they started."""

    def __init__(self, choice: int, output: Output, check: Checker) -> None:
        self._choice = choice
        self._output = output
        self._check = check
        self._calls: list[_Call] = []
        #: The latest call for each index and id, where None stands for any.
        self._latest: dict[tuple[int | None, str | None], _Call] = {}

    def read(self, fragment: CallFragment, is_whole: bool, *, is_legacy: bool = False) -> bool:
        """Take in a fragment, and return whether it held output."""
        if fragment.custom and fragment.function:
            # Which of the two counts depends on their texts, which the shortcut does not look at.
            self._output.has_changed = True
        is_custom = fragment.custom and set_keys(fragment.custom)
        kind = "custom" if is_custom else "function"
        details = (fragment.custom if is_custom else fragment.function) or {}
        earlier_problems = self._check.problem_count
        index, call_id = fragment.index, self._check.identifier(fragment.id, "tool_calls[].id")
        name = self._check.word(details.get("name"), "a tool call's name")
        is_doubtful = self._check.problem_count > earlier_problems
        arguments = details.get(_ARGUMENT_KEYS[kind])
        if isinstance(arguments, dict) and arguments:
            arguments = json.dumps(arguments, ensure_ascii=False)
            self._output.has_changed = True
        arguments = self._check.text(arguments, "a tool call's arguments")
        other_keys, other_details = _further_keys(fragment, kind, details)

        call = None if is_whole else self._continued_by(index, call_id, name, is_doubtful)
        is_new = call is None or bool(name and not call.name)
        if call is None:
            if not (call_id or name or arguments or other_keys or other_details):
                return False
            call = self._start(index, call_id, is_legacy)
        elif call_id and call.id is None:
            self._output.keep(len(call_id))
            call.id, is_new = call_id, True
            self._latest[index, call_id] = self._latest[None, call_id] = call
        if is_new:
            self._name(call, name)
        if arguments:
            self._output.write(call.arguments, arguments)
        elif is_new:
            self._output.events.append(
                ToolCallDelta("", call.position, call.id, call.name, self._choice)
            )
        if is_custom:
            call.kind = kind
        if fragment.type not in (None, call.other_keys.get("type", call.kind)):
            merge(call.other_keys, {"type": fragment.type}, self._output, is_whole)
        if other_keys or other_details:
            merge(call.other_keys, other_keys, self._output, is_whole)
            merge(call.other_details, other_details, self._output, is_whole)
        return is_new or bool(arguments)

    def results(self, message: Object) -> list[ToolCall]:
        """Return the calls, and put their wire forms in `message`."""
        results = []
        for call in self._calls:
            arguments = str(call.arguments)
            results.append(ToolCall(id=call.id, name=call.name, arguments=arguments))
            details = {"name": call.name or "", _ARGUMENT_KEYS[call.kind]: arguments}
            details |= call.other_details
            # A message has room for only one `function_call`.
            if call.is_legacy and "function_call" not in message:
                message["function_call"] = details
                continue
            head = {"id": call.id} if call.id else {}
            wire_form = {**head, "type": call.kind, call.kind: details, **call.other_keys}
            message.setdefault("tool_calls", []).append(wire_form)
        return results

    def _continued_by(
        self, index: int | None, call_id: str | None, name: str | None, is_doubtful: bool
    ) -> _Call | None:
        # If its id or its name cannot be read, only a known id shows which call it belongs to.
        if is_doubtful:
            return self._latest.get((index, call_id)) if call_id else None
        if call_id and ((index, call_id) in self._latest or name):
            return self._latest.get((index, call_id))
        call = self._latest.get((index, None))
        return None if call and name and call.name and name != call.name else call

    def _start(self, index: int | None, call_id: str | None, is_legacy: bool) -> _Call:
        self._output.keep(RECORD_SIZE + len(call_id or ""))
        self._output.has_begun = True
        call = _Call(len(self._calls), call_id, is_legacy)
        self._calls.append(call)
        for key in ((index, call_id), (index, None), (None, call_id), (None, None)):
            self._latest[key] = call
        return call

    def _name(self, call: _Call, name: str | None) -> None:
        if name and call.name is None:
            self._output.keep(len(name))
            call.name = name
        call.arguments.event_fields = (call.position, call.id, call.name, self._choice)


def _further_keys(fragment: CallFragment, kind: str, details: Object) -> tuple[Object, Object]:
    """What a fragment and its details have besides the id, the type, the name and the arguments."""
    keys = fragment.others or {}
    if kind == "custom" and set_keys(fragment.function or {}):
        keys = keys | {"function": fragment.function}
    known = _USUAL_DETAILS[kind]
    if known.issuperset(details):
        return keys, {}
    return keys, {k: v for k, v in details.items() if k not in known and is_set(v)}
