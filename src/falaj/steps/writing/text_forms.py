"""Columns as text, spelled as Falaj's JSON spells the same values."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from falaj.values.json_form import to_json

_BATCH_ROWS = 65_536


def dumps(value: Any, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    return json.dumps(to_json(value), ensure_ascii=False, indent=indent, separators=separators)


def batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    return iter(frame.collect_batches(chunk_size=_BATCH_ROWS))


def is_plain(dtype: pl.DataType) -> bool:
    """Whether `as_text` is not needed, or does its work without Python."""
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Duration))


def as_text(values: pl.Expr) -> pl.Expr:
    """Lists and structs as JSON, durations in ISO 8601 and bytes in base64."""
    return values.map_batches(_texts, return_dtype=pl.String, is_elementwise=True)


def _texts(values: pl.Series) -> pl.Series:
    spell = dumps if values.dtype.is_nested() else to_json
    return pl.Series([None if v is None else spell(v) for v in values.to_list()], dtype=pl.String)
