import polars as pl


def tidy(data: pl.DataFrame) -> pl.DataFrame:
    return data.with_columns(pl.col("city").str.strip_chars())
