"""What a rerun reused and why the rest ran, and what a dry run left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from rich.text import Text

from falaj.cli.report import LeftOut
from falaj.cli.views.parts import indented, named_values, reading, wrapped
from falaj.cli.views.screen import text
from falaj.cli.views.words import age, counted, listed
from falaj.contract.results import Run
from falaj.definition.paths import without_indexes

MOST_REASONS = 10


def reuse_account(run: Run, width: int) -> Iterator[Text]:
    """A line for each reason, however many steps and items share it."""
    reused: list[str] = []
    moments: list[datetime] = []
    ran: dict[str, list[str]] = defaultdict(list)
    for path, step in run.steps.items() if run.rerun_of else ():
        if step.computed_at:
            reused.append(path)
            moments.append(step.computed_at)
        elif step.ran_because and not (step.dry_run or step.replaced):
            ran[step.ran_because].append(path)
    if reused:
        now = datetime.now(UTC)
        ages = " to ".join(dict.fromkeys([age(max(moments), now), age(min(moments), now)]))
        yield from wrapped(f"Reused {_names(reused)}: computed {ages} ago.", width)
    elif ran:
        yield text("Nothing was reused.")
    reasons = list(ran.items())
    for reason, paths in reasons[:MOST_REASONS]:
        yield from wrapped(f"Ran {_names(paths)}: {reason}.", width)
    if rest := sum(len(paths) for _, paths in reasons[MOST_REASONS:]):
        yield text(f"Ran {counted(rest, 'more step')} for other reasons.")


def dry_run_account(run: Run, left_out: Sequence[LeftOut], width: int) -> Iterator[Text]:
    if not run.dry_run:
        return
    for step in left_out:
        if step.would is not None:
            yield text(f"Left out {step.path}.", "yellow") + text(f" It would run {step.uses}:")
            yield from indented(
                reading(step.would, lambda would: named_values(_settings(would), width - 2))
            )
    if rest := [step.path for step in left_out if step.would is None]:
        yield from wrapped(f"Also left out {_names(rest)}.", width)
    if not left_out:
        yield text("The dry run came to no step with an effect, so nothing was left out.")


def _settings(would: object) -> object:
    return would.get("settings") if isinstance(would, Mapping) else would


def _names(paths: list[str]) -> str:
    counts = Counter(map(without_indexes, paths))
    one_of = {without_indexes(path): path for path in paths}
    return listed(
        [one_of[name] if n == 1 else f"{name} ({counted(n, 'item')})" for name, n in counts.items()]
    )
