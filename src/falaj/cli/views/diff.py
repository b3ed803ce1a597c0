"""How two runs differ, for a person."""

from collections.abc import Iterator

from rich.text import Text

from falaj.cli.escaping import json_text
from falaj.cli.views.screen import GAP, text
from falaj.cli.views.words import counted
from falaj.contract.diffs import Change, Pair, RunDiff, StepDiff, TableChange, ValueDiff

_HEADINGS = {"added": "only in the second run", "removed": "only in the first run"}


def run_diff(diff: RunDiff, _width: int) -> Iterator[Text]:
    yield text(f"{diff.before} -> {diff.after}", "bold")
    yield from _pair("status", diff.status)
    if diff.document_changed:
        yield text("document: changed")
    yield from _value("inputs", diff.inputs)
    yield from _value("variables", diff.variables)
    for step in diff.steps:
        where = _HEADINGS.get(step.kind)
        yield text(f"step {step.step}" + (f": {where}" if where else ""), "bold")
        yield from _indented(_step(step)) if where is None else ()
    if unlisted := diff.changed_steps + diff.not_compared_steps - len(diff.steps):
        yield text(f"… {counted(unlisted, 'more step')}", "dim")
    yield from _value("output", diff.output)
    unsure = f", {diff.not_compared_steps:,} not fully compared" if diff.not_compared_steps else ""
    yield text(f"Steps: {diff.changed_steps:,} different, {diff.same_steps:,} the same{unsure}.")


def _indented(lines: Iterator[Text]) -> Iterator[Text]:
    return (Text(GAP) + line for line in lines)


def _step(step: StepDiff) -> Iterator[Text]:
    for name in ("status", "uses", "route", "error"):
        yield from _pair(name, getattr(step, name))
    if step.code_changed:
        yield text("code: changed")
    yield from (text(f"file: {path} changed") for path in step.files_changed)
    yield from _value("settings", step.settings)
    yield from _value("output", step.output)


def _pair(name: str, pair: Pair | None) -> Iterator[Text]:
    if pair:
        yield text(f"{name}: {pair[0] or 'none'} -> {pair[1] or 'none'}")


def _value(name: str, diff: ValueDiff | None) -> Iterator[Text]:
    if diff is None:
        return
    for change in diff.changes:
        yield from _change(name + "." * (change.path[:1] not in ("", "[")) + change.path, change)
    if diff.has_more:
        yield text(f"{name}: … more differences", "dim")
    if diff.not_compared:
        yield text(f"{name}: not fully compared, since {diff.not_compared}", "yellow")


def _change(place: str, change: Change) -> Iterator[Text]:
    before, after = json_text(change.before), json_text(change.after)
    if change.table:
        yield text(
            f"{place}: table, {change.table.rows[0]:,} -> {counted(change.table.rows[1], 'row')}"
        )
        yield from _indented(_table(change.table))
    elif change.kind == "added":
        yield text(f"{place}: added {after}", "green")
    elif change.kind == "removed":
        yield text(f"{place}: removed {before}", "red")
    elif change.kind == "reordered":
        yield text(f"{place}: the same keys in another order")
    else:
        types = f" ({change.types[0]} -> {change.types[1]})" if change.types else ""
        yield text(f"{place}: {before} -> {after}{types}")


def _table(table: TableChange) -> Iterator[Text]:
    for name, kind in table.added_columns.items():
        yield text(f"column {name}: added ({kind})", "green")
    for name, kind in table.removed_columns.items():
        yield text(f"column {name}: removed ({kind})", "red")
    for name, kinds in table.retyped_columns.items():
        yield text(f"column {name}: {kinds[0]} -> {kinds[1]}, so its values are not compared")
    if table.columns_reordered:
        yield text("columns in another order")
    if table.added_rows is None:
        yield text("rows not compared, since no column is shared", "yellow")
    if table.rows_reordered:
        yield text("the same rows in another order")
    for count, examples, verb, sign, style in (
        (table.removed_rows, table.removed_examples, "removed", "-", "red"),
        (table.added_rows, table.added_examples, "added", "+", "green"),
    ):
        if count:
            yield text(f"{counted(count, 'row')} {verb}")
            yield from (text(f"{sign} {json_text(row)}", style) for row in examples)
