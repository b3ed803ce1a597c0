"""Lines of styled text: aligning them, and putting them on a stream."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest
from typing import TextIO

from rich.console import Console
from rich.text import Text

from falaj.cli.escaping import one_line
from falaj.cli.terminal import View, discard

GAP = "  "
WIDTH_OF_A_FILE = 200

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LEFT_TO_RIGHT_MARK = "\u200e"


class Screen(Console):
    def __init__(self, stream: TextIO) -> None:
        width = None if stream.isatty() else WIDTH_OF_A_FILE
        # The terminal wraps long lines, so that a command or a number is copied in one piece.
        super().__init__(
            file=stream, width=width, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self._stream = stream

    def show(self, view: View) -> None:
        lines = list(view(self.width))
        if lines:
            whole = Text("\n").join(lines)
            self.print(whole if self.is_terminal else plain(whole))

    def on_broken_pipe(self) -> None:
        # Rich would exit here, and the exit status must still be the run's.
        self.quiet = True
        discard(self._stream)


def text(content: str, style: str = "") -> Text:
    """The way that users' text enters a view."""
    return Text.assemble((one_line(content), style))


def plain(line: Text) -> str:
    return line.plain.replace(_LEFT_TO_RIGHT_MARK, "")


def cut(line: Text, width: int) -> Text:
    line.truncate(max(width, 1), overflow="ellipsis")
    return line


def column_widths(rows: Iterable[Sequence[Text]]) -> list[int]:
    lengths = ([cell.cell_len for cell in row] for row in rows)
    return [max(column) for column in zip_longest(*lengths, fillvalue=0)]


def aligned(rows: Sequence[Sequence[Text]], right: Collection[int] = ()) -> list[Text]:
    """Rows of cells as lines. A column with nothing in it takes no room."""
    widths = column_widths(rows)
    lines = []
    for row in rows:
        line = Text(GAP).join(
            _padded(cell, widths[index], index in right)
            for index, cell in enumerate(row)
            if widths[index]
        )
        line.rstrip()
        lines.append(line)
    return lines


def _padded(cell: Text, width: int, is_right: bool) -> Text:
    # Without the mark, a terminal that reorders Arabic would swap this cell with the next.
    mark = _LEFT_TO_RIGHT_MARK if _RIGHT_TO_LEFT.search(cell.plain) else ""
    room = " " * (width - cell.cell_len)
    return Text.assemble(room, cell, mark) if is_right else Text.assemble(cell, mark, room)
