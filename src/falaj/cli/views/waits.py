"""What a run waits for, and the commands that give it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from rich.text import Text

from falaj.cli.escaping import json_text, safe_lines
from falaj.cli.report import holds
from falaj.cli.views.parts import MOST_MESSAGE_LINES, CommandLine, indented, offers, wrapped
from falaj.cli.views.screen import GAP, aligned, cut, text
from falaj.cli.views.words import counted, elapsed, listed, local_time
from falaj.contract.results import Run, Wait

MOST_WAITS = 5
MOST_FIELDS = 12
MOST_SIGNALS = 4


def wait_remark(wait: Wait, now: datetime) -> str:
    """For the row of a step that waits."""
    left = elapsed(now, wait.until) if wait.until else ""
    return f"{left} left" if wait.kind == "sleep" and left else _awaited(wait)


def needs_someone(wait: Wait) -> bool:
    return wait.kind not in ("sleep", "retry", "runs")


def wait_details(
    run: Run, waits: Sequence[Wait], command_line: CommandLine, width: int
) -> Iterator[Text]:
    """Those that a person can end come first."""
    ordered = sorted(waits, key=lambda wait: not needs_someone(wait))
    for wait in ordered[:MOST_WAITS]:
        where = f" of child run {wait.run}" if wait.run else ""
        yield Text()
        yield text(f"{wait.step or 'It'}{where} waits {_awaited(wait)}.", "yellow")
        yield from indented(_particulars(wait, width - len(GAP)))
        yield from indented(offers(_choices(run, wait), command_line, width - len(GAP)))
    if rest := [wait.step for wait in ordered[MOST_WAITS:]]:
        yield Text()
        yield from wrapped(f"Also waiting: {listed(rest)}.", width)


def other_waits(run: Run) -> list[Wait]:
    """All but the run's own breakpoints, which have a view of their own."""
    held = holds(run)
    return [wait for wait in run.waiting_for if wait.run or wait not in held]


def _awaited(wait: Wait) -> str:
    match wait.kind:
        case "signal":
            return f"for the signal{'s' * (len(wait.remaining) > 1)} {_tallied(wait.remaining)}"
        case "approval":
            return "for approval"
        case "runs" if len(wait.remaining) == 1:
            return f"for run {wait.remaining[0]}"
        case "runs":
            return f"for {counted(len(wait.remaining), 'run')}"
        case "sleep":
            return f"until {local_time(wait.until)}" if wait.until else "for its time"
        case "concurrency":
            return f"for a place under its concurrency limit, held by {listed(wait.remaining)}"
        case "retry":
            return "for its next attempt"
    return "to be resumed"


def _tallied(names: Sequence[str]) -> str:
    return listed([name if n == 1 else f"{name} ({n:,})" for name, n in Counter(names).items()])


def _particulars(wait: Wait, width: int) -> Iterator[Text]:
    message = safe_lines(wait.message) if wait.message else []
    for line in message[:MOST_MESSAGE_LINES]:
        yield from wrapped(cut(text(line), width * 5).plain, width) or [Text()]
    if len(message) > MOST_MESSAGE_LINES:
        yield text(f"… {counted(len(message) - MOST_MESSAGE_LINES, 'more line')}", "dim")
    until = wait.until and f"in {elapsed(datetime.now(UTC), wait.until)}"
    known = {
        "Arrived": _tallied(wait.matched),
        "Remaining": listed(wait.remaining) if wait.kind == "runs" and wait.remaining[1:] else "",
        "Approvers": listed(wait.approvers),
        "Due" if wait.kind in ("sleep", "retry") else "Times out": until,
    }
    rows = [[text(name, "dim"), text(fact)] for name, fact in known.items() if fact]
    rows += [[text("" if n else "Form", "dim"), text(f)] for n, f in enumerate(_fields(wait.form))]
    yield from (cut(line, width) for line in aligned(rows))


def _fields(form: Any) -> list[str]:
    fields = form.get("properties") if isinstance(form, Mapping) else None
    if not fields:
        return [] if form is None else [json_text(form)]
    lines = [_field(name, of, name in form.get("required", ())) for name, of in fields.items()]
    return lines[:MOST_FIELDS] + ["…"] * (len(lines) > MOST_FIELDS)


def _field(name: str, schema: Any, is_required: bool) -> str:
    keys = dict(schema) if isinstance(schema, Mapping) else {}
    description, type = keys.pop("description", None), keys.pop("type", "any")
    parts = [type if isinstance(type, str) else " or ".join(type), "required" * is_required]
    parts += [f"{key} {json_text(value)}" for key, value in keys.items()]
    return f"{name}: {', '.join(filter(None, parts))}" + (f". {description}" if description else "")


def _choices(run: Run, wait: Wait) -> dict[str, list[str]]:
    owner = wait.run or run.id
    if wait.kind == "signal":
        names = list(dict.fromkeys(wait.remaining))[:MOST_SIGNALS]
        return {f"Send {name}": ["signal", owner, name, "JSON"] for name in names}
    if wait.kind == "concurrency":
        is_replaced = run.rerun_of in wait.remaining
        holder = run.rerun_of if run.rerun_of and is_replaced else wait.remaining[0]
        return {
            "See the run that it reruns" if is_replaced else "See that run": ["show", holder],
            "Let that run finish": ["resume", holder],
            "Or cancel that run": ["cancel", holder],
            "Afterwards": ["resume", owner],
        }
    if wait.kind != "approval":
        return {"Continue it": ["resume", owner]} if needs_someone(wait) else {}
    # Deciding through the parent carries the parent on too, but needs the step to be unique.
    is_unique = sum(w.kind == "approval" and w.step == wait.step for w in run.waiting_for) == 1
    words = [run.id if is_unique else owner, wait.step, *(["--by", "NAME"] * bool(wait.approvers))]
    needs_form = isinstance(wait.form, Mapping) and bool(wait.form.get("required"))
    return {
        "Approve": ["approve", *words, *(["--form", "JSON"] * needs_form)],
        "Reject": ["reject", *words],
    }
