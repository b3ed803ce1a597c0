"""From what a step gave to a Polars frame, for every step that takes a table."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from falaj.contract.errors import PermanentError
from falaj.values.file import File
from falaj.values.numbers import DECIMAL_DIGITS
from falaj.values.table import WINDOW_ROWS, Table, as_lazy, is_rows

SMALL_FILE_BYTES = 1 << 20
"""A reader gives the table of such a file as a frame, which later steps then find in memory."""


def is_table(value: object) -> bool:
    return isinstance(value, Table) or is_rows(value)


def frame_of(value: Any, source: str) -> pl.LazyFrame:
    """`source` names the value in messages, as in "The output of 'orders'"."""
    if not is_table(value):
        raise not_a_table(value, source)
    try:
        frame = as_lazy(value)
    except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError) as error:
        raise PermanentError(
            f"{source} is a list whose rows do not make a table: {first_line(error)}. "
            "Give each key one type of value."
        ) from None
    if not isinstance(value, Table):
        for name, dtype in frame.collect_schema().items():
            if dtype == pl.Object:
                raise PermanentError(
                    f"{source} has values under {name!r} that a table cannot hold. "
                    "Convert them to text, numbers or dates."
                )
    return frame


def held_if_small(frame: pl.LazyFrame, most_rows: int) -> pl.LazyFrame | pl.DataFrame:
    """For a few rows, starting a stream takes longer than the work."""
    return frame.collect(engine="in-memory") if most_rows <= WINDOW_ROWS else frame


def not_a_table(value: Any, source: str) -> PermanentError:
    fix = "Read it first, with a step such as csv.read." if isinstance(value, File) else ""
    return PermanentError(
        f"{source} is {_describe(value)}, not a table or a list of mappings. {fix}".rstrip()
    )


def _describe(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list of other values"
    return "text" if isinstance(value, str) else f"a value of type {type(value).__name__}"


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def columns_of(frame: pl.LazyFrame) -> dict[str, pl.Expr]:
    """Each column by position, because `pl.col` reads a name such as `*` or `^a$` as a pattern."""
    return {name: pl.nth(index) for index, name in enumerate(frame.collect_schema())}


def distinct_columns(names: list[str]) -> list[str]:
    """Number repeated names as DuckDB does, which ignores case."""
    written = {name.lower() for name in names}
    chosen: dict[str, str] = {}
    for name in names:
        candidate, number = name, 0
        while candidate.lower() in chosen or (number and candidate.lower() in written):
            number += 1
            candidate = f"{name}_{number}"
        chosen[candidate.lower()] = candidate
    return list(chosen.values())


def portable(dtype: Any) -> Any:
    """The type with 128-bit integers as decimals: only Polars reads its Parquet form of them."""
    if dtype in (pl.Int128, pl.UInt128):
        return pl.Decimal(DECIMAL_DIGITS, 0)
    if isinstance(dtype, pl.List):
        return pl.List(portable(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: portable(field.dtype) for field in dtype.fields})
    return dtype
