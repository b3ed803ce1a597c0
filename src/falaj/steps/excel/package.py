"""The parts of an .xlsx archive: its sheets, tables and styles."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from falaj.steps.excel.areas import Area, parse_area
from falaj.steps.excel.markup import Markup, read_markup
from falaj.steps.files.office import chunks, verify

_NEVER_READ = re.compile(
    r"(^|/)(media|pictures|embeddings|docProps|drawings|charts|pivotCache)/|^\[Content_Types]", re.I
)
_ZEROS = re.compile("0{2,}")
_MAY_PAD = re.compile(b"""formatCode\\s*=\\s*["']00""")


@dataclass(frozen=True, slots=True)
class SheetPart:
    part: str
    is_hidden: bool


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        # Excel ignores case in the names of parts, and some writers use backslashes.
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self.sheets: dict[str, SheetPart] = {}
        """Worksheets by name. Empty if the archive is not .xlsx."""
        self.day_zero = datetime(1899, 12, 30)
        self._checked: set[str] = set()
        """The parts that were read to their end, and so have passed their checksums."""
        self._padded_styles: dict[int, int] = {}
        for workbook in self._related("", "officeDocument").values():
            if workbook.endswith(".xml"):
                self._read_sheets(workbook)
                self._read_styles(workbook)

    def verify_other_parts(self) -> None:
        """fastexcel checks no checksum. A sheet passes its own when its markup is read."""
        sheets = {sheet.part for sheet in self.sheets.values()}
        for part in self._archive.namelist():
            if not (part in self._checked or part in sheets or _NEVER_READ.search(part)):
                verify(self._archive, part)

    def markup(self, sheet: str, meanwhile: Callable[[], object]) -> Markup:
        written = chunks(self._archive, self.sheets[sheet].part)
        return read_markup(written, self._padded_styles, meanwhile)

    def tables(self) -> Iterator[tuple[str, str, Area]]:
        """Each table's name, sheet and cells, without its row of totals."""
        for name, sheet in self.sheets.items():
            for part in self._related(sheet.part, "table").values():
                table = self._parse(part)
                if area := parse_area(table.get("ref", "")):
                    bottom = area.bottom - (table.get("totalsRowCount", "0") != "0")
                    yield table.get("displayName", ""), name, area._replace(bottom=bottom)

    def _read(self, part: str) -> bytes:
        self._checked.add(part)
        return b"".join(chunks(self._archive, part))

    def _parse(self, part: str) -> Element:
        return fromstring(self._read(part))

    def _related(self, part: str, kind: str) -> dict[str, str]:
        folder, name = posixpath.split(part.replace("\\", "/"))
        listing = self._names.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
        related = {}
        for link in self._parse(listing) if listing else ():
            if link.get("Type", "").endswith(f"/{kind}"):
                path = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).strip("/")
                related[link.get("Id", "")] = self._names.get(path.lower(), path)
        return related

    def _read_sheets(self, workbook: str) -> None:
        parts = self._related(workbook, "worksheet")
        root = self._parse(workbook)
        if any(found.get("date1904") in ("1", "true") for found in root.iterfind("{*}workbookPr")):
            self.day_zero = datetime(1904, 1, 1)
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            if link in parts:
                is_hidden = sheet.get("state", "visible") != "visible"
                self.sheets[sheet.get("name", "")] = SheetPart(parts[link], is_hidden)

    def _read_styles(self, workbook: str) -> None:
        for part in self._related(workbook, "styles").values():
            if part not in self._archive.NameToInfo:
                continue
            written = self._read(part)
            if not _MAY_PAD.search(written):
                continue
            styles = fromstring(written)
            digits = {
                number_format.get("numFmtId"): len(code)
                for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
                if _ZEROS.fullmatch(code := number_format.get("formatCode", ""))
            }
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                if style.get("numFmtId") in digits:
                    self._padded_styles[index] = digits[style.get("numFmtId")]
