"""Large values, tables and files in a local folder, with one subfolder for each run."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from falaj.contract.errors import StorageError
from falaj.values.stored import Blobs

TEMPORARY = "temporary"
"""The prefix of a blob that is not in the store, because it may hold something private."""
SEALED = "_sealed"
"""The ending of an encrypted blob's key."""

_KEY = re.compile(rf"\w+/\w+(\.\w{{1,16}}({SEALED})?)?", re.ASCII)


def new_key(prefix: str, suffix: str) -> str:
    key = f"{prefix}/{os.urandom(8).hex()}"
    return key + suffix if _KEY.fullmatch(key + suffix) else key


class LocalBlobs:
    def __init__(self, root: Path) -> None:
        self.root = root

    def create(self, prefix: str, suffix: str, write: Callable[[Path], object]) -> str:
        key = new_key(prefix, suffix)
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        # Nothing refers to the key until this returns, so the file needs no temporary name.
        try:
            write(path)
            path.chmod(0o444)
            sync(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        # Any of these may be new, and syncing a folder that has not changed costs next to nothing.
        for folder in path.parents[:3]:
            sync(folder)
        return key

    def holds(self, key: str) -> bool:
        return not (key.startswith(f"{TEMPORARY}/") or key.endswith(SEALED))

    def path(self, key: str) -> Path:
        if not _KEY.fullmatch(key):
            raise StorageError(f"{key!r} is not the key of a stored output.")
        return self.root / key

    def scratch(self, prefix: str, name: str) -> Path:
        return self.root / prefix / f"scratch-{name}"

    def remove(self, prefix: str) -> int:
        """Returns how many bytes that freed."""
        size = 0
        with suppress(FileNotFoundError):  # It has no blobs, or another worker is removing them.
            size = sum(entry.stat().st_size for entry in os.scandir(self.root / prefix))
        shutil.rmtree(self.root / prefix, ignore_errors=True)
        return size

    def sweep(self, prefix: str, keep: Collection[str]) -> None:
        """Remove what attempts that never finished left under a run's prefix."""
        for path in (self.root / prefix).glob("*"):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif f"{prefix}/{path.name}" not in keep:
                path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class OwnBlobs:
    """Has a value take its own copy of any blob from another run, which may be pruned first."""

    def __init__(self, blobs: Blobs, prefix: str) -> None:
        self._blobs, self._prefix = blobs, prefix
        self.create, self.path = blobs.create, blobs.path

    def holds(self, key: str) -> bool:
        return key.startswith(f"{self._prefix}/") and self._blobs.holds(key)
