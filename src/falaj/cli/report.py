"""A run, with the values of the steps that its report speaks of."""

from collections import Counter
from contextlib import suppress

import msgspec

from falaj.contract.errors import NotFoundError
from falaj.contract.results import Run, Value, Wait
from falaj.contract.watching import StepWarnings
from falaj.definition.paths import without_indexes
from falaj.engine.async_engine import AsyncEngine

MOST_PREVIEWED_WAITS = 2
MOST_LEFT_OUT = 20
MOST_ITEMS_OF_A_STEP = 3


class Report(msgspec.Struct, frozen=True):
    run: Run
    data_ahead: dict[str, Value]
    """For the first steps that it is paused before, the `data` that they will get."""
    left_out: dict[str, Value]
    """For the first steps that a dry run left out, what they would have done."""
    parent_can_go_on: bool
    warnings: list[StepWarnings]


def holds(run: Run) -> list[Wait]:
    """The waits that resuming this run ends."""
    kinds = ("breakpoint", "confirmation")
    return [wait for wait in run.waiting_for if wait.kind in kinds and wait.run is None]


async def gather_report(engine: AsyncEngine, run: Run) -> Report:
    ahead = [wait.step for wait in holds(run)[:MOST_PREVIEWED_WAITS]]
    return Report(
        run,
        {path: (await engine.step(run.id, path)).data for path in ahead},
        {path: await engine.value(run.id, path) for path in _first_left_out(run)},
        await _parent_can_go_on(engine, run),
        await engine.warnings(run.id),
    )


async def _parent_can_go_on(engine: AsyncEngine, run: Run) -> bool:
    if run.parent and run.ended_at:
        with suppress(NotFoundError):  # It may have been pruned, or left behind by an export.
            return (await engine.get(run.parent)).status in ("queued", "waiting")
    return False


def _first_left_out(run: Run) -> list[str]:
    seen: Counter[str] = Counter()
    paths = []
    for path, step in run.steps.items() if run.dry_run else ():
        if step.dry_run:
            seen[name := without_indexes(path)] += 1
            paths += [path] if seen[name] <= MOST_ITEMS_OF_A_STEP else []
    return paths[:MOST_LEFT_OUT]
