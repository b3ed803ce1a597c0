"""Sends what a step prints to its log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from typing import Any, TextIO, cast

MAX_PENDING = 65_536


class Printed:
    """Gathers one attempt's writes into lines."""

    __slots__ = ("_log", "_pending")

    def __init__(self, log: Callable[[str, str], None]) -> None:
        self._log = log
        self._pending: dict[str, str] = {}

    def write(self, stream: str, text: str) -> None:
        *lines, rest = (self._pending.pop(stream, "") + text).split("\n")
        for line in lines:
            self._log(stream, line)
        if len(rest) > MAX_PENDING:
            self._log(stream, rest)
        elif rest:
            self._pending[stream] = rest

    def flush(self) -> None:
        while self._pending:
            self._log(*self._pending.popitem())


printing_to: ContextVar[Printed | None] = ContextVar("printing_to", default=None)


class _Diverted:
    def __init__(self, name: str, stream: TextIO) -> None:
        self._name, self._stream = name, stream

    def write(self, text: str) -> int:
        printed = printing_to.get()
        if printed is None:
            return self._stream.write(text)
        printed.write(self._name, text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def capture_prints() -> Iterator[None]:
    """Only for a process that Falaj owns: it replaces `sys.stdout` and `sys.stderr`."""
    with (
        redirect_stdout(cast(TextIO, _Diverted("stdout", sys.stdout))),
        redirect_stderr(cast(TextIO, _Diverted("stderr", sys.stderr))),
    ):
        yield
