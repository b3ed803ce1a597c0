"""The work of `file.read`."""

from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.csv import CsvSettings
from falaj.steps.excel import ExcelSettings
from falaj.steps.files import FileSettings, Format
from falaj.steps.files.decoding import as_utf8, detect_encoding, read_text
from falaj.steps.files.finding import distinct_names, extension_of, names_one_file, reading
from falaj.steps.files.parsing import parse_json, parse_json_lines, parse_yaml
from falaj.steps.tables.appending import stack
from falaj.steps.tables.frames import SMALL_FILE_BYTES, first_line, frame_of
from falaj.values.file import File
from falaj.values.record_columns import column_of, field_names
from falaj.values.table import WINDOW_ROWS, Table, is_rows, sink_table

_EXTENSIONS: dict[Format, str] = {
    "csv": ".csv .tsv .tab .psv",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "parquet": ".parquet .pq",
    "json": ".json .geojson",
    "jsonl": ".jsonl .ndjson",
    "yaml": ".yaml .yml",
    "text": ".txt .text .md .markdown .rst .log",
}
_FORMATS = {extension: name for name, all_ in _EXTENSIONS.items() for extension in all_.split()}
_PARSERS = {"json": parse_json, "jsonl": parse_json_lines, "yaml": parse_yaml}


def read_files(settings: FileSettings, ctx: Context) -> Any:
    with reading(settings.path, ctx) as files:
        formats = [settings.format or _FORMATS.get(extension_of(file), "file") for file in files]
        if len(set(formats)) == 1 and formats[0] in ("csv", "excel", "parquet"):
            return _table(files, formats[0], settings, ctx)  # Together, for one type per column.
        values = [_value(*pair, settings, ctx) for pair in zip(files, formats, strict=True)]
        if names_one_file(settings.path, files):
            return values[0]
        if not all(isinstance(value, Table | pl.DataFrame | pl.LazyFrame) for value in values):
            return values
        frames = [value.lazy() for value in values]
        try:
            return _stacked(files, frames, ctx)
        except PermanentError:
            # One file's floats join another's decimals only as they were written.
            if set(formats) == {"jsonl"} and any(map(_has_decimals, frames)):
                records = [row for file in files for row in _parsed(file, "jsonl", settings)]
                if (frame := _exact_frame(records)) is not None:
                    return frame
            raise


def _has_decimals(frame: pl.LazyFrame) -> bool:
    return "Decimal(" in str(frame.collect_schema().dtypes())  # At any depth.


def _value(file: File, format: Format, settings: FileSettings, ctx: Context) -> Any:
    if format == "file":
        return file
    if format == "text":
        return read_text(file, settings.encoding)
    if format not in _PARSERS:
        return _table([file], format, settings, ctx)
    prefers_table = format == "jsonl" and settings.table is not False
    if prefers_table:
        from falaj.steps.files.json_lines import exact_table

        encoding = settings.encoding or detect_encoding(file)
        path = as_utf8(file, encoding, lambda: ctx.scratch() / "decoded.jsonl")
        if (table := exact_table(path, file.name, ctx)) is not None:
            return table
    value = _parsed(file, format, settings)
    if prefers_table and (frame := _exact_frame(value)) is not None:
        return frame
    if settings.table:
        return frame_of(value, f"The content of {file.name}")
    if prefers_table:
        ctx.log(f"{file.name} is given as a list: a table could change some of its values.")
    return value


def _parsed(file: File, format: Format, settings: FileSettings) -> Any:
    return _PARSERS[format](read_text(file, settings.encoding), file.name)


def _exact_frame(records: list[Any]) -> pl.DataFrame | None:
    """With decimals for the numbers that a float would change. None if no table holds them all."""
    if not records:
        return pl.DataFrame()
    if is_rows(records) and (names := field_names(records)):
        with suppress(ValueError):
            return pl.DataFrame(
                {name: column_of(name, [row.get(name) for row in records]) for name in names}
            )
    return None


def _table(files: list[File], format: Format, settings: FileSettings, ctx: Context) -> Any:
    if format == "parquet":
        return _parquet(files, ctx)
    try:
        if format == "csv":
            from falaj.steps.csv.reading import read_csv

            given = {"path": files, "encoding": settings.encoding}
            return read_csv(files, CsvSettings.model_validate(given), ctx)
        from falaj.steps.excel.reading import read_workbooks

        return read_workbooks(files, ExcelSettings.model_validate({"path": files}), ctx.log)
    except PermanentError as error:
        own = {*CsvSettings.model_fields, *ExcelSettings.model_fields} - {"path", "encoding"}
        if not any(repr(setting) in str(error) for setting in own):
            raise
        raise PermanentError(f"{error} For such settings, use {format}.read.") from None


def _stacked(files: list[File], frames: list[pl.LazyFrame], ctx: Context) -> pl.LazyFrame:
    if len(frames) == 1:
        return frames[0]
    names = distinct_names([file.name for file in files])
    return stack(dict(zip(names, frames, strict=True)), None, ctx.log)


def _parquet(files: list[File], ctx: Context) -> Table | pl.DataFrame:
    """Written again rather than copied, so that a damaged page fails this step and no later one."""
    scans = [pl.scan_parquet(file.path, glob=False, hive_partitioning=False) for file in files]
    try:
        frame = _stacked(files, scans, ctx)
        if sum(file.size for file in files) <= SMALL_FILE_BYTES:
            # A small file can hold any number of rows that repeat.
            head = frame.head(WINDOW_ROWS).collect()
            if head.height < WINDOW_ROWS:
                return head
        return ctx.store_table(partial(sink_table, frame))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        for file, scan in zip(files, scans, strict=True):
            _require_sound(file, scan)
        raise


def _require_sound(file: File, scan: pl.LazyFrame) -> None:
    try:
        scan.sink_batches(lambda _: None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise PermanentError(
            f"{file.name} is damaged, cut off, encrypted or not Parquet ({first_line(error)})."
        ) from None
