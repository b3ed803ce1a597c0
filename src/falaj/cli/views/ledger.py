"""What a run has used, started and undone."""

from datetime import UTC, datetime

from rich.text import Text

from falaj.cli.views.board import LOOKS, Row
from falaj.cli.views.screen import aligned, cut, text
from falaj.cli.views.words import cost, counted
from falaj.contract.results import Run

MOST_ROWS = 20


def usage(run: Run) -> str:
    used = {"transition": run.usage.transitions, "item": run.usage.items, "run": run.usage.runs}
    parts = []
    for noun, count in used.items():
        limit, shown = run.limits.get(f"max_{noun}s"), "child run" if noun == "run" else noun
        if limit is not None:
            parts.append(f"{count:,} of {counted(limit, shown)}")
        elif count:
            parts.append(counted(count, shown))
    if size := run.limits.get("max_state_bytes"):
        parts.append(f"state of at most {counted(size, 'byte')}")
    return ", ".join(parts)


def spending(run: Run) -> str | None:
    limit = run.limits.get("max_cost_usd")
    return cost(run.cost) if limit is None else f"{cost(run.cost) or '$0'} (limit ${limit})"


def children(run: Run, width: int) -> list[Text]:
    rows = [[text(path), text(step.child)] for path, step in run.steps.items() if step.child]
    return _first(rows, width)


def compensations(run: Run, width: int) -> list[Text]:
    """What is not undone comes first, since a person must now do that work."""
    now = datetime.now(UTC)
    found = [Row(path, step) for path, step in run.steps.items() if step.undoes]
    doubt = "it may have happened: find out, and undo it by hand"
    rows = [
        [text("? ", "bold red") + text(path), text("NOT UNDONE", "bold red"), text(doubt)]
        for path, step in run.steps.items()
        if step.outcome_unknown and not step.undoes and (found or run.status == "cancelled")
    ]
    for row in sorted(found, key=lambda row: row.status != "failed"):
        symbol, style = LOOKS[row.status]
        style = "bold red" if row.status == "failed" else style
        verdict = {"completed": "undone", "failed": "NOT UNDONE"}.get(row.status, row.status)
        name = text(f"{symbol} ", style) + text(row.summary.undoes or "")
        rows.append([name, text(verdict, style), text(row.remark(now))])
    rows += (
        [text(f"- {path}"), text("stands"), text(step.reason)]
        for path, step in run.steps.items()
        if step.status == "completed" and step.reason
    )
    return _first(rows, width)


def _first(rows: list[list[Text]], width: int) -> list[Text]:
    more = [text(f"… {len(rows) - MOST_ROWS:,} more", "dim")] if len(rows) > MOST_ROWS else []
    return [cut(line, width) for line in aligned(rows[:MOST_ROWS])] + more
