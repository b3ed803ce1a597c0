"""What an .xlsx sheet's XML says that fastexcel does not pass on.

fastexcel gives null for an error or an uncalculated formula, and ignores merged cells and number
formats. The same pass measures the sheet.
"""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from html import unescape
from typing import Any, NamedTuple
from zipfile import BadZipFile

import polars as pl

from falaj.steps.excel.areas import Area, Position, column_number, parse_area
from falaj.steps.excel.extent import Extent
from falaj.steps.excel.number_formats import as_code
from falaj.steps.excel.strays import UnusualError, include_strays, may_have_strays
from falaj.steps.excel.usual_xml import as_usual

Found = dict[str, Any]
"""The result of each search that was run, by its name."""

_PREFIX = re.compile(rb"<(\w+:)?worksheet\b")
_POSITION = re.compile(r"""\sr=["']([A-Z]{1,9})(\d{1,18})""")
_STYLE = re.compile(r'\ss="(\d+)"')
_VALUE = re.compile(r"v>([^<]*)</[\w:]*v>")
_MERGED = 'mergeCell ref="'
_XML = pl.first().str
_AS_IS = pl.QueryOptFlags.none()


@dataclass(slots=True)
class Markup:
    first_row: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    """How many cells hold `text`, a `boolean`, and `any` value but an error."""
    merged: list[Area] = field(default_factory=list)
    shown: dict[Position, str] = field(default_factory=dict)
    """The text that Excel shows for errors, and for numbers with a format such as `00000`."""
    errors: set[str] = field(default_factory=set)
    uncalculated: list[Position] = field(default_factory=list)


class Habits(NamedTuple):
    """What the rest of the workbook says of its cells."""

    padded_styles: Mapping[int, str]
    """The pattern of each style that adds leading zeros."""
    recalculates: bool
    """It asks to be calculated when it is opened, as one does whose writer cannot calculate."""


def read_markup(
    sheet: str,
    chunks: Callable[[], Iterable[bytes]],
    habits: Habits,
    meanwhile: Callable[[], object],
) -> Markup:
    """`meanwhile` is called during the last search, which would otherwise be a wait."""
    with suppress(UnusualError):
        return _read(sheet, whole_rows(chunks()), habits, meanwhile, may_be_unusual=True)
    try:
        return _read(sheet, as_usual(whole_rows(chunks())), habits, meanwhile, False)
    except UnusualError as tag:
        raise BadZipFile(f"sheet {sheet!r} has a cell with no clear position: {tag}") from None


def _read(
    sheet: str,
    blocks: Iterable[bytes],
    habits: Habits,
    meanwhile: Callable[[], object],
    may_be_unusual: bool,
) -> Markup:
    markup, formulas = Markup(), 0
    zeros: list[str] = []
    for found in _searched(blocks, markup, Extent(sheet), habits, meanwhile):
        errors, uncalculated = found.get("errors", ()), found.get("uncalculated", ())
        padded = found.get("padded", ())
        zeros += found.get("zeros", ())
        formulas += found.get("formulas", 0)
        first_cells = (cells[0] for cells in (errors, uncalculated, padded, zeros) if cells)
        if may_be_unusual and (
            found.get("apostrophes") or not all(map(_POSITION.search, first_cells))
        ):
            raise UnusualError
        markup.counts.update({kind: found.get(kind, 0) for kind in ("text", "boolean", "any")})
        markup.counts["any"] -= len(errors) + len(uncalculated)
        merged = (parse_area(tag.removeprefix(_MERGED)) for tag in found.get("merged", ()))
        markup.merged += filter(None, merged)
        markup.uncalculated += (at for at, _ in _located(uncalculated))
        for at, cell in _located(errors):
            markup.errors.add(_value(cell))
            markup.shown[at] = unescape(_value(cell))
        for at, cell in _located(padded):
            if (style := _STYLE.search(cell)) and _value(cell).isdigit():
                markup.shown[at] = as_code(_value(cell), habits.padded_styles[int(style[1])])
    if len(zeros) == formulas:  # XlsxWriter, and so pandas, saves 0 as every formula's result.
        markup.uncalculated += (at for at, _ in _located(zeros))
    return markup


def _searched(
    blocks: Iterable[bytes],
    markup: Markup,
    extent: Extent,
    habits: Habits,
    meanwhile: Callable[[], object],
) -> Iterator[Found]:
    """Each block is searched while the next is inflated."""
    prefix = last = None
    for block in blocks:
        if prefix is None:
            root = _PREFIX.search(block)
            prefix = ((root and root[1]) or b"").decode()
        for row, column in _first_and_last_cell(block, prefix.encode()):
            markup.first_row = markup.first_row or row
            extent.include(row, column)
        started = _Search(block, prefix, habits, extent)
        if last:
            yield last.result()
        last = started
    meanwhile()
    if last:
        yield last.result()


def whole_rows(chunks: Iterable[bytes]) -> Iterator[bytes]:
    waiting: list[bytes] = []
    for chunk in chunks:
        end = chunk.rfind(b"row>")
        if waiting and end >= 0:
            yield b"".join([*waiting, memoryview(chunk)[: end + 4]])
            waiting, chunk = [], chunk[end + 4 :]
        waiting.append(chunk)
    yield b"".join(waiting)


def _first_and_last_cell(block: bytes, prefix: bytes) -> Iterator[Position]:
    """Of those with content."""
    head, tail = b"<%bc " % prefix, b"</%bc>" % prefix
    for is_last in (False, True):
        end = -1
        while (end := block.rfind(tail, 0, end) if is_last else block.find(tail, end + 1)) > 0:
            cell = block[max(block.rfind(head, 0, end), 0) : end]
            if cell.count(b"<") > 1:
                yield from (at for at, _ in _located([cell.decode(errors="replace")]))
                break


class _Search:
    """It runs on Polars's own threads from the moment that it is made."""

    def __init__(self, block: bytes, prefix: str, habits: Habits, extent: Extent) -> None:
        usual, self._rare = _searches(prefix, tuple(habits.padded_styles), habits.recalculates)
        self._xml = pl.Series([block.decode(errors="replace")], dtype=pl.String).to_frame()
        self._extent = extent
        # The longest search goes first, so that the others run beside it.
        query = self._xml.lazy().select(may_have_strays(extent).alias("strays"), *usual)
        running = query.collect(engine="in-memory", optimizations=_AS_IS, background=True)
        # Polars ends the process if a query is dropped while it runs, so it is always fetched.
        self._fetch: Callable[[], Any] = weakref.finalize(self, running.fetch_blocking)

    def result(self) -> Found:
        found: Found = self._fetch().row(0, named=True)
        if found["strays"]:
            include_strays(self._xml, self._extent)
        rare = self._rare
        if found["has_rare"]:
            has = self._select(_XML.contains(word).alias(word) for word in rare)
            found |= self._select(search for word in rare if has[word] for search in rare[word])
        return found

    def _select(self, searches: Iterable[pl.Expr]) -> Found:
        return self._xml.select(searches).row(0, named=True)


@lru_cache(maxsize=1)
def _searches(
    prefix: str, padded: tuple[int, ...], recalculates: bool
) -> tuple[list[pl.Expr], dict[str, list[pl.Expr]]]:
    """Those for every block, and those for a block that has a certain rare word.

    One search for all of those words is many times quicker than one for a whole cell.
    """
    cell, value = f"<{prefix}c", rf"\s*(?:<{prefix}f\b[^>]*>(?:[^<]*</{prefix}f>)?)?\s*<{prefix}v>"
    error = rf'{cell}\b[^>]* t="e"[^>]*>{value}[^<]+</{prefix}v>'
    formula = rf'{cell}(?: (?:[rs]="\w+"|t="n"))*>\s*<{prefix}f\b[^>]*>(?:[^<]*</{prefix}f>)?\s*'
    uncalculated = rf"{formula}(?:<{prefix}v ?/>|<{prefix}v></{prefix}v>)?\s*</{prefix}c>"
    rare = {
        ' t="b"': [_XML.count_matches(' t="b"', literal=True).alias("boolean")],
        ' t="e"': [_XML.extract_all(error).alias("errors")],
        f"<{prefix}f": [_XML.extract_all(uncalculated).alias("uncalculated")],
        _MERGED: [_XML.extract_all(f'{_MERGED}[^"]*').alias("merged")],
        "='": [_XML.contains(rf"<{prefix}(?:c|mergeCell)\s[^>]*='").alias("apostrophes")],
    }
    if recalculates:
        rare[f"<{prefix}f"] += [
            _XML.extract_all(f"{formula}<{prefix}v>0<").alias("zeros"),
            _XML.count_matches(rf"<{prefix}f\b").alias("formulas"),
        ]
    if padded:
        style = f' s="(?:{"|".join(map(str, padded))})"'
        others = '(?: (?:r="\\w+"|t="n"))*'
        number = rf"{cell}{others}{style}{others}>{value}\d+</{prefix}v>"
        rare[style] = [_XML.extract_all(number).alias("padded")]
    usual = [
        _XML.count_matches(f"</{prefix}c>", literal=True).alias("any"),
        _XML.count_matches(' t="(?:s|str|inlineStr)"').alias("text"),
        _XML.contains("|".join(rare)).alias("has_rare"),
    ]
    return usual, rare


def _located(cells: Iterable[str]) -> Iterator[tuple[Position, str]]:
    for cell in cells:
        if position := _POSITION.search(cell):
            yield (int(position[2]), column_number(position[1])), cell


def _value(cell: str) -> str:
    found = _VALUE.search(cell)
    return found[1] if found else ""
