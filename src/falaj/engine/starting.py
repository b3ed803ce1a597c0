"""Storing a new run, and handing it to this process's worker if that wants it."""

import asyncio
from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from falaj.contract.results import AT_REST, Run
from falaj.definition.paths import resolve
from falaj.definition.version import Version
from falaj.engine import presenting
from falaj.engine.backend import Backend
from falaj.launch.new_run import Draft, draft_run
from falaj.machine.entries import Options
from falaj.machine.fold import replay
from falaj.storage.rows import RunRow
from falaj.values.encode import is_small
from falaj.worker.lease import this_process
from falaj.worker.loading import Loaded
from falaj.worker.worker import builder_functions


def step_names(version: Version, written: Collection[str] | str | None) -> tuple[str, ...]:
    names = [written] if isinstance(written, str) else written or ()
    return tuple(resolve(version.graph, name) for name in names)


async def draft(
    backend: Backend, version: Version, inputs: Mapping[str, Any], options: Options
) -> Draft:
    make = partial(
        draft_run, version, inputs, options, backend.home, backend.blobs, backend.clock.now()
    )
    return make() if is_small(inputs) else await asyncio.to_thread(make)


async def launch(backend: Backend, new: Draft) -> Run:
    """Returns the run as queued, or the earlier run that has its key."""
    worker, version = backend.worker, new.version
    new.row.pinned_to = this_process() if version.is_local else None
    queued = replace(new.row)
    if worker and worker.would_take(new.row):
        new.row.status, new.row.worker = "running", worker.services.lease.worker.id
    backend.loader.remember(version)

    def at_beginning(row: RunRow) -> Loaded:
        return Loaded(row, version, replay(row.id, version.graph, new.entries))

    def on_stored(row: RunRow) -> None:
        if row.id == queued.id and version.functions and (worker or version.is_local):
            builder_functions[row.id] = version.functions
        if worker and row.id == queued.id and row.worker:
            worker.carry(at_beginning(row))
        elif worker and row.status not in AT_REST:
            worker.invite(row)

    row = await backend.committer.create(new.packed(), on_stored)
    if row.id != queued.id:
        await asyncio.to_thread(backend.blobs.remove, queued.id)
        return await presenting.stored_run(backend, row)
    return presenting.new_run(queued, new, cache(lambda: at_beginning(queued)), backend.blobs)
