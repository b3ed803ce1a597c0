"""Where the table is in a file: below its titles, and above its notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv import CsvSettings
from falaj.steps.csv.records import Dialect, Record, read_records

MAX_COLUMNS = 20_000
MAX_NOTES = 100

_HEAD_RECORDS = 100
_FIGURE = re.compile(r"[-+(−]?[.,]?\d[\d.,:/ T\u00a0\u202f-]*[)Z]?")
_YEAR = re.compile(r"(19|20)\d\d")
_DAY = re.compile(r"\d+[-/]\d+.*|\d\d?\.\d\d?\.\d{4}")
_NOTE = re.compile(
    r"(sources?|notes?|footnotes?|fuente|notas?|quelle|المصدر|ملاحظة|ملاحظات)\s*\d*\s*:"
    r"|[*†©#]+ ?\S+ \S|\(\d+ rows?( affected)?\)|```",
    re.I,
)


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
    head = _head(read_records(path, name, dialect, skipped))
    rows = [record for record in head if record.filled]
    if not rows:
        below = f" below line {skipped}" if skipped else ""
        raise PermanentError(f"{name} is empty{below}: it has no header and no rows.")
    first = rows[0] if settings.skip_lines is not None else _first_of_table(head, rows)
    if len(first.cells) > MAX_COLUMNS:
        raise PermanentError(
            f"{name} has {len(first.cells):,} columns, and the limit is {MAX_COLUMNS:,}."
        )
    for title in rows[: rows.index(first)]:
        log(f"{name}, line {title.line}: left out as a title ('skip_lines'): {title.shown}")
    below_first = rows[rows.index(first) + 1 :]
    if settings.header is None and _looks_like_data(first, below_first):
        raise PermanentError(
            f"{name}, line {first.line}: the first row looks like data, not column names: "
            f"{first.shown}. Set 'header' to false if it is data, or to true if it is names."
        )
    has_header = settings.header is not False
    written = first.cells if has_header else [None] * len(first.cells)
    columns = _column_names(written, name, log)
    unnamed = frozenset(
        column for column, cell in zip(columns, written, strict=True) if has_header and not cell
    )
    header_lines = 1 + sum(len(re.findall(r"\r\n?|\n", cell)) for cell in first.filled)
    skip_lines = first.line - 1 + (header_lines if has_header else 0)
    all_quoted = _quotes_everything(path, dialect, skip_lines)
    return Layout(name, path, dialect, columns, unnamed, skip_lines, all_quoted)


def _head(records: Iterator[Record]) -> list[Record]:
    """The first records, with each run of blank ones as one."""

    def squeezed() -> Iterator[Record]:
        after_blank = False
        for record in records:
            is_blank = not any(record.cells)
            if not (is_blank and after_blank):
                yield record
            after_blank = is_blank

    return list(islice(squeezed(), _HEAD_RECORDS))


def _first_of_table(head: list[Record], rows: list[Record]) -> Record:
    """The header. The first row is passed over only on evidence that a later one is it."""
    fields: Counter[int] = Counter()
    for row in rows:
        fields[len(row.cells)] += len(row.cells)
    width = max(fields, key=lambda length: (fields[length], length))
    fullest = max(len(row.filled) for row in rows)
    for index, row in enumerate(rows):
        above, below = rows[:index], rows[index + 1 :]
        is_full = len(row.cells) >= width - 1 and 2 * len(row.filled) > fullest
        if not above:
            if is_full and not _is_detail(row, head, rows):
                return row
            continue
        after_gap = not head[head.index(row) - 1].filled
        if is_full and (after_gap or not _is_detail(row, head, rows)):
            return row if _is_header_below(row, above, below, after_gap, width) else rows[0]
    return rows[0]


def _is_detail(row: Record, head: list[Record], rows: list[Record]) -> bool:
    """Whether it is a line such as `Exported,2026-01-31` in a block above a wider table."""
    if len(row.filled) > 2:
        return False
    following = head[head.index(row) :]
    gap = next((record for record in following if len(record.filled) not in (1, 2)), None)
    if gap is None or gap.filled:
        return False
    next_row = next((other for other in rows if other.line > gap.line), None)
    is_label = row.filled[0].endswith(":")
    return next_row is not None and (is_label or len(next_row.filled) > 2)


def _is_header_below(
    row: Record, above: list[Record], below: list[Record], after_gap: bool, width: int
) -> bool:
    if _looks_like_data(row, below):
        # Rows that are too short to be the table's are titles even when it has no header.
        return all(len(title.cells) == 1 for title in above) and after_gap
    has_figures_below = any(_kind(cell) for other in below for cell in other.filled)
    if all(len(title.filled) == 1 and title.cells[0] for title in above):
        # One word straight above text may name a single column whose values hold delimiters.
        is_one_word = len(above) == len(above[0].cells) == len(above[0].filled[0].split()) == 1
        return after_gap or has_figures_below or not is_one_word
    if has_figures_below and not any(map(_kind, row.filled)):
        return True
    is_narrower = all(len(title.cells) < width for title in above)
    return after_gap and (is_narrower or len(above) > 1 or 2 * len(above[0].filled) <= width)


def _kind(cell: str) -> str | None:
    if not _FIGURE.fullmatch(cell):
        return None
    return "year" if _YEAR.fullmatch(cell) else "day" if _DAY.fullmatch(cell) else "number"


def _looks_like_data(row: Record, below: Sequence[Record]) -> bool:
    """Whether each column of figures starts with the same kind of figure in this row."""
    counted = [cell for cell in row.filled if _kind(cell)]
    is_labelled = len(counted) < len(row.filled)
    start = 1 if is_labelled and counted[:1] == ["1"] else 0
    if len(counted) > 1 and counted == [str(start + n) for n in range(len(counted))]:
        return False  # Numbered columns, such as months.
    alike = []
    for index, cell in enumerate(row.cells):
        cells = (other.cells[index] for other in below if index < len(other.cells))
        kinds = Counter(_kind(value) for value in cells if value)
        if cell and kinds and (usual := kinds.most_common(1)[0][0]):
            alike.append(_kind(cell) == usual)
    return bool(alike) and all(alike)


def _column_names(written: Sequence[str | None], file: str, log: Log) -> list[str]:
    wanted = [(cell or "").strip() or f"column_{at}" for at, cell in enumerate(written, start=1)]
    taken = set(wanted)
    seen: Counter[str] = Counter()
    names = []
    for name in wanted:
        seen[name] += 1
        unique = name
        if seen[name] > 1:
            while (unique := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            taken.add(unique)
            log(f"{file}: the column name {name!r} is repeated, so this one is {unique!r}.")
        names.append(unique)
    return names


def _quotes_everything(path: Path, dialect: Dialect, skip_lines: int) -> bool:
    """Whether even numbers are quoted, so that `""` is the file's only way to write no value."""
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        first_row = "".join(islice(text, skip_lines, skip_lines + 1)).rstrip("\n")
    field = '"[^"]*+(?:""[^"]*+)*+"'
    return bool(re.fullmatch(f"{field}(?:{re.escape(dialect.delimiter)}{field})*+", first_row))


def may_be_note(record: Record, width: int) -> bool:
    """Whether it could be a note, were nothing but notes to follow it."""
    first = record.cells[0]
    if not first or width == 1:
        return False
    is_alone = not any(record.cells[1:])
    if _NOTE.match(first):
        return is_alone or len(record.cells) != width
    return is_alone and not _FIGURE.fullmatch(first)


def is_note(record: Record, after_gap: bool) -> bool:
    """Whether a row that `may_be_note` starts the notes, and is not a row with one value."""
    text = record.cells[0] or ""
    words = len(text.split())
    if _NOTE.match(text):  # With nothing to set it apart, `#1 best seller,,` is a row.
        return after_gap or len(record.cells) == 1 or text[0].isalpha()
    if len(record.cells) == 1:
        return after_gap  # Otherwise it may as well be a row that was cut off.
    return after_gap and words > 2
