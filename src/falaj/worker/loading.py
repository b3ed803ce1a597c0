"""Reading a run back from the store."""

import asyncio
from dataclasses import dataclass

import msgspec

from falaj.definition.version import Version, load_version
from falaj.machine.entries import Entry, stored_values, unpack_entries
from falaj.machine.fold import replay
from falaj.machine.state import RunState
from falaj.storage.rows import RunRow
from falaj.storage.store import Store

MAX_VERSIONS = 64

LogRow = tuple[float, str, int, str, str]
"""Time, step, attempt, level and text."""

unpack_logs = msgspec.msgpack.Decoder(list[LogRow]).decode


@dataclass(slots=True)
class Loaded:
    row: RunRow
    version: Version
    state: RunState
    schemas: dict[str, bytes]
    blobs: set[str]
    """The keys that its journal refers to."""


class Loader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions: dict[str, Version] = {}

    def remember(self, version: Version) -> None:
        self._versions.pop(version.key, None)
        self._versions[version.key] = version
        if len(self._versions) > MAX_VERSIONS:
            del self._versions[next(iter(self._versions))]

    async def version(self, row: RunRow) -> Version:
        version = self._versions.get(row.version)
        if version is None:
            version = await asyncio.to_thread(load_version, await self._store.version(row.version))
        self.remember(version)
        return version

    async def entries(self, row: RunRow, after: int = -1) -> list[Entry]:
        packs = await self._store.entries(row, after)
        return [entry for packed in packs for entry in unpack_entries(packed)]

    async def load(self, row: RunRow) -> Loaded:
        version, entries = await self.version(row), await self.entries(row)
        values = [value for entry in entries for value in stored_values(entry)]
        schemas = await self._store.schemas({value.schema for value in values})
        blobs = {key for value in values for key in (value.blob, *value.attached) if key}
        return Loaded(row, version, replay(row.id, version.graph, entries), schemas, blobs)
