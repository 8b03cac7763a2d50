"""The command's exit codes."""

from .. import APIError, AuthenticationError, Error, Status, TransportError

USAGE = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

BY_STATUS = {
    Status.COMPLETED: 0,
    Status.FAILED: 1,
    Status.INCOMPLETE: 3,
    Status.TRUNCATED: 4,
    Status.FILTERED: 5,
    Status.STOPPED: 6,
    Status.WAITING: 7,
    Status.PARTIAL: 8,
}
BY_ERROR: dict[type[Error], int] = {APIError: 9, AuthenticationError: 10, TransportError: 11}

HELP = (
    "exit codes:\n  "
    + ", ".join(f"{code} {status}" for status, code in list(BY_STATUS.items())[:4])
    + ",\n  "
    + ", ".join(f"{code} {status}" for status, code in list(BY_STATUS.items())[4:])
    + f",\n  {USAGE} bad usage, 9 refused, 10 key refused, 11 no reply,"
    + f" {INTERRUPTED} Ctrl+C, {PIPE_CLOSED} closed pipe"
)


class UsageError(Exception):
    """Something for the user to fix, said in one line."""
