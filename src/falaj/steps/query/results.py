"""From a DuckDB result to a stored table, with no value changed on the way."""

import shutil
from typing import Any

import polars as pl
from duckdb import DuckDBPyRelation

from falaj.contract.context import Context
from falaj.steps.query.sources import NO_COLUMNS, literal, quoted
from falaj.steps.tables.frames import columns_of, distinct_columns
from falaj.values.numbers import DECIMAL_DIGITS
from falaj.values.table import Table

# In Parquet, DuckDB writes the first two as floats and the rest in forms that Polars misreads.
_HUGE = ("hugeint", "uhugeint")
_AS_TEXT = ("uuid", "interval", "variant", "union", "time with time zone", "geometry")
_ZONED = "timestamp with time zone"
_UNTYPED = "null"
_MAY_BE_INFINITE = ("date", "timestamp", _ZONED)


def store_result(result: DuckDBPyRelation, zone: str, ctx: Context) -> Table | pl.LazyFrame:
    names = distinct_columns(result.columns)
    types = dict(zip(names, result.types, strict=True))
    exact = result.project(
        ", ".join(
            f"{_storable(f'#{position}', name, dtype)} as {quoted(name)}"
            for position, (name, dtype) in enumerate(types.items(), start=1)
        )
    )

    # The query may touch no file outside the scratch folder, which is on the blob store's disk.
    path = ctx.scratch() / "result.parquet"
    exact.write_parquet(str(path), compression="lz4", use_tmp_file=False)
    unfinished = {*_HUGE, "interval", _UNTYPED, *([] if zone == "UTC" else [_ZONED])}
    if NO_COLUMNS not in types and not any(dtype.id in unfinished for dtype in types.values()):
        return ctx.store_table(lambda stored: shutil.move(path, stored))
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return frame.select(
        _finished(frame, values, types[name].id, zone)
        for name, values in columns_of(frame).items()
        if name != NO_COLUMNS
    )


def _storable(column: str, name: str, dtype: Any) -> str:
    if dtype.id == "interval":
        problem = f"The column {name!r} has an interval of months, which have no fixed length. "
        fix = "Use date_diff, or cast it to text."
        return (
            f"case when datepart('year', {column}) = 0 and datepart('month', {column}) = 0 "
            f"or {column} is null then epoch_us({column}) else error({literal(problem + fix)}) end"
        )
    if dtype.id in _MAY_BE_INFINITE:
        problem = f"The column {name!r} has an infinite date, which a table cannot hold."
        return f"case when isinf({column}) then error({literal(problem)}) else {column} end"
    target = _storable_type(dtype)
    return column if target is None else f"cast({column} as {target})"


def _storable_type(dtype: Any) -> str | None:
    """The type to cast to, or None where the type is stored well as it is."""
    if dtype.id in _HUGE:
        return f"decimal({DECIMAL_DIGITS}, 0)"
    if dtype.id in _AS_TEXT or str(dtype) == "JSON":
        return "varchar"
    if dtype.id not in ("list", "array", "map", "struct", "tuple"):
        return None
    children = dtype.children[:1] if dtype.id == "array" else dtype.children
    changed = [_storable_type(child) for _, child in children]
    if not any(changed):
        return None
    parts = [new or str(child) for new, (_, child) in zip(changed, children, strict=True)]
    if dtype.id == "struct":
        parts = [f"{quoted(name)} {part}" for (name, _), part in zip(children, parts, strict=True)]
    return f"{parts[0]}[]" if dtype.id in ("list", "array") else f"{dtype.id}({', '.join(parts)})"


def _finished(frame: pl.LazyFrame, values: pl.Expr, kind: str, zone: str) -> pl.Expr:
    if kind in _HUGE:
        narrow = values.cast(pl.Int64, strict=False)
        fits = frame.select(narrow.count() == values.count()).collect().item()
        return narrow if fits else values.cast(pl.Int128)
    if kind == _UNTYPED:
        return values.cast(pl.Null)
    if kind == "interval":
        return values.cast(pl.Duration("us"))
    return values.dt.convert_time_zone(zone) if kind == _ZONED else values
