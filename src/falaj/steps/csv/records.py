"""Splitting text into records, forgiving what people do to CSV and locating what is broken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from falaj.contract.errors import PermanentError

MAX_RECORD_CHARACTERS = 32 << 20

Cells = list[str | None]

_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    quote: str
    backslash: bool
    trim: bool

    @property
    def is_usual(self) -> bool:
        """Whether Polars reads its quotes."""
        return self.quote == '"' and not self.backslash

    @property
    def padding(self) -> str:
        """The characters removed around an unquoted field."""
        return " \t\u00a0".replace(self.delimiter, "") if self.trim else ""


class Record(NamedTuple):
    line: int
    cells: Cells
    """An empty field is None, unless it was quoted."""

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def shown(self) -> str:
        text = ", ".join(self.filled)
        return repr(text if len(text) <= 120 else text[:120] + "…")


def read_records(
    path: Path, name: str, dialect: Dialect, skip_lines: int = 0, skip_bytes: int = 0
) -> Iterator[Record]:
    """Every record of a UTF-8 file, blank ones too. `name` is the file's name in messages.

    `skip_bytes` is the size of the skipped lines, which then need not be read.
    """
    splitter = Splitter(dialect, name)
    delimiter, quote, padding = dialect.delimiter, dialect.quote, dialect.padding
    lines = _lines(path, name, skip_bytes, skip_lines + 1 if skip_bytes else 1)
    for number, line in lines:
        if number <= skip_lines:
            continue
        if quote and quote in line:
            yield Record(number, splitter.split(number, line, lines))
        else:
            cells = line.rstrip("\r\n").split(delimiter)
            yield Record(number, [cell.strip(padding) or None for cell in cells])


def _lines(path: Path, name: str, offset: int, first_number: int) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
        text.seek(offset)
        lines = iter(partial(text.readline, MAX_RECORD_CHARACTERS), "")
        for number, line in enumerate(lines, start=first_number):
            if len(line) == MAX_RECORD_CHARACTERS:
                raise PermanentError(
                    f"{name}, line {number}: the row passes the limit of "
                    f"{MAX_RECORD_CHARACTERS:,} characters. Check that this is a CSV file."
                )
            if not line.isascii() and _UNDECODED.search(line):
                raise PermanentError(
                    f"{name}, line {number}: the text is not UTF-8, so the file is damaged, cut "
                    "off or in another encoding. Set 'encoding', or save it again as UTF-8."
                )
            yield number, line


class Splitter:
    """Splits a record that has quotes. Python's `csv` cannot say which fields were quoted."""

    def __init__(self, dialect: Dialect, name: str) -> None:
        self.dialect = dialect
        self.name = name
        quote, delimiter = dialect.quote or '"', re.escape(dialect.delimiter)
        spaces = "" if dialect.delimiter == " " else " *+"
        inside = rf"[^{quote}]++|{quote}{quote}"
        if dialect.backslash:
            inside = rf"[^{quote}\\]++|\\.|{quote}{quote}"
        self.start = re.compile(rf"{spaces}{quote}|([^{delimiter}\r\n]*+)({delimiter})?")
        self.rest = re.compile(rf"((?:{inside})*+)(?:({quote}){spaces}({delimiter})?)?", re.S)
        self.escaped = re.compile(rf"\\([{quote}\\])|{quote}({quote})")

    def split(self, number: int, line: str, more: Iterator[tuple[int, str]]) -> Cells:
        cells: Cells = []
        at, padding = 0, self.dialect.padding
        while start := self.start.match(line, at):
            if start[1] is not None:
                cells.append(start[1].strip(padding) or None)
                at, goes_on = start.end(), start[2]
            else:
                text, line, end = self._quoted(number, line, start.end(), more)
                cells.append(text)
                at, goes_on = end.end(), end[3]
            if not goes_on:
                break
        if after := line[at:].rstrip("\r\n"):
            raise PermanentError(
                f"{self.name}, line {number}: a quoted field is followed by {after[:30]!r} where "
                f"{self.dialect.delimiter!r} should be. A quote is missing or was not doubled. "
                "Fix the row, or set 'delimiter', 'escape' or 'quote'."
            )
        return cells

    def _quoted(
        self, number: int, line: str, at: int, more: Iterator[tuple[int, str]]
    ) -> tuple[str, str, re.Match[str]]:
        """The field's text, the line that it ends on, and the match of its end."""
        parts, length = [], 0
        while line and length < MAX_RECORD_CHARACTERS and (part := self.rest.match(line, at)):
            parts.append(part[1])
            length += len(part[1])
            if part[2]:
                return self._unescaped("".join(parts)), line, part
            (_, line), at = next(more, (0, "")), 0
        raise PermanentError(
            f"{self.name}, line {number}: a quote opens here and is not closed. The file may be "
            "cut off. Fix the row, or set 'quote' to '' if quotes are ordinary text."
        )

    def _unescaped(self, text: str) -> str:
        if self.dialect.backslash:
            return self.escaped.sub(r"\1\2", text)
        return text.replace(self.dialect.quote * 2, self.dialect.quote)
