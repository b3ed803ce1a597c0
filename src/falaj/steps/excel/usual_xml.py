"""A sheet's XML as Excel would write it. Some programs leave positions out, or use `'`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from falaj.steps.excel.areas import cell_name, column_number

ANY_PREFIX = r"(?:[^ \t\n\r<>:/]+:)?"
"""fastexcel goes by a tag's own name, whatever its namespace."""

_TAG = re.compile(rf"(<{ANY_PREFIX}(row|c|mergeCell))((?:[\s/][^>]*)?)>".encode())
_ATTRIBUTE = re.compile(rb"""\s+([\w:]+)\s*=\s*["']([^"']*)["']""")
_POSITION = re.compile(rb' r="([A-Za-z]{0,9})([^"]*)"')


def as_usual(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """No block ends within a tag."""
    row = column = 0

    @lru_cache(maxsize=256)  # Cells with no positions have few different tags.
    def tidied(attributes: bytes) -> tuple[bytes, re.Match[bytes] | None]:
        usual = _ATTRIBUTE.sub(rb' \1="\2"', attributes)
        return usual, _POSITION.search(usual)

    def rewritten(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        rest, given = tidied(tag[3])
        if tag[2] == b"row":
            row, column = int(given[2]) if given and given[2].isdigit() else row + 1, 0
        elif tag[2] == b"c" and given:
            column = column_number(given[1].decode())
            rest = rest.replace(given[0], b' r="%b%b"' % (given[1].upper(), given[2]))
        elif tag[2] == b"c":
            column += 1
            rest = b' r="%b"%b' % (cell_name(row, column).encode(), rest)
        return b"%b%b>" % (tag[1], rest)

    for block in blocks:
        yield _TAG.sub(rewritten, block)
