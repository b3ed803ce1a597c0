"""Parsing HTML, and reading text and addresses out of it."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from cssselect import HTMLTranslator, SelectorError
from lxml import etree, html  # type: ignore[import-untyped]

from falaj.contract.errors import PermanentError
from falaj.steps.html_styles import is_hidden, shift_of
from falaj.steps.superscripts import shifted

Element = Any
"""lxml has no type annotations."""

_UNSEEN = frozenset({"script", "style", "template", "noscript", "head"})
_BLOCK = re.compile(
    "address|article|aside|blockquote|br|caption|d[dlt]|details|div|fieldset|figcaption|figure|"
    "footer|form|h[1-6r]|header|li|main|nav|[ou]l|option|p|pre|section|summary|table|tr"
)
_SPACE = re.compile(r"[ \t\r\n\f]+")


def parse_html(text: str) -> Element:
    # A parser serves one thread. Without `huge_tree` it drops long texts and all that is 256 deep.
    parser = html.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(text.encode(errors="replace"), parser)
    if fatal := parser.error_log.filter_from_fatals():
        cause = fatal[0].message.partition(",")[0].strip()
        raise ValueError(f"its HTML cannot be read past line {fatal[0].line}: {cause}")
    return parser.makeelement("html") if root is None else root


def compile_selector(selector: str, prefix: str = "descendant-or-self::") -> Any:
    try:
        return etree.XPath(HTMLTranslator().css_to_xpath(selector, prefix))
    except (SelectorError, etree.XPathError, RecursionError) as error:
        raise PermanentError(
            f"{selector!r} is not a CSS selector that Falaj can use: {error}."
        ) from None


def visible_text(root: Element) -> str:
    """As a browser lays it out: a line for each block, and no scripts or hidden parts."""
    parts: list[str] = []
    shifted_from, kept_depth = [], 0
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        is_start, tag = event == "start", element.tag
        if element is not root and (tag in _UNSEEN or is_hidden(element.attrib)):
            if is_start:
                walk.skip_subtree()
                continue
        else:
            parts.append("\n" if _BLOCK.fullmatch(tag) else " " if tag in ("td", "th") else "")
            kept_depth += (tag == "pre") * (1 if is_start else -1)
            if element is not root and (shift := shift_of(tag, element.attrib)):
                if is_start:
                    shifted_from.append(len(parts))
                else:
                    start = shifted_from.pop()
                    parts[start:] = [shifted("".join(parts[start:]), shift)]
        text = element.text if is_start else element is not root and element.tail
        if text:
            # Spaces that must survive the last step travel as NUL, which HTML cannot hold.
            parts.append(text.replace(" ", "\0") if kept_depth else _SPACE.sub(" ", text))
    lines = (re.sub(" +", " ", line).strip(" \xa0") for line in "".join(parts).split("\n"))
    return "\n".join(filter(None, lines)).replace("\0", " ")


def absolute(base: str, reference: str) -> str:
    """One that is no valid address stays as it was written."""
    with suppress(ValueError):
        return urljoin(base, reference.strip())
    return reference
