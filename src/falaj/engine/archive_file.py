"""An archive on disk: an uncompressed ZIP file, with a manifest of its parts' checksums.

Nothing is compressed, so reading one never takes more room than the file itself.
"""

import hashlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from zipfile import ZIP_STORED, BadZipFile, ZipFile

import msgspec

from falaj.contract.errors import InputError, RefusedError
from falaj.steps.writing.atomic import replace_file

FORMAT = 1
MANIFEST = "falaj.json"
DOCUMENT, JOURNAL, LOGS, BLOBS = "document", "journal", "logs", "blobs/"

MAX_PARTS = 1_000_000
MAX_IN_MEMORY = 2**30
"""For the manifest, the document, the journal, the logs and each value that is no table or file."""


class Damaged(ValueError):
    """Its message completes "The archive cannot be imported: …"."""


class _Format(msgspec.Struct):
    format: int


class Manifest(_Format):
    run: str
    checksums: dict[str, str]
    """Each part's SHA-256."""


def _copy(source: IO[bytes], target: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(2**20):
        digest.update(chunk)
        target.write(chunk)
    return digest.hexdigest()


def write_archive(path: Path, run_id: str, parts: Mapping[str, bytes | Path]) -> int:
    """The file appears whole or not at all, and only its owner may read it. Returns its size."""
    in_memory = (part for part in parts.values() if isinstance(part, bytes))
    if len(parts) >= MAX_PARTS or max(map(len, in_memory)) > MAX_IN_MEMORY:
        raise RefusedError(
            f"Run {run_id} is too large for an archive, which holds {MAX_PARTS:,} stored outputs "
            f"and {MAX_IN_MEMORY:,} bytes each of journal and logs."
        )
    if path.exists() and not _is_archive(path):
        raise RefusedError(f"{path} exists, and is not an earlier export. Choose another name.")

    def write(file: IO[bytes]) -> None:
        os.fchmod(file.fileno(), 0o600)
        with ZipFile(file, "w") as archive:
            checksums = {}
            for name, part in parts.items():
                with (
                    io.BytesIO(part) if isinstance(part, bytes) else part.open("rb") as source,
                    archive.open(name, "w", force_zip64=True) as target,
                ):
                    checksums[name] = _copy(source, target)
            archive.writestr(MANIFEST, msgspec.json.encode(Manifest(FORMAT, run_id, checksums)))

    return replace_file(path, write)


def _is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except BadZipFile:
        return False


class Archive:
    """A part's name is only ever looked up. It never becomes a path."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._zip = ZipFile(file)
        except BadZipFile:
            raise Damaged("it is cut short, or was not made by `falaj export`") from None
        parts = self._zip.infolist()
        self._sizes = {part.filename: part.file_size for part in parts}
        if len(parts) > MAX_PARTS:
            raise Damaged(f"it has {len(parts):,} parts, and the limit is {MAX_PARTS:,}")
        if any(part.compress_type != ZIP_STORED for part in parts):
            raise Damaged("it has compressed parts, which `falaj export` never writes")
        if sum(part.file_size for part in parts) > os.fstat(file.fileno()).st_size:
            raise Damaged("its parts claim to be larger than the file")
        self._require(MANIFEST, MAX_IN_MEMORY)
        text = self._zip.read(MANIFEST)
        if (found := msgspec.json.decode(text, type=_Format).format) > FORMAT:
            raise InputError(
                f"The archive was written by a newer Falaj (format {found}; this one reads up to "
                f"{FORMAT}). Upgrade Falaj. Nothing was changed."
            )
        self.manifest = msgspec.json.decode(text, type=Manifest)

    def _require(self, name: str, limit: int | None = None) -> None:
        if name not in self._sizes:
            raise Damaged(f"it lacks the part {name!r}")
        if limit and self._sizes[name] > limit:
            raise Damaged(f"its part {name!r} is over the limit of {limit:,} bytes")

    def copy(self, name: str, target: IO[bytes]) -> None:
        self._require(name)
        with self._zip.open(name) as source:
            if _copy(source, target) != self.manifest.checksums.get(name):
                raise Damaged(f"its part {name!r} does not match its checksum")

    def read(self, name: str) -> bytes:
        self._require(name, MAX_IN_MEMORY)
        self.copy(name, content := io.BytesIO())
        return content.getvalue()
