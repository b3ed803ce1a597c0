"""Runs: how one went, all about one, and a list of them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice

from rich.text import Text

from falaj.cli.report import Report, holds
from falaj.cli.views.accounts import dry_run_account, reuse_account
from falaj.cli.views.board import LOOKS, Board, Row
from falaj.cli.views.ledger import children, compensations, spending, usage
from falaj.cli.views.parts import (
    CommandLine,
    facts,
    failure,
    named_values,
    offers,
    preview,
    reading,
    section,
    wrapped,
)
from falaj.cli.views.pauses import after_an_edit, pause_details
from falaj.cli.views.screen import GAP, aligned, column_widths, cut, text
from falaj.cli.views.waits import needs_someone, other_waits, wait_details
from falaj.cli.views.warned import warning_account
from falaj.cli.views.words import elapsed, local_time
from falaj.contract.results import Run, RunSummary
from falaj.definition.paths import without_indexes

MOST_FAILED_ITEMS = 5


def accounts(report: Report, command_line: CommandLine, width: int) -> list[Text]:
    """What a rerun or a dry run did otherwise than a plain run, and what steps warned of."""
    run = report.run
    lines = [*reuse_account(run, width), *dry_run_account(run, report.left_out, width)]
    lines += warning_account(report.warnings, command_line, width)
    return [*lines, Text()] if lines else []


def outcome(report: Report, command_line: CommandLine, width: int) -> Iterator[Text]:
    """How a run ended or why it stopped, and the command to type next."""
    run = report.run
    symbol, style = LOOKS[run.status]
    if run.status == "completed":
        yield from preview(run.stored_output, command_line("output", run.id), width)
        yield Text()
    verdict = f"{run.status} after {_time(run)}" if run.ended_at else f"is {run.status}"
    kind = "Dry run" if run.dry_run else "Run"
    yield text(f"{symbol} ", style) + text(f"{kind} {run.id} {verdict}.", "bold")
    if run.error and run.status == "cancelled":
        yield from wrapped(run.error.message, width)
    elif run.error:
        yield from failure(run.error)
    details = [
        *section("Compensations", compensations(run, width)),
        *wait_details(run, other_waits(run), command_line, width),
    ]
    yield from details
    if holds(run):
        yield from pause_details(run, report.data_ahead, command_line, width)
        return
    choices = _choices(run)
    if report.parent_can_go_on and run.parent:
        choices["Continue its parent"] = ["resume", run.parent]
    yield from [Text()] if details and choices else []
    yield from offers(choices, command_line, width)


def run_details(report: Report, command_line: CommandLine, width: int) -> Iterator[Text]:
    run = report.run
    yield from (text(notice, "yellow") for notice in run.notices)
    yield from facts(
        {
            "Pipeline": run.pipeline,
            "Version": f"{run.label} ({run.hash[:12]})" if run.label else run.hash[:12],
            "Key": run.key,
            "Rerun of": run.rerun_of,
            "Parent": run.parent,
            "Created": local_time(run.created_at),
            "Usage": usage(run),
            "Cost": spending(run),
        }
    )
    yield from section("Inputs", reading(run.stored_inputs, partial(named_values, width=width)))
    ordinary = {path: step for path, step in run.steps.items() if not step.undoes}
    now, board = datetime.now(UTC), Board(ordinary)
    board.take_waits(run)
    board.take_pause(run)
    yield from section("Steps", board.lines(width, now, with_bars=True))
    failed = (Row(p, s) for p, s in ordinary.items() if s.status == "failed" and "[" in p)
    rows = [[text(r.path), text(r.remark(now))] for r in islice(failed, MOST_FAILED_ITEMS)]
    yield from section("First failures in items", (cut(r, width) for r in aligned(rows)))
    yield from section("Children", children(run, width))
    yield Text()
    yield from accounts(report, command_line, width)
    if run.status == "completed":
        yield text("Output", "bold")
    yield from outcome(report, command_line, width)


def run_list(runs: Sequence[RunSummary], width: int) -> list[Text]:
    if not runs:
        return []
    names = ["RUN", "PIPELINE", "STATUS", "CREATED", "TIME", "KEY" * any(r.key for r in runs)]
    rows = [[text(name, "bold") for name in names]]
    rows += [
        [
            text(run.id),
            cut(text(run.pipeline), max(width // 4, 12)),
            text(run.status, LOOKS[run.status][1]),
            text(local_time(run.created_at)),
            text(_time(run)),
            text(run.key or ""),
        ]
        for run in runs
    ]
    # The id is what the next command needs, so the last columns give way to it.
    widths = [room + len(GAP) for room in column_widths(rows)]
    count = next((n for n in (6, 5, 4) if sum(widths[:n]) - len(GAP) <= width), 3)
    return aligned([row[:count] for row in rows], right={4})


def _time(run: Run | RunSummary) -> str:
    return elapsed(run.created_at, run.ended_at) if run.ended_at else ""


def _choices(run: Run) -> dict[str, list[str]]:
    if run.status == "failed":
        if run.error and run.error.needs_an_edit:
            return {"After an edit": after_an_edit(run)}
        if any(step.undoes for step in run.steps.values()):
            return {"Start again with": ["rerun", run.id]}
        retry = ["retry", run.id]
        if run.error and run.error.step and run.error.type == "AlreadyHandled":
            return {
                "To handle them again": [*retry, "--repeat", without_indexes(run.error.step)],
                "For what is still new": ["rerun", run.id],
            }
        unknown = [path for path, step in run.steps.items() if step.outcome_unknown]
        if not unknown:
            return {"After an edit": after_an_edit(run), "Continue with": retry}
        again = [word for path in unknown for word in ("--repeat", path)]
        given = [word for path in unknown for word in ("--set", f"{path}=JSON")]
        return {"If it did not happen": retry + again, "If it did, give its output": retry + given}
    if run.ended_at or any(w.kind == "concurrency" and not w.run for w in run.waiting_for):
        return {}
    if run.status == "waiting" and any(map(needs_someone, run.waiting_for)):
        is_timed = any(wait.kind in ("sleep", "retry") for wait in run.waiting_for)
        return {"Continue with": ["resume", run.id]} if is_timed else {}
    return {"Follow with" if run.status == "running" else "Continue with": ["resume", run.id]}
