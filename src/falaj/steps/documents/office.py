"""The text of Word and PowerPoint files, as Markdown without emphasis."""

import os
import re
from importlib.util import find_spec
from tempfile import TemporaryFile
from zipfile import ZipFile

from falaj.contract.errors import PermanentError
from falaj.steps.documents.content import Content
from falaj.steps.documents.office_superscripts import (
    copy_slides_with_shifts_spelled,
    slides_have_shifts,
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
        text = _markdown(file, archive, format)
    if format == "docx":  # Word lays out its pages only when it shows them.
        return format, Content([text], metadata)
    # A picture's name is not text, and would hide that a slide has none.
    slides = [_PICTURE.sub("", slide).replace("\v", "\n") for slide in _SLIDE.split(text)[1:]]
    return format, Content([slide.strip() for slide in slides], metadata)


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


def _markdown(file: File, archive: ZipFile, format: str) -> str:
    if find_spec("markitdown") is None:
        raise PermanentError(
            f"Reading {file.name} needs Falaj's 'documents' extra, on Python 3.14 or older."
        )
    # Importing MarkItDown loads ONNX Runtime, which nothing here uses.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from markitdown import ArchiveLimits, StreamInfo
    from markitdown.converters import DocxConverter, PptxConverter

    converter = DocxConverter if format == "docx" else PptxConverter
    # Ours have been checked, and its own would refuse a large picture.
    limits = ArchiveLimits(
        max_member_bytes=MAX_EXPANDED_BYTES,
        max_total_bytes=2 * MAX_EXPANDED_BYTES,
        max_entries=2 * MAX_PARTS,
        ratio_grace_bytes=MAX_EXPANDED_BYTES,
    )
    with file.path.open("rb") as stream:
        try:
            if format == "docx":
                options = _PLAIN | word_options(archive) | {"archive_limits": limits}
                tagged = converter().convert(stream, StreamInfo(), **options)
                return without_tags(tagged.markdown)
            if not slides_have_shifts(archive):
                return converter().convert(stream, StreamInfo(), **_PLAIN).markdown
            with TemporaryFile() as copy:
                copy_slides_with_shifts_spelled(stream, copy)
                return converter().convert(copy, StreamInfo(), **_PLAIN).markdown
        except MemoryError:
            raise
        except Exception as error:  # Its parsers raise whatever the damage leads them to.
            raise damaged(file, str(error) or type(error).__name__) from None
