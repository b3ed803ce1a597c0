"""A workbook stores a text once, and reading it makes a copy for each cell that has it."""

from collections.abc import Iterable

import polars as pl

from falaj.steps.excel.extent import TooLargeError
from falaj.steps.excel.usual_xml import ANY_PREFIX

MAX_TEXT_BYTES = 3 << 30

_TEXT = rf"(?s)<{ANY_PREFIX}si\s*/>|<{ANY_PREFIX}si[\s>].*?</{ANY_PREFIX}si\s*>"
_USE = rf"""\st\s*=\s*["']s["'][^>]*>\s*<{ANY_PREFIX}v>\d+"""


def require_room(sheet: str, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise TooLargeError(
            f"sheet {sheet!r}: its cells repeat long texts, which would expand to {size:,} bytes. "
            f"The limit is {MAX_TEXT_BYTES:,}."
        )


def size_in_xml(texts: bytes, cells: int, blocks: Iterable[bytes]) -> int:
    """At most. The sheet's `blocks` are read only if that many cells could pass the limit."""
    sizes = _found(_TEXT, texts).str.len_bytes().cast(pl.Int64)
    if (most := sum(sizes.top_k(1)) * cells) <= MAX_TEXT_BYTES:
        return most
    uses = (_found(_USE, block).str.extract(r"(\d+)$") for block in blocks)
    places = (use.cast(pl.UInt32, strict=False) for use in uses)
    return sum(int(sizes.gather(at.filter(at < len(sizes))).sum()) for at in places)


def _found(pattern: str, xml: bytes) -> pl.Series:
    found: pl.Series = pl.Series([xml.decode(errors="replace")]).str.extract_all(pattern).item()
    return found
