"""Numbers and times spelled as text. A parser gives null for text that it would have to change."""

from collections.abc import Callable
from typing import Any

import polars as pl

from falaj.steps.sql.columns import Kind

_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(?::[0-5]\d(?:\.\d{1,6}0{0,3})?)?"
_OFFSET = r"(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d){0,2})"
_ANY_PLACE = 1000  # Zero fits a column of any scale.
_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,4})?$"


# Capturing groups, and formats with a fraction or an offset, take ten times as long as slices.


def _if_like(text: pl.Series, pattern: str) -> pl.Series:
    return text.zip_with(text.str.contains(f"(?-u)^{pattern}$"), text.clear(len(text)))


def _to_date(text: pl.Series) -> pl.Series:
    return _if_like(text, _DATE).str.to_date("%Y-%m-%d", strict=False)


def _to_time(text: pl.Series) -> pl.Series:
    return _to_datetime("2000-01-01 " + text).dt.time()


def _to_datetime(text: pl.Series) -> pl.Series:
    text = _if_like(text, f"{_DATE}(?:[ T]{_CLOCK})?")
    clock = (text.str.slice(11, 8) + ":00:00").str.pad_start(8, "0").str.head(8)
    seconds = (text.str.head(10) + " " + clock).str.to_datetime(
        "%Y-%m-%d %H:%M:%S", time_unit="us", strict=False, cache=False
    )
    fraction = text.str.slice(20, 6).str.pad_end(6, "0").cast(pl.Int64)
    return seconds + fraction.cast(pl.Duration("us"))


def _to_zoned(text: pl.Series) -> pl.Series:
    text = _if_like(text, f"{_DATE}[ T]{_CLOCK} ?{_OFFSET}")
    at = text.str.slice(10).str.find("[Z+-]") + 10
    offset = text.str.slice(at).str.replace_all(":", "", literal=True)
    hhmmss = offset.str.slice(1).str.pad_end(6, "0").cast(pl.Int64)
    seconds = hhmmss // 10_000 * 3600 + hhmmss // 100 % 100 * 60 + hhmmss % 100
    sign = 1 - 2 * offset.str.starts_with("-").cast(pl.Int64)
    local = _to_datetime(text.str.head(at).str.strip_chars_end(" "))
    return (local - (sign * seconds * 10**6).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")


def _to_boolean(text: pl.Series) -> pl.Series:
    return _if_like(text, "(?i:true|false)").str.to_lowercase() == "true"


def _by_batch(work: Callable[[pl.Series], pl.Series], dtype: Any) -> Callable[[pl.Expr], pl.Expr]:
    """An expression would work out each intermediate value once for every use of it."""
    return lambda text: text.map_batches(work, return_dtype=dtype, is_elementwise=True)


PARSED_TYPES: dict[Kind, pl.DataType] = {
    "date": pl.Date(),
    "time": pl.Time(),
    "datetime": pl.Datetime("us"),
    "zoned": pl.Datetime("us", "UTC"),
    "boolean": pl.Boolean(),
}
PARSERS = {
    kind: _by_batch(parse, dtype)
    for (kind, dtype), parse in zip(
        PARSED_TYPES.items(),
        (_to_date, _to_time, _to_datetime, _to_zoned, _to_boolean),
        strict=True,
    )
}


def as_shortest(singles: pl.Expr) -> pl.Expr:
    """32-bit floats, widened by way of text so that 0.1 does not become 0.10000000149."""
    return singles.cast(pl.String).cast(pl.Float64)


def as_boolean(integers: pl.Expr) -> pl.Expr:
    return pl.when(integers.is_between(0, 1)).then(integers == 1)


def is_number(text: pl.Expr) -> pl.Expr:
    """A leading zero or plus marks an id or a telephone number, which would not come back."""
    return text.str.contains(_NUMBER)


def _length(text: pl.Series) -> pl.Series:
    return text.str.len_bytes().cast(pl.Int64)


def _count_digits(number: pl.Series) -> pl.Series:
    plain = number.str.strip_chars_start("-").str.to_lowercase()
    mantissa, exponent = plain.str.split_exact("e", 1).struct.unnest()
    whole, fraction = mantissa.str.split_exact(".", 1).struct.unnest()
    digits = whole + fraction.fill_null("")
    point = _length(whole) + exponent.cast(pl.Int64, strict=False).fill_null(0)
    end, significant = (
        _length(digits.str.strip_chars_end("0")),
        _length(digits.str.strip_chars("0")),
    )
    is_nonzero = (significant > 0).cast(pl.Int64)
    counts = {
        "whole": (point - (end - significant)).clip(0) * is_nonzero,
        "places": (end - point) * is_nonzero - (1 - is_nonzero) * _ANY_PLACE,
        "written_places": _length(digits) - point,
        "significant": significant,
    }
    return pl.DataFrame(counts).to_struct()


_COUNTS = dict.fromkeys(("whole", "places", "written_places", "significant"), pl.Int64)
digits_of = _by_batch(_count_digits, pl.Struct(_COUNTS))
"""For 12.50: 2 `whole`, 1 of `places`, 2 `written_places` and 3 `significant`."""


def places(number: pl.Expr) -> pl.Expr:
    """The digits that it needs after the point: 1 for 2.50, and -2 for 300."""
    return digits_of(number).struct["places"]
