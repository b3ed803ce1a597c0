"""The text of Word and PowerPoint files, as Markdown without emphasis."""

import os
import re
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, BinaryIO
from zipfile import ZipFile

from falaj.contract.errors import PermanentError
from falaj.steps.documents.content import Content
from falaj.steps.documents.office_asides import around_word_body, smart_art_by_slide
from falaj.steps.documents.office_superscripts import (
    with_shifts_spelled,
    without_tags,
    word_options,
)
from falaj.steps.files.office import MAX_PARTS, damaged, open_archive, require_well_formed, xml_part
from falaj.values.file import File

MAX_EXPANDED_BYTES = 2 << 30
MAX_XML_BYTES = 128 << 20

_FOLDERS = {"word/": "docx", "ppt/": "pptx"}
_PROPERTIES = "docProps/core.xml"
_WORD_TEXT = re.compile(r"word/(document|footnotes|endnotes)\d*\.xml")
_SLIDE = re.compile(r"(?:\A|\n\n)<!-- Slide number: \d+ -->")
_NOTES = "\n\n### Notes:"
_PICTURE = re.compile(r"^!\[.*\]\(\w*\.jpg\)$", re.M)
_PLAIN = {
    "strip": ["b", "strong", "i", "em", "u", "img"],
    "escape_asterisks": False,
    "escape_underscores": False,
    "table_infer_header": True,
}


def read_office(file: File) -> tuple[str, Content]:
    with open_archive(file, MAX_EXPANDED_BYTES) as archive:
        format = _format(file, archive)
        markup = sum(p.file_size for p in archive.infolist() if p.filename.endswith(".xml"))
        if markup > MAX_XML_BYTES:
            raise PermanentError(
                f"{file.name} holds {markup:,} bytes of text and markup, and the limit is "
                f"{MAX_XML_BYTES >> 20} MiB. Split it, or save it as PDF."
            )
        # MarkItDown would give whatever comes before the damage as the whole text.
        for part in filter(_WORD_TEXT.fullmatch, archive.namelist()):
            require_well_formed(archive, part)
        metadata = _metadata(archive)
        return format, Content(_pages(file, archive, format), metadata)


def _format(file: File, archive: ZipFile) -> str:
    names = archive.namelist()
    for folder, format in _FOLDERS.items():
        if any(name.startswith(folder) for name in names):
            return format
    is_workbook = any(name.startswith("xl/") for name in names)
    advice = (
        "Read a workbook with excel.read." if is_workbook else "Save it as .docx, .pptx or PDF."
    )
    raise PermanentError(f"{file.name} is not a Word or PowerPoint file. {advice}")


def _metadata(archive: ZipFile) -> dict[str, str | None]:
    if _PROPERTIES not in archive.namelist():
        return {}
    stated = {item.tag.rpartition("}")[2]: item.text for item in xml_part(archive, _PROPERTIES)}
    return stated | {"author": stated.get("creator")}


def _pages(file: File, archive: ZipFile, format: str) -> list[str]:
    if find_spec("markitdown") is None:
        raise PermanentError(
            f"Reading {file.name} needs Falaj's 'documents' extra, on Python 3.14 or older."
        )
    # Importing MarkItDown loads ONNX Runtime, which nothing here uses.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import_module("markitdown")  # Here, so that its own failure is not taken for damage.
    with file.path.open("rb") as stream:
        try:
            # Word lays out its pages only when it shows them.
            return [_word_text(stream, archive)] if format == "docx" else _slides(stream, archive)
        except MemoryError:
            raise
        except Exception as error:  # The parsers raise whatever the damage leads them to.
            raise damaged(file, str(error) or type(error).__name__) from None


def _word_text(stream: BinaryIO, archive: ZipFile) -> str:
    from markitdown import ArchiveLimits
    from markitdown.converters import DocxConverter

    # Ours have been checked, and its own would refuse a large picture.
    limits = ArchiveLimits(
        max_member_bytes=MAX_EXPANDED_BYTES,
        max_total_bytes=2 * MAX_EXPANDED_BYTES,
        max_entries=2 * MAX_PARTS,
        ratio_grace_bytes=MAX_EXPANDED_BYTES,
    )
    options = _PLAIN | word_options(archive) | {"archive_limits": limits}
    body = without_tags(_markdown(DocxConverter, stream, options))
    headers, smart_art, footers = around_word_body(archive)
    # A letterhead or a page number must not hide that the pages are scans.
    text = list(filter(str.strip, [body, *smart_art]))
    return "\n\n".join([*headers, *text, *footers]) if text else ""


def _slides(stream: BinaryIO, archive: ZipFile) -> list[str]:
    from markitdown.converters import PptxConverter

    with with_shifts_spelled(stream, archive) as deck:
        text = _markdown(PptxConverter, deck, _PLAIN)
    slides, smart_art = [], smart_art_by_slide(archive)
    for at, slide in enumerate(_SLIDE.split(text)[1:]):
        # A picture's name is not text, and would hide that a slide has none.
        shown, mark, notes = _PICTURE.sub("", slide).replace("\v", "\n").partition(_NOTES)
        slides.append(("\n".join([shown, *smart_art.get(at, ())]) + mark + notes).strip())
    return slides


def _markdown(converter: Any, stream: BinaryIO, options: Mapping[str, Any]) -> str:
    from markitdown import StreamInfo

    return str(converter().convert(stream, StreamInfo(), **options).markdown)
