"""Opening the file that the user named."""

import io
import sys

from .exits import UsageError


def open_input(path: str) -> io.BufferedReader:
    if path != "-":
        return open(path, "rb")
    if sys.stdin is None:
        raise UsageError("stdin is closed: name a file in place of -")
    return open(sys.stdin.fileno(), "rb", closefd=False)
