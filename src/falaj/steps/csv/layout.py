"""Where the table starts in a CSV file, and what its columns are called."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv import CsvSettings
from falaj.steps.csv.formula_guard import removal_note, unguarded_heading
from falaj.steps.csv.header import column_names, first_of_table, head_of, log_titles, require_names
from falaj.steps.csv.records import Dialect, Record, read_records

MAX_COLUMNS = 20_000

_WEB_PAGE = re.compile(r"<!doctype html|<html\b", re.I)


@dataclass(frozen=True, slots=True)
class Layout:
    name: str
    path: Path
    """The file's text as UTF-8."""
    dialect: Dialect
    columns: list[str]
    unnamed: frozenset[str]
    skip_lines: int
    """The lines before the first row of data."""
    quotes_everything: bool

    def records(self) -> Iterator[Record]:
        return read_records(self.path, self.name, self.dialect, self.skip_lines)


def find_layout(
    path: Path, name: str, dialect: Dialect, hint_lines: int, settings: CsvSettings, log: Log
) -> Layout:
    skipped = hint_lines if settings.skip_lines is None else settings.skip_lines
    head = head_of(read_records(path, name, dialect, skipped))
    if not any(record.filled for record in head):
        below = f" below line {skipped}" if skipped else ""
        raise PermanentError(f"{name} is empty{below}: it has no header and no rows.")
    if _WEB_PAGE.match(next(record.filled[0] for record in head if record.filled)):
        raise PermanentError(
            f"{name} is a web page, not CSV. If it was downloaded, it may be an error or a "
            "sign-in page. Check where it came from."
        )
    first = first_of_table(head, may_have_titles=settings.skip_lines is None)
    if len(first.cells) > MAX_COLUMNS:
        raise PermanentError(
            f"{name} has {len(first.cells):,} columns, and the limit is {MAX_COLUMNS:,}."
        )
    log_titles(head, first.line, f"{name}, line", "skip_lines", log)
    if settings.header is None:
        require_names(first, head, f"{name}, line")
    has_header = settings.header is not False
    written = first.cells if has_header else [None] * len(first.cells)
    if settings.unescape_formulas and (bare := list(map(unguarded_heading, written))) != written:
        log(removal_note(f"{name}, the header"))
        written = bare
    columns = column_names(written, name, log)
    unnamed = frozenset(
        column for column, cell in zip(columns, written, strict=True) if has_header and not cell
    )
    header_lines = 1 + sum(len(re.findall(r"\r\n?|\n", cell)) for cell in first.filled)
    skip_lines = first.line - 1 + (header_lines if has_header else 0)
    all_quoted = _quotes_everything(path, dialect, skip_lines)
    return Layout(name, path, dialect, columns, unnamed, skip_lines, all_quoted)


def _quotes_everything(path: Path, dialect: Dialect, skip_lines: int) -> bool:
    """Whether even numbers are quoted, so that `""` is the file's only way to write no value."""
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        first_row = "".join(islice(text, skip_lines, skip_lines + 1)).rstrip("\n")
    field = '"[^"]*+(?:""[^"]*+)*+"'
    return bool(re.fullmatch(f"{field}(?:{re.escape(dialect.delimiter)}{field})*", first_row))
