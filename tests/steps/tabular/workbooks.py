"""Workbooks for the tests, made as they run."""

import io
import struct
import zipfile
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import xlsxwriter
import xlwt

FORMATS = {
    date: "dd/mm/yyyy",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm",
    timedelta: "[h]:mm",
}


@dataclass
class Shown:
    value: float
    format: str


@dataclass
class Formula:
    text: str
    result: object


@dataclass
class Merged:
    value: object
    rows: int = 1
    columns: int = 1


def workbook(rows=None, /, *, finish=lambda book: None, options=None, **sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"strings_to_formulas": False, **(options or {})}) as book:
        for name, content in (sheets or {"Sheet1": rows}).items():
            sheet = book.add_worksheet(name)
            for row, values in enumerate(content):
                for column, value in enumerate(values):
                    _write(book, sheet, row, column, value)
        finish(book)
    return out.getvalue()


def _write(book, sheet, row, column, value):
    if isinstance(value, Merged):
        sheet.merge_range(row, column, row + value.rows - 1, column + value.columns - 1, "")
        value = value.value
    if type(value) in FORMATS:
        value = Shown(value, FORMATS[type(value)])
    if isinstance(value, Shown):
        sheet.write(row, column, value.value, book.add_format({"num_format": value.format}))
    elif isinstance(value, Formula):
        sheet.write_formula(row, column, value.text, None, value.result)
    elif value is not None:
        sheet.write(row, column, value)


def with_part(archive, name, change):
    """The same archive, with one part passed through `change`."""
    out = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(archive)) as old,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return out.getvalue()


def with_wrong_checksum(archive, name):
    changed = io.BytesIO(archive)
    with zipfile.ZipFile(changed, "a") as parts:
        parts.getinfo(name).CRC ^= 1
        parts.comment = b"So that the directory is written again."
    return changed.getvalue()


def open_document(rows):
    """An .ods file of text, numbers, and cells that are given as bytes of XML."""

    def cell(value):
        if isinstance(value, bytes):
            return f"<table:table-cell {value.decode()}</table:table-cell>"
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'  # noqa: E501
        return f'<table:table-cell office:value-type="float" office:value="{value!r}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><office:body><office:spreadsheet><table:table table:name="A">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return out.getvalue()


def old_workbook(rows):
    """An .xls file."""
    book, out = xlwt.Workbook(), io.BytesIO()
    book.add_sheet("Hidden").visibility = 1
    sheet = book.add_sheet("A")
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            if type(value) in FORMATS:
                days = value / timedelta(1) if isinstance(value, timedelta) else value
                value = Shown(days, FORMATS[type(value)])
            if isinstance(value, Merged):
                last = row + value.rows - 1, column + value.columns - 1
                sheet.write_merge(row, last[0], column, last[1], value.value)
            elif isinstance(value, Shown):
                sheet.write(row, column, value.value, xlwt.easyxf(num_format_str=value.format))
            elif isinstance(value, Formula):
                sheet.row(row).set_cell_error(column, value.result)
            elif value is not None:
                sheet.write(row, column, value)
    book.save(out)
    return out.getvalue()


def binary_workbook(rows, shares=False):
    """An .xlsb file of text, numbers, and formulas with errors' codes, and `00000` integers."""
    shared = list(dict.fromkeys(v for row in rows for v in row if shares and isinstance(v, str)))

    def record(kind, content=b""):
        head = bytes([kind]) if kind < 0x80 else bytes([kind & 0x7F | 0x80, kind >> 7])
        return head + bytes([len(content)]) + content

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, value):
        place = struct.pack("<II", column, 0)
        if isinstance(value, Shown):
            return record(2, struct.pack("<IIi", column, 1, value.value << 2 | 2))
        if isinstance(value, Formula):
            return record(11, place + bytes([value.result]) + bytes(10))
        if value in shared:
            return record(7, place + struct.pack("<I", shared.index(value)))
        if isinstance(value, str):
            return record(6, place + text(value))
        return record(5, place + struct.pack("<d", value))

    def links(**targets):
        base = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        each = (
            f'<Relationship Id="{k}" Type="{base}/{k}" Target="{to}"/>' for k, to in targets.items()
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    def styles(*formats):
        return b"".join(record(47, struct.pack("<HH12x", 0, id)) for id in formats)

    padding = record(615, struct.pack("<I", 1)) + record(44, struct.pack("<H", 164) + text("00000"))
    named_styles = record(626, struct.pack("<I", 1)) + styles(0)
    cell_styles = record(617, struct.pack("<I", 2)) + styles(0, 164)
    sheet = record(129) + record(148, struct.pack("<4I", 0, len(rows) - 1, 0, 9)) + record(145)
    for row, values in enumerate(rows):
        sheet += record(0, struct.pack("<I", row) + bytes(13))
        sheet += b"".join(cell(*pair) for pair in enumerate(values))
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", links(officeDocument="xl/workbook.bin"))
        archive.writestr(
            "xl/_rels/workbook.bin.rels",
            links(worksheet="worksheets/sheet1.bin", styles="styles.bin"),
        )
        texts = b"".join(record(19, bytes(1) + text(value)) for value in shared)
        counts = record(159, struct.pack("<II", len(shared), len(shared)))
        archive.writestr("xl/sharedStrings.bin", counts + texts + record(160))
        archive.writestr("xl/styles.bin", padding + named_styles + cell_styles)
        named = record(156, bytes(8) + text("worksheet") + text("A"))
        archive.writestr("xl/workbook.bin", named + record(144) + record(157) + record(132))
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))
    return out.getvalue()


ENCRYPTED = (
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600) + "EncryptedPackage".encode("utf-16-le")
)
"""Only what tells an encrypted Office file: the old container, and a stream of this name."""
