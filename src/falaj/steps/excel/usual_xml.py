"""A sheet's XML as Excel would write it. Some programs leave positions out, or use `'`."""

import re
from collections.abc import Iterable, Iterator

from falaj.steps.excel.areas import cell_name, column_number

ANY_PREFIX = r"(?:[^ \t\n\r<>:/]+:)?"
"""fastexcel goes by a tag's own name, whatever its namespace."""

_TAG = re.compile(rf"(<{ANY_PREFIX}(row|c|mergeCell))((?:[\s/][^>]*)?)>".encode())
_ATTRIBUTE = re.compile(rb"""\s+([\w:]+)\s*=\s*["']([^"']*)["']""")
_POSITION = re.compile(rb' r="([A-Za-z]{0,9})([^"]*)"')


def as_usual(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """No block ends within a tag."""
    row = column = 0

    def rewritten(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        rest = _ATTRIBUTE.sub(rb' \1="\2"', tag[3])
        given = _POSITION.search(rest)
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
