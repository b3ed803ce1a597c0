"""Storing a new run, and handing it straight to this process's worker if that wants it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from falaj.contract.results import AT_REST
from falaj.launch.new_run import Draft
from falaj.machine.fold import apply, replay
from falaj.storage.rows import RunRow
from falaj.worker.beginning import first_starts
from falaj.worker.lease import this_process
from falaj.worker.loading import Loaded
from falaj.worker.stores import Stores

if TYPE_CHECKING:
    from falaj.worker.carried import Carried
    from falaj.worker.worker import Worker

builder_functions: dict[str, Mapping[str, Callable[..., Any]]] = {}
"""By run id, for the runs that this process started from a builder and has not completed."""


async def admit(stores: Stores, worker: Worker | None, new: Draft) -> RunRow:
    """Returns its row, or that of the earlier run which has its key."""
    version, id = new.version, new.row.id
    new.row.pinned_to = this_process() if version.is_local else None
    if worker and worker.would_take(new.row):
        new.row.status, new.row.worker = "running", worker.services.lease.worker.id
    stores.loader.remember(version)
    if version.functions and (worker or version.is_local):
        # Before the commit, because another engine in this process may take the run at once.
        builder_functions.setdefault(id, version.functions)

    state = replay(id, version.graph, new.entries) if new.row.worker else None
    starts = first_starts(state, new.row.created_at) if state else ()
    own = replace(new.row)
    ready: list[Carried] = []

    def get_ready() -> None:
        if worker and state and not ready:
            for entry in starts:
                apply(state, entry)
            ready.append(worker.make_ready(Loaded(own, version, state)))

    def on_stored(row: RunRow) -> None:
        is_this_one = (row.id, row.created_at) == (id, own.created_at)
        if worker and is_this_one and row.worker:
            own.number = row.number
            get_ready()
            worker.carry(ready[0])
        elif worker and row.status not in AT_REST:
            worker.invite(row)

    stored = stores.committer.create(new.packed(starts), on_stored)
    if starts:  # While the database is at work. Such a run does not need its number to get ready.
        asyncio.get_running_loop().call_soon(get_ready)
    row = await stored
    if row.id != id:
        builder_functions.pop(id, None)
        await asyncio.to_thread(stores.blobs.remove, id)
    return row
