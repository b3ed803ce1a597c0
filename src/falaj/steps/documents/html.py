"""All the text that an HTML file shows, with its headings, lists and tables marked."""

import re
from collections.abc import Mapping

from charset_normalizer.utils import any_specified_encoding
from lxml import etree  # type: ignore[import-untyped]

from falaj.contract.errors import PermanentError
from falaj.steps.documents.content import Content
from falaj.steps.files.decoding import detect_encoding, read_text
from falaj.steps.files.signatures import first_bytes
from falaj.steps.html_styles import is_hidden, shift_of
from falaj.steps.superscripts import Shift, shifted
from falaj.values.file import File

_UNSEEN = {"script", "style", "template", "noscript", "svg", "title", "select", "iframe"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_MARKS = _HEADINGS | {"li": "- "}
_LINES = "div li tr dt dd caption figcaption summary legend address center nav header footer"
_PARAGRAPHS = "p pre ul ol dl table blockquote hr figure section article aside main form fieldset"
_BREAKS = dict.fromkeys(_LINES.split(), 1) | dict.fromkeys([*_PARAGRAPHS.split(), *_HEADINGS], 2)
_META = {
    "author": "author",
    "description": "subject",
    "keywords": "keywords",
    "article:published_time": "created",
    "article:modified_time": "modified",
}
_SPACES = re.compile(r"[ \t\n\r\f]+")


def read_html(file: File, encoding: str | None) -> Content:
    parser = etree.HTMLParser(target=_Text(), huge_tree=True, encoding="utf-8")
    text = read_text(file, encoding or _encoding(file))
    if not text.strip():
        return Content([""])
    content: Content = etree.fromstring(text.encode(), parser)
    for fault in parser.error_log.filter_from_fatals():
        raise PermanentError(f"{file.name}, line {fault.line}: {fault.message.strip()}.")
    return content


def _encoding(file: File) -> str:
    declared = any_specified_encoding(first_bytes(file)) or "utf_8"
    if declared.startswith(("utf", "ascii")):  # Saving a file again leaves its declaration stale.
        return detect_encoding(file)
    # Browsers read Latin-1 as Windows-1252.
    return detect_encoding(file, "cp1252" if declared == "latin_1" else declared)


class _Text:
    """A target for lxml's parser, which builds no tree."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._metadata: dict[str, str] = {}
        self._open: list[str] = []
        self._shifts: dict[int, tuple[Shift, int]] = {}
        """By depth: each open superscript or subscript, and the part where its words start."""
        self._unseen_from: int | None = None
        self._preformatted = self._cells_open = self._cells_in_row = 0
        self._follows_link = False
        # What is owed before the next text, so that empty elements leave no trace.
        self._breaks, self._lead = 0, ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._note_metadata(tag, attributes)
        self._open.append(tag)
        is_unseen = tag in _UNSEEN or (tag != "body" and is_hidden(attributes))
        if self._unseen_from is None and is_unseen:
            self._unseen_from = len(self._open)
        if self._unseen_from is not None:
            return
        self._preformatted += tag == "pre"
        if shift := shift_of(tag, attributes):
            self._shifts[len(self._open)] = (shift, len(self._parts) + 1)
        self._owe(1 if tag == "br" else _BREAKS.get(tag, 0), tag)
        if tag in _MARKS and not self._cells_open:
            self._lead = _MARKS[tag]
        elif tag == "a" and self._follows_link:  # A menu's styles keep its links apart.
            self._lead = self._lead or " "
        elif tag == "tr":
            self._cells_in_row = 0
        elif tag in ("td", "th"):
            self._lead = self._lead.rstrip() + " | " if self._cells_in_row else ""
            self._cells_in_row += 1
            self._cells_open += 1

    def end(self, tag: str) -> None:
        if self._unseen_from is None:
            self._end_shift()
            self._preformatted -= tag == "pre"
            self._follows_link = self._follows_link or tag == "a"
            self._cells_open -= tag in ("td", "th")
            self._owe(_BREAKS.get(tag, 0), tag)
        elif self._unseen_from == len(self._open):
            self._unseen_from = None
        del self._open[-1:]

    def _end_shift(self) -> None:
        if len(self._open) in self._shifts:
            shift, start = self._shifts.pop(len(self._open))
            if words := "".join(self._parts[start:]):
                self._parts[start:] = [shifted(words, shift)]

    def _owe(self, breaks: int, tag: str) -> None:
        if breaks and self._cells_open and tag not in ("tr", "table"):  # A row stays one line.
            self._lead = self._lead or " "
        elif breaks:
            self._breaks = max(self._breaks, breaks)
            self._lead = self._lead if self._lead in _MARKS.values() and tag not in _MARKS else ""

    def data(self, text: str) -> None:
        if self._unseen_from is not None:
            if self._open[self._unseen_from - 1] == "title":
                self._metadata["title"] = self._metadata.get("title", "") + _SPACES.sub(" ", text)
            return
        spaced = text if self._preformatted else _SPACES.sub(" ", text)
        words = spaced if self._preformatted else spaced.strip(" ")
        if spaced != words and spaced[0] == " ":
            self._lead = self._lead or " "
        if words:
            starts_line = self._breaks or not self._parts
            lead = "\n" * self._breaks + self._lead.lstrip() if starts_line else self._lead
            self._parts += (lead, words)
            self._follows_link = False
            self._breaks, self._lead = 0, " " if spaced != words and spaced[-1] == " " else ""

    def _note_metadata(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "html":
            self._metadata["language"] = attributes.get("lang", "")
        elif tag == "meta":
            name = attributes.get("name") or attributes.get("property") or ""
            if key := _META.get(name.lower()):
                self._metadata[key] = attributes.get("content", "")

    def close(self) -> Content:
        return Content(["".join(self._parts).strip()], self._metadata)
