"""A workspace run's node trace, redrawn in place on a terminal."""

import sys
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from .. import NodeEvent, ReasoningDelta, TextDelta, WorkflowStarted
from .._text import one_line, printable
from .output import Output

_MARKS = {
    "pending": ("·", "dim"),
    "skipped": ("-", "dim"),
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "running": ("…", "cyan"),
}
_OTHER_MARK = ("!", "yellow")
_MOST_ROWS = 15


class _Board:
    def __init__(self) -> None:
        #: Each node's name, status and error.
        self.nodes: dict[str, tuple[str, str, str]] = {}
        self.latest = ""
        self.unfinished_line = Text()
        self.is_live = True
        self._spinner = Spinner("dots", style="cyan")

    def __rich__(self) -> RenderableType:
        nodes = self.nodes.copy()
        shown = list(nodes)
        if self.is_live and self.latest in nodes:
            first = max(shown.index(self.latest) - _MOST_ROWS + 3, 0)
            shown = shown[first : first + _MOST_ROWS]
        table = Table.grid(padding=(0, 1))
        for name, status, error in (nodes[node_id] for node_id in shown):
            mark, style = _MARKS.get(status, _OTHER_MARK)
            table.add_row(
                self._spinner if status == "running" and self.is_live else Text(mark, style),
                Text(one_line(name)),
                Text(one_line(f"{status}  {error}".strip()), style),
            )
        return Group(self.unfinished_line, table) if self.unfinished_line else table


def follow_live(events: Iterable[object], output: Output) -> None:
    """Text scrolls up a line at a time; its last line and the trace stay below."""
    console, board = Console(stderr=True), _Board()

    def end_line() -> None:
        line, board.unfinished_line = board.unfinished_line, Text()
        console.print(line, soft_wrap=True)

    def write(text: str, is_reasoning: bool) -> None:
        style = "dim" if is_reasoning else ""
        if board.unfinished_line and board.unfinished_line.style != style:
            end_line()
        for number, piece in enumerate(printable(text).split("\n")):
            if number:
                end_line()
            start = board.unfinished_line.plain or "[reasoning] " * is_reasoning
            board.unfinished_line = Text(start + piece, style)
            if len(board.unfinished_line) > 4 * console.width:
                end_line()

    with Live(board, console=console, redirect_stdout=False, redirect_stderr=False):
        try:
            for event in events:
                match event:
                    case WorkflowStarted(plan):
                        board.nodes = {node: (node, "pending", "") for node in plan} | board.nodes
                    case NodeEvent(node_id, name, status, error):
                        board.nodes[node_id] = (name or node_id or "the run", status, error or "")
                        board.latest = node_id
                    case TextDelta(text) if not sys.stdout.isatty():
                        output.answer(text)
                    case TextDelta(text) | ReasoningDelta(text):
                        write(text, isinstance(event, ReasoningDelta))
        finally:
            board.is_live = False
            if board.unfinished_line:
                end_line()
