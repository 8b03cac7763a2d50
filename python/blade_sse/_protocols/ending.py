"""The end-state rules of all three protocols.

1. Success is what the stream said, never how the connection closed.
2. The worst status wins, and among equals the first.
3. A server's error, filter or stop counts at once. Any better status needs the business end.
4. After the business end, a broken connection, a deadline or the caller's stop changes nothing.
"""

from .._results import ErrorInfo
from .._status import Status

_RANK = {status: rank for rank, status in enumerate(Status)}


def _table(words: dict[Status, str]) -> dict[str, Status]:
    return {word: status for status, line in words.items() for word in line.split()}


#: A chat's finish reasons, in lower case.
FINISH_REASONS = _table(
    {
        Status.COMPLETED: "stop eos eos_token normal end_turn stop_sequence "
        "tool_calls function_call tool_use",
        Status.TRUNCATED: "length max_tokens model_length model_context_window_exceeded repetition",
        Status.FILTERED: "content_filter sensitive refusal safety recitation prohibited_content",
        Status.FAILED: "error network_error insufficient_system_resource",
        Status.STOPPED: "abort aborted cancelled canceled stopped",
    }
)

#: A flow's, a workspace run's or a node's status words, in lower case.
STATUS_WORDS = _table(
    {
        Status.COMPLETED: "success succeeded completed",
        Status.FAILED: "failed fail failure error exception",
        Status.STOPPED: "stopped cancelled canceled aborted terminated",
        Status.WAITING: "paused waiting interrupted suspended",
        Status.PARTIAL: "partial-succeeded",
    }
)

#: A status, and the reason for it if it needs one.
Verdict = tuple[Status, ErrorInfo | None]

COMPLETED: Verdict = (Status.COMPLETED, None)
WAITING: Verdict = (Status.WAITING, None)


def incomplete(reason: str) -> Verdict:
    return Status.INCOMPLETE, ErrorInfo(reason)


def by_word(word: str | None, table: dict[str, Status], label: str) -> Verdict:
    """The verdict of a finish reason or a status word, which `label` names in messages."""
    status = table.get((word or "").lower())
    if status is COMPLETED[0]:
        return COMPLETED
    if status is None:
        return incomplete(f"{label} {word[:80]!r} is not known" if word else f"{label} is not set")
    if _RANK[status] < _RANK[Status.INCOMPLETE]:
        return status, ErrorInfo(f"the server ended it with {label} {word!r}")
    return status, None


def worse(first: Verdict, second: Verdict) -> Verdict:
    return second if _RANK[second[0]] < _RANK[first[0]] else first


def conclude(
    said: Verdict, end: Verdict, *, ended: bool, stopped: bool, broken: str | None
) -> tuple[Status, ErrorInfo | None, bool]:
    """Return the status, its reason, and whether it is the caller's stop.

    `said` is the worst that any frame said, and `end` is what the last state amounts to.
    """
    status, error = end if said is COMPLETED else worse(said, end)
    if ended or _RANK[status] <= _RANK[Status.STOPPED]:
        return status, error, False
    if stopped:
        return Status.STOPPED, ErrorInfo("stopped by the caller"), True
    if broken and error:
        error = ErrorInfo(f"{broken}; {error.message}", error.code)
    return status, error, False
