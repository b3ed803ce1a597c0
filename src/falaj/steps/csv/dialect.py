"""Which characters separate and escape a file's fields."""

import re
from collections.abc import Callable
from pathlib import Path

from falaj.steps.csv import CsvSettings
from falaj.steps.csv.records import Dialect

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_LINES = 200
_EXCEL_HINT = re.compile(r'"?sep=([,;\t|:^~])"?[,;]*\n')
_QUOTED = re.compile(r'(?<![^,;\t|\n ])"[^"]*(?:""[^"]*)*"')
_COMMA_NUMBER = re.compile(r"-?[\d.]+(,\d+)?")
_DIVIDING_COMMA = re.compile(r",(?![ \d])|(?<!\d),\d")
# Skipping uneven rows suits most files; padding them suits a title that has commas of its own.
_WAYS_TO_SNIFF = ("ignore_errors = true", "null_padding = true")


def detect_dialect(
    path: Path, settings: CsvSettings, scratch: Callable[[], Path]
) -> tuple[Dialect, int]:
    """The dialect, and 1 if the first line is Excel's `sep=` hint or else 0."""
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        head = text.read(_SAMPLE_CHARACTERS) + text.readline(_SAMPLE_CHARACTERS)
    hint = _EXCEL_HINT.match(head)
    delimiter = settings.delimiter or (hint[1] if hint else _delimiter(head, scratch))
    backslash = settings.escape == "backslash"
    if settings.escape is None and settings.quote == '"' and '\\"' in head:
        options = f"ignore_errors = true, delim = chr({ord(delimiter)})"
        backslash = _sniff(head, options, scratch)[1] == "\\"
    return Dialect(delimiter, settings.quote, backslash, settings.trim), int(bool(hint))


def _delimiter(head: str, scratch: Callable[[], Path]) -> str:
    # Titles and notes mislead the sniffer, so it gets the longest run of lines with no gap.
    plain = _QUOTED.sub("q", head) if '"' in head else head
    table, *others = re.split(r"\n\s*\n", plain.strip("\n"))
    if others:
        table = max(table, *others, key=lambda text: (text.count("\n"), _marks_in(text)))
    lines = table.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    present = (mark for mark in _DELIMITERS if mark in table)
    common = [mark for mark in present if 2 * sum(mark in line for line in lines) > len(lines)]
    if "," not in lines[0] and lines[1:] and all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
        is_one_column = "," in table and not _marks_in(lines[0])
        if is_one_column:
            return ";"  # One column of numbers with decimal commas.
    if len(common) > 1:
        if even := _even_beside_prose(lines):
            return even
        for way in _WAYS_TO_SNIFF:
            if (
                found := _sniff("\n".join(lines), f"strict_mode = false, {way}", scratch)[0]
            ) in common:
                return found
    in_first_line = [mark for mark in _DELIMITERS if mark in lines[0]]
    return next(iter(common or in_first_line), ",")


def _even_beside_prose(lines: list[str]) -> str | None:
    """A tab or semicolon that divides all lines alike, where commas are only in text or numbers.

    The sniffer prefers a comma, and would cut `Ali;1,5` under `Name;Amount, EUR` there.
    """
    for mark in "\t;":
        counts = {line.count(mark) for line in lines}
        is_even = len(counts) == 1 and counts != {0}
        if is_even and not any(map(_DIVIDING_COMMA.search, lines)):
            return mark
    return None


def _marks_in(text: str) -> int:
    return sum(map(text.count, _DELIMITERS))


def _sniff(sample: str, options: str, scratch: Callable[[], Path]) -> tuple[str, str]:
    """DuckDB's verdict on the delimiter and the escape character."""
    import duckdb

    path = scratch() / "sample.csv"
    path.write_text(sample, encoding="utf-8")
    sql = (
        "select Delimiter, Escape from sniff_csv(?, all_varchar = true, header = false, "
        f"comment = '', quote = '\"', {options})"
    )
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        try:
            [(delimiter, escape)] = database.execute(sql, [str(path)]).fetchall()
        except duckdb.Error:  # Reading the file says what is wrong with it, and where.
            return "", ""
    return delimiter, escape
