"""A run, with the values of the steps that its report speaks of."""

from collections import Counter
from collections.abc import AsyncIterator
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


class LeftOut(msgspec.Struct, frozen=True):
    path: str
    """In a child, it starts with the step that ran the child."""
    uses: str
    would: Value | None
    """What it would have done, for the first few."""


class Report(msgspec.Struct, frozen=True):
    run: Run
    data_ahead: dict[str, Value]
    """For the first steps that it is paused before, the `data` that they will get."""
    left_out: list[LeftOut]
    """By a dry run."""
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
        await _left_out(engine, run) if run.dry_run else [],
        await _parent_can_go_on(engine, run),
        await engine.warnings(run.id),
    )


async def _parent_can_go_on(engine: AsyncEngine, run: Run) -> bool:
    if run.parent and run.ended_at:
        with suppress(NotFoundError):  # It may have been pruned, or left behind by an export.
            return (await engine.get(run.parent)).status in ("queued", "waiting")
    return False


async def _left_out(engine: AsyncEngine, run: Run) -> list[LeftOut]:
    seen: Counter[str] = Counter()
    found, shown = [], 0
    async for prefix, member in _with_children(engine, run, ""):
        for path, step in member.steps.items():
            if step.dry_run:
                seen[name := without_indexes(prefix + path)] += 1
                is_shown = seen[name] <= MOST_ITEMS_OF_A_STEP and shown < MOST_LEFT_OUT
                would = await engine.value(member.id, path) if is_shown else None
                found.append(LeftOut(prefix + path, step.uses, would))
                shown += is_shown
    return found


async def _with_children(
    engine: AsyncEngine, run: Run, prefix: str
) -> AsyncIterator[tuple[str, Run]]:
    yield prefix, run
    for path, step in run.steps.items():
        if step.child:
            with suppress(NotFoundError):  # An export leaves children behind.
                child = await engine.get(step.child)
                async for member in _with_children(engine, child, f"{prefix}{path}."):
                    yield member
