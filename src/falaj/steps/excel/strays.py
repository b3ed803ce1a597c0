"""The cells in an .xlsx sheet's XML that may lie beyond its extent as it is known so far.

Cells come in order in nearly every file, so one search finds none and nothing need be parsed.
"""

import polars as pl

from falaj.steps.excel.areas import column_letters, column_number
from falaj.steps.excel.extent import Extent
from falaj.steps.excel.usual_xml import ANY_PREFIX

_HARMLESS_COLUMNS = 26
"""So many are within the limit at any height."""
_QUOTED = """"[^"]*"|'[^']*'"""
_ANY_ATTRIBUTES = f"""(?:[^<>"']|{_QUOTED})*"""
_END_UNLESS_EMPTY = f"""(?:{_ANY_ATTRIBUTES}(?:[^/<>"']|{_QUOTED}))?>"""
_CONTENT = "[^<]*<(?:[^/]|/[^c]|/c[^>])"
"""Anything but the end tag, with which some programs write a cell that only has a format."""
_OTHERS = '(?: [a-qs-z][a-zA-Z:]*="[^"]*")*'
_CLEAR_TAG = f'^[^ ]+{_OTHERS} r="([A-Z]{{1,9}})([0-9]{{1,18}})"{_OTHERS} *>'
_XML = pl.first().str


class UnusualError(Exception):
    """The searches would miss something in this XML."""


def may_have_strays(extent: Extent) -> pl.Expr:
    return _XML.contains(_stray(extent))


def include_strays(xml: pl.DataFrame, extent: Extent) -> None:
    tags = xml.select(_XML.extract_all(_stray(extent))).item()
    cells = tags.str.extract_groups(_CLEAR_TAG).struct.unnest()
    if cells["1"].has_nulls():
        raise UnusualError(tags.filter(cells["1"].is_null())[0])
    lowest = cells.group_by("1", maintain_order=True).agg(pl.col("2").cast(pl.Int64).max())
    for letters, row in lowest.iter_rows():
        extent.include(row, column_number(letters))


def _stray(extent: Extent) -> str:
    """The tag of a cell with content, unless it starts with its one position, within the extent."""
    columns = _after(column_letters(max(extent.rightmost[1], _HARMLESS_COLUMNS)), "A", "Z")
    rows = _after(str(extent.lowest[0]), "0", "9")
    beyond = f' r="(?:[A-Z]*[a-z]|{columns}|[A-Z]+(?:{rows}))[^"]*"'
    unusual = r"[\t\n\r]| [^r/]| r[^=]| r=(?:[ \t\n\r]|'[^']*')"
    twice = rf' r="[^"]*"{_ANY_ATTRIBUTES}r[ \t\n\r]*='
    return f"<{ANY_PREFIX}c(?:(?:{beyond}|{unusual}|{twice}){_END_UNLESS_EMPTY}| ?>){_CONTENT}"


def _after(last: str, low: str, high: str) -> str:
    """A pattern for the start of any numeral that is greater than `last`."""
    as_long = (
        f"{last[:at]}[{chr(ord(digit) + 1)}-{high}][{low}-{high}]{{{len(last) - at - 1}}}"
        for at, digit in enumerate(last)
        if digit < high
    )
    return "|".join([f"[{low}-{high}]{{{len(last) + 1}}}", *as_long])
