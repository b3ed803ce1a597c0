"""Runs, their steps and their logs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from rich.text import Text

from falaj.cli.escaping import one_line, safe_lines
from falaj.cli.views.board import LOOKS, Board, Row
from falaj.cli.views.preview import Preview
from falaj.cli.views.screen import GAP, aligned, column_widths, cut, text
from falaj.cli.views.words import counted, elapsed, local_time
from falaj.contract.results import LogLine, Run, RunSummary, StepDetail, StepError, Value

MOST_TRACEBACK_LINES = 18
MOST_MESSAGE_LINES = 20
LONGEST_MESSAGE_LINE = 2000
MOST_LOG_LINES = 10
MOST_FAILED_ITEMS = 5

CommandLine = Callable[..., str]
"""Takes a command's words, and gives the whole line to paste."""


def outcome(run: Run, command_line: CommandLine, width: int) -> Iterator[Text]:
    """How a run ended or why it stopped, and the command to type next."""
    symbol, style = LOOKS[run.status]
    if run.status == "completed":
        yield from _preview(run.stored_output, command_line("output", run.id), width)
        yield Text()
    verdict = f"{run.status} after {_time(run)}" if run.ended_at else f"is {run.status}"
    yield text(f"{symbol} ", style) + text(f"Run {run.id} {verdict}.", "bold")
    if run.error:
        yield from _failure(run.error)
    yield from _next_commands(run, command_line)


def run_details(run: Run, command_line: CommandLine, width: int) -> Iterator[Text]:
    facts = {
        "Pipeline": run.pipeline,
        "Version": f"{run.label} ({run.hash[:12]})" if run.label else run.hash[:12],
        "Key": run.key,
        "Created": local_time(run.created_at),
    }
    yield from _facts(facts)
    if run.stored_inputs.peek():
        yield from _section("Inputs", Preview(run.stored_inputs.peek(), width).lines)
    now = datetime.now(UTC)
    yield from _section("Steps", Board(run.steps).lines(width, now))
    failed = (Row(p, s) for p, s in run.steps.items() if s.status == "failed" and "[" in p)
    if rows := [[text(r.path), text(r.remark(now))] for r in islice(failed, MOST_FAILED_ITEMS)]:
        yield from _section("First failures in items", (cut(r, width) for r in aligned(rows)))
    yield from _section("Output", []) if run.status == "completed" else [Text()]
    yield from outcome(run, command_line, width)


def step_details(
    run: Run, detail: StepDetail, command_line: CommandLine, width: int
) -> Iterator[Text]:
    step = detail.summary
    facts = {
        "Step": detail.step,
        "Run": run.id,
        "Uses": step.uses,
        "Status": f"{step.status}, outcome unknown" if step.outcome_unknown else step.status,
        "Reason": step.reason,
        "Route": step.route,
        "Attempts": str(step.attempts) if step.attempts else None,
        "Started": local_time(step.started_at) if step.started_at else None,
        "Time": Row(detail.step, step).time(datetime.now(UTC)),
        "Next attempt": local_time(step.retry_at) if step.retry_at else None,
    }
    yield from _facts(facts)
    if step.error:
        yield Text()
        yield from _failure(step.error)
    if step.status == "completed":
        whole = command_line("output", run.id, detail.step)
        yield from _section("Output", _preview(detail.output, whole, width))
    if detail.logs:
        last = detail.logs[-MOST_LOG_LINES:]
        yield from _section("Logs", (cut(text(line), width) for line in log_lines(last)))
        if len(last) < len(detail.logs):
            everything = command_line("logs", run.id, detail.step)
            yield text(f"All {counted(len(detail.logs), 'line')}: {everything}", "dim")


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


def log_lines(lines: Iterable[LogLine]) -> Iterator[str]:
    for line in lines:
        attempt = f" (attempt {line.attempt})" if line.attempt > 1 else ""
        start = one_line(f"{local_time(line.at)}  {line.level:7}  {line.step}{attempt}  ")
        yield from (start + part for part in safe_lines(line.text))


def _time(run: Run | RunSummary) -> str:
    return elapsed(run.created_at, run.ended_at) if run.ended_at else ""


def _facts(facts: dict[str, str | None]) -> list[Text]:
    return aligned([[text(name, "dim"), text(fact)] for name, fact in facts.items() if fact])


def _section(title: str, lines: Iterable[Text]) -> list[Text]:
    return [Text(), text(title, "bold"), *lines]


def _preview(value: Value, command: str, width: int) -> list[Text]:
    preview = Preview(value.peek(), width)
    return preview.lines + [text(f"All of it: {command}", "dim")] * preview.is_partial


def _failure(error: StepError) -> Iterator[Text]:
    first, *rest = safe_lines(error.message)
    where = f"Step {error.step!r}" if error.step else "The pipeline"
    lines = [f"{where} failed: {error.type}: {first}".removesuffix(": "), *rest]
    if len(lines) > MOST_MESSAGE_LINES:
        lines[MOST_MESSAGE_LINES:] = ["…"]
    yield from (cut(text(line, "red"), LONGEST_MESSAGE_LINE) for line in lines)
    frames = safe_lines(error.traceback) if error.traceback else []
    if len(frames) > MOST_TRACEBACK_LINES:
        frames[:-MOST_TRACEBACK_LINES] = ["  …"]
    yield from (cut(text(line), LONGEST_MESSAGE_LINE) for line in frames)


def _next_commands(run: Run, command_line: CommandLine) -> Iterator[Text]:
    def offer(words: str, *command: str) -> Text:
        return text(f"{words}: ") + text(command_line(*command), "bold")

    if run.status == "failed":
        unknown = [path for path, step in run.steps.items() if step.outcome_unknown]
        if not unknown:
            yield offer("Continue with", "retry", run.id)
            return
        again = [word for path in unknown for word in ("--repeat", path)]
        given = [word for path in unknown for word in ("--set", f"{path}=JSON")]
        yield offer("If it did not happen", "retry", run.id, *again)
        yield offer("If it did, give its output", "retry", run.id, *given)
    elif run.ended_at is None:
        yield offer("Follow with" if run.status == "running" else "Continue with", "resume", run.id)
