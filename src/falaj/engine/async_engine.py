"""`AsyncEngine`: the operations, on a database that this process can reach."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, Self, get_args

from msgspec.structs import replace

import falaj.steps  # noqa: F401  Registers the built-in step types without a search for them.
from falaj.contract.clock import Clock
from falaj.contract.errors import InputError, RefusedError, suggest
from falaj.contract.operations import Operations
from falaj.contract.results import (
    ENDED,
    LogLine,
    Run,
    RunStatus,
    RunSummary,
    StepDetail,
    StepEvent,
    Value,
)
from falaj.definition.pipeline import Pipeline
from falaj.engine import presenting
from falaj.engine.backend import Backend, Work
from falaj.engine.finding import find_run, find_step, no_such_run
from falaj.engine.retrying import plan_retry
from falaj.engine.settings import read_settings
from falaj.execution.modules import ScriptReachedItsRun, is_importing
from falaj.launch.new_run import Home, check_name, new_run
from falaj.machine.entries import Entry, Resumed, pack_entries
from falaj.machine.fold import apply, replay
from falaj.machine.state import RunState
from falaj.machine.summaries import summarise
from falaj.storage.database import UnavailableError
from falaj.storage.rows import Append, RunRow
from falaj.values.encode import is_small
from falaj.worker.lease import this_process
from falaj.worker.loading import Loaded
from falaj.worker.worker import builder_functions

Definition = Pipeline | Mapping[str, Any] | str | os.PathLike[str]
"""A pipeline, a document, or the path of one."""

FOLLOW_SECONDS = 0.1

_AT_REST = ENDED | {"paused"}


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
    ) -> None:
        check_name("workspace", workspace)
        check_name("environment", environment)
        self._settings = read_settings(database, home)
        self._home = Home(workspace, environment)
        self._work: Work = False if is_importing.get() else work
        self._queues = (queues,) if isinstance(queues, str) else tuple(queues or ())
        self._clock = clock or Clock()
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
                    self._backend = await Backend.open(
                        self._settings, self._clock, self._work, self._queues
                    )
        return self._backend

    async def _find(self, run: str | Run) -> tuple[Backend, RunRow]:
        reference = _reference(run)
        if self._backend is None and not self._settings.has_database:
            raise no_such_run(reference, self._home)
        backend = await self._open()
        return backend, await find_run(backend.store, self._home, reference)

    async def _load(self, run: str | Run) -> tuple[Backend, Loaded]:
        backend, row = await self._find(run)
        return backend, await backend.loader.load(row)

    async def start(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
    ) -> Run:
        version = _as_pipeline(pipeline).check()
        backend = await self._open()
        given = {} if inputs is None else inputs
        make = partial(
            new_run,
            version,
            given,
            key,
            self._home,
            backend.blobs,
            this_process(),
            self._clock.now(),
        )
        new, begun = make() if is_small(given) else await asyncio.to_thread(make)
        worker, queued = backend.worker, replace(new.row)
        if worker and worker.would_take(new.row):
            new.row.status, new.row.worker = "running", worker.services.lease.worker.id
        backend.loader.remember(version)

        def at_beginning(row: RunRow) -> Loaded:
            blobs = set(filter(None, (begun.inputs.blob, *begun.inputs.attached)))
            return Loaded(
                row, version, replay(row.id, version.graph, [begun]), dict(new.schemas), blobs
            )

        def on_stored(row: RunRow) -> None:
            if row.id == queued.id and version.functions and (worker or version.is_local):
                builder_functions[row.id] = version.functions
            if worker and row.id == queued.id and row.worker:
                worker.carry(at_beginning(row))
            elif worker and row.status not in _AT_REST:
                worker.invite(row)

        row = await backend.committer.create(new, on_stored)
        if row.id != queued.id:
            await asyncio.to_thread(backend.blobs.remove, queued.id)
            return await self.get(row.id)
        return presenting.to_run(queued, cache(lambda: at_beginning(queued)), backend.blobs)

    async def run(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
    ) -> Run:
        return await self._see_through((await self.start(pipeline, inputs, key=key)).id)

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
        id, pause, has_seen_it = _reference(run), 0.002, False
        while True:
            worker = self._backend and self._backend.worker
            loaded = await worker.outcome(id) if worker else None
            if worker and loaded and self._home.holds(loaded.row):
                return presenting.loaded_run(loaded, worker.services.blobs)
            try:
                backend, row = await self._find(id)
            except UnavailableError:
                if not has_seen_it:
                    raise
            else:
                id, has_seen_it = row.id, True
                if row.status in _AT_REST:
                    return await self._present(backend, row)
            await asyncio.sleep(pause := min(pause * 1.5, FOLLOW_SECONDS))

    async def follow(self, run: str | Run) -> AsyncIterator[StepEvent]:
        backend, row = await self._find(run)
        state, seen = RunState(row.id, (await backend.loader.version(row)).graph), -1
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
                    if path := getattr(entry, "step", None):
                        yield presenting.to_event(state.nodes[path], entry.at, backend.blobs)
                state.agenda.clear()
                if is_last:
                    return
                await asyncio.wait([at_rest], timeout=FOLLOW_SECONDS)
        finally:
            at_rest.cancel()

    async def resume(self, run: str | Run, *, wait: bool = True) -> Run:
        backend, row = await self._find(run)
        if row.status not in ENDED:
            _require_its_functions(row)
            if row.status == "paused":
                await self._queue_again(backend, row, Resumed(self._clock.now()), {})
            elif backend.worker:
                backend.worker.invite(row)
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
        row, steps = loaded.row, [repeat] if isinstance(repeat, str) else repeat
        plan = await asyncio.to_thread(
            plan_retry, loaded, steps, set or {}, backend.blobs, self._clock.now()
        )
        _require_its_functions(row)
        if not await self._queue_again(backend, row, *plan):
            raise RefusedError(f"Someone else has just retried run {row.id}.")
        return await (self._see_through(row.id) if wait else self.get(row.id))

    async def _queue_again(
        self, backend: Backend, row: RunRow, entry: Entry, schemas: dict[str, bytes]
    ) -> bool:
        """Append to a run that has no worker, unless someone else does so first."""
        part = Append(
            row.number,
            row.claim,
            row.sequence + 1,
            pack_entries([entry]),
            None,
            schemas,
            "queued",
            True,
        )
        committed = await backend.store.commit([], [part])
        if backend.worker:
            backend.worker.invite(row)
        return bool(committed.accepted)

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
        return await self._present(*await self._find(run))

    async def _present(self, backend: Backend, row: RunRow) -> Run:
        return presenting.loaded_run(await backend.loader.load(row), backend.blobs)

    async def runs(self, *, status: RunStatus | None = None, limit: int = 20) -> list[RunSummary]:
        if status is not None and status not in get_args(RunStatus):
            raise InputError(
                f"{status!r} is no status of a run. {suggest(status, get_args(RunStatus))}"
            )
        if not 0 < limit < 2**31:
            raise InputError(f"The limit must be a positive number, not {limit}.")
        if self._backend is None and not self._settings.has_database:
            return []
        store, home = (await self._open()).store, self._home
        rows = await store.newest_runs(home.workspace, home.environment, limit, status)
        return [presenting.to_summary(row) for row in rows]

    async def step(self, run: str | Run, step: str) -> StepDetail:
        backend, loaded = await self._load(run)
        node = find_step(loaded.state, step)
        output = presenting.source_value(loaded, backend.blobs, node.output)
        logs = presenting.to_log_lines(await backend.store.logs(loaded.row), step)
        return StepDetail(
            step, summarise(node), output, presenting.schema_of_output(loaded, node, output), logs
        )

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


def _reference(run: str | Run) -> str:
    return run if isinstance(run, str) else run.id


def _as_pipeline(definition: Definition) -> Pipeline:
    if isinstance(definition, Pipeline):
        return definition
    if isinstance(definition, Mapping):
        return Pipeline.from_dict(definition)
    return Pipeline.load(definition)


def _require_its_functions(row: RunRow) -> None:
    if row.pinned_to not in (None, this_process()):
        raise RefusedError(
            f"Run {row.id} calls a closure, a lambda or a notebook's function, which only the "
            "process that started it has. Put such functions at the top of a module or script "
            "for a run that any process can continue."
        )
