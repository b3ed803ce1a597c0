"""The text that MarkItDown passes over: SmartArt, and Word's page headers and footers."""

import posixpath
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from falaj.steps.documents.office_superscripts import attribute, shift_in
from falaj.steps.files.office import xml_part
from falaj.steps.superscripts import shifted

_WORD_BODY, _WORD_SETTINGS = "word/document.xml", "word/settings.xml"
_DECK = "ppt/presentation.xml"
_SPACERS = ("tab", "ptab", "br")


def around_word_body(archive: ZipFile) -> tuple[list[str], list[str]]:
    """The lines that come before it, and those after. Sections often share a header's."""
    body = next(iter(_related(archive, "", "officeDocument").values()), _WORD_BODY)
    headers, footers = (_related(archive, body, kind) for kind in ("header", "footer"))
    shown = _shown_margins(archive, xml_part(archive, body)) if headers or footers else []
    above, below = (
        dict.fromkeys(_lines(archive, (parts[id] for id in shown if id in parts)))
        for parts in (headers, footers)
    )
    return list(above), [*_smart_art(archive, body), *below]


def smart_art_by_slide(archive: ZipFile) -> dict[int, list[str]]:
    slides = _related(archive, _DECK, "slide")
    listed = xml_part(archive, _DECK).iterfind("{*}sldIdLst/{*}sldId") if slides else ()
    return {at: _smart_art(archive, slides[attribute(it, "id")]) for at, it in enumerate(listed)}


def _smart_art(archive: ZipFile, owner: str) -> list[str]:
    return list(_lines(archive, _related(archive, owner, "diagramData").values()))


def _shown_margins(archive: ZipFile, body: Element) -> list[str]:
    """Word keeps those of first and even pages after they have been switched off."""
    kinds = {"default"}
    if _is_on(body, "titlePg"):
        kinds.add("first")
    has_settings = _WORD_SETTINGS in archive.namelist()
    if has_settings and _is_on(xml_part(archive, _WORD_SETTINGS), "evenAndOddHeaders"):
        kinds.add("even")
    named = (it for it in body.iterfind(".//{*}sectPr/*") if attribute(it, "type") in kinds)
    return [attribute(it, "id") for it in named]


def _is_on(root: Element, switch: str) -> bool:
    found = root.iterfind(f".//{{*}}{switch}")
    return any(attribute(it, "val") not in ("0", "false", "off") for it in found)


def _related(archive: ZipFile, owner: str, kind: str) -> dict[str, str]:
    """The parts of that kind, by the ids that the owner knows them by."""
    folder, name = posixpath.split(owner)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    return {
        it.attrib["Id"]: posixpath.normpath(posixpath.join("/", folder, it.attrib["Target"]))[1:]
        for it in (xml_part(archive, listing) if listing in archive.NameToInfo else ())
        if it.attrib["Type"].endswith(f"/{kind}")
    }


def _lines(archive: ZipFile, parts: Iterable[str]) -> Iterator[str]:
    # Only parts so named have been held to the limit on markup.
    for part in dict.fromkeys(part for part in parts if part.endswith(".xml")):
        for paragraph in xml_part(archive, part).iterfind(".//{*}p"):
            if line := " ".join(_text(paragraph).split()):
                yield line


def _text(element: Element) -> str:
    name = element.tag.rpartition("}")[2]
    if name == "t" or name in _SPACERS:
        return element.text or " " * (name != "t")
    # A text box's paragraphs lie inside another, and are lines of their own.
    text = "".join(_text(child) for child in element if not child.tag.endswith("}p"))
    shift = shift_in(element) if name == "r" else None
    return shifted(text, shift) if shift else text
