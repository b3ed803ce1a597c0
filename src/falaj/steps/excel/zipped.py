"""An .xlsx, .xlsm, .xlsb or .ods workbook, whose cells fastexcel loads."""

import logging
import re
from collections.abc import Iterator
from functools import cached_property
from zipfile import BadZipFile

import fastexcel

from falaj.steps.excel.areas import Area, parse_reference
from falaj.steps.excel.cells import Cells, load_cells, with_text
from falaj.steps.excel.markup import Markup
from falaj.steps.excel.open_document import CELLS_PART, with_values_as_text
from falaj.steps.excel.open_document_grid import measure_sheets
from falaj.steps.excel.package import Package
from falaj.values.file import File

_OLD_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}

# It warns of each column that it cannot type, and we type those ourselves.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


class ZippedWorkbook:
    def __init__(self, file: File, package: Package) -> None:
        self._file, self._package = file, package
        if not (package.sheets or package.has(CELLS_PART)):
            raise BadZipFile("it cannot be opened as a workbook: it has no sheets")
        self._merged: dict[str, list[Area]] = {}
        self.names = list(package.sheets) or self._reader.sheet_names
        self.day_zero = package.day_zero if package.sheets and not package.is_binary else None

    @cached_property
    def _reader(self) -> fastexcel.ExcelReader:
        package = self._package
        if package.has(CELLS_PART):
            cells = package.read(CELLS_PART)
            self._merged = measure_sheets(cells)
            if changed := with_values_as_text(cells):
                return fastexcel.read_excel(package.with_part(CELLS_PART, changed))
        package.verify_other_parts()
        # It reads a path a seventh quicker, but then trusts the extension.
        path, is_xml = self._file.path, package.sheets and not package.is_binary
        is_plain = is_xml and path.suffix in (".xlsx", ".xlsm") and str(path).isprintable()
        return fastexcel.read_excel(path if is_plain else self._file.read_bytes())

    def visible(self) -> list[str]:
        if self._package.sheets:
            return [name for name, sheet in self._package.sheets.items() if not sheet.is_hidden]
        sheets = (self._reader.load_sheet(name, n_rows=0) for name in self.names)
        return [sheet.name for sheet in sheets if sheet.visible == "visible"]

    def named_areas(self) -> Iterator[tuple[str, Area, str]]:
        yield from self._package.tables()
        for defined in self._reader.defined_names():
            if (found := parse_reference(defined.formula, self.names)) and found[1]:
                yield defined.name, found[0], found[1]

    def load(self, name: str) -> tuple[Cells, Markup]:
        package = self._package
        if not package.sheets:
            return load_cells(self._reader, name, None), Markup(merged=self._merged.get(name, []))
        markup = package.markup(name, meanwhile=lambda: self._reader)
        if package.is_binary:
            return with_text(load_cells(self._reader, name, None), markup.shown), markup
        return load_cells(self._reader_of(name, markup), name, markup), markup

    def _reader_of(self, name: str, markup: Markup) -> fastexcel.ExcelReader:
        """fastexcel refuses a sheet with a newer error, such as `#SPILL!`, which `markup` has."""
        if not (newer := markup.errors - _OLD_ERRORS):
            return self._reader
        part = self._package.sheets[name].part
        errors = re.compile(f"v>(?:{'|'.join(map(re.escape, newer))})<".encode())
        older = errors.sub(b"v>#N/A<", self._package.read(part))
        return fastexcel.read_excel(self._package.with_part(part, older))
