"""Tables that a step has just returned, kept in memory for the steps that follow it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

BUDGET_BYTES = 256 * 2**20


class HeldFrames:
    def __init__(self) -> None:
        self.frames: dict[str, pl.DataFrame] = {}
        self._sizes: dict[str, int] = {}
        self._total = 0

    def hold(self, frames: Mapping[str, pl.DataFrame]) -> None:
        for key, frame in frames.items():
            size = int(frame.estimated_size()) + 4096
            if size <= BUDGET_BYTES:
                self.frames[key], self._sizes[key] = frame, size
                self._total += size
        while self._total > BUDGET_BYTES:
            self.drop([next(iter(self.frames))])

    def drop(self, keys: Iterable[str]) -> None:
        for key in keys:
            if self.frames.pop(key, None) is not None:
                self._total -= self._sizes.pop(key)
