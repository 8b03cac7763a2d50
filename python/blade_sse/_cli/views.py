"""How events and results are shown."""

import json
import re
from collections.abc import Iterable
from uuid import uuid4

from .. import (
    ChatResult,
    FlowProgress,
    FlowResult,
    NodeEvent,
    ReasoningDelta,
    RefusalDelta,
    Result,
    Status,
    TextDelta,
    WorkflowStarted,
    WorkspaceResult,
)
from . import exits
from .output import Output

PROTOCOLS = ("chat", "flow", "workspace")


#: The library's advice names its own arguments. These put the command's flags in their place.
_ADVICE = {
    r'the "(openai[\w-]*)" dialect': r"--dialect \1",
    r"stream_execute or FlowDecoder": "--protocol flow",
    r"expert teams through chat": "expert teams with --protocol chat",
    r"read other APIs than chat with Parser": "check --protocol, and that the API is a chat",
    r"the idle deadline of \S+ s passed": r"\g<0> (see --idle-timeout)",
    r"the total deadline of \S+ s passed": r"\g<0> (see --timeout)",
    r"take /v1 off the end of the base URL": "take one out of --url or AI_API_URL",
}


def with_flags(message: str) -> str:
    for advice, flags in _ADVICE.items():
        message = re.sub(advice, flags, message)
    return message


def node_line(event: NodeEvent) -> str:
    name = event.name or event.node_id or "the run"
    return f"{name}: {event.status}" + (f" ({event.error})" if event.error else "")


class View:
    """Shows one stream. With `as_json`, stdout gets the result and nothing else."""

    def __init__(self, output: Output, as_json: bool) -> None:
        self._output = output
        self._as_json = as_json

    def follow(self, protocol: str, events: Iterable[object]) -> None:
        if protocol == "workspace" and self._output.can_redraw and not self._as_json:
            from .live_trace import follow_live

            follow_live(events, self._output)
            return
        for event in events:
            if not self._as_json:
                self._show(event)

    def _show(self, event: object) -> None:
        match event:
            case TextDelta(text, choice=0):
                self._output.answer(text)
            case ReasoningDelta(text, choice=0):
                self._output.aside("reasoning", text)
            case RefusalDelta(text):
                self._output.aside("refusal", text)
            case FlowProgress(text):
                self._output.note(f"[progress] {text}")
            case WorkflowStarted(plan):
                self._output.note(f"[plan] {', '.join(plan)}")
            case NodeEvent():
                self._output.note(f"[node] {node_line(event)}")

    def conclude(self, result: Result) -> int:
        """Show what is left and the status, and return the exit code."""
        if self._as_json:
            self._output.answer(json.dumps(result.to_dict(), ensure_ascii=False, indent=2) + "\n")
        elif isinstance(result, ChatResult):
            if result.choices and result.choices[0].index:
                self._output.answer(result.text)
            for call in result.tool_calls:
                self._output.note(f"[tool call] {call.name}({call.arguments})")
            if len(result.choices) > 1:
                self._output.note(f"[choices] the first of {len(result.choices)}; --json has all")
        elif isinstance(result, FlowResult):
            self._show_execution(result)
        self._output.note(with_flags(_status_line(result)))
        return exits.BY_STATUS[result.status]

    def _show_execution(self, result: FlowResult) -> None:
        if not result.execution or result.status is Status.INCOMPLETE:
            return
        # A float would round a long decimal, so numbers travel as marked strings.
        mark = uuid4().hex
        sent = result.execution_json.decode("utf-8-sig", "replace")
        value = json.loads(sent, parse_float=mark.__add__, parse_int=mark.__add__)
        if value.keys() != result.execution.keys():
            value = value.get("data") or value
        text = json.dumps(value, ensure_ascii=False, indent=2)
        self._output.answer(re.sub(f'"{mark}(.*?)"', r"\1", text) + "\n")


def _status_line(result: Result) -> str:
    line = result.status.value
    if result.error and not result.stopped_by_caller:
        line += f": {result.error.message}"
        line += "" if result.error.code is None else f" (code {result.error.code})"
        return f"{line} {result.diagnosis}" if result.diagnosis else line
    facts = []
    if isinstance(result, ChatResult):
        tokens = result.usage and result.usage.total_tokens
        facts = [tokens and f"{tokens} tokens"]
        facts.append(result.conversation_id and f"conversation {result.conversation_id}")
    elif isinstance(result, FlowResult):
        facts = [
            f"{len(result.runs)} nodes",
            result.total_tokens and f"{result.total_tokens} tokens",
        ]
    elif isinstance(result, WorkspaceResult):
        facts = [f"{len(result.trace)} node visits"]
    known = ", ".join(str(fact) for fact in facts if fact)
    return f"{line} ({known})" if known else line
