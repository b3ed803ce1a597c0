"""The work of `excel.read`: find each sheet's table, then give each column one type."""

from collections.abc import Sequence

import polars as pl

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv.conversion import ColumnError, check_named_columns
from falaj.steps.excel import ExcelSettings
from falaj.steps.excel.areas import cell_name
from falaj.steps.excel.cells import Kinds, end_to_end, spelled, with_serials_as_moments
from falaj.steps.excel.columns import typed_columns
from falaj.steps.excel.layout import Body, find_body
from falaj.steps.excel.merged import may_be_amounts
from falaj.steps.excel.workbook import read_sheets
from falaj.steps.files.finding import distinct_names
from falaj.steps.tables.appending import stack
from falaj.values.file import File


def read_workbooks(files: Sequence[File], settings: ExcelSettings, log: Log) -> pl.DataFrame:
    sheets = (sheet for file in files for sheet in read_sheets(file, settings, log))
    bodies = [find_body(sheet, settings, log) for sheet in sheets]
    parts: dict[str, list[Kinds]] = {}
    for body in bodies:
        for name, cells in body.columns.items():
            is_dated = settings.type_of(name) in ("date", "datetime")
            if is_dated and name not in settings.date_formats:
                cells = with_serials_as_moments(cells, body.sheet.day_zero)
            parts.setdefault(name, []).append(cells)
    check_named_columns(list(parts), bodies[0].sheet.label, settings, "fill_merged")
    for setting in ("source_column", "sheet_column"):
        if (name := getattr(settings, setting)) in parts:
            raise PermanentError(f"There is a column {name!r} already. Set {setting!r} to another.")
    columns = {name: end_to_end(cells) for name, cells in parts.items()}
    try:
        typed = typed_columns(columns, settings, log)
    except ColumnError as error:
        raise PermanentError(f"{_place_of(error, bodies)}: {error}") from None
    frames = [_take_rows(body, typed, settings) for body in bodies]
    if settings.fill_merged is None:
        for body, frame in zip(bodies, frames, strict=True):
            _refuse_merged_amounts(body, frame, settings)
    if len(frames) == 1:
        return frames[0]
    labels = distinct_names([body.sheet.label for body in bodies])
    return stack(
        dict(zip(labels, map(pl.DataFrame.lazy, frames), strict=True)), None, log
    ).collect()


def _take_rows(body: Body, typed: dict[str, pl.Series], settings: ExcelSettings) -> pl.DataFrame:
    """Remove one sheet's values from the start of each of its columns."""
    height = len(body.lines)
    taken = [typed[name].head(height) for name in body.columns]
    typed.update({name: typed[name].slice(height) for name in body.columns})
    origins = {settings.source_column: body.sheet.file, settings.sheet_column: body.sheet.name}
    taken += (pl.repeat(v, height, eager=True).alias(name) for name, v in origins.items() if name)
    return pl.DataFrame(taken)


def _refuse_merged_amounts(body: Body, frame: pl.DataFrame, settings: ExcelSettings) -> None:
    """Only a column's type tells whether text such as `1,200` is a number."""
    for name, sources in body.filled_from.items():
        values = frame[name]
        if values.dtype == pl.String and not settings.type_of(name):  # One `n/a` makes it so.
            values = body.columns[name].get("number", values).alias(name)
        copies = sources.filter((sources != body.lines) & values.is_not_null())
        if len(copies) and may_be_amounts(values, is_first_column=name == frame.columns[0]):
            raise PermanentError(
                f"{body.sheet.label}, cell {cell_name(copies[0], body.numbers[name])}, column "
                f"{name!r}: a number is merged down several rows, and may be one amount for them "
                "all. Set 'fill_merged' to true to repeat merged cells in each row, to false to "
                "keep them in the first, or to a list of the columns to fill."
            )


def _place_of(error: ColumnError, bodies: Sequence[Body]) -> str:
    column = f"column {error.column!r}"
    holders = [body for body in bodies if error.column in body.columns]
    for body in holders if error.value else ():
        texts = spelled(body.columns[error.column])
        if error.value in texts:
            cell = cell_name(body.lines[texts.index(error.value)], body.numbers[error.column])
            return f"{body.sheet.label}, cell {cell}, {column}"
    return f"{holders[0].sheet.label}, {column}"
