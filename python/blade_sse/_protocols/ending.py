"""Every rule for how a stream ended. The models note facts here, and decide nothing themselves.

The *business end* is the frame by which a server says that its work is over.

1. Success is what the stream said, never how the connection closed.
2. The worst status wins, and among equals the first.
3. A server's error, filter or stop counts at once. Any better status needs the business end.
4. After the business end, a broken connection, a deadline or the caller's stop changes nothing.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from .._diagnosis import ErrorInfo
from .._status import Status

Dialect = Literal["bladex", "openai", "openai-done"]

FAILED, FILTERED, STOPPED, INCOMPLETE, WAITING, PARTIAL, TRUNCATED, COMPLETED = Status
#: Worst first.
_RANK = {status: rank for rank, status in enumerate(Status)}


def _table(words: dict[Status, str]) -> dict[str, Status]:
    return {word: status for status, line in words.items() for word in line.split()}


#: A chat's finish reasons, in lower case.
FINISH_REASONS = _table(
    {
        COMPLETED: "stop eos eos_token normal end_turn stop_sequence complete "
        "tool_calls tool_call function_call tool_use",
        TRUNCATED: "length max_tokens model_length model_context_window_exceeded repetition "
        "pause_turn",
        FILTERED: "content_filter sensitive refusal safety recitation prohibited_content "
        "content_filtered guardrail_intervened blocklist spii image_safety error_toxic",
        FAILED: "error network_error insufficient_system_resource malformed_function_call",
        STOPPED: "abort aborted cancelled canceled stopped server_interrupted",
    }
)

#: A flow's, a workspace run's or a node's status words, in lower case.
STATUS_WORDS = _table(
    {
        COMPLETED: "success succeeded completed",
        FAILED: "failed fail failure error exception",
        STOPPED: "stopped cancelled canceled aborted terminated",
        WAITING: "paused waiting interrupted suspended",
        PARTIAL: "partial-succeeded",
    }
)


def should_raise(status: Status, stopped_by_caller: bool) -> bool:
    return _RANK[status] <= _RANK[INCOMPLETE] and not stopped_by_caller


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    error: ErrorInfo | None = None
    #: Whether the business end has come.
    is_final: bool = False
    stopped_by_caller: bool = False


_SUCCESS = Verdict(COMPLETED, is_final=True)


def _incomplete(reason: str) -> Verdict:
    return Verdict(INCOMPLETE, ErrorInfo(reason))


def _shown(word: str) -> str:
    """A long word is left out and not cut, since part of a key could not be masked."""
    return word if len(word) <= 80 else "…"


def _by_word(word: str | None, table: dict[str, Status], label: str) -> Verdict:
    """The verdict of a finish reason or a status word, which `label` names in messages."""
    status = table.get((word or "").lower())
    if status is COMPLETED:
        return _SUCCESS
    if status is None:
        reason = f"{label} {_shown(word)!r} is not known" if word else f"{label} is not set"
        return Verdict(INCOMPLETE, ErrorInfo(reason), is_final=True)
    if _RANK[status] < _RANK[INCOMPLETE]:
        return Verdict(status, ErrorInfo(f"the server ended it with {label} {word!r}"), True)
    return Verdict(status, is_final=True)


def _worse(first: Verdict, second: Verdict) -> Verdict:
    return second if _RANK[second.status] < _RANK[first.status] else first


class Ending:
    """The rules that the three protocols share."""

    __slots__ = ("_worst", "is_finished", "is_whole_reply", "last_words", "remark", "reply_problem")

    def __init__(self) -> None:
        #: The worst that any frame has reported.
        self._worst = _SUCCESS
        #: Nothing more is due, so a client need not wait for the connection to close.
        self.is_finished = False
        #: The input is one JSON reply, and not a stream.
        self.is_whole_reply = False
        #: Why that reply cannot be read.
        self.reply_problem: str | None = None
        #: What was odd about the end of the input.
        self.remark: str | None = None
        #: The server's last words, if they meant nothing to us.
        self.last_words: str | None = None

    def note_error(self, error: ErrorInfo) -> None:
        self._report(Verdict(FAILED, error))

    def note_interruption(self, error: BaseException) -> None:
        """Record that an exception lost part of the input."""
        if not self.is_finished:
            self._report(_incomplete(f"reading was interrupted by {type(error).__name__}"))

    def note_cut_frame(self) -> None:
        """Record the start of a frame that never ended."""

    def conclude(self, stopped: bool, broken: str | None) -> Verdict:
        """`stopped` is the caller's stop, and `broken` is why the caller could not read on."""
        if self.reply_problem and not (stopped or broken):
            self.note_error(ErrorInfo(self.reply_problem))
        last = self._last_verdict()
        verdict = last if self._worst is _SUCCESS else _worse(self._worst, last)
        if last.is_final or _RANK[verdict.status] <= _RANK[STOPPED]:
            return verdict
        if stopped:
            return Verdict(STOPPED, ErrorInfo("stopped by the caller"), stopped_by_caller=True)
        if verdict.status is INCOMPLETE and verdict.error:
            reasons = (broken or self.remark, verdict.error.message, self.last_words)
            return _incomplete("; ".join(filter(None, reasons)))
        return verdict

    def _report(self, verdict: Verdict) -> None:
        self._worst = _worse(self._worst, verdict)

    def _last_verdict(self) -> Verdict:
        """What the stream's last state amounts to."""
        raise NotImplementedError


class ChatEnding(Ending):
    __slots__ = (
        "_choices",
        "_dialect",
        "_expected_choices",
        "_has_done_marker",
        "_has_result_done",
        "_unknown_reason",
    )

    def __init__(self, dialect: Dialect, expected_choices: int) -> None:
        super().__init__()
        self._dialect = dialect
        self._expected_choices = expected_choices
        #: A choice is resumed if it had output after its last reason: some servers say stop early.
        self._choices: dict[int, Literal["open", "finished", "resumed"]] = {}
        self._unknown_reason: Verdict | None = None
        self._has_result_done = False
        #: `[DONE]` came after a choice, and no output has come since.
        self._has_done_marker = False

    def note_choice(self, index: int) -> None:
        self._choices[index] = "open"

    def note_output(self, index: int) -> None:
        self._has_done_marker = False
        if self._choices[index] == "finished":
            self._choices[index] = "resumed"

    def note_refusal(self) -> None:
        self._report(Verdict(FILTERED, ErrorInfo("the model refused to answer")))

    def note_reason(self, index: int, reason: str) -> None:
        self._choices[index] = "finished"
        verdict = _by_word(reason, FINISH_REASONS, "finish reason")
        if verdict.status is INCOMPLETE:
            self._unknown_reason = self._unknown_reason or replace(verdict, is_final=False)
        elif verdict is not _SUCCESS:
            self._report(verdict)

    def note_end_of_audio(self, index: int) -> None:
        self.note_reason(index, "stop")

    def note_native_reason(self, reason: object) -> None:
        if isinstance(reason, str) and reason.lower() in FINISH_REASONS:
            self._report(_by_word(reason, FINISH_REASONS, "native finish reason"))

    def note_result_done(self) -> None:
        self._has_result_done = True
        self.is_finished |= self._dialect == "bladex"

    def note_done_marker(self) -> None:
        self._has_done_marker = bool(self._choices)
        self.is_finished |= self._dialect != "bladex"

    def _last_verdict(self) -> Verdict:
        if self._has_result_done and (self._dialect == "bladex" or self.is_whole_reply):
            return _SUCCESS
        states = set(self._choices.values())
        if self._dialect == "bladex" and not self.is_whole_reply:
            advice = '; for an OpenAI-compatible server, use the "openai" dialect'
            looks_like_openai = bool(states - {"open"}) or self._has_done_marker
            return _incomplete("no result.done arrived" + advice * looks_like_openai)
        if self._unknown_reason:
            return self._unknown_reason
        if self._has_done_marker and self._dialect == "openai-done":
            return _SUCCESS
        if not states or "open" in states:
            return _incomplete(self._missing_reason())
        if self._has_done_marker or self.is_whole_reply:
            return _SUCCESS
        if "resumed" in states:
            return _incomplete("output came after the finish reason, and no [DONE] followed")
        if (came := len(self._choices)) < self._expected_choices:
            return _incomplete(f"{came} of {self._expected_choices} choices came, and no [DONE]")
        return _SUCCESS

    def _missing_reason(self) -> str:
        reason = "no finish reason arrived"
        unfinished = [index for index, state in self._choices.items() if state == "open"]
        if len(unfinished) < len(self._choices):
            reason += f" for choice {min(unfinished)}"
        elif self._has_done_marker:
            reason += (
                " before [DONE], which is how some gateways end a stream that was cut; "
                'if this server never sends one, use the "openai-done" dialect'
            )
        if self._dialect == "openai-done" and not self.is_whole_reply:
            reason += ", and no [DONE]"
        return reason


#: A node's id, its status word, and whether it has an error.
NodeState = tuple[str | None, str | None, bool]


class FlowEnding(Ending):
    def __init__(self) -> None:
        super().__init__()
        #: The last `executed` that was set, and the last frame's own.
        self._latest_word: str | None = None
        self._last_frame_word: str | None = None
        self._last_frame_is_final = False
        self._nodes: list[NodeState] = []

    def note_frame(self, word: str | None) -> None:
        """Record a frame's `executed`. Any frame shows that the run went on until then."""
        self._last_frame_is_final = False
        self._last_frame_word = word
        self._latest_word = word or self._latest_word
        if word and STATUS_WORDS.get(word.lower()) is FAILED:
            self._report(_by_word(word, STATUS_WORDS, "executed"))

    def note_runs(self, nodes: list[NodeState], has_duration: bool, has_output: bool) -> bool:
        """Record the rest of that frame, and return whether it is a final one."""
        self._nodes = nodes or self._nodes
        if self.is_whole_reply:
            self._last_frame_is_final = bool(nodes) or has_output
        elif nodes and has_duration:
            self._last_frame_is_final = all((w or "").lower() != "running" for _, w, _ in nodes)
        return self._last_frame_is_final

    def note_cut_frame(self) -> None:
        self._last_frame_is_final = False

    def _last_verdict(self) -> Verdict:
        latest = _by_word(self._latest_word, STATUS_WORDS, "executed")
        if latest.status in (STOPPED, WAITING):
            return replace(latest, is_final=self._last_frame_is_final)
        if not self._last_frame_is_final:
            reason = "the last frame is not a final one, with finished node runs and a duration"
            advice = "; call conversational apps and expert teams through chat"
            return _incomplete(reason + advice * (not self._nodes))
        verdict = _by_word(self._last_frame_word, STATUS_WORDS, "executed")
        if verdict is _SUCCESS and (failed := self._failed_node()) is not None:
            return Verdict(PARTIAL, ErrorInfo(f"node {failed!r} failed"), is_final=True)
        return verdict

    def _failed_node(self) -> str | int | None:
        """The id, or else the place, of a node whose latest entry has failed."""
        latest = {node[0] or place: node for place, node in enumerate(self._nodes)}
        for name, (_, word, has_error) in latest.items():
            if finished_node_status(word or "", has_error) == "failed":
                return name
        return None


_NODE_STATUSES = {
    "": "completed",
    **{word: word for word in ("pending", "running", "skipped")},
    **{word: status.value for word, status in STATUS_WORDS.items()},
}


def finished_node_status(word: str | None, has_error: bool) -> str:
    """`word` is empty if the server sent none, and None if it cannot be read."""
    status = "incomplete" if word is None else _NODE_STATUSES.get(word.lower(), "incomplete")
    return "failed" if has_error and status != "stopped" else status


class WorkspaceEnding(Ending):
    def __init__(self) -> None:
        super().__init__()
        self._finish: Verdict | None = None
        self._is_paused = self._waits_for_no_node = False
        self._doubt: Verdict | None = None
        self._unfinished_nodes: Collection[str] = ()

    def note_run_start(self) -> None:
        self._finish, self.is_finished = None, False
        self.note_node_start()

    def note_node_start(self) -> None:
        self._is_paused = self._waits_for_no_node = False
        if self._finish and self._finish.status is WAITING:
            self._finish, self.is_finished = None, False

    def note_wait(self, event_name: str, names_a_node: bool) -> None:
        self._is_paused |= event_name == "workflow_paused"
        self._waits_for_no_node |= not names_a_node

    def note_unknown_text(self, event_name: str, keys: Iterable[str], is_sure: bool) -> None:
        """Record a chunk whose text may lie under a key that we do not know.

        If that is not sure, it counts only in a run that ends with no text at all.
        """
        listed = ", ".join(map(_shown, islice(keys, 20))) or "none"
        verdict = _incomplete(f"a {event_name} has no text key that we know; its keys: {listed}")
        if is_sure:
            self._report(verdict)
        self._doubt = self._doubt or verdict

    def note_finish(self, word: str, error: ErrorInfo | None) -> Status:
        """Record `workflow_finished`, and return the status that it gives."""
        verdict = _by_word(word, STATUS_WORDS, "workflow status")
        if error:
            status = verdict.status if verdict.status in (STOPPED, PARTIAL) else FAILED
            verdict = Verdict(status, error, is_final=True)
        # A wait can end. Anything else that the server reported stands.
        if verdict.status is not WAITING:
            self._report(verdict)
        self._finish, self.is_finished = verdict, True
        return verdict.status

    def note_last_state(self, unfinished_nodes: Collection[str], has_text: bool) -> None:
        """Record the statuses of the visits that were under way when the input ended."""
        self._unfinished_nodes = unfinished_nodes
        if self._doubt and not has_text:
            self._report(self._doubt)

    def _last_verdict(self) -> Verdict:
        if self._finish:
            return self._finish
        statuses = self._unfinished_nodes
        if "waiting" in statuses:
            is_waiting = "running" not in statuses
        else:
            # A wait that names no node may be that of the one node which is running.
            is_waiting = self._waits_for_no_node and len(statuses) <= 1
        if is_waiting or self._is_paused:
            return Verdict(WAITING)
        return _incomplete("no workflow_finished arrived")
