"""Where an .ods file's cells lie. One tag may stand for any number of rows, cells or spaces."""

import re
from html import unescape

from falaj.steps.excel.areas import Area, cell_name
from falaj.steps.excel.extent import Extent, TooLargeError

MAX_REPEATED_BYTES = 1 << 30

# Before Python 3.11.5, a possessive repeat of a group that can fail midway loses its place.
_ELEMENT = re.compile(
    rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])"
    rb"""((?>(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*))>((?>(?:[^<]++|<(?!/?table:))*))"""
)
_COUNT = re.compile(rb"""table:number-([a-z-]+)\s*=\s*["']\+?0*(\d{1,18})""")
_SPACES = re.compile(rb"""text:c\s*=\s*["']\+?0*(\d{1,18})""")
_HAS_VALUE = re.compile(rb"office:(?:[a-z]+-)?value|table:formula")
_NAME = re.compile(rb"""table:name\s*=\s*(["'])(.*?)\1""")


def measure_sheets(content: bytes) -> dict[str, list[Area]]:
    """Each sheet's merged cells. The limits are for all sheets, as fastexcel loads them at once."""
    merged: dict[str, list[Area]] = {}
    extent, top, bottom, right, repeated_bytes = Extent(""), 0, 0, 0, 0
    for element in _ELEMENT.finditer(content):
        tag, attributes, inside = element.groups()
        counts = dict(_COUNT.findall(attributes)) if b"table:number-" in attributes else {}
        if tag == b"table":
            name = (
                unescape(found[2].decode(errors="replace"))
                if (found := _NAME.search(attributes))
                else ""
            )
            extent, bottom = Extent(name, elsewhere=extent.cells), 0
            continue
        if tag == b"table-row":
            top, bottom, right = bottom + 1, bottom + int(counts.get(b"rows-repeated", 1)), 0
            continue
        left, right = right + 1, right + int(counts.get(b"columns-repeated", 1))
        if not _HAS_VALUE.search(attributes):
            continue
        extent.include(bottom, right)
        copies = (bottom - top + 1) * (right - left + 1)
        if copies > 1 or b"text:c" in inside:
            repeated_bytes += copies * (len(element[0]) + sum(map(int, _SPACES.findall(inside))))
            if repeated_bytes > MAX_REPEATED_BYTES:
                raise TooLargeError(
                    f"sheet {extent.sheet!r}, cell {cell_name(top, left)}: its repeats would "
                    f"expand to {repeated_bytes:,} bytes, and the limit is {MAX_REPEATED_BYTES:,}."
                )
        if counts:
            rows = int(counts.get(b"rows-spanned", 1))
            columns = int(counts.get(b"columns-spanned", 1))
            if rows * columns > 1:
                area = Area(top, left, top + rows - 1, left + columns - 1)
                merged.setdefault(extent.sheet, []).append(area)
    return merged
