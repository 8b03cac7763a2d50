"""The two output streams: exact in a pipe, and inert on a terminal."""

import io
import os
import stat
import sys

from .._text import one_line, printable

_DIM, _PLAIN = "\x1b[2m", "\x1b[0m"


class Output:
    """The answer goes to stdout. Everything else goes to stderr."""

    def __init__(self) -> None:
        # Either is None if the shell closed it.
        sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
        sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # The handler writes half a surrogate pair as the JSON escape that it came as.
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        self.answer_is_for_reading = sys.stdout.isatty()
        self.notes_on_terminal = sys.stderr.isatty()
        #: What left its line unfinished: "answer", or the label of an aside.
        self._unfinished: str | None = None

    @property
    def can_redraw(self) -> bool:
        """What goes into a pipe may reach the same terminal, as from `tee`, and be drawn over."""
        return self.notes_on_terminal and not stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)

    def answer(self, text: str) -> None:
        if self.answer_is_for_reading:
            text = printable(text)
            self._continue("answer", text)
        elif self._unfinished:
            self.end_line()
        sys.stdout.write(text)
        sys.stdout.flush()

    def aside(self, label: str, text: str) -> None:
        """Stream text that is not the answer, such as reasoning."""
        start = "" if self._unfinished == label else f"[{label}] "
        self._continue(label, "")
        text = start + printable(text)
        sys.stderr.write(f"{_DIM}{text}{_PLAIN}" if self.notes_on_terminal else text)
        sys.stderr.flush()

    def note(self, line: str) -> None:
        self.end_line()
        print(one_line(line), file=sys.stderr, flush=True)

    def end_line(self) -> None:
        if self._unfinished:
            print(file=sys.stdout if self._unfinished == "answer" else sys.stderr, flush=True)
        self._unfinished = None

    def drop_unwritable(self) -> None:
        """Give up on a stream that is full or closed, or Python would complain of it at exit."""
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    def _continue(self, writer: str, text: str) -> None:
        if self._unfinished != writer:
            self.end_line()
        self._unfinished = None if text.endswith("\n") else writer
