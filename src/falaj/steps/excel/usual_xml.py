"""A sheet's XML as Excel would write it. Some programs leave positions out, or use `'`."""

import re
from collections.abc import Iterable, Iterator

from falaj.steps.excel.areas import cell_name, parse_area

_TAG = re.compile(rb"(<(?:\w+:)?(row|c|mergeCell))((?:\s[^>]*)?)>")
_ATTRIBUTE = re.compile(rb"""\s+([\w:]+)\s*=\s*["']([^"']*)["']""")
_POSITION = re.compile(rb' r="(\w+)"')


def as_usual(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """No block ends within a tag."""
    row = column = 0

    def rewritten(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        rest = _ATTRIBUTE.sub(rb' \1="\2"', tag[3])
        given = found[1].decode() if (found := _POSITION.search(rest)) else ""
        if tag[2] == b"row":
            row, column = int(given) if given.isdigit() else row + 1, 0
        elif tag[2] == b"c" and (area := given and parse_area(given)):
            column = area.left
        elif tag[2] == b"c":
            column += 1
            rest = b' r="%b"%b' % (cell_name(row, column).encode(), rest)
        return b"%b%b>" % (tag[1], rest)

    for block in blocks:
        yield _TAG.sub(rewritten, block)
