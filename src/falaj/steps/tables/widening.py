"""The one type that holds several columns' values without changing any."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from falaj.steps.tables.frames import columns_of
from falaj.values.numbers import DECIMAL_DIGITS, EXACT_IN_FLOAT

_TIME_UNITS = ("ms", "us", "ns")
_NANOSECOND_YEARS = range(1678, 2262)


@dataclass(frozen=True, slots=True)
class Column:
    frame: pl.LazyFrame
    name: str
    dtype: pl.DataType

    def measure(self, question: pl.Expr) -> Any:
        """Answer a question about `pl.first()`, which stands for this column."""
        return (
            self.frame.select(columns_of(self.frame)[self.name]).select(question).collect().item()
        )

    @property
    def has_values(self) -> bool:
        return bool(self.dtype != pl.Null and self.measure(pl.first().count()))


def common_type(columns: Sequence[Column]) -> pl.DataType | None:
    """None when there is no such type. Values are read only when the types differ."""
    if all(column.dtype == columns[0].dtype for column in columns):
        return columns[0].dtype
    # An empty column's type is only a reader's default, so it has no say.
    filled = [column for column in columns if column.has_values]
    if not filled:
        return next(column.dtype for column in columns if column.dtype != pl.Null)
    wide: pl.DataType | None = filled[0].dtype
    for column in filled[1:]:
        wide = None if wide is None else _wider(wide, column.dtype)
    if wide is None or not all(_fits(column, wide) for column in filled):
        return None
    return wide


def _wider(a: Any, b: Any, nested: bool = False) -> Any:
    if a == b or b == pl.Null:
        return a
    if a == pl.Null:
        return b
    if all(isinstance(dtype, pl.String | pl.Categorical | pl.Enum) for dtype in (a, b)):
        return pl.String()
    if a.is_integer() and b.is_integer():
        return pl.Int128() if {a, b} & {pl.UInt64, pl.Int128, pl.UInt128} else pl.Int64()
    if a.is_float() and b.is_float():
        return pl.Float64()
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        inner = _wider(a.inner, b.inner, nested=True)
        return None if inner is None else pl.List(inner)
    if isinstance(a, pl.Struct) and isinstance(b, pl.Struct):
        return _wider_struct(a.to_schema(), b.to_schema())
    # What follows is safe only for some values, and `_fits` does not look inside lists.
    return None if nested else _wider_if_values_fit(a, b)


def _wider_struct(a: Any, b: Any) -> pl.Struct | None:
    if list(a) != list(b):
        return None
    fields = {name: _wider(a[name], b[name], nested=True) for name in a}
    return None if any(dtype is None for dtype in fields.values()) else pl.Struct(fields)


def _wider_if_values_fit(a: Any, b: Any) -> pl.DataType | None:
    if a.is_numeric() and b.is_numeric():
        if a.is_float() or b.is_float():
            return None if a.is_decimal() or b.is_decimal() else pl.Float64()
        return pl.Decimal(DECIMAL_DIGITS, max(getattr(dtype, "scale", 0) for dtype in (a, b)))
    unit: Any = max((getattr(dtype, "time_unit", "ms") for dtype in (a, b)), key=_TIME_UNITS.index)
    if isinstance(a, pl.Duration) and isinstance(b, pl.Duration):
        return pl.Duration(unit)
    if all(isinstance(dtype, pl.Date | pl.Datetime) for dtype in (a, b)):
        zones = {getattr(dtype, "time_zone", None) for dtype in (a, b)}
        if len(zones) == 1:
            return pl.Datetime(unit, zones.pop())
        return None if None in zones else pl.Datetime(unit, "UTC")
    return None


def _fits(column: Column, wide: pl.DataType) -> bool:
    values = pl.first()
    if column.dtype == wide:
        return True
    if wide.is_float() and column.dtype.is_integer():
        size = values.cast(pl.Int128).abs()
        return bool(column.measure(size.max()) <= EXACT_IN_FLOAT)
    if wide.is_decimal() or wide.is_integer():
        return bool(column.measure(values.cast(wide, strict=False).count() == values.count()))
    if isinstance(wide, pl.Datetime) and wide.time_unit == "ns":
        years = (values.dt.year().min(), values.dt.year().max())
        return all(column.measure(year) in _NANOSECOND_YEARS for year in years)
    if isinstance(wide, pl.Duration):
        return bool(column.measure((values.cast(wide).cast(column.dtype) == values).all()))
    return True


def widened(values: pl.Expr, column: Column, wide: pl.DataType) -> pl.Expr:
    if column.dtype == wide:
        return values
    if not column.has_values:
        return pl.repeat(None, pl.len(), dtype=wide)
    return values.cast(wide)


def type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Datetime):
        return "times with a zone" if dtype.time_zone else "times without a zone"
    if dtype.is_numeric():
        return "integers" if dtype.is_integer() else "floats" if dtype.is_float() else "decimals"
    names = {"String": "text", "Boolean": "booleans", "Date": "dates"}
    return names.get(str(dtype), str(dtype))


def describe(column: Column) -> str:
    example = column.measure(pl.first().drop_nulls().first())
    shown = repr(example) if isinstance(example, str) else str(example)
    return f"{type_name(column.dtype)} (such as {shown[:60]})"


MISMATCH_FIX = (
    "No one type holds both without changing values. Give them the same type with 'types' in "
    "csv.read, or with a cast in table.query."
)
