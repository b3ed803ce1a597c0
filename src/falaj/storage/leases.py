"""Which worker has which run. One lease, by the database's clock, covers all a worker's runs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from falaj.contract.clock import Clock
from falaj.storage import queries
from falaj.storage.database import Connection
from falaj.storage.rows import RunRow, WorkerRow
from falaj.storage.store import Store

LOCK_WAIT = 0.25


@dataclass(frozen=True, slots=True)
class Appetite:
    """Which runs a worker takes. An empty list excludes nothing."""

    process: str
    queues: Sequence[str] = ()
    numbers: Sequence[int] = ()


class Leases:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._write = store.database.write

    async def renew(self, worker: WorkerRow, seconds: float) -> None:
        lease = (worker.id, worker.host, worker.pid, seconds + self._clock.ahead)
        await self._write(lambda connection: connection.rows(queries.RENEW_LEASE, *lease), True)

    async def seconds_left(self, run: int, claim: int) -> float | None:
        """Until someone else may take the run, or None if someone has."""
        rows = await self._store.rows(queries.LEASE_LEFT, run, claim, self._clock.ahead)
        return float(rows[0][0]) if rows else None

    async def claim(self, worker: str, appetite: Appetite, limit: int) -> list[RunRow]:
        """Take queued runs and those whose wait is over, highest priority and then oldest first."""
        now = self._clock.now()
        wanted = (appetite.process, list(appetite.queues), list(appetite.numbers))
        # Looking first keeps an idle worker off the write lock.
        if not await self._store.rows(queries.HAS_WORK, *wanted, now):
            return []

        async def work(connection: Connection) -> list[RunRow]:
            await connection.rows(queries.WAKE_DUE_RUNS, now)
            claimed = await connection.rows(queries.CLAIM, *wanted, worker, limit)
            return sorted((RunRow(*row) for row in claimed), key=lambda r: (-r.priority, r.number))

        return await self._write(work)

    async def held_by(self, worker: str) -> list[RunRow]:
        return [RunRow(*row) for row in await self._store.rows(queries.RUNS_OF_WORKER, worker)]

    async def rescue(
        self, is_dead: Callable[[WorkerRow], bool], trust_expiry: bool, asker: str = ""
    ) -> None:
        """Queue again the runs of workers that are known dead, or whose lease has run out."""
        workers = await self._store.rows(queries.WORKERS, self._clock.ahead)
        dead = [row[0] for row in workers if is_dead(WorkerRow(row[0], row[1], row[2]))]
        expired = [row[0] for row in workers if trust_expiry and row[3] and row[0] != asker]
        if dead or expired or await self._store.rows(queries.AN_ORPHAN):
            await self.dismiss(dead, expired)

    async def dismiss(self, workers: list[str], if_expired: Sequence[str] = ()) -> None:
        asked_at = time.monotonic()

        async def work(connection: Connection) -> None:
            await connection.rows(queries.FORGET_WORKERS, workers)
            # Whatever kept this waiting for SQLite's lock kept the others from renewing too.
            if if_expired and time.monotonic() - asked_at < LOCK_WAIT:
                await connection.rows(
                    queries.FORGET_EXPIRED_WORKERS, self._clock.ahead, list(if_expired)
                )
            await connection.rows(queries.REQUEUE_ORPHANS)

        await self._write(work)
