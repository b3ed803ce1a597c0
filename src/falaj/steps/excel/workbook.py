"""An open workbook, and which of its sheets and cells the settings name."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import fastexcel

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError, suggest
from falaj.steps.excel import ExcelSettings
from falaj.steps.excel.areas import Area, cell_name, parse_area
from falaj.steps.excel.cells import Cells, load_cells, value_count
from falaj.steps.excel.markup import Markup
from falaj.steps.excel.package import Package
from falaj.steps.files import office
from falaj.steps.files.signatures import OLD_OFFICE, ZIP, binary_kind, first_bytes
from falaj.steps.tables.frames import first_line
from falaj.values.file import File

MAX_EXPANDED_BYTES = 3 << 30
MAX_CELLS = 64 << 20

# It warns of each column that it cannot type, and we type those ourselves.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


@dataclass(frozen=True, slots=True)
class Sheet:
    file: str
    name: str
    cells: Cells
    markup: Markup
    area: Area
    day_zero: datetime | None
    """What the workbook counts its days from, if that is known."""

    @property
    def label(self) -> str:
        return f"{self.file}, sheet {self.name!r}"


def read_sheets(file: File, settings: ExcelSettings, log: Log) -> list[Sheet]:
    with _opened(file) as book:
        area, owner = book.find_range(settings.range) if settings.range else (Area(), None)
        if settings.sheet is None and owner is None:
            return [_first_with_a_table(book, area, log)]
        wanted = owner if settings.sheet is None else settings.sheet
        if wanted == "*":
            sheets = (book.sheet(name, area) for name in book.visible())
            return [sheet for sheet in sheets if sheet.cells] or [book.sheet(book.named(1), area)]
        names = dict.fromkeys(map(book.named, wanted if isinstance(wanted, list) else [wanted]))
        if owner is not None and list(names) != [owner]:
            raise PermanentError(
                f"{file.name}: {settings.range!r} is on the sheet {owner!r}. Remove 'sheet'."
            )
        return [book.sheet(name, area) for name in names]


def _first_with_a_table(book: "_Workbook", area: Area, log: Log) -> Sheet:
    """A cover has one column or one row. So may a table, which then has more cells."""
    names, seen = book.visible(), []
    for name in names:
        seen.append(book.sheet(name, area))
        if name == names[-1] or sum(count > 1 for count in _heights(seen[-1])) > 1:
            break
    if not any(sheet.cells for sheet in seen):
        raise PermanentError(f"{book.file.name} is empty: no sheet that is not hidden has cells.")
    sheet = seen[0] if len(seen) == 1 else max(seen, key=lambda sheet: sum(_heights(sheet)))
    empty = {other.name for other in seen if not other.cells}
    if others := ", ".join(repr(name) for name in names if name not in {sheet.name, *empty}):
        log.warning(f"{sheet.label} is read, and not {others}. Set 'sheet' to choose.")
    return sheet


def _heights(sheet: Sheet) -> list[int]:
    return [value_count(column) for column in sheet.cells.values()]


@contextmanager
def _opened(file: File) -> Iterator["_Workbook"]:
    head = first_bytes(file)
    try:
        if head.startswith(OLD_OFFICE):
            office.refuse_if_encrypted(file)
            yield _Workbook(file, None)
        elif head.startswith(ZIP):
            with office.open_archive(file, MAX_EXPANDED_BYTES) as archive:
                yield _Workbook(file, Package(archive))
        else:
            kind = binary_kind(head) or ("text or some other format" if head else "empty")
            raise PermanentError(
                f"{file.name} is {kind}, not a workbook. If it is CSV, read it with csv.read."
            )
    except fastexcel.FastExcelError as error:
        cause = first_line(error)
        if "password" in cause.lower():
            raise office.encrypted(file) from None
        raise office.damaged(file, f"it cannot be opened as a workbook: {cause}") from None


class _Workbook:
    def __init__(self, file: File, package: Package | None) -> None:
        self.file, self._zipped = file, package
        self._package = package if package and package.sheets else None
        self._names = list(self._package.sheets) if self._package else self._reader.sheet_names

    @cached_property
    def _reader(self) -> fastexcel.ExcelReader:
        if self._zipped:
            self._zipped.verify_other_parts()
        # Given a path, it would go by the extension, which a downloaded file may lack.
        return fastexcel.read_excel(self.file.read_bytes())

    def visible(self) -> list[str]:
        if self._package:
            return [name for name, sheet in self._package.sheets.items() if not sheet.is_hidden]
        sheets = (self._reader.load_sheet(name, n_rows=0) for name in self._names)
        return [sheet.name for sheet in sheets if sheet.visible == "visible"]

    def named(self, wanted: str | int | None) -> str:
        if isinstance(wanted, int) and wanted <= len(self._names):
            return self._names[wanted - 1]
        # Excel ignores case, and `sheet: 2026` is a number in YAML.
        alike = [name for name in self._names if _plain(name) == _plain(str(wanted))]
        if not alike:
            raise PermanentError(
                f"{self.file.name} has no sheet {wanted!r}. {suggest(str(wanted), self._names)}"
            )
        return str(wanted) if wanted in alike else alike[0]

    def find_range(self, written: str) -> tuple[Area, str | None]:
        """The cells, and their sheet if the range has one."""
        if (found := self._reference(written)) and (":" in written or "!" in written):
            return found
        tables = self._package.tables() if self._package else ()
        named: list[tuple[str, tuple[Area, str | None]]] = [
            (name, (area, sheet)) for name, sheet, area in tables
        ]
        for defined in self._reader.defined_names():
            if "!" in defined.formula and (target := self._reference(defined.formula)):
                named.append((defined.name, target))
        targets = {target for name, target in named if _plain(name) == _plain(written)}
        if len(targets) > 1:
            raise PermanentError(
                f"{self.file.name} has a range {written!r} on several sheets. Set 'sheet', and "
                "give its cells as 'range'."
            )
        if chosen := (targets.pop() if targets else found):
            return chosen
        advice = suggest(written, (name for name, _ in named), "Write cells as in 'B3:F20'.")
        raise PermanentError(f"{self.file.name} has no range or table {written!r}. {advice}")

    def _reference(self, text: str) -> tuple[Area, str | None] | None:
        sheet, _, cells = text.rpartition("!")
        sheet = _plain(sheet.strip("'").replace("''", "'"))
        owner = next((name for name in self._names if _plain(name) == sheet), None)
        area = parse_area(cells)
        return (area, owner) if area and (owner or not sheet) else None

    def sheet(self, name: str, area: Area) -> Sheet:
        markup = self._package.markup(name, lambda: self._reader) if self._package else None
        if markup and markup.last_row * markup.last_column > MAX_CELLS:
            raise PermanentError(
                f"{self.file.name}, sheet {name!r}: its values reach as far as "
                f"{cell_name(markup.last_row, markup.last_column)}, and the limit is "
                f"{MAX_CELLS:,} cells, empty ones included. Delete stray cells, or save it as CSV."
            )
        day_zero = self._package.day_zero if self._package else None
        cells = load_cells(self._reader, name, markup)
        return Sheet(self.file.name, name, cells, markup or Markup(), area, day_zero)


def _plain(name: str) -> str:
    return name.strip().casefold()
