"""The manual's pages, and the blocks of code on them."""

import re

from tests.support.paths import DOCS, ROOT

PAGES = [ROOT / "README.md", *sorted((DOCS).glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    """Each block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.M | re.S)


def lines_of(block):
    """A shell block's commands, without their comments."""
    lines = block.replace("\\\n", "").splitlines()
    return [kept for line in lines if (kept := re.sub(r"(^|\s+)# .*", "", line))]
