"""A stored table, and the ways to read one without loading all of it."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from falaj.values.location import Location, scan_table
from falaj.values.numbers import DECIMAL_DIGITS, EXACT_IN_FLOAT

if TYPE_CHECKING:
    import polars as pl

WINDOW_ROWS = 16_384

_GROUP_ROWS = 2 * WINDOW_ROWS
"""A group of this size is encoded within the processor's cache."""


Row = dict[str, Any]


class Table:
    """A Parquet file in the blob store. It reads as a list of rows, or by column name."""

    __slots__ = ("_held", "_window", "columns", "key", "location", "rows")

    def __init__(
        self,
        key: str,
        location: Location,
        rows: int,
        columns: dict[str, str],
        held: Mapping[str, pl.DataFrame] | None = None,
    ) -> None:
        self.key = key
        self.location = location
        self.rows = rows
        self.columns = columns
        """Each column's name and Polars type."""
        self._held = {} if held is None else held
        self._window: tuple[int, pl.DataFrame] | None = None

    @property
    def path(self) -> Path:
        """A local file. From a cloud store it is downloaded, which `lazy` does not need."""
        return Path(self.location)

    def lazy(self) -> pl.LazyFrame:
        frame = self._held.get(self.key)
        return scan_table(self.location) if frame is None else frame.lazy()

    def frame(self) -> pl.DataFrame:
        frame = self._held.get(self.key)
        return self.lazy().collect() if frame is None else frame.clone()

    def head(self, rows: int) -> pl.DataFrame:
        if isinstance(self.location, Path) or self.key in self._held:
            return self.lazy().head(rows).collect()
        return self.location.head(rows)

    def windows(self) -> Iterator[pl.DataFrame]:
        return map(self._window_at, range(0, self.rows, WINDOW_ROWS))

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator[Row]:
        for window in self.windows():
            yield from window.iter_rows(named=True)

    def __getitem__(self, at: int | slice | str) -> Any:
        if isinstance(at, str):
            if at not in self.columns:
                raise KeyError(at)
            return self.lazy().select(_exactly(at)).collect().to_series().to_list()
        if isinstance(at, slice):
            return [self[index] for index in range(self.rows)[at]]
        index = range(self.rows)[at]
        offset = index % WINDOW_ROWS
        return self._window_at(index - offset).row(offset, named=True)

    def __repr__(self) -> str:
        return f"<table of {self.rows:,} rows: {', '.join(self.columns)}>"

    def _window_at(self, start: int) -> pl.DataFrame:
        window = self._window
        if window is None or window[0] != start:
            window = self._window = (start, self.lazy().slice(start, WINDOW_ROWS).collect())
        return window[1]


@dataclass(frozen=True, slots=True)
class Sunk:
    rows: int


def sink_table(frame: pl.LazyFrame, path: Path) -> Sunk:
    """Stream a frame into a stored table's file. The count saves `store_table` a query."""
    files: list[Any] = []
    frame.sink_parquet(
        path,
        compression="lz4",
        row_group_size=_GROUP_ROWS,
        sinked_paths_callback=lambda done: files.extend(done.paths),
    )
    return Sunk(sum(file.num_rows for file in files))


def _exactly(name: str) -> pl.Expr:
    """Select one column, where `pl.col` would read `*` or `^a$` as a pattern."""
    import re

    import polars as pl

    return pl.selectors.matches(rf"\A{re.escape(name)}\z")


def is_frame(value: object) -> bool:
    """Whether it is a Polars frame, without importing Polars to find out."""
    polars = sys.modules.get("polars")
    # Another thread may be halfway through importing it.
    kinds = tuple(getattr(polars, name, ()) for name in ("DataFrame", "LazyFrame"))
    return isinstance(value, kinds)


def is_rows(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(row, Mapping) for row in value)


def as_lazy(value: Table | Sequence[Mapping[str, Any]]) -> pl.LazyFrame:
    """A stored table or a list of mappings, as a frame."""
    import polars as pl

    from falaj.values.record_columns import column_of

    if isinstance(value, Table):
        return value.lazy()
    exact = {}
    for name in dict.fromkeys(chain.from_iterable(value)):
        values = [row.get(name) for row in value]
        if _needs_exact_numbers(name, values):
            exact[name] = column_of(name, values)
    rows = [{**row, **dict.fromkeys(row.keys() & exact)} for row in value] if exact else list(value)
    # Every row counts towards a column's type, or a late value could be changed to fit.
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return (frame.with_columns(exact.values()) if exact else frame).lazy()


def _needs_exact_numbers(column: str, values: list[Any]) -> bool:
    """Whether Polars would round a decimal. Refuses the likes of 1 and "x", which it makes text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {list, tuple}:
        return _needs_exact_numbers(column, [item for part in values for item in part or ()])
    if kinds == {dict}:
        needs = [
            _needs_exact_numbers(f"{column}.{key}", [part.get(key) for part in values if part])
            for key in {key for part in values for key in part or ()}
        ]
        return any(needs)
    if Decimal in kinds and kinds <= {int, float, Decimal}:
        sizes = (abs(value.adjusted()) for value in values if type(value) is Decimal)
        return float in kinds or max(sizes) >= DECIMAL_DIGITS
    is_exact = (type(value) is not int or abs(value) <= EXACT_IN_FLOAT for value in values)
    if len(kinds) > 1 and not (kinds == {int, float} and all(is_exact)):
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"the column {column!r} mixes {names}")
    return False
