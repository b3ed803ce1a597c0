"""Keeping the superscripts and subscripts of Word and PowerPoint, which MarkItDown would level."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import BinaryIO
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from falaj.steps.files.office import xml_part
from falaj.steps.superscripts import Shift, shifted

_WORD_STYLES = "word/styles.xml"
_WORD_SHIFTS: dict[str, Shift] = {"superscript": "sup", "subscript": "sub"}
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
        if tag := shift_in(style):
            escaped = re.sub("[^A-Za-z]", r"\\\g<0>", attribute(style, "styleId"))
            rules.append(f"r.{escaped} => {tag}")
    return _TAGS | {"style_map": "\n".join(rules)}


def shift_in(owner: Element) -> Shift | None:
    """What the properties of a run or a style say, in Word's markup or in that of drawings."""
    if (aligned := owner.find("{*}rPr/{*}vertAlign")) is not None:
        return _WORD_SHIFTS.get(attribute(aligned, "val"))
    drawn = owner.find("{*}rPr[@baseline]")
    baseline = 0.0 if drawn is None else float(drawn.attrib["baseline"].removesuffix("%"))
    return "sup" if baseline > 0 else "sub" if baseline < 0 else None


def attribute(element: Element, name: str) -> str:
    """In any namespace, since strict files have their own."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def without_tags(markdown: str) -> str:
    count = 1
    while count:
        markdown, count = _INNERMOST.subn(
            lambda found: shifted(found[2], "sup" if found[1] == "sup" else "sub"), markdown
        )
    return markdown


@contextmanager
def with_shifts_spelled(source: BinaryIO, archive: ZipFile) -> Iterator[BinaryIO]:
    """A copy of a PowerPoint file, or the file itself if it shifts nothing."""
    import pptx

    parts = filter(_SLIDE_TEXT.fullmatch, archive.namelist())
    if not any(_BASELINE.search(archive.read(part)) for part in parts):
        yield source
        return
    deck = pptx.Presentation(source)
    notes = [slide.notes_slide for slide in deck.slides if slide.has_notes_slide]
    for page in (*deck.slides, *notes):
        for run in page.element.xpath(".//a:r[a:rPr/@baseline]"):
            if shift := shift_in(run):
                run.text = shifted(run.text, shift)
    with TemporaryFile() as copy:
        deck.save(copy)
        copy.seek(0)
        yield copy
