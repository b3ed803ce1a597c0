"""The parts of a workbook's archive: its sheets, tables and styles."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from io import BytesIO
from itertools import filterfalse
from xml.etree.ElementTree import fromstring
from zipfile import BadZipFile, ZipFile

from falaj.steps.excel.areas import Area, parse_area
from falaj.steps.excel.binary_markup import (
    padded_styles,
    read_binary_markup,
    sheet_links,
    text_sizes,
)
from falaj.steps.excel.extent import MAX_CELLS
from falaj.steps.excel.markup import Habits, Markup, read_markup, whole_rows
from falaj.steps.excel.number_formats import code_pattern
from falaj.steps.excel.shared_texts import MAX_TEXT_BYTES, require_room, size_in_xml
from falaj.steps.files.office import chunks
from falaj.steps.files.office_parts import Parts

_NEVER_READ = re.compile(
    r"(^|/)(media|pictures|embeddings|docProps|drawings|charts|pivotCache|theme)/"
    r"|^\[Content_Types]",
    re.I,
)
_TEXT_COUNT = re.compile(rb"""sst\s[^<>]*\buniqueCount\s*=\s*["']\+?0*(\d{1,20})""")
_MAY_PAD = re.compile(b"formatCode[^>]*0")


@dataclass(frozen=True, slots=True)
class SheetPart:
    part: str
    is_hidden: bool


class Package(Parts):
    def __init__(self, archive: ZipFile) -> None:
        super().__init__(archive)
        self.sheets: dict[str, SheetPart] = {}
        """Worksheets by name. Empty if the archive is neither .xlsx nor .xlsb."""
        self.is_binary = False
        self.day_zero = datetime(1899, 12, 30)
        self._padded_styles: dict[int, str] = {}
        self._recalculates = False
        for workbook in self.related("", "officeDocument").values():
            if workbook.endswith(".xml"):
                self._read_sheets(workbook)
                self._read_styles(workbook)
            elif workbook.endswith(".bin"):
                self._read_binary(workbook)
        # fastexcel looks for them by this name alone.
        self._texts = self.find(f"xl/sharedStrings.{'bin' if self.is_binary else 'xml'}")

    def verify_other_parts(self) -> None:
        """fastexcel checks no checksum. A sheet passes its own when its markup is read."""
        sheets = {sheet.part for sheet in self.sheets.values()}
        for part in self.archive.namelist():
            if not (part in self.checked or part in sheets or _NEVER_READ.search(part)):
                for chunk in chunks(self.archive, part):
                    # It makes room for as many texts as the part claims to have.
                    if (claim := _TEXT_COUNT.search(chunk, 0, 4096)) and int(claim[1]) > MAX_CELLS:
                        raise BadZipFile(f"{part} claims to have {int(claim[1]):,} texts")

    def markup(self, sheet: str, meanwhile: Callable[[], object]) -> Markup:
        part = self.sheets[sheet].part
        if self.is_binary:
            sizes = text_sizes(self._shared_texts())
            return read_binary_markup(sheet, self.read(part), self._padded_styles, sizes)
        habits = Habits(self._padded_styles, self._recalculates)
        markup = read_markup(sheet, partial(chunks, self.archive, part), habits, meanwhile)
        cells = markup.counts["text"]
        if self._texts and self.archive.getinfo(self._texts).file_size * cells > MAX_TEXT_BYTES:
            blocks = whole_rows(chunks(self.archive, part))
            require_room(sheet, size_in_xml(self._shared_texts(), cells, blocks))
        return markup

    def _shared_texts(self) -> bytes:
        return self.read(self._texts) if self._texts else b""

    def tables(self) -> Iterator[tuple[str, Area, str]]:
        """Each table's name, cells and sheet, without its row of totals."""
        for name, sheet in () if self.is_binary else self.sheets.items():
            for part in self.related(sheet.part, "table").values():
                table = self.parse(part)
                if area := parse_area(table.get("ref", "")):
                    bottom = area.bottom - (table.get("totalsRowCount", "0") != "0")
                    yield table.get("displayName", ""), area._replace(bottom=bottom), name

    def has(self, part: str) -> bool:
        return part in self.archive.NameToInfo

    def with_part(self, part: str, content: bytes) -> bytes:
        """A copy of the archive, for the library to read in its place."""
        with ZipFile(copy := BytesIO(), "w") as archive:
            for name in filterfalse(_NEVER_READ.search, self.archive.namelist()):
                archive.writestr(name, content if name == part else self.read(name))
        return copy.getvalue()

    def _read_sheets(self, workbook: str) -> None:
        parts = self.related(workbook, "worksheet")
        root = self.parse(workbook)
        if any(found.get("date1904") in ("1", "true") for found in root.iterfind("{*}workbookPr")):
            self.day_zero = datetime(1904, 1, 1)
        self._recalculates = any(
            found.get("fullCalcOnLoad") in ("1", "true") for found in root.iterfind("{*}calcPr")
        )
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            if link in parts:
                is_hidden = sheet.get("state", "visible") != "visible"
                self.sheets[sheet.get("name", "")] = SheetPart(parts[link], is_hidden)

    def _read_styles(self, workbook: str) -> None:
        for part in self.related(workbook, "styles").values():
            if not self.has(part):
                continue
            written = self.read(part)
            if not _MAY_PAD.search(written):
                continue
            styles = fromstring(written)
            patterns = {
                number_format.get("numFmtId"): pattern
                for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
                if (pattern := code_pattern(number_format.get("formatCode", "")))
            }
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                if style.get("numFmtId") in patterns:
                    self._padded_styles[index] = patterns[style.get("numFmtId")]

    def _read_binary(self, workbook: str) -> None:
        parts, links = self.related(workbook, "worksheet"), sheet_links(self.read(workbook))
        self.is_binary = True
        for name, link, is_hidden in links:
            if link in parts:
                self.sheets[name] = SheetPart(parts[link], is_hidden)
        for part in filter(self.has, self.related(workbook, "styles").values()):
            self._padded_styles = padded_styles(self.read(part))
