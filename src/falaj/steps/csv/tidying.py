"""Writing a file's rows again as regular CSV, with no title, note, gap or padding."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError
from falaj.steps.csv import CsvSettings
from falaj.steps.csv.layout import Layout
from falaj.steps.csv.notes import MAX_NOTES, may_be_note, without_notes
from falaj.steps.csv.records import Cells, Record, read_records
from falaj.steps.csv.regular_start import RegularStart
from falaj.steps.csv.row_patterns import Body


def write_tidy(
    layout: Layout, edges: list[int], settings: CsvSettings, log: Log, target: Path
) -> Body:
    """The rows after the regular blocks at `edges`, with each value quoted and each null empty."""
    start = RegularStart(layout.path, edges) if edges else None
    lines = sum(block.count(b"\n") for block in start.blocks()) if start else 0
    skipped = layout.skip_lines + lines, edges[-1] if edges else 0
    records = read_records(layout.path, layout.name, layout.dialect, *skipped)
    delimiter = layout.dialect.delimiter if start else ","
    with target.open("w", encoding="utf-8", newline="") as out:
        for record in _data_records(records, layout, settings, log):
            cells = record.cells
            if len(cells) != len(layout.columns):
                cells = _fitted(record, layout, settings)
            fields = ["" if c is None else '"' + c.replace('"', '""') + '"' for c in cells]
            out.write(delimiter.join(fields) + "\n")
    return Body(target, len(layout.columns), delimiter, start=start)


def _data_records(
    records: Iterator[Record], layout: Layout, settings: CsvSettings, log: Log
) -> Iterator[Record]:
    width, footer = len(layout.columns), settings.skip_footer
    # Rows that may turn out to be the footer, each with whether a blank row came before it.
    held: deque[tuple[Record, bool]] = deque()
    blanks = gap = 0
    for record in records:
        if not any(record.cells) and (width > 1 or record.cells[0] is None):
            gap += 1
            continue
        if width == 1 and gap:  # With one column, a blank line is how a null is written.
            lines = range(record.line - gap, record.line)
            held.extend((Record(line, [None]), False) for line in lines)
            gap = 0
        held.append((record, gap > 0))
        blanks, gap = blanks + gap, 0
        keep = footer if footer is not None else MAX_NOTES if may_be_note(record, width) else 0
        while len(held) > keep:
            yield held.popleft()[0]
    yield from without_notes(held, footer is not None, f"{layout.name}, line", log)
    if blanks + gap:
        log(f"{layout.name}: blank rows left out: {blanks + gap:,}.")


def _fitted(record: Record, layout: Layout, settings: CsvSettings) -> Cells:
    cells, columns = record.cells, layout.columns
    width = len(columns)
    if len(cells) > width and not any(cells[width:]):
        return cells[:width]
    lacking = columns[len(cells) :]
    if lacking and (settings.fill_short_rows or layout.unnamed.issuperset(lacking)):
        return cells + [None] * len(lacking)
    if lacking:
        cause = "The row is incomplete, or the file is cut off."
        fix = "set 'fill_short_rows' to true, 'skip_footer' for notes at the end"
    else:
        cause = f"A value may hold {layout.dialect.delimiter!r} without quotes around it."
        fix = "set 'delimiter'"
    raise PermanentError(
        f"{layout.name}, line {record.line}: the row has {len(cells)} fields, but the table has "
        f"{width}: {record.shown}. {cause} Fix the row, or {fix}, or 'skip_lines' if the header "
        "was not found."
    )
