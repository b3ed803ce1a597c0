"""Workbooks for the tests, made as they run."""

import io
import zipfile
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import xlsxwriter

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
    """An .ods file of text and numbers."""

    def cell(value):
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


ENCRYPTED = (
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600) + "EncryptedPackage".encode("utf-16-le")
)
"""Only what tells an encrypted Office file: the old container, and a stream of this name."""
