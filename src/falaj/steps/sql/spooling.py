"""A result's rows, fetched in batches and set aside on disk as the driver gave them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from operator import itemgetter
from typing import Any
from uuid import UUID

import polars as pl

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.cancelling import stop_if_cancelled
from falaj.steps.sql.columns import Column, Kind, shown
from falaj.steps.sql.databases.base import Result
from falaj.steps.tables import widening
from falaj.values.numbers import EXACT_IN_FLOAT

BATCH_BYTES = 8 * 2**20
BATCH_VALUES = 200_000
_FIRST_ROWS = 64

KIND_OF_VALUES: dict[type, Kind] = {
    bool: "boolean",
    int: "integer",
    float: "float",
    str: "text",
    bytes: "binary",
    bytearray: "binary",
    Decimal: "decimal",
    date: "date",
    time: "time",
    datetime: "datetime",
    UUID: "text",
}
_PLAIN: dict[Kind, Any] = {
    "boolean": pl.Boolean,
    "integer": pl.Int64,
    "float": pl.Float64,
    "binary": pl.Binary,
    "duration": pl.Duration("us"),
}


def fetched_type(column: Column) -> Any:
    """Decimals and times are fetched as text, so that no driver rounds or shifts one."""
    if column.item:
        return pl.List(fetched_type(column.item))
    return column.fetched_as or _PLAIN.get(column.kind, pl.String)


def spool(result: Result, ctx: Context) -> tuple[pl.LazyFrame, list[Column]]:
    """The rows, with each column named by its position and of one type throughout."""
    columns, parts, count = list(result.columns), [], 0
    for number, batch in enumerate(_batches(result, columns)):
        stop_if_cancelled(ctx)
        count += batch.height
        if number < 2:  # A small result never touches the disk.
            parts.append(batch.lazy())
            continue
        batch.write_parquet(path := ctx.scratch() / f"{number}.parquet", compression="lz4")
        parts.append(pl.scan_parquet(path, glob=False, hive_partitioning=False))
        ctx.progress(count, message="rows read")
    if not parts:
        return pl.LazyFrame(schema={str(at): pl.Null for at in range(len(columns))}), columns
    schemas = [part.collect_schema() for part in parts]
    types = {str(at): _one_type(c, str(at), parts, schemas) for at, c in enumerate(columns)}
    return pl.concat([part.cast(types) for part in parts]), columns  # type: ignore[arg-type]


def _batches(result: Result, columns: list[Column]) -> Iterator[pl.DataFrame]:
    size = _FIRST_ROWS
    while rows := result.fetch(size):
        series = {}
        for at, column in enumerate(columns):
            values = list(map(itemgetter(at), rows))
            if result.is_typed:
                series[str(at)] = _declared(values, column)
            else:
                series[str(at)], columns[at] = _inferred(values, column)
        yield (batch := pl.DataFrame(series))
        # A row may hold a number or a film, so the next batch is sized by this one.
        affordable = len(rows) * BATCH_BYTES // max(int(batch.estimated_size()), 1)
        size = max(min(affordable, BATCH_VALUES // len(columns), size * 32), 1)


def _declared(values: list[Any], column: Column) -> pl.Series:
    try:
        return pl.Series(values, dtype=fetched_type(column))
    except (TypeError, OverflowError):
        what = "an array of several dimensions" if column.item else "a value out of range"
        raise PermanentError(
            f"The column {column.name!r} has {what}. Cast it to text in the query."
        ) from None


def _inferred(values: list[Any], column: Column) -> tuple[pl.Series, Column]:
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(values, dtype=pl.Null), column
    if types == {int, float}:
        if all(abs(value) <= EXACT_IN_FLOAT for value in values if type(value) is int):
            return pl.Series(values, dtype=pl.Float64), column
    elif len(types) == 1:
        first = next(value for value in values if value is not None)
        kind = KIND_OF_VALUES.get(type(first), "text")
        if kind in _PLAIN or types == {str}:
            values = [v and bytes(v) for v in values] if types == {bytearray} else values
            return pl.Series(values, dtype=_PLAIN.get(kind, pl.String)), column
        texts = pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)
        return texts, replace(column, kind="zoned" if getattr(first, "tzinfo", None) else kind)
    examples = {type(value): value for value in values if value is not None}
    raise _mixed(column, [shown(value) for value in examples.values()])


def _one_type(
    column: Column, at: str, parts: Sequence[pl.LazyFrame], schemas: Sequence[pl.Schema]
) -> pl.DataType:
    pieces = [widening.Column(part, at, s[at]) for part, s in zip(parts, schemas, strict=True)]
    if (wide := widening.common_type(pieces)) is not None:
        return wide
    examples = {piece.dtype: piece for piece in pieces if piece.has_values}
    first = pl.first().drop_nulls().first()
    raise _mixed(column, [shown(piece.measure(first)) for piece in examples.values()])


def _mixed(column: Column, examples: list[str]) -> PermanentError:
    return PermanentError(
        f"The column {column.name!r} mixes values that no one type holds unchanged, such as "
        f"{' and '.join(examples)}. Give it one type in the query, with cast(… as text)."
    )
