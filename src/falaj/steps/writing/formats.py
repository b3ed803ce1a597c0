"""The work of `file.write`."""

import errno
import io
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.csv.formula_guard import NEEDS_GUARD, guarded
from falaj.steps.tables.frames import (
    columns_of,
    first_line,
    frame_of,
    held_if_small,
    is_table,
    portable,
)
from falaj.steps.writing import WriteSettings
from falaj.steps.writing.atomic import replace_file
from falaj.steps.writing.text_forms import as_text, batches, dumps, is_plain
from falaj.values.clock_text import clock_text
from falaj.values.json_form import rows_for_json
from falaj.values.table import Table

Writer = Callable[[BinaryIO], object]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_BAD_PATH = (errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG)


def write_file(settings: WriteSettings, ctx: Context) -> dict[str, Any]:
    value = settings.data if "data" in settings.model_fields_set else ctx.data
    path = ctx.bounds.path(settings.path)
    writer, rows = writer_of(value, settings, ctx)
    try:
        # Through a link, so that the link stays and the file that it names changes.
        size = replace_file(Path(os.path.realpath(path)), writer)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise _explained(error, settings.path) from None
    ctx.reads(settings.path)  # A rerun writes it again if it is deleted or changed.
    absolute = os.path.abspath(path)
    return {"path": absolute, "format": settings.chosen_format, "rows": rows, "bytes": size}


def writer_of(value: Any, settings: WriteSettings, ctx: Context) -> tuple[Writer, int | None]:
    """Check the value before any file is touched. Also gives its row count, if it has rows."""
    chosen = settings.chosen_format
    if chosen == "xlsx":
        from falaj.steps.writing.workbook import sheets_of, write_workbook

        sheets = sheets_of(value, settings, ctx)
        return partial(write_workbook, sheets, ctx), sum(sheet.rows for sheet in sheets)
    rows = len(value) if isinstance(value, Table | list | tuple) else None
    if chosen in ("json", "jsonl"):
        return partial(write_json, value, chosen == "jsonl"), rows
    if isinstance(value, Mapping) and len(value) > 1 and all(map(is_table, value.values())):
        raise PermanentError(
            f"A {chosen} file holds one table, but there are {len(value)}. Combine them with "
            "table.append, choose one with 'data', or write .xlsx for a sheet each."
        )
    frame = frame_of(value, "The value to write")
    if chosen == "parquet":
        return partial(write_parquet, frame), rows
    return partial(write_csv, frame, len(value), settings), rows


def write_parquet(frame: pl.LazyFrame, file: BinaryIO) -> None:
    schema = frame.collect_schema()
    columns = (values.cast(portable(schema[name])) for name, values in columns_of(frame).items())
    frame.select(columns).sink_parquet(file)


def write_csv(frame: pl.LazyFrame, rows: int, settings: WriteSettings, file: BinaryIO) -> None:
    schema = frame.collect_schema()
    if not schema:
        return
    headings = schema.names()
    if settings.escape_formulas and any(re.search(NEEDS_GUARD, name) for name in headings):
        headings = guarded(pl.Series(headings)).to_list()
    held = held_if_small(frame, rows)
    columns = []
    for at, (dtype, heading) in enumerate(zip(schema.dtypes(), headings, strict=True)):
        values = pl.nth(at) if is_plain(dtype) else as_text(pl.nth(at))
        is_text = dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary)
        if is_text and settings.escape_formulas and _may_be_formula(held, at):
            values = _never_a_formula(values.cast(pl.String))
        columns.append(values.alias(heading))
    separator = settings.delimiter or ("\t" if settings.extension == ".tsv" else ",")
    held.lazy().select(columns).sink_csv(
        file, include_bom=settings.bom, separator=separator, time_format="%H:%M:%S%.f"
    )


def _may_be_formula(frame: pl.LazyFrame | pl.DataFrame, at: int) -> bool:
    """Looking costs less than calling Python from a query, if the column is at hand."""
    if isinstance(frame, pl.LazyFrame) or (text := frame.to_series(at)).dtype != pl.String:
        return True
    all_start_with_letters = str(text.min()) >= "A" and str(text.max()) < "~"
    return not all_start_with_letters and text.str.contains(NEEDS_GUARD).any()


def _never_a_formula(text: pl.Expr) -> pl.Expr:
    return text.map_batches(guarded, return_dtype=pl.String, is_elementwise=True)


def write_json(value: Any, as_lines: bool, file: BinaryIO) -> None:
    if isinstance(value, Table):
        _write_json_table(value, as_lines, file)
    elif as_lines:
        items = value if isinstance(value, list | tuple) else [value]
        file.writelines(f"{dumps(item)}\n".encode() for item in items)
    else:
        file.write(f"{dumps(value, indent=2)}\n".encode())


def _write_json_table(table: Table, as_lines: bool, file: BinaryIO) -> None:
    # It is read twice, to check it and to write it.
    frame = held_if_small(table.lazy(), table.rows)
    if as_lines:
        _write_json_lines(frame, file)
        return
    file.write(b"[")
    _write_json_lines(frame, _ListItems(file))
    file.write(b"\n]\n")


class _ListItems(io.RawIOBase):
    """Passes JSON Lines on with a comma after each but the last."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._owed = file, b"\n"

    def write(self, data: Any) -> int:
        if lines := bytes(data):
            items = lines.replace(b"\n", b",\n")
            owed = b",\n" if lines.endswith(b"\n") else b""
            self._file.write(self._owed)
            self._file.write(memoryview(items)[: len(items) - len(owed)])
            self._owed = owed
        return len(lines)


def _write_json_lines(frame: pl.LazyFrame | pl.DataFrame, file: Any) -> None:
    if (spelled := _spelled_for_polars(frame)) is not None:
        spelled.sink_ndjson(file)
        return
    for batch in batches(frame.lazy()):
        file.write("".join(f"{dumps(row)}\n" for row in rows_for_json(batch)).encode())


def _spelled_for_polars(frame: pl.LazyFrame | pl.DataFrame) -> pl.LazyFrame | None:
    """None for NaN, which Polars writes as null, and for types that it spells in its own way."""
    schema = frame.collect_schema()
    if not schema or not all(map(is_plain, schema.values())):
        return None
    if any(dtype.is_float() for dtype in schema.values()):
        finite = frame.select(pl.selectors.float().is_finite().all())
        if not all((finite.collect() if isinstance(finite, pl.LazyFrame) else finite).row(0)):
            return None
    if not any(dtype in (pl.Datetime, pl.Time) for dtype in schema.values()):
        return frame.lazy()
    return frame.lazy().select(
        clock_text(values, schema[name]).alias(name)
        if schema[name] in (pl.Datetime, pl.Time)
        else values
        for name, values in columns_of(frame.lazy()).items()
    )


def _explained(error: Exception, path: str) -> Exception:
    # Polars passes on the system's error number only as text.
    in_text = re.search(r"(?:os error|Errno) (\d+)", str(error))
    number = getattr(error, "errno", None) or (int(in_text[1]) if in_text else None)
    cause = getattr(error, "strerror", None) or (os.strerror(number) if number else None)
    start = f"Could not write {path!r}: {cause or first_line(error)}."
    if number in _NO_ROOM:
        return OSError(f"{start} The file is as it was. Free some disk space, then retry.")
    if number in _BAD_PATH:
        return PermanentError(f"{start} Set 'path' to a file that can be written.")
    return OSError(start) if isinstance(error, OSError) else PermanentError(start)
