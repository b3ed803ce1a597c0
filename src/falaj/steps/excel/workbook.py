"""An open workbook, and which of its sheets and cells the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import fastexcel

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError, suggest
from falaj.steps.excel import ExcelSettings
from falaj.steps.excel.areas import Area, parse_reference, plain_name
from falaj.steps.excel.cells import Cells, value_count
from falaj.steps.excel.extent import TooLargeError
from falaj.steps.excel.markup import Markup
from falaj.steps.excel.package import Package
from falaj.steps.excel.zipped import ZippedWorkbook
from falaj.steps.files import office
from falaj.steps.files.signatures import OLD_OFFICE, ZIP, binary_kind, first_bytes
from falaj.steps.tables.frames import first_line
from falaj.values.file import File

if TYPE_CHECKING:
    from falaj.steps.excel.old_format import OldWorkbook

MAX_EXPANDED_BYTES = 3 << 30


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
    if not head.startswith((ZIP, OLD_OFFICE)):
        kind = binary_kind(head) or ("text or some other format" if head else "empty")
        raise PermanentError(
            f"{file.name} is {kind}, not a workbook. If it is CSV, read it with csv.read."
        )
    try:
        if head.startswith(OLD_OFFICE):
            from falaj.steps.excel.old_format import OldWorkbook

            yield _Workbook(file, OldWorkbook(file))
            return
        with office.open_archive(file, MAX_EXPANDED_BYTES) as archive:
            yield _Workbook(file, ZippedWorkbook(file, Package(archive)))
    except TooLargeError as error:
        raise PermanentError(f"{file.name}, {error}") from None
    except fastexcel.FastExcelError as error:
        cause = first_line(error)
        if "password" in cause.lower():
            raise office.encrypted(file) from None
        raise office.damaged(file, f"it cannot be opened as a workbook: {cause}") from None


class _Workbook:
    def __init__(self, file: File, content: "ZippedWorkbook | OldWorkbook") -> None:
        self.file, self._content, self._names = file, content, content.names
        self.visible = content.visible

    def named(self, wanted: str | int | None) -> str:
        if isinstance(wanted, int) and wanted <= len(self._names):
            return self._names[wanted - 1]
        # `sheet: 2026` is a number in YAML.
        alike = [name for name in self._names if plain_name(name) == plain_name(str(wanted))]
        if not alike:
            raise PermanentError(
                f"{self.file.name} has no sheet {wanted!r}. {suggest(str(wanted), self._names)}"
            )
        return str(wanted) if wanted in alike else alike[0]

    def find_range(self, written: str) -> tuple[Area, str | None]:
        """The cells, and their sheet if the range has one."""
        found = parse_reference(written, self._names)
        if found and (":" in written or "!" in written):
            return found
        named = list(self._content.named_areas())
        targets = {
            (area, at) for name, area, at in named if plain_name(name) == plain_name(written)
        }
        if len(targets) > 1:
            raise PermanentError(
                f"{self.file.name} has a range {written!r} on several sheets. Set 'sheet', and "
                "give its cells as 'range'."
            )
        if chosen := (targets.pop() if targets else found):
            return chosen
        advice = suggest(written, (name for name, *_ in named), "Write cells as in 'B3:F20'.")
        raise PermanentError(f"{self.file.name} has no range or table {written!r}. {advice}")

    def sheet(self, name: str, area: Area) -> Sheet:
        return Sheet(self.file.name, name, *self._content.load(name), area, self._content.day_zero)
