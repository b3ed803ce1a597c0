"""Cells and rectangles of cells, as Excel writes them. Rows and columns count from 1."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

LAST_ROW = 1 << 20
LAST_COLUMN = 1 << 14

Position = tuple[int, int]
"""A row and a column."""

_CORNER = r"(?=[$A-Z\d])\$?([A-Z]{1,3})?\$?([1-9]\d{0,6})?"
_AREA = re.compile(rf"{_CORNER}(:{_CORNER})?", re.I | re.A)


class Area(NamedTuple):
    """An open side is 0 at the start, and just past the sheet at the end."""

    top: int = 0
    left: int = 0
    bottom: int = LAST_ROW + 1
    right: int = LAST_COLUMN + 1

    def has_row(self, row: int) -> bool:
        return self.top <= row <= self.bottom

    def has_column(self, column: int) -> bool:
        return self.left <= column <= self.right


def parse_area(text: str) -> Area | None:
    """One cell stands for all that is below it and to its right."""
    match = _AREA.fullmatch(text.replace(" ", ""))
    if match is None:
        return None
    left, top, has_end, right, bottom = match.groups("")
    if not (has_end or (left and top)):
        return None
    area = Area(
        int(top or 0),
        column_number(left),
        int(bottom or LAST_ROW + 1),
        column_number(right) or LAST_COLUMN + 1,
    )
    return area if area.top <= area.bottom and area.left <= area.right else None


def parse_reference(text: str, sheets: Iterable[str]) -> tuple[Area, str | None] | None:
    """The cells, and their sheet if it names one, as in `'Q1 sales'!B3:F20`."""
    sheet, _, cells = text.rpartition("!")
    sheet = plain_name(sheet.strip("'").replace("''", "'"))
    owner = next((name for name in sheets if plain_name(name) == sheet), None)
    area = parse_area(cells)
    return (area, owner) if area and (owner or not sheet) else None


def plain_name(name: str) -> str:
    """Excel ignores case."""
    return name.strip().casefold()


@lru_cache(maxsize=LAST_COLUMN)
def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


@lru_cache(maxsize=LAST_COLUMN)
def column_letters(column: int) -> str:
    letters = ""
    while column:
        column, last = divmod(column - 1, 26)
        letters = chr(65 + last) + letters
    return letters


def cell_name(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"
