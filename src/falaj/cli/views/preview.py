"""The start of a value, at a cost that does not grow with a table's size."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import accumulate, islice
from typing import Any

from rich.text import Text

from falaj.cli.escaping import json_text, safe_lines
from falaj.cli.views.screen import GAP, aligned, column_widths, cut, text
from falaj.cli.views.words import counted
from falaj.values.file import File
from falaj.values.json_form import PREVIEW_ROWS, to_json
from falaj.values.table import Table, is_rows

MOST_LINES = 30
MOST_PARTS = 10
WIDEST_CELL = 40
NARROWEST_CELL = 16


class Preview:
    def __init__(self, value: Any, width: int) -> None:
        self.is_partial = False
        self.lines = self._of(value, width)

    def _of(self, value: Any, width: int) -> list[Text]:
        if isinstance(value, Table):
            from falaj.values.clock_text import with_nanoseconds_as_text

            rows = with_nanoseconds_as_text(value.head(PREVIEW_ROWS)).rows()
            return self._table(list(value.columns), rows, value.rows, width)
        if isinstance(value, File):
            return [text(f"{value.name}, {counted(value.size, 'byte')}")]
        if isinstance(value, str) and value:
            return self._first(safe_lines(value), width)
        if isinstance(value, Mapping) and any(isinstance(v, Table) for v in value.values()):
            return self._parts(value, width)
        if is_rows(value) and len(value) > 1 and value[0]:
            first = value[:PREVIEW_ROWS]
            names = list(dict.fromkeys(name for row in first for name in row))
            rows = [tuple(row.get(name) for name in names) for row in first]
            return self._table(names, rows, len(value), width)
        return self._json(value, width)

    def _parts(self, parts: Mapping[Any, Any], width: int) -> list[Text]:
        lines: list[Text] = []
        for name, part in islice(parts.items(), MOST_PARTS):
            lines.append(text(f"{name}:", "bold"))
            lines += [Text(GAP) + line for line in self._of(part, width - len(GAP))]
        return lines + self._more(len(parts) - MOST_PARTS, "more key")

    def _json(self, value: Any, width: int) -> list[Text]:
        if isinstance(value, list | tuple) and len(value) > MOST_LINES:
            shown = [cut(text(self._compact(item)), width) for item in value[:PREVIEW_ROWS]]
            return shown + self._more(len(value) - PREVIEW_ROWS, "more item")
        form = to_json(value, self._name_table)
        compact = json_text(form)
        if len(compact) <= width or _is_number(value):
            return [text(compact)]
        return self._first(json_text(form, indent=2).split("\n"), width)

    def _first(self, lines: Sequence[str], width: int) -> list[Text]:
        longest = width * 5
        self.is_partial |= any(len(line) > longest for line in lines[:MOST_LINES])
        shown = [cut(text(line[: longest + 1]), longest) for line in lines[:MOST_LINES]]
        return shown + self._more(len(lines) - MOST_LINES, "more line")

    def _table(
        self, names: Sequence[Any], rows: Sequence[Sequence[Any]], total: int, width: int
    ) -> list[Text]:
        size = f"{counted(total, 'row')}, {counted(len(names), 'column')}"
        count = min(len(names), width // len(GAP))
        cells = [[text(str(name), "bold") for name in names[:count]]]
        cells += [[self._cell(value) for value in row[:count]] for row in rows]
        numeric = {at for at in range(count) if any(_is_number(row[at]) for row in rows)}
        widths = _fit(cells, numeric, width)
        self.is_partial |= total > len(rows) or widths != column_widths(cells)
        kept = [[cut(*pair) for pair in zip(row, widths, strict=False)] for row in cells]
        kept.insert(1, [text("─" * room, "dim") for room in widths])
        if total > len(rows):
            size = f"First {len(rows)} of {size}"
        if hidden := names[len(widths) :]:
            size += f"; not shown: {', '.join(map(str, hidden[:width]))}"
        return [*(aligned(kept, numeric) if names else ()), cut(text(size, "dim"), width)]

    def _cell(self, value: Any) -> Text:
        if value is None:
            return text("null", "dim")
        if isinstance(value, Decimal) and abs(value.adjusted()) < WIDEST_CELL:
            return text(f"{value:f}")
        form = to_json(value, self._name_table)
        if _is_number(value):
            return text(str(form))
        return text((form if isinstance(form, str) else json_text(form))[: WIDEST_CELL * 4])

    def _compact(self, value: Any) -> str:
        return json_text(to_json(value, self._name_table))

    def _name_table(self, value: Any) -> Any:
        if not isinstance(value, Table):
            return NotImplemented
        self.is_partial = True
        return repr(value)

    def _more(self, count: int, noun: str) -> list[Text]:
        self.is_partial |= count > 0
        return [text(f"… {counted(count, noun)}", "dim")] if count > 0 else []


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _fit(cells: Sequence[Sequence[Text]], numeric: set[int], width: int) -> list[int]:
    """The widths of the columns that fit. Text is cut first, and a number never is."""
    whole, without_names = column_widths(cells), column_widths(cells[1:])
    for widest in range(WIDEST_CELL, NARROWEST_CELL - 1, -4):
        widths = [
            max(min(room, widest), without_names[at] if at in numeric else 1)
            for at, room in enumerate(whole)
        ]
        ends = accumulate(room + len(GAP) for room in widths)
        fitting = sum(end <= width + len(GAP) for end in ends)
        if fitting == len(widths):
            break
    return widths[: max(fitting, 1)]
