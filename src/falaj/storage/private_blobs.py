"""A run's blobs when some of its values may not lie on disk in the clear."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from falaj.storage.blobs import SEALED, TEMPORARY, LocalBlobs, new_key
from falaj.storage.cipher import Cipher

_FOLDER_PREFIX = f"falaj-private-{os.getuid()}-"


def new_private_folder() -> Path:
    """Outside the store, for this user alone. Those of dead processes are removed on the way."""
    import psutil

    for old in Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*"):
        pid = old.name.removeprefix(_FOLDER_PREFIX).partition("-")[0]
        if pid.isdigit() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(old, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{_FOLDER_PREFIX}{os.getpid()}-"))


class PrivateBlobs:
    """Reads every kind of key, and creates blobs in a private folder, outside the store."""

    def __init__(
        self, store: LocalBlobs, cipher: Cipher | None, folder: Path | None = None
    ) -> None:
        self.store, self.cipher, self._folder = store, cipher, folder
        self._remove: Callable[[], object] | None = None

    @property
    def folder(self) -> Path:
        if self._folder is None:
            self._folder = new_private_folder()
            self._remove = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder

    def create(self, prefix: str, suffix: str, write: Callable[[Path], object]) -> str:
        key = new_key(TEMPORARY, suffix)
        write(self.path(key))
        return key

    def holds(self, key: str) -> bool:
        return True

    def path(self, key: str) -> Path:
        stored = self.store.path(key)
        if self.store.holds(key):
            return stored
        plain = self.folder / stored.name.removesuffix(SEALED)
        if key.endswith(SEALED) and not plain.exists():
            assert self.cipher is not None  # A child process is only given what is already open.
            draft = self.folder / os.urandom(8).hex()
            self.cipher.open_file(stored, draft)
            draft.rename(plain)
        return plain

    def scratch(self, prefix: str, name: str) -> Path:
        return self.folder / f"scratch-{name}"

    def close(self) -> None:
        if self._remove:
            self._remove()


class SealingBlobs:
    """Creates encrypted blobs in the store."""

    def __init__(self, private: PrivateBlobs, cipher: Cipher) -> None:
        self._private, self._cipher = private, cipher
        self.path = private.path

    def create(self, prefix: str, suffix: str, write: Callable[[Path], object]) -> str:
        plain = self.path(self._private.create(prefix, suffix, write))
        key = self._private.store.create(
            prefix,
            f"{plain.suffix or '.blob'}{SEALED}",
            lambda to: self._cipher.seal_file(plain, to),
        )
        plain.rename(plain.with_name(Path(key).name.removesuffix(SEALED)))
        return key

    def holds(self, key: str) -> bool:
        return not key.startswith(f"{TEMPORARY}/")
