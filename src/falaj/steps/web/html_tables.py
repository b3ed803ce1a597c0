"""An HTML table as a table. Its cells are typed by the rules of `csv.read`."""

import csv
from collections.abc import Iterator

import polars as pl

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.csv import CsvSettings
from falaj.steps.csv.header import HEAD_RECORDS, names_figures
from falaj.steps.csv.reading import read_csv
from falaj.steps.csv.records import Record
from falaj.steps.web.footnotes import text_without_footnotes
from falaj.steps.web.markup import Element, visible_text
from falaj.steps.web.settings import PageSettings
from falaj.values.file import File

MAX_CELLS = 10_000_000
MAX_COLUMNS = 2000
_MAX_CHARACTERS = 200_000_000
_MAX_COLSPAN = 1000  # As in the HTML standard.
_POINT_LANGUAGES = ("en", "zh", "ja", "ko", "he", "hi", "th")

Grid = list[list[str]]


def read_table(table: Element, name: str, settings: PageSettings, ctx: Context) -> pl.DataFrame:
    rows = [
        row
        for row in table.xpath("thead/tr")
        + table.xpath("tr|tbody/tr|form/tr")
        + table.xpath("tfoot/tr")
        if _cells(row)
    ]
    grid = _grid(rows, name)
    if not any(map(any, grid)):
        return pl.DataFrame()
    names, data = _split(grid, rows, settings.header)
    path = ctx.scratch() / "table.tsv"
    with path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, delimiter="\t").writerows([names, *(row for row in data if any(row))])
    language = "".join(table.xpath("ancestor-or-self::*[@lang][1]/@lang")).lower()
    has_points = language.partition("-")[0] in _POINT_LANGUAGES
    as_csv = CsvSettings.model_validate(
        {"path": name, "encoding": "utf-8", "delimiter": "\t", "escape": "doubled"}
        | {"header": True, "skip_lines": 0, "skip_footer": 0, "unescape_formulas": False}
        | settings.model_dump(include={"types", "nulls", "date_order"})
        | {"decimal_mark": settings.decimal_mark or ("." if has_points else None)}
    )
    return read_csv([File.at(path, name)], as_csv, ctx).lazy().collect()


def _cells(row: Element) -> list[Element]:
    return [cell for cell in row if cell.tag in ("td", "th")]


def _span(cell: Element, attribute: str) -> int:
    written = cell.get(attribute, "").strip()[:9]
    return int(written) if written.isdecimal() else 1


def _grid(rows: list[Element], name: str) -> Grid:
    """A cell's text fills every place that it spans."""
    grid: Grid = []
    above: dict[int, tuple[str, int]] = {}
    """By column: a text that reaches down, and the row where it ends."""
    width = characters = 0
    for number, row in enumerate(rows):
        is_same_group = number and row.getparent() is rows[number - 1].getparent()
        above = {at: one for at, one in above.items() if is_same_group and one[1] > number}
        line = {at: text for at, (text, _) in above.items()}
        at = 0
        for cell in _cells(row):
            while at in line:
                at += 1
            text, down = text_without_footnotes(cell), _span(cell, "rowspan") or len(rows)
            for at in range(at, at + min(_span(cell, "colspan") or 1, _MAX_COLSPAN)):  # noqa: B020
                line[at] = text
                if down > 1:
                    above[at] = (text, number + down)
            width = max(width, at + 1)
            if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS:
                break
        characters += sum(map(len, line.values()))
        if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS or characters > _MAX_CHARACTERS:
            raise PermanentError(
                f"{name} is too large once its spans are filled. The limits are {MAX_COLUMNS:,} "
                f"columns, {MAX_CELLS:,} cells and {_MAX_CHARACTERS:,} characters."
            )
        grid.append([line.get(at, "") for at in range(width)])
    return [line + [""] * (width - len(line)) for line in grid]


def _split(grid: Grid, rows: list[Element], header: bool | None) -> tuple[list[str], Grid]:
    """The columns' names and the data. Stacked headings are joined, and a title is left out."""
    count = 0 if header is False else max(sum(1 for _ in _heading_rows(rows)), int(bool(header)))
    if header is None and not count and not any(row.xpath("th") for row in rows):
        first, *below = (Record(number, [*line]) for number, line in enumerate(grid[:HEAD_RECORDS]))
        count = int(names_figures(first, below))
    headings = [line for line in grid[:count] if len(set(line)) > 1] or grid[:count][-1:]
    names = [
        " ".join(" ".join(dict.fromkeys(parts)).split()) for parts in zip(*headings, strict=True)
    ]
    names = names or [""] * len(grid[0])
    return [name or f"column_{at}" for at, name in enumerate(names, start=1)], grid[count:]


def _heading_rows(rows: list[Element]) -> Iterator[Element]:
    has_head = rows[0].getparent().tag == "thead"
    for number, row in enumerate(rows):
        tags = {cell.tag for cell in _cells(row) if cell.tag == "th" or visible_text(cell)}
        is_heading = row.getparent().tag == "thead" if has_head else tags == {"th"}
        # Where every cell is a `th`, the rows below the first are still data.
        if not is_heading or (
            number and not has_head and not rows[number - 1].xpath("*[@colspan or @rowspan]")
        ):
            return
        yield row
