"""Triggers that note who held each run and who wrote to its journal or gave it a child.

Each process connects under a role of its own, so PostgreSQL names the writer, not the engine.
"""

import math
from dataclasses import dataclass

import asyncpg

from falaj.machine.entries import unpack_entries

_INSTALL = """
    CREATE TABLE witnessed (
        position bigserial, run bigint, claim integer, is_held boolean, entries bytea,
        child text,
        role text DEFAULT session_user, transaction bigint DEFAULT txid_current(),
        at float8 DEFAULT extract(epoch FROM clock_timestamp()));
    CREATE FUNCTION witness_owner() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witnessed (run, claim, is_held)
        VALUES (NEW.number, NEW.claim, NEW.worker IS NOT NULL);
        RETURN NULL;
    END $$;
    CREATE FUNCTION witness_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witnessed (run, claim, entries) SELECT NEW.run, NEW.claim, NEW.entries
        FROM falaj_runs WHERE number = NEW.run AND (NEW.sequence > 0 OR worker IS NOT NULL);
        RETURN NULL;
    END $$;
    CREATE FUNCTION witness_child() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witnessed (run, child) VALUES (NEW.parent, NEW.id);
        RETURN NULL;
    END $$;
    CREATE TRIGGER spawned AFTER INSERT ON falaj_runs FOR EACH ROW
        WHEN (NEW.parent IS NOT NULL) EXECUTE FUNCTION witness_child();
    CREATE TRIGGER made AFTER INSERT ON falaj_runs FOR EACH ROW
        WHEN (NEW.worker IS NOT NULL) EXECUTE FUNCTION witness_owner();
    CREATE TRIGGER moved AFTER UPDATE ON falaj_runs FOR EACH ROW
        WHEN ((OLD.worker, OLD.claim) IS DISTINCT FROM (NEW.worker, NEW.claim))
        EXECUTE FUNCTION witness_owner();
    CREATE TRIGGER written AFTER INSERT ON falaj_journal FOR EACH ROW
        EXECUTE FUNCTION witness_write();"""
# Within a transaction, a write comes before the release that goes with it.
_TESTIMONY = """
    SELECT id, witnessed.claim, is_held, entries, child, role, transaction, at
    FROM witnessed JOIN falaj_runs ON number = run
    ORDER BY min(position) OVER (PARTITION BY run, transaction), is_held IS FALSE, position"""
_HOLDER = """
    SELECT CASE WHEN is_held THEN role END FROM witnessed JOIN falaj_runs ON number = run
    WHERE id = $1 AND is_held IS NOT NULL ORDER BY position DESC LIMIT 1"""
_LEASE_OF_HOLDER = """
    SELECT lease::text FROM falaj_workers AS lease JOIN falaj_runs AS run ON lease.id = run.worker
    WHERE run.id = $1"""


@dataclass
class Tenure:
    """One worker's time with one run."""

    run: str
    worker: str
    claim: int
    began: float
    ended: float = math.inf
    was_seized: bool = False
    """It ended otherwise than by the worker's own last write."""


@dataclass
class Write:
    run: str
    worker: str
    claim: int | None
    """None for the making of a child."""
    at: float
    entries: list
    during: Tenure | None


class Witness:
    def __init__(self, url):
        self._url = url

    async def _ask(self, method, statement, *arguments):
        connection = await asyncpg.connect(self._url)
        try:
            return await getattr(connection, method)(statement, *arguments)
        finally:
            connection.terminate()

    async def install(self):
        await self._ask("execute", _INSTALL)

    async def add_role(self, name):
        await self._ask("execute", f"DROP ROLE IF EXISTS {name}; CREATE USER {name} SUPERUSER")

    async def holder_of(self, run):
        return await self._ask("fetchval", _HOLDER, run)

    async def lease_covering(self, run):
        """The whole row as text, which names its worker's host."""
        return await self._ask("fetchval", _LEASE_OF_HOLDER, run)

    async def testimony(self):
        """Every tenure and every write, each run's in the order that they happened."""
        tenures, writes, current, last_written_in = [], [], {}, {}
        rows = await self._ask("fetch", _TESTIMONY)
        for run, claim, is_held, entries, child, role, transaction, at in rows:
            if child:
                writes.append(Write(run, role, None, at, [], current.get(run)))
                continue
            if entries is not None:
                writes.append(
                    Write(run, role, claim, at, unpack_entries(entries), current.get(run))
                )
                last_written_in[run] = transaction
                continue
            if over := current.pop(run, None):
                over.ended, over.was_seized = at, last_written_in.get(run) != transaction
            if is_held:
                current[run] = Tenure(run, role, claim, at)
                tenures.append(current[run])
        return tenures, writes
