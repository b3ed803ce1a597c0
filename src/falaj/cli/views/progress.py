"""A run's progress on stderr: redrawn in a terminal, and line by line anywhere else."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from rich.text import Text

from falaj.cli.escaping import one_line
from falaj.cli.terminal import Terminal
from falaj.cli.views.board import Board, Row
from falaj.cli.views.screen import text
from falaj.contract.results import Run, StepEvent, Wait

SECONDS_PER_FRAME = 0.1
SECONDS_PER_TALLY = 2.0
MOST_STEP_LINES = 400
MOST_TROUBLE_LINES = 50
MOST_REPORT_LINES = 50
MOST_LOOKS_AT_WAITS = 50


class Progress:
    def __init__(self, terminal: Terminal, run: Run, since: datetime) -> None:
        self._terminal = terminal
        self._board = Board(run.steps)
        self._since = since
        self._waits: dict[str, Wait] = {}
        self._looks = 0
        self.take_waits(run)

    def wants_waits_for(self, event: StepEvent) -> bool:
        """An event does not say what is awaited, and finding out reads the whole run."""
        is_wait = event.summary.status == "waiting" and not event.summary.retry_at
        known = self._waits.get(event.step)
        is_news = event.at >= self._since and (known is None or known.kind in ("signal", "runs"))
        return is_wait and is_news and self._looks < MOST_LOOKS_AT_WAITS

    def take_waits(self, run: Run) -> None:
        self._looks += 1
        self._waits = {wait.step: wait for wait in run.waiting_for if wait.run is None}
        self._board.take_waits(run)

    def add(self, event: StepEvent) -> None:
        self._board.take_sizes(event)
        if event.at >= self._since:  # The board began with what earlier events led to.
            self._changed(self._board.add(event.step, event.summary), event)

    def settle(self, run: Run) -> None:
        """Take the statuses of a run that is no longer followed."""
        for path, summary in run.steps.items():
            self._board.add(path, summary)
        self.take_waits(run)
        for row in self._board.take_pause(run):
            self._changed(row, StepEvent(row.path, datetime.now(UTC), row.summary))

    def _changed(self, row: Row, event: StepEvent) -> None:
        pass


class _Redrawn(Progress):
    def __init__(self, terminal: Terminal, run: Run, since: datetime) -> None:
        super().__init__(terminal, run, since)
        from rich.live import Live

        # Steps' own streams are left alone, since what they print belongs in their logs.
        self.live = Live(
            console=terminal.notes_screen,
            get_renderable=self._frame,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    async def keep_drawing(self) -> None:
        # In the loop rather than in Rich's thread, so that no frame sees half of a commit.
        while True:
            await asyncio.sleep(SECONDS_PER_FRAME)
            self.live.refresh()

    def _frame(self) -> Text:
        width, height = self._terminal.notes_screen.size
        return Text("\n").join(self._board.lines(width, datetime.now(UTC), max(height - 4, 1)))


class _LineByLine(Progress):
    """A line for each change, and past a few hundred lines a tally every few seconds."""

    def __init__(self, terminal: Terminal, run: Run, since: datetime) -> None:
        super().__init__(terminal, run, since)
        self._first_waits = dict(self._waits)
        self._tallied_at, self._last_line = since, ""
        self._step_lines = self._trouble_lines = self._report_lines = 0
        self._name_width = min(max(map(len, self._board.rows), default=0), 30)

    def _changed(self, row: Row, event: StepEvent) -> None:
        is_own, is_trouble = row.path == event.step, event.summary.status in ("failed", "waiting")
        step, first = event.summary, self._first_waits.pop(event.step, None)
        if first and step.status == "waiting" and self._waits.get(event.step) in (None, first):
            return  # It has only taken in the message that ends its wait.
        is_report = is_own and row.status == "running" and bool(step.progress or step.chunks)
        if is_trouble and self._trouble_lines < MOST_TROUBLE_LINES:
            self._trouble_lines += 1
            inner = Row(event.step, event.summary, wait=self._waits.get(event.step))
            self._tell(row if is_own else inner, event.at)
        elif row.status == "pending":
            return
        elif is_report and self._report_lines < MOST_REPORT_LINES:
            self._report_lines += 1
            self._tell(row, event.at)
        elif is_own and not is_report and self._step_lines < MOST_STEP_LINES:
            self._step_lines += 1
            self._tell(row, event.at)
        elif (event.at - self._tallied_at).total_seconds() >= SECONDS_PER_TALLY:
            self._tallied_at = event.at
            if is_own and not is_report:
                self._terminal.note(self._board.tally())
            else:
                self._tell(row, event.at)

    def finish(self) -> None:
        if self._step_lines == MOST_STEP_LINES:
            self._terminal.note(self._board.tally())

    def _tell(self, row: Row, at: datetime) -> None:
        status = row.status
        time = row.time(at) if row.summary.ended_at else ""
        line = f"{row.path:{self._name_width}}  {status:9}  {time:>6}  {row.remark(at)}"
        # A checkpoint or an artifact is an event too, and changes nothing that is shown.
        if line != self._last_line:
            self._last_line = line
            self._terminal.note(one_line(line.rstrip()))


@asynccontextmanager
async def showing_progress(
    terminal: Terminal, run: Run, since: datetime
) -> AsyncIterator[Progress]:
    """`since` parts what this command saw happen from the run's earlier history."""
    screen = terminal.notes_screen
    screen.show(lambda _: [text(run.pipeline, "bold") + text(f"  run {run.id}", "dim")])
    if not (terminal.notes.isatty() and screen.is_interactive):
        lines = _LineByLine(terminal, run, since)
        yield lines
        lines.finish()
        return
    redrawn = _Redrawn(terminal, run, since)
    drawing = asyncio.create_task(redrawn.keep_drawing())
    terminal.is_live = True
    try:
        with redrawn.live:
            yield redrawn
    finally:
        terminal.is_live = False
        drawing.cancel()
    screen.line()
