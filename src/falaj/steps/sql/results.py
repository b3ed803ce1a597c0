"""From fetched rows to a table of the columns' own types. Every row counts towards a type."""

from collections.abc import Callable
from typing import Any

import polars as pl

from falaj.contract.errors import PermanentError
from falaj.steps.sql.columns import Column, Kind, shown
from falaj.steps.sql.spellings import PARSERS, as_boolean, as_shortest, digits_of, is_number
from falaj.steps.sql.spooling import fetched_type
from falaj.steps.tables.frames import distinct_columns
from falaj.values.numbers import DECIMAL_DIGITS

Conversion = Callable[[pl.Expr], pl.Expr]
"""From the fetched values to the final ones."""

_NOUNS: dict[Kind, str] = {
    "boolean": "true or false",
    "decimal": "a decimal number",
    "date": "a date",
    "time": "a time of day",
    "datetime": "a date and time, to the microsecond and without a zone",
    "zoned": "a date and time, to the microsecond and with a zone",
}


def typed_table(rows: pl.LazyFrame, columns: list[Column], are_hints: bool) -> pl.LazyFrame:
    """With `are_hints`, a column that has no value of its declared type stays as it is stored."""
    names = distinct_columns([column.name for column in columns])
    typed = []
    for (at, dtype), column, name in zip(
        rows.collect_schema().items(), columns, names, strict=True
    ):
        values = pl.col(at)
        if dtype == pl.Null and column.kind != "other":
            values = values.cast(dtype := fetched_type(column))
        typed.append(_typed(rows, values, dtype, column, are_hints).alias(name))
    return rows.select(typed)


def _typed(rows: pl.LazyFrame, values: pl.Expr, dtype: Any, column: Column, hint: bool) -> pl.Expr:
    if column.item:
        items = rows.select(values.explode().alias("item"))
        convert = _conversion(items, pl.col("item"), dtype.inner, column.item, hint)
        return values.list.eval(convert(pl.element()))
    return _conversion(rows, values, dtype, column, hint)(values)


def _conversion(
    rows: pl.LazyFrame, values: pl.Expr, dtype: Any, column: Column, hint: bool
) -> Conversion:
    kind = column.kind
    if kind == "decimal" and dtype != pl.Binary:
        return _decimal(rows, values.cast(pl.String), column, hint)
    if dtype == pl.Float32:
        return as_shortest
    candidates: dict[Kind, Conversion] = {}
    if kind == "boolean" and dtype.is_integer():
        candidates[kind] = as_boolean
    elif kind in PARSERS and dtype == pl.String:
        candidates[kind] = PARSERS[kind]
        if hint and kind in ("datetime", "zoned"):
            candidates |= {"datetime": PARSERS["datetime"], "zoned": PARSERS["zoned"]}
    for candidate, parse in candidates.items():
        both, parsed = rows.select(values.alias("raw"), parsed=parse(values)), pl.col("parsed")
        good, bad = _measure(both, parsed.count(), pl.col("raw").filter(parsed.is_null()).min())
        if bad is None:
            return parse
        if good or not hint:
            raise _unreadable(column, bad, _NOUNS[candidate])
    return lambda fetched: fetched


def _decimal(rows: pl.LazyFrame, text: pl.Expr, column: Column, hint: bool) -> Conversion:
    [bad] = _measure(rows, text.filter(~is_number(text)).min())
    if bad is not None:
        raise _unreadable(column, bad, _NOUNS["decimal"])
    precision, scale = column.precision, column.scale or 0
    if hint or not (precision and 0 <= scale <= precision <= DECIMAL_DIGITS):
        precision, scale = _size_for_all(rows, text, column)
    return lambda fetched: fetched.cast(pl.String).cast(pl.Decimal(precision, scale))


def _size_for_all(rows: pl.LazyFrame, text: pl.Expr, column: Column) -> tuple[int, int]:
    """The precision and scale nearest to the declared ones that hold every value."""
    counts = (pl.col(name) for name in ("whole", "places", "written_places"))
    whole, needed, written = _measure(
        rows.select(digits=digits_of(text)).unnest("digits"),
        *(count.max().fill_null(0).clip(0) for count in counts),
    )
    if whole + needed > DECIMAL_DIGITS:
        raise PermanentError(
            f"The column {column.name!r} needs {whole} digits before the point and {needed} after "
            f"it, and a table's decimals have {DECIMAL_DIGITS}. Round it in the query, or cast it "
            "to text."
        )
    wanted = max(written if column.scale is None else column.scale, needed)
    scale, precision = min(wanted, DECIMAL_DIGITS - whole), column.precision or DECIMAL_DIGITS
    return (precision if whole + scale <= precision <= DECIMAL_DIGITS else DECIMAL_DIGITS), scale


def _measure(rows: pl.LazyFrame, *questions: pl.Expr) -> tuple[Any, ...]:
    named = (question.alias(str(at)) for at, question in enumerate(questions))
    return rows.select(named).collect(engine="streaming").row(0)


def _unreadable(column: Column, value: object, noun: str) -> PermanentError:
    fix = "add 0 to it" if column.kind == "boolean" else "cast it to text"
    return PermanentError(
        f"The column {column.name!r} has the value {shown(value)}, which is not {noun}. In the "
        f"query, leave that value out with nullif, or {fix} to read the column as it is stored."
    )
