"""The links to footnotes in a table's cells, which are no part of their values."""

import re
from copy import deepcopy

from falaj.steps.html_styles import shift_of
from falaj.steps.web.markup import Element, visible_text

_MARK = re.compile(r"[\[(]?(?:\d{1,3}|[a-z]|[*†‡]+)[\])]?")


def text_without_footnotes(cell: Element) -> str:
    """A cell that holds nothing but such links keeps them."""
    if cell.find(".//a") is None:
        return visible_text(cell)
    bare = deepcopy(cell)
    for mark in set(map(_mark_of, bare.iter("a"))) - {None}:
        mark.drop_tree()
    return visible_text(bare) or visible_text(cell)


def _mark_of(link: Element) -> Element:
    """The link, or the superscript around it. None unless it leads to a footnote."""
    if "#" not in link.get("href", ""):
        return None
    for around in link.iterancestors():
        if _is_raised(around):
            return around
    if link.get("role") == "doc-noteref" or any(map(_is_raised, link.iter())):
        return link
    # A style sheet may raise it, and then only its place tells.
    follows_digit = link.xpath("string(preceding::text()[1])")[-1:].isdecimal()
    return link if follows_digit and _MARK.fullmatch(link.text_content()) else None


def _is_raised(element: Element) -> bool:
    return shift_of(element.tag, element.attrib) == "sup"
