"""The data files that a user's module reads while it is imported."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from falaj.definition.functions import is_installed

_CODE = (".py", ".pyc")

_listener: ContextVar[Callable[[Path], None] | None] = ContextVar("listener", default=None)


@contextmanager
def noting_reads(folder: str, note: Callable[[str], None]) -> Iterator[None]:
    """Just before this thread reads a data file under the folder, `note` gets its name there."""
    spellings = (folder, os.path.realpath(folder))

    def consider(file: Path) -> None:
        root = next(filter(file.is_relative_to, spellings), None)
        if root and file.suffix not in _CODE and not is_installed(file):
            note(file.relative_to(root).as_posix())

    _listen()
    with _heard_by(consider):
        yield


@contextmanager
def _heard_by(listener: Callable[[Path], None] | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (listener := _listener.get()):
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_TRUNC):
            # The listener opens the file too, and a fault is for the module's own call to raise.
            with _heard_by(None), suppress(OSError, ValueError):
                listener(Path(os.path.abspath(os.fsdecode(path))))
