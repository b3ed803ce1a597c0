"""Columns of times as text, with the nanoseconds that Python's own times would drop."""

import polars as pl


def clock_text(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """ISO 8601 for a column of times, with a fraction only where there is one."""
    zoned = getattr(dtype, "time_zone", None) is not None
    start = "%H:%M:%S" if dtype == pl.Time else "%Y-%m-%dT%H:%M:%S"
    text = values.dt.to_string(start + "%.f" + ("%:z" if zoned else ""))
    fraction = values.dt.nanosecond()
    in_milliseconds = (fraction != 0) & (fraction % 1_000_000 == 0)
    text = pl.when(in_milliseconds).then(text.str.replace(r"\.\d{3}", "${0}000")).otherwise(text)
    return text.str.replace("+00:00", "Z", literal=True) if zoned else text


def with_nanoseconds_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        clock_text(pl.nth(at), dtype)
        for at, dtype in enumerate(frame.dtypes)
        if dtype == pl.Time or (isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns")
    )
