"""Reading a run back from the store."""

import asyncio

import msgspec

from falaj.contract.errors import NotFoundError
from falaj.definition.version import Version, load_version
from falaj.machine.entries import Entry, unpack_entries
from falaj.machine.fold import replay
from falaj.machine.state import RunState
from falaj.storage import queries
from falaj.storage.catalogue import Catalogue
from falaj.storage.rows import RunRow
from falaj.storage.store import Store
from falaj.values.bulk import collector_paused
from falaj.values.recently import remember

MAX_VERSIONS = 256

LogRow = tuple[float, str, int, str, str]
"""Time, step, attempt, level and text."""

unpack_logs = msgspec.msgpack.Decoder(list[LogRow]).decode


class Loaded(msgspec.Struct, eq=False, weakref=True):
    row: RunRow
    version: Version
    state: RunState


@collector_paused()
def replayed(row: RunRow, version: Version, entries: list[Entry]) -> Loaded:
    return Loaded(row, version, replay(row.id, version.graph, entries))


class Loader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions: dict[str, Version] = {}

    def remember(self, version: Version) -> None:
        remember(self._versions, version.key, version, MAX_VERSIONS)

    def forget(self, key: str) -> None:
        self._versions.pop(key, None)

    async def version(self, row: RunRow) -> Version:
        return await self.version_by_key(row.version)

    async def published(
        self, catalogue: Catalogue, workspace: str, environment: str, name: str
    ) -> Version:
        return await self.version_by_key(
            (await catalogue.require((workspace, environment), name)).key
        )

    async def version_by_key(self, key: str) -> Version:
        version = self._versions.get(key)
        if version is None:
            version = await asyncio.to_thread(load_version, await self._store.version(key))
        self.remember(version)
        return version

    async def entries(self, row: RunRow, after: int = -1) -> list[Entry]:
        packs = await self._store.entries(row, after)
        with collector_paused():
            return [entry for packed in packs for entry in unpack_entries(packed)]

    async def journal(self, row: RunRow) -> list[Entry]:
        entries = [] if row.pruned else await self.entries(row)
        if not entries:
            raise NotFoundError(f"Run {row.id} has been pruned.")
        return entries

    async def load(self, row: RunRow) -> Loaded:
        entries = await self.journal(row)
        return replayed(row, await self.version(row), entries)

    async def family(self, member: int) -> dict[int, int]:
        """The first run behind it, that one's reruns, theirs, and so on, each with its sequence."""
        return {row[0]: row[1] for row in await self._store.rows(queries.RERUN_FAMILY, member)}

    async def load_number(self, number: int) -> Loaded:
        row = await self._store.run(number)
        if row is None:
            raise NotFoundError("The run has been pruned.")
        return await self.load(row)
