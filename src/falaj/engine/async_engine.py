"""`AsyncEngine`: the operations, on a database that this process can reach."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self, get_args

import falaj.steps  # noqa: F401  Registers the built-in step types without a search for them.
from falaj.contract.archives import Exported
from falaj.contract.clock import Clock
from falaj.contract.diffs import RunDiff
from falaj.contract.errors import InputError, RefusedError, suggest
from falaj.contract.operations import Operations
from falaj.contract.results import (
    LogLine,
    Pruned,
    Published,
    Run,
    RunStatus,
    RunSummary,
    StepDetail,
    StepEvent,
    Throttle,
    Value,
)
from falaj.contract.stand_ins import StandIns
from falaj.definition.durations import parse_duration
from falaj.definition.pipeline import Pipeline, names_a_file
from falaj.definition.version import Version
from falaj.engine import configuring, continuing, messaging, presenting, rerunning, starting
from falaj.engine.backend import Backend, Work
from falaj.engine.finding import find_run, find_step, no_such_run
from falaj.engine.inspecting import step_detail
from falaj.engine.resting import RestCheck
from falaj.engine.settings import read_settings
from falaj.execution.modules import ScriptReachedItsRun, is_importing
from falaj.launch.new_run import Home, check_name
from falaj.machine.entries import Options
from falaj.machine.fold import apply
from falaj.machine.state import RunState
from falaj.storage.database import UnavailableError
from falaj.storage.rows import RunRow
from falaj.values.decode import Reader
from falaj.worker.loading import Loaded

Definition = Pipeline | Mapping[str, Any] | str | os.PathLike[str]
"""A pipeline, a document, the path of one, or a published name."""

FOLLOW_SECONDS = 0.1


class AsyncEngine(Operations[Definition]):
    """Runs pipelines and looks at runs. Use it with `async with`.

    `work` says what it executes: any queued run (True), only the runs that it starts, resumes or
    retries ("own"), or none (False).
    """

    def __init__(
        self,
        database: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        workspace: str = "default",
        environment: str = "development",
        work: Work = True,
        queues: Sequence[str] | None = None,
        clock: Clock | None = None,
        stand_ins: StandIns | None = None,
    ) -> None:
        check_name("workspace", workspace)
        check_name("environment", environment)
        if work not in (True, False, "own"):
            raise InputError(f"`work` is True, False or 'own', not {work!r}.")
        self._settings = read_settings(database, home)
        self._home = Home(workspace, environment)
        self._work: Work = False if is_importing.get() else work
        self._queues = (queues,) if isinstance(queues, str) else tuple(queues or ())
        self._clock, self._stand_ins = clock or Clock(), stand_ins
        self._backend: Backend | None = None
        self._opening = asyncio.Lock()
        self._is_closed = False

    async def __aenter__(self) -> Self:
        if self._work is True:
            await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Hand unfinished runs back to the queue. A step with an effect gets time to finish."""
        async with self._opening:
            backend, self._backend, self._is_closed = self._backend, None, True
            if backend:
                await backend.close()

    async def _open(self) -> Backend:
        if is_importing.get():
            raise ScriptReachedItsRun
        if self._backend is None:
            async with self._opening:
                if self._is_closed:
                    raise RefusedError("This engine is closed. Open another.")
                if self._backend is None:
                    backend = Backend(self._settings, self._home, self._clock)
                    await backend.open(self._work, self._queues, self._stand_ins)
                    self._backend = backend
        return self._backend

    @property
    def _is_empty(self) -> bool:
        """Looking at nothing should not make a database."""
        return self._backend is None and not self._settings.has_database

    async def _find(self, run: str | Run) -> tuple[Backend, RunRow]:
        reference = _reference(run)
        if self._is_empty:
            raise no_such_run(reference, self._home)
        backend = await self._open()
        return backend, await find_run(backend.store, self._home, reference)

    async def _load(self, run: str | Run) -> tuple[Backend, Loaded]:
        backend, row = await self._find(run)
        return backend, await backend.loader.load(row)

    async def _version(self, pipeline: Definition) -> Version:
        if not isinstance(pipeline, str) or names_a_file(pipeline) or os.path.isfile(pipeline):
            return _as_pipeline(pipeline).check()
        backend = await self._open()
        return await backend.loader.published(backend.catalogue, *self._home.place, pipeline)

    async def start(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        breaks: Collection[str] = (),
        dry_run: bool = False,
    ) -> Run:
        version = await self._version(pipeline)
        options = Options(starting.step_names(version, breaks), dry_run)
        if key is not None:
            check_name("key", key)
            if dry_run:
                raise RefusedError("A dry run takes no key: it would stand in for the real run.")
        backend = await self._open()
        new = await starting.draft(backend, version, {} if inputs is None else inputs, options)
        new.row.key = key
        return await starting.launch(backend, new)

    async def run(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        breaks: Collection[str] = (),
        dry_run: bool = False,
    ) -> Run:
        run = await self.start(pipeline, inputs, key=key, breaks=breaks, dry_run=dry_run)
        return await self._see_through(run.id)

    async def rerun(
        self,
        run: str | Run,
        *,
        pipeline: Definition | None = None,
        inputs: Mapping[str, Any] | None = None,
        from_step: Collection[str] = (),
        breaks: Collection[str] = (),
        repeat: Collection[str] = (),
        set: Mapping[str, Any] | None = None,
        dry_run: bool = False,
        wait: bool = True,
    ) -> Run:
        edited = None if pipeline is None else _as_pipeline(pipeline)
        asked = rerunning.Rerun(edited, inputs or {}, from_step, breaks, repeat, set, dry_run)
        new = await rerunning.rerun(*await self._load(run), asked)
        return await self._see_through(new.id) if wait else new

    async def _see_through(self, id: str) -> Run:
        """A caller who is interrupted, as in a notebook, leaves the run paused."""
        try:
            return await self.wait(id)
        except asyncio.CancelledError:
            worker = self._backend and self._backend.worker
            if worker and id in worker.carried:
                worker.carried[id].leave("paused")
            raise

    async def wait(self, run: str | Run, timeout: float | None = None) -> Run:
        if timeout is not None:
            try:
                return await asyncio.wait_for(self.wait(run), timeout)
            except TimeoutError:
                raise TimeoutError(
                    f"Run {_reference(run)} did not end within {timeout}s."
                ) from None
        id, pause, has_seen_it, rest = _reference(run), 0.0, False, RestCheck()
        while True:
            worker = self._backend.worker if self._backend else None
            if worker and (id in worker.carried or id in worker.completed):
                loaded = await worker.outcome(id, pause)
                if loaded and self._home.holds(loaded.row):
                    return presenting.loaded_run(loaded, worker.services.blobs)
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

    async def resume(
        self,
        run: str | Run,
        *,
        step: bool = False,
        repeat: Collection[str] = (),
        set: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Run:
        backend, row = await self._find(run)
        await continuing.resume(backend, row, step, repeat, set)
        return await (self._see_through(row.id) if wait else self.get(row.id))

    async def retry(
        self,
        run: str | Run,
        *,
        repeat: Collection[str] = (),
        set: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Run:
        backend, loaded = await self._load(run)
        await continuing.retry(backend, loaded, repeat, set)
        return await (self._see_through(loaded.row.id) if wait else self.get(loaded.row.id))

    async def signal(
        self, run: str | Run, name: str, payload: Any = None, *, wait: bool = True
    ) -> Run:
        backend, row = await self._find(run)
        await messaging.signal(backend, row, name, payload)
        return await self._carry_on(backend, row, wait)

    async def approve(
        self,
        run: str | Run,
        step: str | None = None,
        *,
        form: Any = None,
        by: str | None = None,
        wait: bool = True,
    ) -> Run:
        backend, row = await self._find(run)
        backend.invite(await messaging.decide(backend, row, step, True, form, by))
        return await self._carry_on(backend, row, wait)

    async def reject(
        self,
        run: str | Run,
        step: str | None = None,
        *,
        form: Any = None,
        by: str | None = None,
        wait: bool = True,
    ) -> Run:
        backend, row = await self._find(run)
        backend.invite(await messaging.decide(backend, row, step, False, form, by))
        return await self._carry_on(backend, row, wait)

    async def cancel(self, run: str | Run, *, reason: str | None = None, wait: bool = True) -> Run:
        backend, row = await self._find(run)
        await messaging.cancel(backend, row, reason)
        return await self._carry_on(backend, row, wait)

    async def pause(self, run: str | Run) -> Run:
        backend, row = await self._find(run)
        await messaging.pause(backend, row)
        if backend.worker:
            await backend.worker.look()
        return await self.get(row.id)

    async def _carry_on(self, backend: Backend, row: RunRow, wait: bool) -> Run:
        backend.invite(row)
        return await (self._see_through(row.id) if wait else self.get(row.id))

    async def interrupt(self, run: str | Run) -> Run:
        backend, row = await self._find(run)
        if backend.worker and (carried := backend.worker.carried.get(row.id)):
            carried.leave("paused")
            await carried.released()
        return await self.get(row.id)

    async def work(self, until_idle: bool = False) -> None:
        """Serve as a worker until cancelled or, if asked, until there is nothing to do."""
        worker = (await self._open()).worker
        if worker is None:
            raise RefusedError("This engine was opened with work=False.")
        await (worker.until_idle() if until_idle else asyncio.Event().wait())

    async def get(self, run: str | Run) -> Run:
        return await presenting.stored_run(*await self._find(run))

    async def runs(self, *, status: RunStatus | None = None, limit: int = 20) -> list[RunSummary]:
        if status is not None and status not in get_args(RunStatus):
            raise InputError(
                f"{status!r} is no status of a run. {suggest(status, get_args(RunStatus))}"
            )
        if not 0 < limit < 2**31:
            raise InputError(f"The limit must be a positive number, not {limit}.")
        if self._is_empty:
            return []
        store, home = (await self._open()).store, self._home
        rows = await store.newest_runs(home.workspace, home.environment, limit, status)
        return [presenting.to_summary(row) for row in rows]

    async def step(self, run: str | Run, step: str) -> StepDetail:
        return await step_detail(*await self._load(run), step)

    async def value(self, run: str | Run, step: str | None = None) -> Value:
        backend, loaded = await self._load(run)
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

    async def set_variable(self, name: str, value: Any) -> None:
        await configuring.set_variable(await self._open(), name, value)

    async def variables(self) -> dict[str, Any]:
        return (
            {}
            if self._is_empty
            else await (await self._open()).environments.variables(*self._home.place)
        )

    async def delete_variable(self, name: str) -> None:
        await configuring.delete(await self._open(), "variable", name)

    async def set_secret(self, name: str, value: str) -> None:
        await configuring.set_secret(await self._open(), name, value)

    async def secrets(self) -> list[str]:
        return (
            []
            if self._is_empty
            else await (await self._open()).environments.secret_names(*self._home.place)
        )

    async def delete_secret(self, name: str) -> None:
        await configuring.delete(await self._open(), "secret", name)

    async def set_throttle(
        self,
        name: str,
        *,
        concurrency: int | None = None,
        rate: int | None = None,
        per: str | float | timedelta = "1s",
    ) -> Throttle:
        return await configuring.set_throttle(await self._open(), name, concurrency, rate, per)

    async def throttles(self) -> list[Throttle]:
        return (
            []
            if self._is_empty
            else list(
                (await (await self._open()).environments.throttles(*self._home.place)).values()
            )
        )

    async def delete_throttle(self, name: str) -> None:
        await configuring.delete(await self._open(), "throttle", name)

    async def publish(self, pipeline: Definition) -> Published:
        version = _as_pipeline(pipeline).check()
        return await configuring.publish(await self._open(), version)

    async def published(self) -> list[Published]:
        return (
            []
            if self._is_empty
            else await (await self._open()).catalogue.all_current(*self._home.place)
        )

    async def prune(self, older_than: str | float | timedelta | None = None) -> Pruned:
        try:
            age = parse_duration(older_than)
        except ValueError as error:
            raise InputError(f"The age to prune from {error}.") from None
        if self._is_empty:
            return Pruned(0, 0)
        backend, now = await self._open(), self._clock.now()
        if age is None:
            pruned = await backend.pruner.prune_expired(now)
        else:
            pruned = await backend.pruner.prune_older(now - age, now, *self._home.place)
        if backend.worker:
            backend.worker.forget_completed()
        return pruned

    async def diff(self, before: str | Run, after: str | Run) -> RunDiff:
        from falaj.engine.diffing import diff_runs

        (backend, old), (_, new) = await self._load(before), await self._load(after)
        return await asyncio.to_thread(diff_runs, old, new, backend.blobs)

    async def export(self, run: str | Run, file: str | os.PathLike[str]) -> Exported:
        from falaj.engine.archive_export import export_run

        return await export_run(*await self._load(run), file)

    async def import_run(self, file: str | os.PathLike[str]) -> Run:
        from falaj.engine.archive_import import import_run

        return await import_run(self._open, file)


def _reference(run: str | Run) -> str:
    return str(getattr(run, "id", run))


def _as_pipeline(definition: Definition) -> Pipeline:
    if isinstance(definition, Pipeline):
        return definition
    if isinstance(definition, Mapping):
        return Pipeline.from_dict(definition)
    if isinstance(definition, str | os.PathLike):
        return Pipeline.load(definition)
    found = type(definition).__name__
    raise InputError(f"Give a Pipeline, a document or the path of one, not a {found}.")
