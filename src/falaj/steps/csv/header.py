"""Which row of a file or a sheet is the header, below any titles."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv.records import Record
from falaj.steps.csv.shapes import DIRECTION_MARKS

HEAD_RECORDS = 100
FIGURE = re.compile(r"[-+(−]?[.,]?\d[\d.,:/ T\u00a0\u202f-]*[)Z]?")
YEAR = re.compile(r"(19|20)\d\d")
_DAY = re.compile(r"\d+[-/]\d+.*|\d\d?\.\d\d?\.\d{4}")


def first_of_table(head: list[Record], may_have_titles: bool) -> Record:
    """The header, or the first row of data if there is none. `head` has a row with a value."""
    rows = [record for record in head if record.filled]
    if not may_have_titles:
        return rows[0]
    comments = list(takewhile(lambda row: (row.cells[0] or "").startswith("#"), rows))
    below = rows[len(comments) :]
    # `#` may also start a header or a value, and then its row is as wide as the table.
    if below and any(len(row.cells) != len(below[0].cells) for row in comments):
        is_header = len(comments[-1].cells) == len(below[0].cells)
        rows = rows[len(comments) - (is_header and looks_like_data(below[0], below[1:])) :]
        head = head[head.index(rows[0]) :]
    return _below_titles(head, rows)


def leaves_no_doubt(first: Record) -> bool:
    """Whether it is the header whatever comes below it, given that no row is wider."""
    is_all_words = all(cell and not _kind(cell) for cell in first.cells)
    return is_all_words and len(first.cells) > 2 and not first.filled[0].startswith("#")


def log_titles(head: list[Record], first_line: int, place: str, setting: str, log: Log) -> None:
    """`place` is what comes before a row's number in a message."""
    titles = [record for record in head if record.line < first_line and record.filled]
    if len(titles) > 2 and names_figures(titles[0], titles[1:]):
        problem = f"{place} {titles[0].line} starts a table, and another starts at {first_line}."
        # A statement's summary is small beside its entries.
        if 2 * len(titles) >= sum(bool(record.filled) for record in head):
            raise PermanentError(f"{problem} Put each in its own file, or set {setting!r}.")
        log.warning(f"{problem} Only the second is read.")
    for title in titles:
        log(f"{place} {title.line}: left out as a title ({setting!r}): {title.shown}")


def names_figures(row: Record, below: Sequence[Record]) -> bool:
    """Whether it is all words, and one of them stands over nothing but one kind of figure."""
    if len(row.filled) < 2 or any(_kind(cell) or cell.endswith(":") for cell in row.filled):
        return False
    columns = zip(row.cells, *(other.cells for other in below), strict=False)
    kinds = ({_kind(cell) for cell in cells if cell} for name, *cells in columns if name)
    return any(len(found) == 1 and None not in found for found in kinds)


def require_names(first: Record, head: list[Record], place: str) -> None:
    below = [record for record in head if record.line > first.line and record.filled]
    if looks_like_data(first, below):
        raise PermanentError(
            f"{place} {first.line}: the first row looks like data, not column names: "
            f"{first.shown}. Set 'header' to false if it is data, or to true if it is names."
        )


def head_of(records: Iterable[Record]) -> list[Record]:
    """The first records, with each run of blank ones as one."""

    def squeezed() -> Iterator[Record]:
        after_blank = False
        for record in records:
            is_blank = not any(record.cells)
            if not (is_blank and after_blank):
                yield record
            after_blank = is_blank

    return list(islice(squeezed(), HEAD_RECORDS))


def _below_titles(head: list[Record], rows: list[Record]) -> Record:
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
            if is_full and not (_is_detail(row, head, rows) or _names_groups(row, below)):
                return row
            continue
        after_gap = not head[head.index(row) - 1].filled
        if is_full and (after_gap or not _is_detail(row, head, rows)):
            return row if _is_header_below(row, above, below, after_gap, width) else rows[0]
    return rows[0]


def _names_groups(row: Record, below: list[Record]) -> bool:
    """Whether it is a line such as `Place,,Amounts` above a name for each column."""
    has_spans = bool(row.cells[0] and row.cells[-1]) and 3 * len(row.filled) <= 2 * len(row.cells)
    is_above_names = len(below) > 2 and len(below[0].filled) == len(row.cells)
    return has_spans and is_above_names and names_figures(below[0], below[1:])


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
    if looks_like_data(row, below):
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
    if not FIGURE.fullmatch(cell):
        return None
    return "year" if YEAR.fullmatch(cell) else "day" if _DAY.fullmatch(cell) else "number"


def looks_like_data(row: Record, below: Sequence[Record]) -> bool:
    """Whether each column of figures starts with the same kind of figure in this row."""
    counted = [cell for cell in row.filled if _kind(cell)]
    if not counted:
        return False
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


def column_names(written: Sequence[str | None], file: str, log: Log) -> list[str]:
    bare = ((cell or "").strip().strip(DIRECTION_MARKS).strip() for cell in written)
    wanted = [name or f"column_{at}" for at, name in enumerate(bare, start=1)]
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
