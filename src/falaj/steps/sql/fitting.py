"""Values as a table's column will hold them.

Databases round numbers, cut text and shift times without a word. So each conversion here gives
null for a value that the column would change, and the write is refused if there is one.
"""

from collections.abc import Callable
from typing import Any

import polars as pl

from falaj.steps.sql.columns import FLOAT_DIGITS, MICROSECONDS, Column, Kind, kind_of
from falaj.steps.sql.spellings import (
    PARSED_TYPES,
    PARSERS,
    as_boolean,
    as_shortest,
    digits_of,
    is_number,
    places,
)
from falaj.steps.writing.text_forms import as_text
from falaj.values.clock_text import clock_text
from falaj.values.numbers import DECIMAL_DIGITS, EXACT_IN_FLOAT

_NUMBERS = ("integer", "float", "decimal")


def fit(values: pl.Expr, dtype: pl.DataType, column: Column) -> pl.Expr | None:
    """None if the column takes no value of this type, and `values` itself if it takes them all."""
    if dtype == pl.Null:
        return values
    if isinstance(dtype, pl.Categorical | pl.Enum):
        values, dtype = values.cast(pl.String), pl.String()
    if dtype == pl.String and column.kind in PARSERS:
        values = PARSERS[column.kind](values)
        dtype = PARSED_TYPES[column.kind]
    return _FITS[column.kind](values, dtype, kind_of(dtype), column)


def only(values: pl.Expr, condition: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(values)


def _boolean(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if kind == "integer":
        return as_boolean(values)
    return values if kind == "boolean" else None


def _integer(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if kind in ("integer", "boolean"):  # The database refuses one that is out of range.
        return values if kind == "integer" else values.cast(pl.Int8)
    if kind not in (*_NUMBERS, "text"):
        return None
    text = values.cast(pl.String)
    whole = text.cast(pl.Decimal(DECIMAL_DIGITS, 0), strict=False).cast(pl.Int128)
    return only(whole, is_number(text) & (places(text) <= 0))


def _decimal(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if kind not in (*_NUMBERS, "text"):
        return None
    own_scale = 0 if kind == "integer" else getattr(dtype, "scale", None)
    if own_scale is not None and (column.scale is None or own_scale <= column.scale):
        return values
    # A float counts as the shortest decimal that gives it, which is the one that people see.
    text = values.cast(pl.String)
    has_room = pl.lit(True) if column.scale is None else places(text) <= column.scale
    return only(text, is_number(text) & has_room)


def _float(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if kind not in (*_NUMBERS, "text"):
        return None
    text = values.cast(pl.String)
    floats = values if dtype == pl.Float64 else text.cast(pl.Float64, strict=False)
    if kind == "integer":
        floats = only(floats, values.cast(pl.Int128).abs() <= EXACT_IN_FLOAT)
    elif kind != "float":
        digits = digits_of(text).struct["significant"]
        is_same = (digits <= FLOAT_DIGITS) | (floats.cast(pl.String) == text)
        is_in_range = floats.is_finite() & ((floats != 0) | (digits == 0))
        floats = only(floats, is_number(text) & is_same & is_in_range)
    if column.is_single:
        single = floats.cast(pl.Float32)
        # Either the very same number, or the one that reads the same.
        comes_back = (single == floats) | (as_shortest(single) == floats)
        floats = only(floats, comes_back)
    return floats if column.scale is None else only(floats, places(text) <= column.scale)


def _text(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if kind == "binary":
        return None
    if kind in ("list", "json", "duration"):
        values = as_text(values)
    elif kind in ("time", "datetime", "zoned"):
        values = clock_text(values, dtype)
    elif kind != "text":
        values = values.cast(pl.String)
    if column.length is None:
        return values
    return only(values, values.str.len_chars() <= column.length)


def _json(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    takes = ("text", "list", "json", "boolean", *_NUMBERS)
    return _text(values, dtype, kind, column) if kind in takes else None


def _date(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if kind == "datetime":
        values = only(values.dt.date(), values == values.dt.truncate("1d"))
    return _in_calendar(values) if kind in ("date", "datetime") else None


def _clock(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    if (kind, column.kind) == ("date", "datetime"):
        return _in_calendar(values).cast(pl.Datetime("us"))
    if kind != column.kind:
        return None
    scale = MICROSECONDS if column.scale is None else min(column.scale, MICROSECONDS)
    own_scale = {"ms": 3, "us": 6, "ns": 9}[getattr(dtype, "time_unit", "ns")]
    if own_scale > scale:
        # A scale below zero stands for whole minutes.
        tick = 10 ** (own_scale - max(scale, 0)) * (60 if scale < 0 else 1)
        values = only(values, values.to_physical() % tick == 0)
    if kind == "zoned":
        values = values.dt.convert_time_zone("UTC")
    return values if kind in ("time", "duration") else _in_calendar(values)


def _in_calendar(values: pl.Expr) -> pl.Expr:
    return only(values, values.dt.year().is_between(1, 9999))


def _its_own_kind(values: pl.Expr, dtype: Any, kind: Kind, column: Column) -> pl.Expr | None:
    """The database itself parses text for a type that is not known here, such as UUID."""
    return values if kind == ("binary" if column.kind == "binary" else "text") else None


_FITS: dict[Kind, Callable[[pl.Expr, Any, Kind, Column], pl.Expr | None]] = {
    "boolean": _boolean,
    "integer": _integer,
    "decimal": _decimal,
    "float": _float,
    "text": _text,
    "json": _json,
    "date": _date,
    "time": _clock,
    "datetime": _clock,
    "zoned": _clock,
    "duration": _clock,
    "binary": _its_own_kind,
    "other": _its_own_kind,
}
