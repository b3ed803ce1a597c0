"""Writing one run to an archive, without anything private."""

import asyncio
import os
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from falaj.contract.archives import Exported
from falaj.contract.errors import StorageError
from falaj.definition.version import Origin, new_version
from falaj.engine.archive_file import BLOBS, DOCUMENT, JOURNAL, LOGS, write_archive
from falaj.engine.archive_values import map_values, public_form
from falaj.engine.backend import Backend
from falaj.machine.entries import Begun, Entry, Options, pack_entries
from falaj.machine.state import Node
from falaj.storage.blobs import BlobStore
from falaj.values.location import Location
from falaj.values.stored import Stored
from falaj.worker.kin import Kin
from falaj.worker.loading import Loaded, unpack_logs
from falaj.worker.reuse import may_have_happened


async def export_run(backend: Backend, loaded: Loaded, file: str | os.PathLike[str]) -> Exported:
    entries, logs = await backend.loader.entries(loaded.row), await backend.store.logs(loaded.row)
    if lost := await _relative_that_went_further(backend, loaded):
        entries = [_with_lost(entry, lost) for entry in entries]
    return await asyncio.to_thread(_write, loaded, entries, logs, backend.blobs, Path(file))


async def _relative_that_went_further(backend: Backend, loaded: Loaded) -> str | None:
    """A run before it, or another rerun, with an effect that the archive would not tell of."""
    for other in await Kin(loaded.row, backend.loader).runs():
        for node in other.state.nodes.values():
            own = loaded.state.nodes.get(node.path)
            # Items may have moved, so one that was done again is taken for another.
            is_same = own and (node.scope.owner is None or (own.result and own.result.reused))
            if _had_effect(node) and not (own and is_same and _had_effect(own)):
                return other.row.id
    return None


def _had_effect(node: Node) -> bool:
    has_child = node.extras is not None and node.extras.child is not None
    return has_child or (node.step.effect == "once" and may_have_happened(node))


def _with_lost(entry: Entry, id: str) -> Entry:
    if isinstance(entry, Begun):
        return replace(entry, options=replace(entry.options or Options(), lost=id))
    return entry


def _write(
    loaded: Loaded, entries: list[Entry], logs: list[bytes], blobs: BlobStore, path: Path
) -> Exported:
    id, version = loaded.row.id, loaded.version
    files: dict[str, Location] = {}
    private: list[Stored] = []

    def include(stored: Stored) -> Stored:
        public = public_form(stored)
        files.update((BLOBS + key, blobs.locate(key)) for key in public.blobs)
        if stored.guard:
            private.append(stored)
        return public

    parts = {
        DOCUMENT: new_version(version.graph, version.document, Origin(""), {}).stored,
        JOURNAL: pack_entries(map_values(entries, include)),
        LOGS: msgpack.encode([line for packed in logs for line in unpack_logs(packed)]),
    }
    if missing := next((file for file in files.values() if not file.exists()), None):
        raise StorageError(
            f"The stored output {missing} is missing. Compute it again with `falaj rerun {id}`, "
            "and export that run."
        )
    try:
        size = write_archive(path, id, {**parts, **{name: Path(at) for name, at in files.items()}})
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
    return Exported(id, str(path), size, len(private))
