"""The data files that a user's module reads while it is imported."""

import builtins
import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from falaj.definition.functions import is_installed

_CODE = (".py", ".pyc")

_listener: ContextVar[Callable[[Path], None] | None] = ContextVar("listener", default=None)
_true_open: Callable[..., Any] = open
_replacing, _importers = threading.Lock(), 0


@contextmanager
def noting_reads(folder: str, note: Callable[[str], None]) -> Iterator[None]:
    """Just before this thread reads a data file under the folder, `note` gets its name there."""
    spellings = (folder, os.path.realpath(folder))

    def consider(file: Path) -> None:
        root = next(filter(file.is_relative_to, spellings), None)
        if root and file.suffix not in _CODE and not is_installed(file):
            note(file.relative_to(root).as_posix())

    with _open_replaced(), _heard_by(consider):
        yield


@contextmanager
def _heard_by(listener: Callable[[Path], None] | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _Open:
    """Like the built-in, and unlike a function, it is not bound when a class keeps it."""

    def __call__(self, file: Any, mode: str = "r", *more: Any, **named: Any) -> Any:
        if (
            (listener := _listener.get())
            and "r" in mode
            and isinstance(file, str | bytes | os.PathLike)
        ):
            # The listener opens the file too, and a fault is for the module's own call to raise.
            with _heard_by(None), suppress(OSError, ValueError):
                listener(Path(os.path.abspath(os.fsdecode(file))))
        return _true_open(file, mode, *more, **named)


noted_open = _Open()


@contextmanager
def _open_replaced() -> Iterator[None]:
    """An audit hook could never be removed, and would make `deepcopy` take twice as long."""
    global _importers
    with _replacing:
        _swap(_true_open, noted_open)
        _importers += 1
    try:
        yield
    finally:
        with _replacing:
            _importers -= 1
            if not _importers:
                _swap(noted_open, _true_open)


def _swap(old: object, new: object) -> None:
    """Someone else's stand-in, such as a test's, is left alone."""
    for names in (vars(builtins), vars(io)):
        if names["open"] is old:
            names["open"] = new
