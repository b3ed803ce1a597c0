"""The operations that only read runs."""

import asyncio
import os
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any, get_args

from falaj.contract.archives import Exported
from falaj.contract.diffs import RunDiff
from falaj.contract.editing import Part
from falaj.contract.errors import InputError, suggest
from falaj.contract.results import (
    LogLine,
    PipelineCost,
    Run,
    RunStatus,
    RunSummary,
    StepDetail,
    StepEvent,
    Value,
)
from falaj.engine import presenting
from falaj.engine.arguments import check_choice, check_limit, seconds_in
from falaj.engine.backend import Backend
from falaj.engine.base import EngineBase, reference_of
from falaj.engine.finding import find_step
from falaj.engine.inspecting import step_detail
from falaj.engine.resting import RestCheck
from falaj.machine.fold import apply
from falaj.machine.state import RunState
from falaj.storage import queries
from falaj.storage.database import UnavailableError
from falaj.storage.spending import spending_by_pipeline
from falaj.values.decode import Reader
from falaj.worker.loading import Loaded
from falaj.worker.worker import Worker

FOLLOW_SECONDS = 0.1


class Looking(EngineBase):
    def completed_here(self, run: str | Run) -> Run | None:
        """The run, if this engine has lately completed it. Any thread may ask."""
        worker = self._backend.worker if self._backend else None
        if worker is None:
            return None
        return self._from_memory(worker, worker.completed.get(reference_of(run)))

    def _from_memory(self, worker: Worker, loaded: Loaded | None) -> Run | None:
        if loaded and self._home.holds(loaded.row):
            return presenting.loaded_run(loaded, worker.services.blobs)
        return None

    async def wait(self, run: str | Run, timeout: float | None = None) -> Run:
        if timeout is not None:
            try:
                return await asyncio.wait_for(self.wait(run), timeout)
            except TimeoutError:
                raise TimeoutError(
                    f"Run {reference_of(run)} did not end within {timeout}s."
                ) from None
        id, pause, has_seen_it, rest = reference_of(run), 0.0, False, RestCheck()
        while True:
            worker = self._backend.worker if self._backend else None
            if worker and (id in worker.carried or id in worker.completed):
                if found := self._from_memory(worker, await worker.outcome(id, pause)):
                    return found
            elif pause:
                await asyncio.sleep(pause)
            try:
                backend, row = await self._find(id)
                id, has_seen_it = row.id, True
                if await rest.is_at_rest(backend, row):
                    return await presenting.stored_run(backend, row)
            except UnavailableError:
                if not has_seen_it:
                    raise
            pause = min(pause * 1.5 or 0.002, FOLLOW_SECONDS)

    async def follow(self, run: str | Run) -> AsyncIterator[StepEvent]:
        backend, row = await self._find(run)
        if row.pruned:
            return
        state, seen = RunState(row.id, (await backend.loader.version(row)).graph), -1
        reader = Reader(backend.blobs, state.schemas)
        at_rest = asyncio.ensure_future(self.wait(row.id))
        try:
            while True:
                is_last = at_rest.done() and at_rest.result()
                try:
                    row = await backend.store.run(row.number) or row
                    entries, seen = await backend.loader.entries(row, seen), row.sequence
                except UnavailableError:
                    entries = []
                for entry in entries:
                    apply(state, entry)
                    if (path := getattr(entry, "step", None)) in state.nodes:
                        yield presenting.to_event(state.nodes[path], entry, reader)
                state.agenda.clear()
                if is_last:
                    return
                await asyncio.wait([at_rest], timeout=FOLLOW_SECONDS)
        finally:
            at_rest.cancel()

    async def get(self, run: str | Run) -> Run:
        return await presenting.stored_run(*await self._find(run))

    async def runs(
        self,
        *,
        status: RunStatus | None = None,
        pipeline: str | None = None,
        limit: int = 20,
        before: str | None = None,
    ) -> list[RunSummary]:
        check_choice("status of a run", status, get_args(RunStatus))
        check_limit(limit)
        if self._is_empty:
            return []
        store, end = (await self._open()).store, queries.NEWEST
        end = end if before is None else (await self._find(before))[1].number
        rows = await store.newest_runs(*self._home.place, limit, status, pipeline, end)
        return [presenting.to_summary(row) for row in rows]

    async def step(self, run: str | Run, step: str) -> StepDetail:
        return await step_detail(*await self._look_at(run), step)

    async def _look_at(self, run: str | Run) -> tuple[Backend, Loaded]:
        backend, row = await self._find(run)
        return backend, await backend.replays.frozen(row)

    async def costs(self, since: str | float | timedelta | None = None) -> list[PipelineCost]:
        age = seconds_in("The age to count from", since)
        if self._is_empty:
            return []
        start = 0.0 if age is None else self._clock.now() - age
        return await spending_by_pipeline((await self._open()).store, *self._home.place, start)

    async def value(
        self, run: str | Run, step: str | None = None, *, part: Part = "output"
    ) -> Value:
        known = ("output", "inputs", "state") if step is None else get_args(Part)
        if part not in known:
            raise InputError(f"There is no 'part' {part!r} here. {suggest(part, known)}")
        backend, loaded = await self._look_at(run)
        if part != "output":
            found: Value = (
                getattr(presenting.loaded_run(loaded, backend.blobs), f"stored_{part}")
                if step is None
                else getattr(await step_detail(backend, loaded, step), part)
            )
            return found
        node = None if step is None else find_step(loaded.state, step)
        return presenting.source_value(
            loaded, backend.blobs, presenting.output_source(loaded, node)
        )

    async def output(self, run: str | Run, step: str | None = None) -> Any:
        return await asyncio.to_thread((await self.value(run, step)).get)

    async def logs(self, run: str | Run, step: str | None = None) -> list[LogLine]:
        backend, row = await self._find(run)
        if step is not None:
            find_step((await backend.loader.load(row)).state, step)
        return presenting.to_log_lines(await backend.store.logs(row), step)

    async def diff(self, before: str | Run, after: str | Run) -> RunDiff:
        from falaj.engine.diffing import diff_runs

        (backend, old), (_, new) = await self._load(before), await self._load(after)
        return await asyncio.to_thread(diff_runs, old, new, backend.blobs)

    async def export(self, run: str | Run, file: str | os.PathLike[str]) -> Exported:
        from falaj.engine.archive_export import export_run

        return await export_run(*await self._load(run), file)
