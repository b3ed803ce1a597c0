"""A header of several rows, as merged cells make one."""

from collections.abc import Mapping, Sequence

from falaj.steps.csv.header import FIGURE, YEAR
from falaj.steps.csv.records import Record
from falaj.steps.excel.areas import Area


class Head:
    """A sheet's first rows. `columns` has the sheet's number for each of a record's cells."""

    def __init__(self, records: list[Record], columns: list[int], merged: Sequence[Area]) -> None:
        self._columns = columns
        self._cells = {record.line: record.cells for record in records}
        self._rows: dict[int, Mapping[int, str]] = {}
        self._merged = [area for area in merged if area.left in self._row(area.top)]

    def _row(self, line: int) -> Mapping[int, str]:
        if line not in self._rows and line in self._cells:
            cells = zip(self._columns, self._cells[line], strict=True)
            self._rows[line] = {at: cell for at, cell in cells if cell}
        return self._rows.get(line, {})

    def lines(self, found: int, count: int | None) -> range:
        """The header's rows, given one of them and perhaps how many there are."""
        top = bottom = found
        while self._is_tied(top - 1) or self._labels_groups(top - 1):
            top -= 1
        while self._is_tied(bottom) or self._labels_parts(bottom + 1):
            bottom += 1
        if bottom > top and self._names_the_index(bottom + 1, top):
            bottom += 1
        if count is None:
            return range(top, bottom + 1)
        while found - top + 1 < count and len(self._row(top - 1)) > 1:
            top -= 1
        top = max(top, found - count + 1)
        return range(top, top + count)

    def _is_tied(self, line: int) -> bool:
        """Whether a merged cell joins it to the next row."""
        return any(area.top <= line < area.bottom for area in self._merged)

    def _groups(self, line: int) -> list[Area]:
        return [area for area in self._merged if area.bottom == line and area.left < area.right]

    def _labels_groups(self, line: int) -> bool:
        """Whether its merged cells stand over columns, and are not a title or `Customer: …`."""
        labels, groups = self._row(line), self._groups(line)
        starts_at_left = min(labels, default=0) <= min(self._row(line + 1), default=0)
        is_title = len(labels) == 1 and starts_at_left and not self._names_the_index(line + 2, line)
        is_detail = any(label.endswith(":") for label in labels.values())
        return bool(groups) and not is_title and not is_detail

    def _labels_parts(self, line: int) -> bool:
        """Whether it names the columns under merged cells, with their figures below it."""
        labels = self._row(line)
        if any(FIGURE.fullmatch(label) and not YEAR.fullmatch(label) for label in labels.values()):
            return False
        for group in self._groups(line - 1):
            under = [at for at in labels if group.has_column(at)]
            below = [self._row(line + 1).get(at, "") for at in under]
            if len(under) > 1 and any(FIGURE.fullmatch(v) and not YEAR.fullmatch(v) for v in below):
                return True
        return False

    def _names_the_index(self, line: int, top: int) -> bool:
        """Whether it is the row that pandas adds, with names for the columns left of the groups."""
        labels, left = self._row(line), min(self._row(top), default=0)
        are_names = not any(map(FIGURE.fullmatch, labels.values()))
        below = self._row(line + 1)
        return bool(labels) and max(labels) < left and are_names and len(below) > len(labels)

    def names(self, lines: range) -> list[str | None]:
        parts: dict[int, list[str]] = {at: [] for at in self._columns}
        for line in lines:
            labels = self._spread(line) if line < lines[-1] else self._row(line)
            for at, label in labels.items():
                parts[at].append(label)
        return [" ".join(labels) or None for labels in parts.values()]

    def _spread(self, line: int) -> Mapping[int, str]:
        """An upper row, with each label over all of its columns."""
        labels = dict(self._row(line))
        for area in self._merged:
            if area.top == line:
                labels |= dict.fromkeys(filter(area.has_column, self._columns), labels[area.left])
        if not self._merged:  # Then a label stands until the next one.
            for left, at in zip(self._columns, self._columns[1:], strict=False):
                if left in labels and at in self._row(line + 1):
                    labels.setdefault(at, labels[left])
        return labels
