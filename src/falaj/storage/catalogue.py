"""Published pipelines. A version never changes; publishing makes another one current."""

from datetime import UTC, datetime
from typing import Any

from falaj.contract.results import Published
from falaj.definition.version import Version
from falaj.storage.database import Connection
from falaj.storage.store import Store, keep_version

_HERE = """
    SELECT name, number, label, hash, published_at, version FROM falaj_published AS p
    WHERE workspace = $1 AND environment = $2"""
_CURRENT = f"{_HERE} AND name = $3 ORDER BY number DESC LIMIT 1"
_ALL_CURRENT = f"""{_HERE} AND NOT EXISTS (
    SELECT 1 FROM falaj_published AS later WHERE later.number > p.number
    AND (later.workspace, later.environment, later.name) = (p.workspace, p.environment, p.name))
    ORDER BY name"""
_ADD = """
    INSERT INTO falaj_published
        (workspace, environment, name, number, label, hash, published_at, version)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"""


def _published(row: Any) -> Published:
    return Published(row[0], row[1], row[2], row[3], datetime.fromtimestamp(row[4], UTC))


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def publish(
        self, workspace: str, environment: str, version: Version, now: float
    ) -> Published:
        """Publishing what is current already changes nothing."""
        graph = version.graph

        async def work(connection: Connection) -> Published:
            await connection.lock(f"publish {(workspace, environment, graph.name)}")
            current = await connection.rows(_CURRENT, workspace, environment, graph.name)
            if current and current[0][5] == version.key:
                return _published(current[0])
            await keep_version(connection, version.key, version.stored)
            row = (
                graph.name,
                current[0][1] + 1 if current else 1,
                graph.label,
                version.hash,
                now,
                version.key,
            )
            await connection.rows(_ADD, workspace, environment, *row)
            return _published(row)

        return await self._store.database.write(work)

    async def current_key(self, workspace: str, environment: str, name: str) -> str | None:
        rows = await self._store.rows(_CURRENT, workspace, environment, name)
        return rows[0][5] if rows else None

    async def all_current(self, workspace: str, environment: str) -> list[Published]:
        return [
            _published(row) for row in await self._store.rows(_ALL_CURRENT, workspace, environment)
        ]
