"""The text that MarkItDown passes over: SmartArt, and Word's page headers and footers."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from falaj.steps.documents.office_superscripts import attribute, shift_in
from falaj.steps.files.office_parts import Parts
from falaj.steps.superscripts import shifted

_WORD_BODY, _WORD_SETTINGS = "word/document.xml", "word/settings.xml"
_DECK = "ppt/presentation.xml"
_SPACERS = ("tab", "ptab", "br")


def around_word_body(archive: ZipFile) -> tuple[list[str], list[str]]:
    """The lines that come before it, and those after. Sections often share a header's."""
    package = Parts(archive)
    body = next(iter(package.related("", "officeDocument").values()), _WORD_BODY)
    headers, footers = (package.related(body, kind) for kind in ("header", "footer"))
    shown = _shown_margins(package, package.parse(body)) if headers or footers else []
    above, below = (
        dict.fromkeys(_lines(package, (parts[id] for id in shown if id in parts)))
        for parts in (headers, footers)
    )
    return list(above), [*_smart_art(package, body), *below]


def smart_art_by_slide(archive: ZipFile) -> dict[int, list[str]]:
    package = Parts(archive)
    slides = package.related(_DECK, "slide")
    listed = package.parse(_DECK).iterfind("{*}sldIdLst/{*}sldId") if slides else ()
    return {at: _smart_art(package, slides[attribute(it, "id")]) for at, it in enumerate(listed)}


def _smart_art(package: Parts, owner: str) -> list[str]:
    return list(_lines(package, package.related(owner, "diagramData").values()))


def _shown_margins(package: Parts, body: Element) -> list[str]:
    """Word keeps those of first and even pages after they have been switched off."""
    kinds = {"default"}
    if _is_on(body, "titlePg"):
        kinds.add("first")
    has_settings = _WORD_SETTINGS in package.archive.NameToInfo
    if has_settings and _is_on(package.parse(_WORD_SETTINGS), "evenAndOddHeaders"):
        kinds.add("even")
    named = (it for it in body.iterfind(".//{*}sectPr/*") if attribute(it, "type") in kinds)
    return [attribute(it, "id") for it in named]


def _is_on(root: Element, switch: str) -> bool:
    found = root.iterfind(f".//{{*}}{switch}")
    return any(attribute(it, "val") not in ("0", "false", "off") for it in found)


def _lines(package: Parts, parts: Iterable[str]) -> Iterator[str]:
    # Only parts so named have been held to the limit on markup.
    for part in dict.fromkeys(part for part in parts if part.endswith(".xml")):
        for paragraph in package.parse(part).iterfind(".//{*}p"):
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
