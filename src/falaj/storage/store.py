"""Runs and their journals, on either database."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from falaj.contract.errors import NotFoundError, RefusedError
from falaj.contract.results import RunStatus
from falaj.storage import queries
from falaj.storage.database import Connection, Database
from falaj.storage.events import keep_events
from falaj.storage.inbox import follow_up, hold
from falaj.storage.lanes import new_run_values
from falaj.storage.rows import Append, Committed, NewRun, RunRow
from falaj.storage.trigger_log import add_delivery


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    async def commit(
        self, new_runs: Sequence[NewRun], parts: Sequence[Append], is_repeat: bool = False
    ) -> Committed:
        """Write a batch in one transaction.

        After an `UnavailableError`, send the same batch again with `is_repeat`. Each part then
        waits for its run's row, so it is known whether the first try landed, and never guessed.
        """
        numbers, accepted = (
            ({}, set()) if is_repeat else await self.database.commit_plain(new_runs, parts)
        )
        others = [new for new in new_runs if new not in numbers]
        rest = [part for part in parts if part.run not in accepted]
        done = Committed([], set())
        if others or rest:
            done = await self.database.write(partial(commit_on, others, rest, is_repeat))
        made = iter(done.runs)
        runs = [replace(n.row, number=numbers[n]) if n in numbers else next(made) for n in new_runs]
        has_woken = done.has_woken or any(part.status == "queued" for part in parts)
        if has_woken or any(row.status == "queued" for row in runs):
            self.database.announce()
        return Committed(runs, accepted | done.accepted, has_woken, done.has_events)

    async def rows(self, statement: str, *arguments: Any) -> Sequence[Sequence[Any]]:
        return await self.database.read(lambda connection: connection.rows(statement, *arguments))

    async def write(self, statement: str, *arguments: Any) -> Sequence[Sequence[Any]]:
        return await self.database.write(lambda c: c.rows(statement, *arguments), True)

    async def _runs(self, statement: str, *arguments: Any) -> list[RunRow]:
        return [RunRow(*row) for row in await self.rows(statement, *arguments)]

    async def run(self, number: int) -> RunRow | None:
        return next(iter(await self._runs(queries.RUN_BY_NUMBER, number)), None)

    async def runs_by_prefix(self, prefix: str) -> list[RunRow]:
        return await self._runs(queries.RUNS_BY_PREFIX, prefix)

    async def runs_by_key(self, workspace: str, environment: str, key: str) -> list[RunRow]:
        return await self._runs(queries.RUNS_BY_KEY, workspace, environment, key)

    async def last_run(self, workspace: str, environment: str) -> list[RunRow]:
        """The newest that is not a child, if any."""
        return await self._runs(queries.LAST_RUN, workspace, environment)

    async def newest_runs(
        self,
        workspace: str,
        environment: str,
        limit: int,
        status: RunStatus | None = None,
        pipeline: str | None = None,
        before: int = queries.NEWEST,
    ) -> list[RunRow]:
        statement = queries.newest_runs(status)
        return await self._runs(statement, workspace, environment, limit, before, pipeline)

    async def entries(self, run: RunRow, after: int = -1) -> list[bytes]:
        """The journal's rows up to the one that `run` was read at."""
        return [row[0] for row in await self.rows(queries.ENTRIES, run.number, after, run.sequence)]

    async def logs(self, run: RunRow) -> list[bytes]:
        return [row[0] for row in await self.rows(queries.LOGS, run.number)]

    async def version(self, key: str) -> bytes:
        rows = await self.rows(queries.VERSION, key)
        if not rows:
            raise NotFoundError("The run has just been pruned.")
        return bytes(rows[0][0])

    async def runs_by_ids(self, ids: Collection[str]) -> list[RunRow]:
        return await self._runs(queries.RUNS_BY_IDS, list(ids))

    async def holding_back(self, run: RunRow) -> list[RunRow]:
        """The runs that have the places which a gated run waits for."""
        return await self._runs(queries.PLACE_HOLDERS, run.gate) if run.gated else []

    async def unfinished_children(self, run: RunRow) -> list[RunRow]:
        return await self._runs(queries.UNFINISHED_CHILDREN, run.number)

    async def run_by_id(self, id: str) -> RunRow | None:
        return next(iter(await self._runs(queries.RUN_BY_ID, id)), None)


async def commit_on(
    new_runs: list[NewRun], parts: list[Append], is_repeat: bool, connection: Connection
) -> Committed:
    concerning = await hold(connection, parts)
    for number in sorted({new.row.rerun_of for new in new_runs if new.row.rerun_of}):
        if not await connection.rows(queries.HOLD_RUN, number):
            raise RefusedError("The run to rerun has just been pruned.")
    versions = {new.row.version: new.version for new in new_runs}
    for key in sorted(versions):  # In one order everywhere, so that no two deadlock.
        await keep_version(connection, key, versions[key])
    runs = [await _create(connection, new) for new in new_runs]
    for new, row in zip(new_runs, runs, strict=True):
        if new.delivery:
            new.delivery.outcome = "started" if row.id == new.row.id else "duplicate"
            new.delivery.run = row.id
            await add_delivery(connection, new.delivery)
    accepted = await connection.append(parts) if parts else set()
    has_events = await keep_events(connection, [part for part in parts if part.run in accepted])
    for part in parts if is_repeat else ():
        found = (part.run, part.sequence, part.claim, part.entries)
        if part.run not in accepted and await connection.rows(queries.HAS_LANDED, *found):
            accepted.add(part.run)
            concerning.discard(part.run)  # The first try has followed it up.
    landed = [part for part in parts if part.run in accepted and part.run in concerning]
    gates = {row.gate for row in runs if row.gate}
    has_woken = (landed or gates) and await follow_up(connection, landed, gates)
    return Committed(runs, accepted, bool(has_woken), has_events)


async def keep_version(connection: Connection, key: str, body: bytes) -> None:
    while not await connection.rows(queries.HOLD_VERSION, key):
        await connection.rows(queries.KEEP_VERSION, key, body)


async def _create(connection: Connection, new: NewRun) -> RunRow:
    row = new.row
    is_fenced = new.parent_claim is not None and not await connection.rows(
        queries.HOLD_CLAIM, row.parent, new.parent_claim
    )
    if is_fenced and not await connection.rows(queries.RUN_BY_ID, row.id):
        raise RefusedError("Its parent has gone to another worker.")
    if inserted := await connection.rows(queries.CREATE_RUN, *new_run_values(row)):
        number = inserted[0][0]
        await connection.rows(queries.ADD_TO_JOURNAL, number, 0, row.claim, new.entries, new.logs)
        return replace(row, number=number)
    # Either an earlier try of this commit landed, or another run has the key.
    if same := await connection.rows(queries.RUN_BY_ID, row.id):
        stored = RunRow(*same[0])
        return replace(row, number=stored.number) if stored.created_at == row.created_at else stored
    keyed = await connection.rows(queries.RUNS_BY_KEY, row.workspace, row.environment, row.key)
    return next(first for found in keyed if (first := RunRow(*found)).pipeline == row.pipeline)
