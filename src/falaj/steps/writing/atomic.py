"""Replacing a file so that a reader, or a crash, sees the old content or the new."""

import errno
import fcntl
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from itertools import count, takewhile
from pathlib import Path
from typing import BinaryIO


def replace_file(target: Path, write: Callable[[BinaryIO], object]) -> int:
    """Have `write` fill a draft beside the target, put it in place, and return its size."""
    mode = _mode_to_keep(target)
    _make_folder(target.parent)
    paths = (_draft_path(target, slot) for slot in count())
    path, draft = next((path, draft) for path in paths if (draft := _claim(path)))
    with draft:
        try:
            draft.truncate(0)
            if mode is not None:
                os.fchmod(draft.fileno(), mode)
            write(draft)
            draft.flush()
            os.fsync(draft.fileno())
            size = os.fstat(draft.fileno()).st_size
            os.replace(path, target)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
    _remove_abandoned(paths)
    _sync_folder(target.parent)
    return size


def _mode_to_keep(target: Path) -> int | None:
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise IsADirectoryError(errno.EISDIR, "It is a folder or a device, not a file")
    # A rename would get past the file's own protection.
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only")
    return stat.S_IMODE(mode)


def _draft_path(target: Path, slot: int) -> Path:
    """A known name, so that the next write finds a killed one's draft without listing a folder."""
    digest = blake2b(os.fsencode(target.name), digest_size=8).hexdigest()
    return target.with_name(f".falaj-{digest}-{slot}.tmp")


def _claim(path: Path) -> BinaryIO | None:
    """Open and lock a draft, unless a live writer has it. A lock dies with its process."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have renamed it between our open and our lock.
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return os.fdopen(os.dup(descriptor), "wb")
        return None
    finally:
        os.close(descriptor)


def _remove_abandoned(later_drafts: Iterable[Path]) -> None:
    for path in takewhile(Path.exists, later_drafts):
        with suppress(OSError):  # The target is written, so litter is no reason to fail.
            if draft := _claim(path):
                with draft:
                    path.unlink()


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
