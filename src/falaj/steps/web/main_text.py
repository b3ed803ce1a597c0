"""A page's main text and what it says of itself."""

from copy import deepcopy
from datetime import date
from typing import Any

import trafilatura

from falaj.steps.html_styles import shift_of
from falaj.steps.superscripts import shifted
from falaj.steps.web.markup import Element, visible_text


def main_text(root: Element, url: str) -> str:
    """Without menus and footers. A page with no article in it gives all its text."""
    page = _with_shifts_spelled(root)
    found = trafilatura.extract(page, url=url, include_comments=False, favor_recall=True)
    return found or visible_text(root)


def _with_shifts_spelled(root: Element) -> Element:
    page = deepcopy(root)
    for element in reversed(page.xpath(".//sup|.//sub|.//*[@style]")):
        if shift := shift_of(element.tag, element.attrib):
            element.text, element.tag = shifted(element.text_content(), shift), "span"
            del element[:]
    return page


def description_of(root: Element, url: str) -> dict[str, Any]:
    # An extensive search would take any date in the text for the day of publishing.
    found = trafilatura.extract_metadata(deepcopy(root), default_url=url, extensive=False)
    title = " ".join((root.findtext("head/title") or "").split())
    return {
        "url": url,
        "title": title or found.title,
        "description": found.description,
        "author": found.author,
        "published": date.fromisoformat(found.date) if found.date else None,
        "language": root.get("lang"),
    }
