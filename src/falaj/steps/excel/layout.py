"""Where the table is on a sheet. Titles and notes are told by the CSV reader's rules."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from operator import itemgetter, methodcaller

import polars as pl

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv.header import (
    HEAD_RECORDS,
    column_names,
    first_of_table,
    leaves_no_doubt,
    log_titles,
    require_names,
)
from falaj.steps.csv.notes import MAX_NOTES, may_be_note, warn_of_totals, without_notes
from falaj.steps.csv.records import Record
from falaj.steps.excel import ExcelSettings
from falaj.steps.excel.areas import LAST_ROW, Area, cell_name
from falaj.steps.excel.cells import Cells, Kinds, is_filled, spelled, spelled_cell, value_count
from falaj.steps.excel.header import Head
from falaj.steps.excel.merged import source_rows
from falaj.steps.excel.workbook import Sheet


@dataclass(frozen=True, slots=True)
class Body:
    """A sheet's rows of data."""

    sheet: Sheet
    lines: pl.Series
    columns: dict[str, Kinds]
    numbers: dict[str, int]
    """Each column's number on the sheet."""
    filled_from: dict[str, pl.Series]
    """For a column whose merged cells were filled, the line that each row's value is on."""


def find_body(sheet: Sheet, settings: ExcelSettings, log: Log) -> Body:
    cells = {at: column for at, column in sheet.cells.items() if sheet.area.has_column(at)}
    cells = _cleaned(cells, settings.trim)
    lines = _filled_lines(cells, sheet.area)
    if lines.is_empty():
        _require_calculated(sheet, sheet.area)
        where = f" in {settings.range!r}" if settings.range else ""
        raise PermanentError(f"{sheet.label} is empty{where}: it has no header and no rows.")
    header, written = _find_header(sheet, cells, lines, settings, log)
    # A column with no name and no values is a margin, or holds only a title.
    below = slice(header.stop - 1, sheet.area.bottom)
    cells = {
        at: column
        for at, column in cells.items()
        if written[at] or any(values[below].count() for values in column.values())
    }
    data, end = _data_lines(sheet, cells, lines.filter(lines >= header.stop), header, settings, log)
    _require_calculated(sheet, sheet.area._replace(top=header.start, bottom=end))
    rows = {at: c for at, c in _rows_at(cells, data).items() if written[at] or value_count(c)}
    names = column_names([written[at] for at in rows], sheet.label, log)
    columns = dict(zip(names, rows.values(), strict=True))
    body = Body(sheet, data, columns, dict(zip(names, rows, strict=True)), filled_from={})
    if sheet.markup.merged and settings.fill_merged is not False:
        _fill_merged(body, cells, header.stop, settings, log)
    log(f"{sheet.label}: data from row {header.stop}.")
    return body


def _cleaned(cells: Cells, trim: bool) -> Cells:
    texts = pl.DataFrame([column["text"].alias(str(at)) for at, column in cells.items()])
    if trim:
        texts = texts.select(pl.all().str.strip_chars())
    cleaned = {}
    for (at, column), text in zip(cells.items(), texts, strict=True):
        if text.min() == "":
            text = text.set(text == "", None)
        cleaned[at] = column | {"text": text}
    return cleaned


def _filled_lines(cells: Cells, area: Area) -> pl.Series:
    height = max((len(column["text"]) for column in cells.values()), default=0)
    within = slice(max(area.top - 1, 0), area.bottom)
    lines = pl.int_range(1, height + 1, eager=True)[within]
    if cells and all(value_count(column) < height for column in cells.values()):
        return lines.filter(is_filled(cells.values())[within])
    return lines


def _rows_at(cells: Cells, lines: pl.Series) -> Cells:
    """`lines` ascend, and with no gap among them nothing need be copied."""
    take: Callable[[pl.Series], pl.Series]
    if len(lines) and lines[-1] - lines[0] == len(lines) - 1:
        take = methodcaller("slice", lines[0] - 1, len(lines))
    else:
        take = itemgetter(lines - 1)
    return {at: {kind: take(values) for kind, values in cells[at].items()} for at in cells}


def _records(cells: Cells, lines: pl.Series) -> list[Record]:
    if len(lines) == 1:
        line = lines.item()
        return [Record(line, [spelled_cell(column, line - 1) for column in cells.values()])]
    rows = zip(*map(spelled, _rows_at(cells, lines).values()), strict=True)
    return [Record(line, list(row)) for line, row in zip(lines.to_list(), rows, strict=True)]


def _find_header(
    sheet: Sheet, cells: Cells, lines: pl.Series, settings: ExcelSettings, log: Log
) -> tuple[range, dict[int, str | None]]:
    """Its rows, which may be none, and the name that it gives each column."""
    top = _records(cells, lines.head(1))
    if sheet.markup.merged or settings.header_rows or not leaves_no_doubt(top[0]):
        top = _records(cells, lines.head(HEAD_RECORDS))
    records: list[Record] = []
    for record in top:
        if records and records[-1].line < record.line - 1:
            records.append(Record(record.line - 1, [None] * len(cells)))
        records.append(record)
    place = f"{sheet.label}, row"
    first = first_of_table(records, may_have_titles=not sheet.area.top)
    head = Head(records, list(cells), sheet.markup.merged)
    header = range(first.line, first.line)
    if settings.header is not False:
        header = head.lines(first.line, settings.header_rows)
    log_titles(records, header.start, place, "range", log)
    if len(header) > 1:
        log(f"{place}s {header.start} to {header[-1]} are one header ('header_rows').")
    elif settings.header is None and settings.header_rows is None:
        require_names(first, records, place)
    return header, dict(zip(cells, head.names(header), strict=True))


def _data_lines(
    sheet: Sheet, cells: Cells, lines: pl.Series, header: range, settings: ExcelSettings, log: Log
) -> tuple[pl.Series, int]:
    """The rows above the notes, and the last row on which a value would be data."""
    width, footer, end = len(cells), settings.skip_footer, sheet.area.bottom
    if footer is None and end <= LAST_ROW:
        footer = 0
    last = _records(cells, lines.tail(footer or 1))
    if last:
        warn_of_totals(last[-1], width, sheet.label, settings, log)
    if footer is None and last and may_be_note(last[-1], width):
        last = _records(cells, lines.tail(MAX_NOTES))
        last = list(takewhile(lambda record: may_be_note(record, width), last[::-1]))[::-1]
    elif not footer:
        last = []
    above = [header.stop - 1, *lines.tail(len(last) + 1)][-len(last) - 1 : -1]
    held = [(record, record.line > line + 1) for record, line in zip(last, above, strict=True)]
    notes = last[len(without_notes(held, bool(footer), f"{sheet.label}, row", log)) :]
    lines = lines.head(len(lines) - len(notes))
    blanks = lines[-1] - header.stop + 1 - len(lines) if len(lines) else 0
    if blanks and width == 1:  # With one column, a blank row is how a null is written.
        lines = pl.int_range(header.stop, lines[-1] + 1, eager=True)
    elif blanks:
        log(f"{sheet.label}: blank rows left out: {blanks:,}.")
    return lines, notes[0].line - 1 if notes else end


def _require_calculated(sheet: Sheet, area: Area) -> None:
    for row, column in sheet.markup.uncalculated:
        if area.has_row(row) and area.has_column(column):
            raise PermanentError(
                f"{sheet.label}, cell {cell_name(row, column)}: the formula's result was never "
                "saved. Open and save the file in a spreadsheet, or leave it out with 'range'."
            )


def _fill_merged(
    body: Body, cells: Cells, first_line: int, settings: ExcelSettings, log: Log
) -> None:
    by_column: dict[int, list[Area]] = {}
    for area in body.sheet.markup.merged:
        if first_line <= area.top < area.bottom:
            by_column.setdefault(area.left, []).append(area)
    wanted = settings.fill_merged if isinstance(settings.fill_merged, list) else body.numbers
    for name, at in body.numbers.items():
        if name in wanted and (areas := by_column.get(at)):
            sources = source_rows(len(cells[at]["text"]), areas).gather(body.lines - 1)
            body.columns[name] = {kind: values[sources] for kind, values in cells[at].items()}
            body.filled_from[name] = sources + 1
            log(
                f"{body.sheet.label}: merged cells such as {cell_name(areas[0].top, at)} are "
                "repeated in each of their rows ('fill_merged')."
            )
