"""All that is known of one step, and steps' logs."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from rich.text import Text

from falaj.cli.escaping import one_line, safe_lines
from falaj.cli.report import holds
from falaj.cli.views.board import LOOKS, error_line
from falaj.cli.views.parts import (
    CommandLine,
    facts,
    failure,
    named_values,
    preview,
    reading,
    section,
)
from falaj.cli.views.preview import Preview
from falaj.cli.views.screen import aligned, cut, text
from falaj.cli.views.waits import other_waits, wait_details
from falaj.cli.views.words import age, cost, counted, elapsed, how_far, local_time
from falaj.contract.results import AttemptSummary, LogLine, Run, StepDetail
from falaj.values.table import Table

MOST_LOG_LINES = 10
MOST_ATTEMPTS = 10
MOST_CHUNKS = 10


def step_details(
    run: Run, detail: StepDetail, command_line: CommandLine, width: int
) -> Iterator[Text]:
    step, by_name = detail.summary, partial(named_values, width=width)
    yield from facts(_facts(run, detail))
    if step.error:
        yield Text()
        yield from failure(step.error)
    waits = [wait for wait in other_waits(run) if wait.step == detail.step and wait.run is None]
    yield from wait_details(run, waits, command_line, width)
    inputs = reading(detail.inputs, by_name)
    yield from section("Inputs", inputs)
    yield from section("Settings", reading(detail.settings, by_name))
    data, state = reading(detail.data, by_name), reading(detail.state, by_name)
    # A first step's data and a state with nothing saved only repeat the inputs.
    same = [text("The inputs.", "dim")] if inputs else []
    yield from section("Data", same if data == inputs else preview(detail.data, None, width))
    yield from section("State", same if state == inputs else state)
    if step.status == "completed":
        whole = command_line("output", run.id, detail.step)
        yield from section("Output", preview(detail.output, whole, width))
        yield from section("Schema", reading(detail.output, partial(_schema, detail, width)))
    if step.chunks:
        yield from section("Chunks", reading(detail.chunks, partial(_last_chunks, width)))
    if step.artifacts:
        whole = command_line("output", run.id, detail.step, "--artifact", step.artifacts[0])
        yield from section("Artifacts", reading(detail.artifacts, by_name))
        yield text(f"Get one: {whole}", "dim")
    yield from section("Checkpoint", reading(detail.checkpoint, partial(_if_any, width)))
    if len(detail.history) > 1:
        attempts = aligned([_attempt(one) for one in detail.history[-MOST_ATTEMPTS:]], right={3})
        yield from section("Attempts", (cut(line, width) for line in attempts))
    last = detail.logs[-MOST_LOG_LINES:]
    logs = (_log_line(line, part, detail.step) for line in last for part in safe_lines(line.text))
    yield from section("Logs", (cut(line, width * 3) for line in logs))
    if len(last) < len(detail.logs):
        everything = command_line("logs", run.id, detail.step)
        yield text(f"All {counted(len(detail.logs), 'line')}: {everything}", "dim")


def _facts(run: Run, detail: StepDetail) -> dict[str, str | None]:
    step, now = detail.summary, datetime.now(UTC)
    is_held = any(wait.step == detail.step for wait in holds(run))
    is_paused = is_held or (run.status == "paused" and step.status == "running")
    notes = {
        "outcome unknown": step.outcome_unknown,
        "its output was given by hand": step.replaced,
        "left out of a dry run": step.dry_run,
    }
    status = ["paused" if is_paused else step.status, *(n for n, holds in notes.items() if holds)]
    origin = time = None
    if step.computed_at:
        origin = f"from run {step.reused_from}, computed {age(step.computed_at, now)} ago"
    if step.started_at and not (is_paused or step.computed_at or step.status == "skipped"):
        end = step.ended_at or now
        time = elapsed(step.started_at, end)
        if len(detail.history) > 1:
            time += f", {elapsed(end - timedelta(seconds=detail.seconds), end)} of it in attempts"
    return {
        "Step": detail.step,
        "Run": run.id,
        "Uses": step.uses,
        "Status": ", ".join(status),
        "Reason": step.reason,
        "Reused": origin,
        "Ran because": step.ran_because,
        "Route": step.route,
        "Child": step.child,
        "Undoes": step.undoes,
        "Progress": how_far(step.progress) if step.progress else None,
        "Attempts": str(step.attempts) if step.attempts else None,
        "Started": local_time(step.started_at) if step.started_at else None,
        "Time": time,
        "Cost": cost(detail.cost),
        "Next attempt": local_time(step.retry_at) if step.retry_at else None,
    }


def _last_chunks(width: int, chunks: Any) -> list[Text]:
    if not isinstance(chunks, list):
        return Preview(chunks, width).lines
    earlier = len(chunks) - MOST_CHUNKS
    lines = [text(f"… {counted(earlier, 'earlier chunk')}", "dim")] if earlier > 0 else []
    return lines + [line for chunk in chunks[-MOST_CHUNKS:] for line in Preview(chunk, width).lines]


def _if_any(width: int, value: Any) -> list[Text]:
    return [] if value is None else Preview(value, width).lines


def _schema(detail: StepDetail, width: int, output: Any) -> list[Text]:
    if not isinstance(output, Table):
        return Preview(detail.schema, width).lines
    return named_values(output.columns, width)


def _attempt(attempt: AttemptSummary) -> list[Text]:
    return [
        text(str(attempt.number)),
        text(local_time(attempt.started_at), "dim"),
        text(attempt.outcome, LOOKS.get(attempt.outcome, LOOKS["cancelled"])[1]),
        text(elapsed(attempt.started_at, attempt.ended_at) if attempt.ended_at else "", "dim"),
        text(error_line(attempt.error) if attempt.error else ""),
    ]


def _log_line(line: LogLine, part: str, shown_step: str) -> Text:
    where = "" if line.step == shown_step else f"{line.step}  "
    level = "" if line.level == "info" else f"{line.level}: "
    return text(f"{line.at.astimezone():%H:%M:%S}  {where}", "dim") + text(level + part)


def log_lines(lines: Iterable[LogLine]) -> Iterator[str]:
    for line in lines:
        attempt = f" (attempt {line.attempt})" if line.attempt > 1 else ""
        start = one_line(f"{local_time(line.at)}  {line.level:7}  {line.step}{attempt}  ")
        yield from (start + part for part in safe_lines(line.text))
