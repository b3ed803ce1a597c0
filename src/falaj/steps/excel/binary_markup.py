"""What an .xlsb sheet's records say that fastexcel does not pass on. They are in [MS-XLSB]."""

import math
import struct
from collections.abc import Iterator, Mapping

from falaj.steps.excel.areas import LAST_ROW, Area
from falaj.steps.excel.extent import Extent
from falaj.steps.excel.markup import Markup
from falaj.steps.excel.number_formats import as_code, code_pattern
from falaj.steps.excel.shared_texts import require_room

_ROW, _FORMAT, _STYLE, _SHEET, _MERGED, _CELL_STYLES = 0, 44, 47, 156, 176, 617
_VALUES, _ERRORS, _SHORT_NUMBER, _FLOATS = range(2, 12), (3, 11), 2, (5, 9)
_SHARED_TEXT, _TEXT_USE = 19, 7
_ERROR_NAMES = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}
_NO_TEXT = 0xFFFFFFFF
_number = struct.Struct("<I").unpack_from


def sheet_links(workbook: bytes) -> Iterator[tuple[str, str, bool]]:
    """Each sheet's name, the id of its relationship, and whether it is hidden."""
    for kind, at in _records(workbook):
        if kind == _SHEET:
            link, end = _text(workbook, at + 8)
            yield _text(workbook, end)[0], link, _number(workbook, at)[0] != 0


def _text(data: bytes, at: int) -> tuple[str, int]:
    length = _number(data, at)[0]
    end = at + 4 + (0 if length == _NO_TEXT else 2 * length)
    return data[at + 4 : end].decode("utf-16-le", errors="replace"), end


def padded_styles(styles: bytes) -> dict[int, str]:
    """The pattern of each style that adds leading zeros."""
    patterns: dict[bytes, str | None] = {}
    of_styles: list[str | None] = []
    for kind, at in _records(styles):
        if kind == _FORMAT:
            patterns[styles[at : at + 2]] = code_pattern(_text(styles, at + 2)[0])
        elif kind == _CELL_STYLES:  # Those so far were named styles, which no cell refers to.
            of_styles.clear()
        elif kind == _STYLE:
            of_styles.append(patterns.get(styles[at + 2 : at + 4]))
    return {index: pattern for index, pattern in enumerate(of_styles) if pattern}


def text_sizes(texts: bytes) -> dict[int, int]:
    """Of each shared text, by its place."""
    starts = (at for kind, at in _records(texts) if kind == _SHARED_TEXT)
    return dict(enumerate(2 * _number(texts, at + 1)[0] for at in starts))


def read_binary_markup(
    name: str, sheet: bytes, padded: Mapping[int, str], sizes: Mapping[int, int]
) -> Markup:
    markup, extent, row, text_bytes = Markup(), Extent(name), 0, 0
    for kind, at in _records(sheet):
        if kind == _ROW:
            row = _number(sheet, at)[0] + 1
            if row > LAST_ROW:  # Even an empty one makes fastexcel drop the rest of the sheet.
                extent.include(row, 1)
        elif kind in _VALUES:
            column = _number(sheet, at)[0] + 1
            extent.include(row, column)
            if kind in _ERRORS:
                markup.shown[row, column] = _ERROR_NAMES.get(sheet[at + 8], "#N/A")
            elif kind == _TEXT_USE:
                text_bytes += sizes.get(_number(sheet, at + 8)[0], 0)
            elif padded and (pattern := padded.get(_number(sheet, at + 4)[0] & 0xFFFFFF)):
                value = _value(kind, sheet, at + 8)
                if value >= 0 and value.is_integer():
                    markup.shown[row, column] = as_code(str(int(value)), pattern)
        elif kind == _MERGED:
            top, bottom, left, right = struct.unpack_from("<4I", sheet, at)
            markup.merged.append(Area(top + 1, left + 1, bottom + 1, right + 1))
    require_room(name, text_bytes)
    return markup


def _value(kind: int, sheet: bytes, at: int) -> float:
    """NaN for a cell that is no number."""
    if kind != _SHORT_NUMBER:
        return struct.unpack_from("<d", sheet, at)[0] if kind in _FLOATS else math.nan
    # Its low bits say whether it is in hundredths, and an integer or the top of a float.
    bits = struct.unpack_from("<i", sheet, at)[0]
    value = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<4xi", bits & ~3))[0]
    return float(value) / (100 if bits & 1 else 1)


def _records(part: bytes) -> Iterator[tuple[int, int]]:
    """Each one's type and where its content starts."""
    at = 0
    while at < len(part):
        kind, at = _seven_bits_at_a_time(part, at)
        size, at = _seven_bits_at_a_time(part, at)
        if at + size > len(part):
            raise EOFError("a record is cut off")
        yield kind, at
        at += size


def _seven_bits_at_a_time(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    for byte in data[at : at + 4]:
        number, shift, at = number | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            break
    return number, at
