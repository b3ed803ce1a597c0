"""A response's records as a table. Values that fit no one type are kept as text."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from falaj.contract.context import Log
from falaj.steps.web.errors import HttpError
from falaj.values.record_columns import column_of, field_names


def table_of(records: list[Any], names_if_empty: Sequence[str], log: Log) -> pl.DataFrame:
    if not records:
        return pl.DataFrame(schema=dict.fromkeys(names_if_empty, pl.Null))
    if not all(type(record) is dict for record in records) or not any(records):
        records = [{"value": record} for record in records]
    names = field_names(records)
    if names is None:
        raise HttpError(
            "The records have too many different keys to make a table. Choose some by 'columns', "
            "or set 'as: json'."
        )

    def warn(cause: str) -> None:
        log.warning(f"{cause}, so it is kept as text.")

    columns = {}
    try:
        for name in names:
            columns[name] = column_of(name, [record.get(name) for record in records], warn)
        return pl.DataFrame(columns)
    except UnicodeEncodeError:
        raise HttpError(
            f"The records have half of a character (a lone surrogate) under {name!a}. Leave it out "
            "by 'columns'."
        ) from None
