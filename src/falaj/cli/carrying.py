"""Staying with a run until it ends or needs someone, and telling how it went."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial

from falaj.cli.invocation import Invocation
from falaj.cli.report import Report, gather_report
from falaj.cli.stopping import StopRequest
from falaj.cli.views.progress import Progress, showing_progress
from falaj.cli.views.runs import accounts, outcome
from falaj.contract.errors import StorageError
from falaj.contract.results import ENDED, Run, RunStatus
from falaj.engine.async_engine import AsyncEngine
from falaj.execution.prints import capture_prints

FAILED = 1
NEEDS_SOMEONE = 3
_EXIT_STATUS: dict[RunStatus, int] = {"completed": 0, "failed": FAILED, "cancelled": FAILED}

Begin = Callable[[], Awaitable[Run]]
"""The operation that sets a run going, without waiting for it."""


class _StorageFailedError(StorageError):
    def __init__(self, message: str, run: str) -> None:
        super().__init__(message)
        self.run = run


async def carry(cli: Invocation, engine: AsyncEngine, begin: Begin) -> int:
    """Set a run going, show its progress and its result, and return the exit status."""
    # Outside the engine, so that a second Ctrl-C works while it waits for steps on the way out.
    with StopRequest(cli.terminal) as stop, capture_prints():
        try:
            return exit_status(await see_through(cli, engine, begin, stop), stop)
        except _StorageFailedError as error:
            cli.terminal.error("StorageError", str(error), run=error.run)
            return FAILED


async def see_through(cli: Invocation, engine: AsyncEngine, begin: Begin, stop: StopRequest) -> Run:
    run: Run | None = None
    try:
        async with engine:
            since = datetime.now(UTC)
            run = await _begin(cli, begin)
            stop.advice = f"Continue with: {cli.command_line('resume', run.id)}"
            async with showing_progress(cli.terminal, run, since) as progress:
                run = await _stay(engine, run, progress, stop)
            _present(cli, await gather_report(engine, run))
            return run
    except StorageError as error:
        if run is None:
            raise
        message = f"{error}\nFinished steps are kept. {stop.advice}"
        raise _StorageFailedError(message, run.id) from None


def exit_status(run: Run, stop: StopRequest) -> int:
    if stop.exit_status and run.status not in ENDED:
        return stop.exit_status
    return _EXIT_STATUS.get(run.status, NEEDS_SOMEONE)


async def detach(cli: Invocation, engine: AsyncEngine, begin: Begin) -> int:
    """Set a run going for a worker, and print its id."""
    async with engine:
        run = await _begin(cli, begin)
        cli.terminal.answer_plainly(run.to_json, [run.id])
    if run.status == "cancelled":
        cli.terminal.note(f"This run of {run.pipeline} is cancelled.")
    elif run.status == "paused":
        cli.terminal.note(f"The run is paused. Continue with: {cli.command_line('resume', run.id)}")
    elif run.status in ENDED:
        cli.terminal.note(f"This run of {run.pipeline} has already {run.status}.")
    else:
        worker, resume = cli.command_line("worker"), cli.command_line("resume", run.id)
        cli.terminal.note(f"The run is {run.status}. '{worker}' takes it, or: {resume}")
    return 0


async def _begin(cli: Invocation, begin: Begin) -> Run:
    run = await begin()
    for notice in run.notices:
        cli.terminal.note(notice)
    return run


async def _stay(engine: AsyncEngine, run: Run, progress: Progress, stop: StopRequest) -> Run:
    async def follow() -> None:
        async for event in engine.follow(run.id):
            if progress.wants_waits_for(event):
                progress.take_waits(await engine.get(run.id))
            progress.add(event)

    is_at_rest = await stop.race(follow())
    run = await (engine.wait(run.id) if is_at_rest else engine.interrupt(run.id))
    progress.settle(run)
    return run


def _present(cli: Invocation, report: Report) -> None:
    run, view = report.run, partial(outcome, report, cli.command_line)
    cli.terminal.notes_screen.show(partial(accounts, report, cli.command_line))
    if run.status == "completed":
        cli.terminal.answer(run.to_json, view)
        if cli.terminal.wants_json and report.parent_can_go_on and run.parent:
            cli.terminal.note(f"Continue its parent: {cli.command_line('resume', run.parent)}")
        return
    cli.terminal.notes_screen.show(view)
    if cli.terminal.wants_json:
        cli.terminal.write_json(run.to_json())
