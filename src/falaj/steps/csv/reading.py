"""The work of `csv.read`: find each file's table, survey its values, then convert and store."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from falaj.contract.context import Context, Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv import CsvSettings
from falaj.steps.csv.conversion import (
    ColumnError,
    Conversion,
    Converter,
    check_named_columns,
    require_fit,
)
from falaj.steps.csv.dialect import detect_dialect
from falaj.steps.csv.evidence import Evidence
from falaj.steps.csv.formula_guard import removal_note, unguarded
from falaj.steps.csv.layout import Layout, find_layout
from falaj.steps.csv.notes import MAX_NOTES, may_be_note, warn_of_totals
from falaj.steps.csv.records import Record
from falaj.steps.csv.row_patterns import Body
from falaj.steps.csv.survey import survey, survey_while_regular
from falaj.steps.csv.tidying import write_tidy
from falaj.steps.files.decoding import as_utf8, detect_encoding
from falaj.steps.files.finding import distinct_names
from falaj.steps.tables.appending import stack
from falaj.steps.tables.frames import SMALL_FILE_BYTES, first_line
from falaj.values.file import File
from falaj.values.table import Table, sink_table

_TAIL_BYTES = 4096


class _UnconvertedError(Exception):
    """A value did not convert to the type that its shape suggested."""


@dataclass(slots=True)
class _Part:
    """One file. `body` is the file itself until that proves irregular, and then a tidy copy."""

    layout: Layout
    body: Body
    may_have_footer: bool
    tidy_name: str


def read_csv(files: Sequence[File], settings: CsvSettings, ctx: Context) -> Table | pl.DataFrame:
    parts = [_open(file, index, settings, ctx) for index, file in enumerate(files)]
    known = [name for part in parts for name in part.layout.columns]
    check_named_columns(known, files[0].name, settings)
    try:
        return _read(parts, settings, ctx)
    except ColumnError as error:
        raise PermanentError(f"{_place_of(error, parts)}: {error}") from None


def _open(file: File, index: int, settings: CsvSettings, ctx: Context) -> _Part:
    encoding = settings.encoding or detect_encoding(file)
    path = as_utf8(file, encoding, lambda: ctx.scratch() / f"decoded-{index}.csv")
    dialect, hint_lines = detect_dialect(path, settings, ctx.scratch)
    layout = find_layout(path, file.name, dialect, hint_lines, settings, ctx.log)
    ctx.log(
        f"{file.name}: encoding {encoding}, delimiter {dialect.delimiter!r}, "
        f"{'backslash escapes, ' if dialect.backslash else ''}"
        f"data from line {layout.skip_lines + 1}."
    )
    width, last = len(layout.columns), _last_row(layout)
    warn_of_totals(last, width, file.name, settings, ctx.log)
    may_have_footer = bool(settings.skip_footer) or may_be_note(last, width)
    body = Body(path, width, dialect.delimiter, layout.skip_lines, dialect.padding, is_tidy=False)
    return _Part(layout, body, may_have_footer, f"tidy-{index}.csv")


def _last_row(layout: Layout) -> Record:
    """Roughly: enough to tell whether the file may end with notes."""
    with layout.path.open("rb") as stream:
        stream.seek(max(layout.path.stat().st_size - _TAIL_BYTES, 0))
        lines = stream.read().decode(errors="replace").strip("\r\n").splitlines() or [""]
    plain = re.sub(
        r'"[^"]*"', lambda m: m[0][1:-1].replace(layout.dialect.delimiter, ""), lines[-1]
    )
    return Record(0, [cell.strip() or None for cell in plain.split(layout.dialect.delimiter)])


def _read(parts: Sequence[_Part], settings: CsvSettings, ctx: Context) -> Table | pl.DataFrame:
    try:
        return _convert(parts, settings, ctx, every_value=False)
    except _UnconvertedError:
        # The quick survey goes by shapes, and 2026-02-30 has the shape of a date.
        return _convert(parts, settings, ctx, every_value=True)


def _convert(
    parts: Sequence[_Part], settings: CsvSettings, ctx: Context, every_value: bool
) -> Table | pl.DataFrame:
    notes: list[tuple[str, str]] = []
    log = Log(lambda level, line: notes.append((level, line)))
    # Files with different delimiters come from different programs, so each has its own formats.
    groups: dict[str, list[_Part]] = {}
    for part in parts:
        groups.setdefault(part.layout.dialect.delimiter, []).append(part)
    plans = {}
    for delimiter, group in groups.items():
        columns = _surveyed(group, settings, ctx, every_value)
        plans[delimiter] = _plan(columns, group, settings, log)
    labels = distinct_names([part.layout.name for part in parts])
    frames = {
        label: _converted(part, plans[part.layout.dialect.delimiter])
        for label, part in zip(labels, parts, strict=True)
    }
    try:
        is_alone = len(frames) == 1 and not settings.source_column
        frame = frames[labels[0]] if is_alone else stack(frames, settings.source_column, log)
        is_small = sum(part.layout.path.stat().st_size for part in parts) <= SMALL_FILE_BYTES
        table = frame.collect() if is_small else ctx.store_table(partial(sink_table, frame))
    except pl.exceptions.PolarsError as error:
        if "os error" in str(error):
            raise OSError(f"The table could not be stored: {first_line(error)}.") from None
        if not every_value:
            raise _UnconvertedError from None
        for part in parts:
            _blame_a_value(part, plans[part.layout.dialect.delimiter], settings)
        raise PermanentError(f"{parts[0].layout.name}: {first_line(error)}.") from None
    for level, line in notes:
        getattr(ctx.log, level)(line)
    return table


def _surveyed(
    parts: Sequence[_Part], settings: CsvSettings, ctx: Context, every_value: bool
) -> dict[str, Evidence]:
    columns: dict[str, Evidence] = {}
    for part in parts:
        names = part.layout.columns
        own = [columns.get(name) or Evidence(name, settings) for name in names]
        _survey_part(part, own, settings, ctx, every_value)
        columns.update(zip(names, own, strict=True))
    return columns


def _survey_part(
    part: _Part, columns: list[Evidence], settings: CsvSettings, ctx: Context, every_value: bool
) -> None:
    if part.body.is_tidy:
        survey(part.body, columns, every_value, with_start=True)
        return
    edges: list[int] | None = []
    if part.layout.dialect.is_usual:
        footer_rows = settings.skip_footer or MAX_NOTES
        edges = survey_while_regular(
            part.body, columns, every_value, footer_rows, part.may_have_footer
        )
    if edges is not None:
        target = ctx.scratch() / part.tidy_name
        part.body = write_tidy(part.layout, edges, settings, ctx.log, target)
        survey(part.body, columns, every_value, with_start=False)


def _plan(
    columns: dict[str, Evidence], parts: Sequence[_Part], settings: CsvSettings, log: Log
) -> dict[str, Conversion]:
    """Each column's conversion. One with no name and no values is a trailing delimiter's."""
    unnamed = {name for part in parts for name in part.layout.unnamed}
    # Programs that write decimal commas put something else between fields.
    likely_mark = "." if parts[0].layout.dialect.delimiter == "," else None
    converter = Converter(list(columns.values()), likely_mark, log)
    empty_is_null = all(part.layout.quotes_everything for part in parts)
    plan = {
        name: converter.conversion(column, pl.col(_field(at)), empty_is_null)
        for at, (name, column) in enumerate(columns.items())
        if column.has_values or name not in unnamed
    }
    for name, how in plan.items():
        if settings.unescape_formulas and columns[name].has_formula_guards and how.shown == "text":
            plan[name] = replace(how, expression=unguarded(how.expression))
            log(removal_note(f"Column {name!r}"))
    log("Columns: " + ", ".join(f"{name} {how.shown}" for name, how in plan.items()) + ".")
    return plan


def _field(position: int) -> str:
    """A name that `pl.col` cannot take for a pattern."""
    return f"field {position}"


def _scan(part: _Part, plan: dict[str, Conversion]) -> pl.LazyFrame:
    schema = dict(
        (plan[name].field, plan[name].parse_as) if name in plan else (f"unused {at}", pl.String)
        for at, name in enumerate(part.layout.columns)
    )
    rest = pl.scan_csv(
        part.body.path,
        has_header=False,
        separator=part.body.delimiter,
        skip_lines=part.body.skip_lines,
        schema=schema,
        glob=False,
        raise_if_empty=False,
    )
    start = part.body.start
    return pl.concat([start.scan(part.body.delimiter, schema), rest]) if start else rest


def _converted(part: _Part, plan: dict[str, Conversion]) -> pl.LazyFrame:
    names = [name for name in part.layout.columns if name in plan]
    return _scan(part, plan).select(plan[name].after_scan.alias(name) for name in names)


def _blame_a_value(part: _Part, plan: dict[str, Conversion], settings: CsvSettings) -> None:
    """Find the first value that does not fit the type or format that was set."""
    for name in part.layout.columns:
        if name not in plan or not (settings.type_of(name) or name in settings.date_formats):
            continue
        for values in _scan(part, plan).select(plan[name].field).collect_batches():
            require_fit(values, plan[name], Evidence(name, settings))


def _place_of(error: ColumnError, parts: Sequence[_Part]) -> str:
    column = f"column {error.column!r}"
    holders = [part.layout for part in parts if error.column in part.layout.columns]
    for layout in holders if error.value else ():
        at = layout.columns.index(error.column)
        for line, cells in layout.records():
            if at < len(cells) and (cells[at] or "").strip() == (error.value or "").strip():
                return f"{layout.name}, line {line}, {column}"
    return f"{holders[0].name}, {column}"
