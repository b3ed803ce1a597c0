"""Keeping the superscripts and subscripts of Word and PowerPoint, which MarkItDown would level."""

import re
from typing import Any, BinaryIO
from zipfile import ZipFile

from falaj.steps.files.office import xml_part
from falaj.steps.superscripts import Shift, shifted

_WORD_STYLES = "word/styles.xml"
_WORD_SHIFTS = {"superscript": "sup", "subscript": "sub"}
# XML cannot hold a NUL, so no document's own text looks like these tags.
_TAGS = {"sup_symbol": "<\0sup>", "sub_symbol": "<\0sub>"}
_INNERMOST = re.compile(r"<\0(su[pb])>([^\0]*)</\0\1>")
_SLIDE_TEXT = re.compile(r"ppt/(slides|notesSlides)/[^/]+\.xml")
_BASELINE = re.compile(rb"""baseline=["']-?0*[1-9]""")


def word_options(archive: ZipFile) -> dict[str, str]:
    """Make the converter tag shifted text, also where a character style shifts it."""
    rules = []
    has_styles = _WORD_STYLES in archive.namelist()
    for style in xml_part(archive, _WORD_STYLES) if has_styles else ():
        aligned = style.find("{*}rPr/{*}vertAlign")
        if aligned is not None and (tag := _WORD_SHIFTS.get(_attribute(aligned, "val"))):
            escaped = re.sub("[^A-Za-z]", r"\\\g<0>", _attribute(style, "styleId"))
            rules.append(f"r.{escaped} => {tag}")
    return _TAGS | {"style_map": "\n".join(rules)}


def _attribute(element: Any, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def without_tags(markdown: str) -> str:
    count = 1
    while count:
        markdown, count = _INNERMOST.subn(
            lambda found: shifted(found[2], "sup" if found[1] == "sup" else "sub"), markdown
        )
    return markdown


def slides_have_shifts(archive: ZipFile) -> bool:
    parts = filter(_SLIDE_TEXT.fullmatch, archive.namelist())
    return any(_BASELINE.search(archive.read(part)) for part in parts)


def copy_slides_with_shifts_spelled(source: BinaryIO, copy: BinaryIO) -> None:
    import pptx

    deck = pptx.Presentation(source)
    notes = [slide.notes_slide for slide in deck.slides if slide.has_notes_slide]
    for page in (*deck.slides, *notes):
        for run in page.element.xpath(".//a:r[a:rPr/@baseline]"):
            if baseline := float(run.rPr.get("baseline").removesuffix("%")):
                shift: Shift = "sup" if baseline > 0 else "sub"
                run.text = shifted(run.text, shift)
    deck.save(copy)
    copy.seek(0)
