"""Writing one run to an archive, without anything private."""

import asyncio
import os
from pathlib import Path

from msgspec import msgpack

from falaj.contract.archives import Exported
from falaj.contract.errors import StorageError
from falaj.definition.version import Origin, new_version
from falaj.engine.archive_file import BLOBS, DOCUMENT, JOURNAL, LOGS, write_archive
from falaj.engine.archive_values import map_values, public_form
from falaj.engine.backend import Backend
from falaj.machine.entries import Entry, pack_entries
from falaj.storage.blobs import LocalBlobs
from falaj.values.stored import Stored
from falaj.worker.loading import Loaded, unpack_logs


async def export_run(backend: Backend, loaded: Loaded, file: str | os.PathLike[str]) -> Exported:
    entries, logs = await backend.loader.entries(loaded.row), await backend.store.logs(loaded.row)
    return await asyncio.to_thread(_write, loaded, entries, logs, backend.blobs, Path(file))


def _write(
    loaded: Loaded, entries: list[Entry], logs: list[bytes], blobs: LocalBlobs, path: Path
) -> Exported:
    id, version = loaded.row.id, loaded.version
    files: dict[str, Path] = {}
    private: list[Stored] = []

    def include(stored: Stored) -> Stored:
        public = public_form(stored)
        files.update((BLOBS + key, blobs.path(key)) for key in public.blobs)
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
        size = write_archive(path, id, {**parts, **files})
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
    return Exported(id, str(path), size, len(private))
