"""Patterns for whole blocks of rows, which are matched without being parsed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from falaj.steps.csv.evidence import MARKS, Evidence
from falaj.steps.csv.regular_start import RegularStart
from falaj.steps.csv.shapes import pattern_of

_MOST_SHAPES = 2000
_SHORT_FRACTION = re.compile(r"-?(?:0|9+)\.(9{1,6})")


@dataclass(frozen=True, slots=True)
class Body:
    """The rows of a UTF-8 file."""

    path: Path
    width: int
    delimiter: str = ","
    skip_lines: int = 0
    padding: str = ""
    is_tidy: bool = True
    start: RegularStart | None = None
    """Rows that come before those at `path`."""


class Rows(NamedTuple):
    pattern: str
    blank: str | None
    """A row that a tidy copy would leave out, unless the pattern has none."""

    def match(self, block: bytes) -> bool:
        try:
            holds = pl.Series([block]).cast(pl.String).str.contains
            return holds(self.pattern)[0] and not (
                self.blank and (holds(rf"\A{self.blank}")[0] or holds(rf"\n{self.blank}")[0])
            )
        except pl.exceptions.PolarsError:  # It is not UTF-8, or has too many columns for a pattern.
            return False


def regular_rows(body: Body) -> Rows:
    """Those that Polars reads as they are meant."""
    field = f"{_any_value(body)}?"
    row = f"{field}(?:{_escaped(body.delimiter)}{field}){{{body.width - 1}}}"
    return Rows(rf"\A(?:{row}\r?\n)*\z", _blank(body))


def known_rows(body: Body, columns: Sequence[Evidence]) -> Rows | None:
    """Regular rows that could teach the columns nothing."""
    if not all(column.is_settled_by_shape for column in columns):
        return None
    if sum(len(column.shapes) for column in columns if column.readings) > _MOST_SHAPES:
        return None
    # Insisting on one value in each row spares a second search, for blank rows.
    full = next((column for column in columns if _is_always_filled(column)), None)
    fields = (
        _known_value(body, column, may_be_empty=False)
        if column is full
        else f"{_known_value(body, column)}?"
        for column in columns
    )
    row = _escaped(body.delimiter).join(fields)
    return Rows(rf"\A(?:{row}\r?\n)*\z", None if full else _blank(body))


def _is_always_filled(column: Evidence) -> bool:
    return column.has_values and not column.has_gaps and bool(column.shapes or not column.readings)


def _blank(body: Body) -> str | None:
    return None if body.is_tidy else rf'(?:{_escaped(body.delimiter)}|"")*\r?\n'


def _escaped(characters: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in characters)


def _any_value(body: Body, may_be_empty: bool = True) -> str:
    inside = rf'[^"\r\n{_escaped(body.delimiter)}]'
    edge = rf'[^"\r\n{_escaped(body.delimiter + body.padding)}]'
    quoted = '(?:"[^"]*")+' if may_be_empty else '(?:"[^"]*")*"[^"]+"(?:"[^"]*")*'
    return rf"(?:{edge}(?:{inside}*{edge})?|{quoted})"


def _known_value(body: Body, column: Evidence, may_be_empty: bool = True) -> str:
    if column.has_values and not column.readings:
        return _any_value(body, may_be_empty)
    known = {shape: pattern_of(shape) for shape in column.shapes | column.no_value_marks}
    known |= _like_its_numbers(column)
    known |= {word: _escaped(word) for word in column.nulls if word and column.has_values}
    known = {text: pattern for text, pattern in sorted(known.items()) if '"' not in text}
    bare = [pattern for text, pattern in known.items() if body.delimiter not in text]
    quoted = [*known.values(), *([""] if column.needs_cleaning and may_be_empty else [])]
    choices = [*bare, *([f'"(?:{"|".join(quoted)})"'] if quoted else [])]
    return f"(?:{'|'.join(choices)})"


def _like_its_numbers(column: Evidence) -> dict[str, str]:
    """Ids grow longer down a file and amounts vary, which teaches nothing up to 15 digits."""
    alike = {}
    if any(set(shape) == {"9"} for shape in column.shapes):
        alike["9"] = "(?:0|[1-9][0-9]{0,14})"
    fractions = (found for shape in column.shapes if (found := _SHORT_FRACTION.fullmatch(shape)))
    scale = max((len(found[1]) for found in fractions), default=0)
    if scale and column.readings & MARKS == {"."}:
        alike["-9.9"] = rf"-?(?:0|[1-9][0-9]{{0,8}})(?:\.[0-9]{{1,{scale}}})?"
    return alike
