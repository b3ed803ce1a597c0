"""JSON records as columns. Every value counts towards its column's type, and none is changed."""

from collections.abc import Callable
from decimal import Decimal
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from falaj.values.numbers import DECIMAL_DIGITS, EXACT_IN_FLOAT

MAX_COLUMNS = 2000
"""Records that use data as their keys would make a table that is nearly all nulls."""
_MAX_DEPTH = 16
_SPARSEST, _ALWAYS_FITS = 50, 1_000_000
_SIMPLE: dict[type, Any] = {str: pl.String, bool: pl.Boolean, float: pl.Float64}
_encode = msgspec.json.Encoder(decimal_format="number").encode

Typed = tuple[Any, list[Any]]
"""A Polars type, and the values in the form that it takes."""

OnMisfit = Callable[[str], None]
"""Is told why no type holds some values. Unless it raises, they are kept as text."""


def refuse(cause: str) -> None:
    raise ValueError(f"the column {cause}")


def column_of(name: str, values: list[Any], on_misfit: OnMisfit = refuse) -> pl.Series:
    dtype, typed = _typed(values, name, 0, on_misfit)
    return pl.Series(name, typed, dtype=dtype)


def field_names(mappings: list[dict[str, Any]]) -> list[str] | None:
    """None where the keys are data, such as ids: a column for each would take quadratic room."""
    names = list(dict.fromkeys(chain.from_iterable(mappings)))
    most_cells = max(_SPARSEST * (sum(map(len, mappings)) + len(mappings)), _ALWAYS_FITS)
    return names if len(names) <= min(MAX_COLUMNS, most_cells / len(mappings)) else None


def _typed(values: list[Any], name: str, depth: int, on_misfit: OnMisfit) -> Typed:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pl.Null, values
    if len(kinds) == 1 and (simple := _SIMPLE.get(next(iter(kinds)))):
        return simple, values
    reason, typed = "mixes kinds of value", None
    if kinds <= {int, float, Decimal}:
        reason, typed = f"has numbers of over {DECIMAL_DIGITS} digits", _numbers(values, kinds)
    elif depth == _MAX_DEPTH:
        reason = "is nested too deeply"
    elif kinds == {list}:
        typed = _lists(values, name, depth, on_misfit)
    elif kinds == {dict}:
        reason, typed = "has no keys, or too many", _mappings(values, name, depth, on_misfit)
    if typed:
        return typed
    on_misfit(f"{name!r} {reason}")
    return pl.String, _each(values, lambda one: one if type(one) is str else _encode(one).decode())


def _each(values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _numbers(values: list[Any], kinds: set[type]) -> Typed | None:
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if kinds == {int} and largest < 2**63:
        return pl.Int64, values
    if kinds == {int, float} and largest <= EXACT_IN_FLOAT:
        return pl.Float64, _each(values, float)
    exact = _each(values, lambda number: Decimal(str(number)))
    present = [number for number in exact if number is not None]
    if not all(number.is_finite() for number in present):
        return None
    scale = max(0, *(-number.as_tuple().exponent for number in present))
    whole_digits = max(0, *(number.adjusted() + 1 for number in present))
    return (
        (pl.Decimal(DECIMAL_DIGITS, scale), exact)
        if whole_digits + scale <= DECIMAL_DIGITS
        else None
    )


def _lists(values: list[Any], name: str, depth: int, on_misfit: OnMisfit) -> Typed:
    given = list(chain.from_iterable(filter(None, values)))
    dtype, items = _typed(given, f"{name}[]", depth + 1, on_misfit)
    if items is given:
        return pl.List(dtype), values
    rest = iter(items)
    return pl.List(dtype), _each(values, lambda part: [next(rest) for _ in part])


def _mappings(values: list[Any], name: str, depth: int, on_misfit: OnMisfit) -> Typed | None:
    present = [value for value in values if value is not None]
    if not (keys := field_names(present)):
        return None
    fields = {
        key: _typed([value.get(key) for value in present], f"{name}.{key}", depth + 1, on_misfit)
        for key in keys
    }
    rows = zip(*(items for _, items in fields.values()), strict=True)
    dtype = pl.Struct({key: field for key, (field, _) in fields.items()})
    return dtype, _each(values, lambda _: dict(zip(keys, next(rows), strict=True)))
