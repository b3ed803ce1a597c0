"""The text that MarkItDown passes over: SmartArt, and Word's page headers and footers."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from falaj.steps.documents.office_superscripts import attribute, shift_in
from falaj.steps.files.office_parts import Parts
from falaj.steps.superscripts import shifted

_WORD_BODY, _WORD_SETTINGS = "word/document.xml", "word/settings.xml"
_DECK = "ppt/presentation.xml"
_SIGNS = {"tab": " ", "ptab": " ", "br": " ", "noBreakHyphen": "\u2011"}
_COPIES = ("Fallback", "moveFrom")
"""What they hold stands elsewhere too."""


def around_word_body(archive: ZipFile) -> tuple[list[str], list[str], list[str]]:
    """The lines of its headers, its SmartArt and its footers."""
    package = Parts(archive)
    body = next(iter(package.related("", "officeDocument").values()), _WORD_BODY)
    headers, footers = (package.related(body, kind) for kind in ("header", "footer"))
    shown = _shown_margins(package, package.parse(body)) if headers or footers else []
    above, below = (
        list(_lines(package, (parts[id] for id in shown if id in parts)))
        for parts in (headers, footers)
    )
    return above, _smart_art(package, body), below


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
    """Sections often repeat a header, which is then given once."""
    # Only parts so named have been held to the limit on markup.
    roots = (package.parse(part) for part in dict.fromkeys(parts) if part.endswith(".xml"))
    for lines in dict.fromkeys(tuple(_paragraphs(root)) for root in roots):
        yield from lines


def _paragraphs(element: Element) -> Iterator[str]:
    if _name(element) == "p" and (line := " ".join(_text(element).split())):
        yield line
    for child in element:
        if _name(child) not in _COPIES:
            yield from _paragraphs(child)


def _text(element: Element) -> str:
    name = _name(element)
    if name == "t" or name in _SIGNS:
        return _SIGNS.get(name, element.text or "")
    # A text box's paragraphs lie inside another, and are lines of their own.
    text = "".join(_text(child) for child in element if _name(child) not in ("p", *_COPIES))
    shift = shift_in(element) if name == "r" else None
    return shifted(text, shift) if shift else text


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
