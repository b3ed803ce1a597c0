"""What readers with `only_new` have delivered, as digests of ids, and where they left off."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

from falaj.storage.database import Connection, Database
from falaj.storage.queries import UNFINISHED_KIN

_KNOWN = "SELECT digest, holder FROM falaj_delivered WHERE digest = ANY($1)"
_ADD = """
    INSERT INTO falaj_delivered (digest, holder)
    SELECT value, CAST($2 AS BIGINT) FROM unnest($1::text[]) AS value WHERE TRUE ORDER BY value
    ON CONFLICT (digest) DO UPDATE SET holder = excluded.holder
    WHERE falaj_delivered.holder IS NOT NULL"""
_CURSOR = "SELECT sealed FROM falaj_cursors WHERE digest = $1"
_MOVE = """
    INSERT INTO falaj_cursors (digest, sealed) VALUES ($1, $2)
    ON CONFLICT (digest) DO UPDATE SET sealed = excluded.sealed"""


def delivery_digest(reader: Sequence[str], id: str) -> str:
    return blake2b(ascii((*reader, id)).encode(), digest_size=16).hexdigest()


async def delivered_among(database: Database, digests: list[str]) -> dict[str, int | None]:
    """Each with the run that holds it, or None if it has been handled for good.

    A hold lasts while that run, or any that it shares results with through reruns, is unfinished.
    """

    async def look(connection: Connection) -> dict[str, int | None]:
        rows = await connection.rows(_KNOWN, digests)
        holders = {holder for _, holder in rows if holder}
        gone = {run for run in holders if not await connection.rows(UNFINISHED_KIN, run)}
        return {digest: holder for digest, holder in rows if holder not in gone}

    return await database.read(look)


async def note_delivered(connection: Connection, digests: set[str], holder: int | None) -> None:
    await connection.rows(_ADD, list(digests), holder)


async def cursor_of(database: Database, digest: str) -> str | None:
    rows = await database.read(lambda c: c.rows(_CURSOR, digest))
    return rows[0][0] if rows else None


async def move_cursors(connection: Connection, cursors: Mapping[str, str]) -> None:
    for digest in sorted(cursors):  # In one order, so that two commits cannot deadlock.
        await connection.rows(_MOVE, digest, cursors[digest])
