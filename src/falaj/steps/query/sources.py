"""The tables that a query names, made ready for DuckDB."""

import re
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import Struct

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError, suggest
from falaj.steps.tables.frames import columns_of, frame_of, is_table, not_a_table, portable
from falaj.values.table import Table

NO_COLUMNS = "(an empty list has no columns)"
"""DuckDB has no table without columns, so this one stands in."""

_WORDS = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|\$\w+|"((?:[^"]|"")*)"|(\w+)""", re.S)
_PER_MICROSECOND = {"ms": "* 1000", "us": "", "ns": "// 1000"}


class Source(Struct, frozen=True):
    name: str
    path: Path
    rows: int
    schema: pl.Schema

    @property
    def view(self) -> str:
        # Parquet has no type for durations: Polars stores plain integers.
        intervals = [
            f"to_microseconds({quoted(name)} {_PER_MICROSECOND[dtype.time_unit]}) as {quoted(name)}"
            for name, dtype in self.schema.items()
            if isinstance(dtype, pl.Duration)
        ]
        replace = f"replace ({', '.join(intervals)})" if intervals else ""
        return (
            f"create view {quoted(self.name)} as select * {replace} "
            f"from read_parquet({literal(str(self.path))}, hive_partitioning = false)"
        )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def named_sources(sql: str, ctx: Context) -> list[Source]:
    """The tables whose names are words of the query. No other ancestor is loaded."""
    words = {(in_quotes.replace('""', '"') or bare) for in_quotes, bare in _WORDS.findall(sql)}
    lowered = {word.lower() for word in words}
    steps: dict[str, list[str]] = {}
    for step in ctx.steps:
        if step.lower() in lowered:
            steps.setdefault(step.lower(), []).append(step)
    values = {}
    for alike in steps.values():
        meant = alike if len(alike) == 1 else [step for step in alike if step in words]
        if len(meant) != 1:
            raise PermanentError(
                f"SQL cannot tell the steps {alike[0]!r} and {alike[1]!r} apart. Rename one."
            )
        values[meant[0]] = ctx.steps[meant[0]]
    if "data" in lowered and "data" not in steps:
        values["data"] = ctx.data
    tables = [(name, value) for name, value in values.items() if is_table(value)]
    return [_source(name, value, index, ctx) for index, (name, value) in enumerate(tables)]


def _source(name: str, value: Any, index: int, ctx: Context) -> Source:
    frame = frame_of(value, f"The output of {name!r}")
    schema = frame.collect_schema()
    if len({column.lower() for column in schema}) < len(schema):
        ctx.log.warning(
            f"{name!r} has columns whose names differ only in case. SQL cannot tell them apart, "
            "so the later ones end in _1, _2 and so on."
        )
    readable = pl.Schema({column: portable(dtype) for column, dtype in schema.items()})
    # DuckDB reads these characters in a path as a pattern.
    is_plain_file = isinstance(value, Table) and not set("*?[") & set(str(value.path))
    if is_plain_file and schema and readable == schema:
        return Source(name, value.path, value.rows, schema)
    path = ctx.scratch() / f"source-{index}.parquet"
    columns = [v.cast(readable[column]) for column, v in columns_of(frame).items()]
    staged = frame.select(columns) if schema else pl.LazyFrame(schema={NO_COLUMNS: pl.String})
    staged.sink_parquet(path, compression="lz4")
    return Source(name, path, len(value), readable)


def missing_table(name: str, ctx: Context) -> PermanentError:
    step = next((step for step in ctx.steps if step.lower() == name.lower()), None)
    if step is not None and ctx.steps[step] is None:
        return PermanentError(
            f"The query reads {step!r}, but that step was skipped or gave null. Add it to 'needs' "
            "with 'join: all' to skip this step too, or read 'data' for the parent that ran."
        )
    if step is not None:
        return not_a_table(ctx.steps[step], f"The output of {step!r}")
    hint = suggest(name, ctx.steps, "" if ctx.steps else "This step needs no other.")
    if name.lower() == "data":
        return PermanentError(
            f"{not_a_table(ctx.data, 'The input `data`')} Name a table by its step id. {hint}"
        )
    return PermanentError(
        f"The query reads {name!r}, which is not a step that runs before this one. {hint} "
        "A step's table can be read once 'needs' leads to it."
    )
