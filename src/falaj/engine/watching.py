"""The operations for watching runs."""

from datetime import UTC, datetime
from typing import get_args

from msgspec.structs import asdict, replace

from falaj.contract.errors import InputError
from falaj.contract.results import Run, StepStatus
from falaj.contract.watching import Activity, RunOverview, StepPage, StepWarnings
from falaj.engine import presenting
from falaj.engine.arguments import check_choice, check_limit
from falaj.engine.backend import Backend
from falaj.engine.base import EngineBase
from falaj.engine.finding import find_step
from falaj.engine.warned import run_warnings
from falaj.machine.entries import Options
from falaj.machine.synopsis import (
    Synopsis,
    from_entry,
    most_pressing,
    outermost,
    step_rows,
    synopsis_of,
)
from falaj.storage.activity import activity_by_period
from falaj.storage.rows import RunRow
from falaj.values.decode import Reader

LONGEST_PERIOD = 366 * 86400


class Watching(EngineBase):
    async def overview(self, run: str | Run) -> RunOverview:
        backend, row = await self._find(run)
        row, found = await _synopsis(backend, row)
        options, children = found.options, await backend.store.runs_by_ids(found.children)
        return RunOverview(
            **asdict(presenting.to_summary(row)),
            error=found.failure if row.status in ("failed", "cancelled") else None,
            waiting_for=found.waiting_for,
            cost=found.cost,
            parent=options.ancestry.parent if options.ancestry else None,
            dry_run=options.dry_run,
            rerun_of=options.rerun_of,
            trigger=options.trigger,
            notices=tuple(options.notices),
            steps={step.path: step for step in found.steps},
            tallies=found.tallies,
            children=[
                presenting.to_summary(child)
                for child in sorted(children, key=lambda child: child.number)
                # An imported run names children that were never its own here.
                if child.parent == row.number
            ],
            unknown_outcomes=found.unknown_outcomes,
            streaming=found.streaming,
        )

    async def run_steps(
        self,
        run: str | Run,
        *,
        within: str | None = None,
        status: StepStatus | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> StepPage:
        check_limit(limit)
        if offset < 0:
            raise InputError(f"The 'offset' must be 0 or more, not {offset}.")
        check_choice("status of a step", status, get_args(StepStatus))
        backend, row = await self._find(run)
        state = (await backend.replays.current(row)).state
        if within is None:
            nodes = outermost(state)
        else:
            block = find_step(state, within).block
            nodes = [node for item in (block.items if block else ()) for node in item.nodes]
        nodes = [node for node in nodes if status in (None, node.status)]
        reader = Reader(backend.blobs, state.schemas)
        return StepPage(step_rows(nodes[offset : offset + limit], reader.read), len(nodes))

    async def warnings(self, run: str | Run) -> list[StepWarnings]:
        return await run_warnings(*await self._find(run))

    async def activity(
        self, *, since: datetime, period: int = 86400, pipeline: str | None = None
    ) -> list[Activity]:
        if not 60 <= period <= LONGEST_PERIOD:
            raise InputError(f"The 'period' is from 60 seconds to a year, not {period}.")
        if self._is_empty:
            return []
        start = since.replace(tzinfo=since.tzinfo or UTC).timestamp()
        store = (await self._open()).store
        return await activity_by_period(store, self._home.place, max(start, 0), period, pipeline)


async def _synopsis(backend: Backend, row: RunRow) -> tuple[RunRow, Synopsis]:
    """With the row that it belongs to, which may be a later one."""
    if row.pruned:
        return row, Synopsis(Options(notices=(presenting.PRUNED,)))
    last = await backend.loader.entries(row, row.sequence - 1) if row.status != "running" else ()
    if last and (stored := from_entry(last[-1])):
        return row, stored
    loaded = await backend.replays.current(row)
    found = synopsis_of(loaded.state, Reader(backend.blobs, loaded.state.schemas).read)
    waits = [*found.waiting_for, *await presenting.outside_waits(backend, loaded)]
    return loaded.row, replace(found, waiting_for=most_pressing(waits))
