"""PostgreSQL through asyncpg."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import asyncpg
import msgspec

from falaj.contract.errors import StorageError
from falaj.storage import queries
from falaj.storage.database import DatabaseError, DiskFullError, Result, UnavailableError, Work
from falaj.storage.format import needs_migration
from falaj.storage.lanes import new_run_values
from falaj.storage.postgres_hints import Hints
from falaj.storage.postgres_login import Login
from falaj.storage.rows import Append, NewRun

# A worker that is stopped or starved halfway through must not keep its locks from the others.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '2s'"

_APPEND = """
    WITH moved AS (
        UPDATE falaj_runs AS r SET
            sequence = p.sequence,
            status = coalesce(p.status, r.status),
            worker = CASE WHEN p.releases THEN NULL ELSE r.worker END,
            wake_at = p.wake_at,
            ended_at = p.ended_at,
            blocked = CASE WHEN p.status IS NULL THEN r.blocked ELSE p.blocked END
        FROM unnest(
            $1::bytea[], $2::bytea[], $3::text::bigint[], $4::text::integer[], $5::text::integer[],
            $6::text::text[], $7::text::boolean[], $8::text::float8[], $9::text::float8[],
            $10::text::boolean[]
        ) AS p (entries, logs, run, claim, sequence, status, releases, wake_at, ended_at, blocked)
        WHERE r.number = ANY($3::text::bigint[]) AND r.number = p.run
            AND r.claim = p.claim AND r.sequence = p.sequence - 1
            AND NOT ($11 AND (p.releases OR p.blocked) AND (r.tied OR (
                SELECT count(*) > 0 FROM falaj_triggers AS t
                WHERE (t.kind, t.address, t.workspace, t.environment)
                    = ('event', 'run.' || p.status, r.workspace, r.environment))))
        RETURNING p.run, p.sequence, p.claim, p.entries, p.logs
    )
    INSERT INTO falaj_journal (run, sequence, claim, entries, logs) SELECT * FROM moved
    RETURNING run"""
# The commonest commit of a quiet worker, which the arrays above would make a third slower.
_ADVANCE_ONE = """
    WITH moved AS (
        UPDATE falaj_runs SET sequence = $5 WHERE number = $3 AND claim = $4 AND sequence = $5 - 1
        RETURNING number)
    INSERT INTO falaj_journal (run, sequence, claim, entries, logs)
    SELECT number, $5, $4, $1, $2 FROM moved"""
_VERSION, _CLAIM, _PARENT = (
    queries.NEW_RUN_VALUES[queries.NEW_RUN_COLUMNS.replace(",", " ").split().index(name)]
    for name in ("version", "claim", "parent")
)
_COUNT = len(queries.NEW_RUN_VALUES)
# It stores nothing if the version is new, the key is taken or the parent has changed hands.
_CREATE = f"""
    WITH made AS (
        INSERT INTO falaj_runs ({queries.NEW_RUN_COLUMNS})
        SELECT {", ".join(queries.NEW_RUN_VALUES)}
        WHERE EXISTS (SELECT 1 FROM falaj_versions WHERE key = {_VERSION} FOR KEY SHARE)
        AND (${_COUNT + 3}::integer IS NULL OR EXISTS (
            SELECT 1 FROM falaj_runs WHERE number = {_PARENT} AND claim = ${_COUNT + 3} FOR SHARE))
        ON CONFLICT DO NOTHING RETURNING number, id
    ), begun AS (
        INSERT INTO falaj_journal (run, sequence, claim, entries, logs)
        SELECT number, 0, {_CLAIM}, ${_COUNT + 1}, ${_COUNT + 2} FROM made
    )
    SELECT id, number FROM made"""
_DURABILITY = """
    SELECT current_setting('server_version'), current_setting('fsync'),
        current_setting('synchronous_commit')"""
_APPEND_FIELDS = attrgetter(
    "entries",
    "logs",
    "run",
    "claim",
    "sequence",
    "status",
    "releases",
    "wake_at",
    "ended_at",
    "blocked",
)

_DRIVER_ERRORS = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
)
# Connection faults, deadlocks, too few resources, shutdowns, and a standby after a failover.
_PASSING_STATES = ("08", "40", "53", "57", "25006", "25P03")


@cache
def _translated(statement: str) -> str:
    for ours, theirs in (
        ("clock()", "clock_timestamp()"),
        ("booted()", "pg_postmaster_start_time()"),
    ):
        statement = statement.replace(ours, f"extract(epoch FROM {theirs})::float8")
    return statement


def _array(values: Sequence[float | str | None]) -> str:
    """As text, since asyncpg would ask in Python whether each element is itself an array."""
    return f"{{{msgspec.json.encode(values)[1:-1].decode()}}}"


class _Connection:
    __slots__ = ("_raw",)

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    async def rows(self, statement: str, *arguments: Any) -> Sequence[Sequence[Any]]:
        rows: Sequence[Sequence[Any]] = await self._raw.fetch(_translated(statement), *arguments)
        return rows

    async def append(self, parts: Sequence[Append], only_untied: bool = False) -> set[int]:
        if len(parts) == 1 and (part := parts[0]).status is None:
            tag = await self._raw.execute(_ADVANCE_ONE, *_APPEND_FIELDS(part)[:5])
            return {part.run} if tag == "INSERT 0 1" else set()
        ordered = sorted(parts, key=attrgetter("run"))
        entries, logs, *plain = zip(*map(_APPEND_FIELDS, ordered), strict=True)
        landed = await self._raw.fetch(_APPEND, entries, logs, *map(_array, plain), only_untied)
        return {row[0] for row in landed}

    async def create(self, new_runs: Sequence[NewRun]) -> dict[NewRun, int]:
        by_id = {new.row.id: new for new in reversed(new_runs)}
        values = [(*new_run_values(n.row), n.entries, n.logs, n.parent_claim) for n in new_runs]
        if len(values) == 1:
            return {by_id[id]: number for id, number in await self._raw.fetch(_CREATE, *values[0])}
        return {by_id[id]: number for id, number in await self._raw.fetchmany(_CREATE, values)}

    async def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Any]) -> None:
        await self._raw.copy_records_to_table(table, records=rows, columns=columns)

    async def lock(self, name: str) -> None:
        await self._raw.fetch("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)

    async def give_space_back(self) -> None:
        """Autovacuum does it."""


class Postgres:
    writes_side_by_side = True

    def __init__(self, url: str) -> None:
        self._login = Login(url)
        self._name = self._login.name
        self._hints = Hints(self._login, lambda *call: self.read(lambda c: c.rows(*call)))
        self._idle: list[Any] = []
        self._slots = asyncio.Semaphore(4)

    async def open(self) -> None:
        try:
            if needs_migration(await self.read(_format), self._name):
                from falaj.storage.migrate import migrate_postgres

                await asyncio.to_thread(migrate_postgres, self._login.connect, self._name)
        except ValueError:  # Its message could quote the password.
            raise StorageError(f"The URL of the database at {self._name} cannot be read.") from None

    async def commit_plain(
        self, new_runs: Sequence[NewRun], parts: Sequence[Append]
    ) -> tuple[dict[NewRun, int], set[int]]:
        # One that concerns others needs a transaction, which the rest may as well share.
        if any(p.concerns_others for p in parts) or any(
            n.row.gate or n.row.rerun_of or n.delivery for n in new_runs
        ):
            return {}, set()

        async def work(connection: Any) -> tuple[dict[NewRun, int], set[int]]:
            numbers = await connection.create(new_runs) if new_runs else {}
            return numbers, await connection.append(parts, only_untied=True) if parts else set()

        return await self.write(work, is_one_statement=True)

    def announce(self) -> None:
        self._hints.announce()

    def listen(self, on_hint: Callable[[], None]) -> None:
        self._hints.listen(on_hint)

    async def describe(self) -> str:
        [(version, *syncing)] = await self.read(lambda connection: connection.rows(_DURABILITY))
        found = f"PostgreSQL {version.split()[0]} at {self._name}"
        if "off" in syncing:
            raise StorageError(
                f"{found} can lose commits in a crash. Set 'fsync' and 'synchronous_commit' to on."
            )
        return found + ", through a pooler" * self._login.is_pooled

    async def read(self, work: Work[Result]) -> Result:
        return await self.write(work, is_one_statement=True)

    async def write(self, work: Work[Result], is_one_statement: bool = False) -> Result:
        # asyncpg's pool would add two tasks and a round trip to every commit.
        async with self._slots:
            raw = None
            try:
                while self._idle and self._idle[-1].is_closed():
                    self._idle.pop()
                raw = self._idle.pop() if self._idle else await self._login.connect()
                if is_one_statement:
                    result = await work(_Connection(raw))
                else:
                    result = await _transact(raw, work)
            except BaseException as error:
                if raw is not None:
                    raw.terminate()
                if isinstance(error, _DRIVER_ERRORS):
                    raise self._explained(error) from None
                raise
            self._idle.append(raw)
            return result

    def _explained(self, error: Exception) -> StorageError:
        state = getattr(error, "sqlstate", None) or "08"
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or "no answer"
        message = f"The database at {self._name} cannot be used: {cause}."
        if isinstance(error, ValueError):  # A bad URL or argument, however often it is tried.
            return DatabaseError(message)
        if state == "53100":
            return DiskFullError(message)
        return (UnavailableError if state.startswith(_PASSING_STATES) else DatabaseError)(message)

    async def close(self) -> None:
        await self._hints.close()
        while self._idle:
            self._idle.pop().terminate()


async def _transact(raw: Any, work: Work[Result]) -> Result:
    while True:
        await raw.execute(_BEGIN)
        try:
            result = await work(_Connection(raw))
        except asyncpg.DeadlockDetectedError:  # Nothing has landed, and the other side goes on.
            await raw.execute("ROLLBACK")
        else:
            await raw.execute("COMMIT")
            return result


async def _format(connection: Any) -> str | None:
    if not (await connection.rows("SELECT to_regclass('falaj_format') IS NOT NULL"))[0][0]:
        return None
    return next((row[0] for row in await connection.rows(queries.FORMAT_VERSION)), None)
