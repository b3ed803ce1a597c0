"""An .xls workbook. fastexcel would give null for its errors, and end the process on damage."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

import polars as pl
import xlrd
from xlrd.compdoc import CompDoc

from falaj.steps.excel.areas import Area
from falaj.steps.excel.cells import TYPES, Cells
from falaj.steps.excel.markup import Markup
from falaj.steps.excel.number_formats import as_code, code_pattern
from falaj.steps.excel.shared_texts import require_room
from falaj.steps.files import office
from falaj.values.file import File

_LASTS = re.compile(r"\[(h+|m+|s+)]", re.I)


class _VisitedOnce(dict[int, int]):
    def __getitem__(self, sector: int) -> int:
        if sector not in self:
            raise ValueError("its sectors are out of order")
        return self.pop(sector)


def _records_in(content: bytes) -> bytes:
    """xlrd would follow a chain of short sectors for ever, if damage has made it a ring."""
    container = CompDoc(content, logfile=io.StringIO())
    container.SSAT = _VisitedOnce(enumerate(container.SSAT))
    for name in ("Workbook", "Book"):
        data, start, size = container.locate_named_stream(name)
        if data:
            return bytes(data[start : start + size])
    raise ValueError("it is another kind of Office file")


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # xlrd raises whatever the damage leads to.
        if "encrypted" in str(error):
            raise office.encrypted(file) from None
        raise office.damaged(file, f"it cannot be opened as a workbook: {error}") from None


class OldWorkbook:
    def __init__(self, file: File) -> None:
        office.refuse_if_encrypted(file)
        self._file, content = file, file.read_bytes()
        with _blaming(file):
            # By default it would hold every sheet, each as a full rectangle.
            self._book = xlrd.open_workbook(
                file_contents=_records_in(content),
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),
            )
        book = self._book
        self.names: list[str] = book.sheet_names()
        self.day_zero: datetime | None = (
            datetime(1904, 1, 1) if book.datemode else datetime(1899, 12, 30)
        )
        formats = {key: found.format_str for key, found in book.format_map.items()}
        self._formats = [formats.get(style.format_key) or "" for style in book.xf_list]
        self._patterns = [code_pattern(written) for written in self._formats]

    def visible(self) -> list[str]:
        hidden = self._book._sheet_visibility  # The public way loads each sheet.
        return [name for name, is_hidden in zip(self.names, hidden, strict=False) if not is_hidden]

    def named_areas(self) -> Iterator[tuple[str, Area, str]]:
        for name in self._book.name_obj_list:
            if name.result and name.result.kind == xlrd.oREF and len(name.result.value or ()) == 1:
                sheet, _, top, bottom, left, right = name.result.value[0].coords
                if 0 <= sheet < len(self.names):
                    yield name.name, Area(top + 1, left + 1, bottom, right), self.names[sheet]

    def load(self, name: str) -> tuple[Cells, Markup]:
        with _blaming(self._file):
            sheet = self._book.sheet_by_name(name)
        self._book.unload_sheet(name)
        merged = [
            Area(top + 1, left + 1, end, right) for top, end, left, right in sheet.merged_cells
        ]
        columns: dict[int, dict[str, list[Any]]] = defaultdict(
            lambda: defaultdict(lambda: [None] * sheet.nrows, text=[None] * sheet.nrows)
        )
        for row in range(sheet.nrows):
            for at, cell_type in enumerate(sheet.row_types(row)):
                if cell_type not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                    kind, value = self._value(sheet.cell(row, at))
                    columns[at + 1][kind][row] = value
        texts = (text for column in columns.values() for text in column["text"])
        require_room(name, sum(map(len, filter(None, texts))))
        cells = {
            at: {kind: pl.Series(values, dtype=TYPES[kind]) for kind, values in column.items()}
            for at, column in sorted(columns.items())
        }
        return cells, Markup(merged=merged)

    def _value(self, cell: Any) -> tuple[str, Any]:
        value = cell.value
        match cell.ctype:
            case xlrd.XL_CELL_TEXT:
                return "text", value
            case xlrd.XL_CELL_BOOLEAN:
                return "boolean", bool(value)
            case xlrd.XL_CELL_ERROR:
                return "text", xlrd.error_text_from_code.get(value, "#N/A")
        try:
            if _LASTS.search(self._formats[cell.xf_index]):
                return "duration", timedelta(milliseconds=round(value * 86_400_000))
            if cell.ctype == xlrd.XL_CELL_DATE:
                return "moment", xlrd.xldate_as_datetime(value, self._book.datemode)
        except (OverflowError, ValueError):
            return "text", "#####"
        if (pattern := self._patterns[cell.xf_index]) and value >= 0 and value.is_integer():
            return "text", as_code(str(int(value)), pattern)
        return "number", value
