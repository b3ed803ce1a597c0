"""Raised and lowered text as plain text, so that 10³ never reads as 103."""

import re
from typing import Literal

Shift = Literal["sup", "sub"]

_LEVEL = "0123456789+-\u2212"
_SMALL = {"sup": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻", "sub": "₀₁₂₃₄₅₆₇₈₉₊₋₋"}
_MARKS = {"sup": "^", "sub": "_"}
_STANDS_APART = re.compile(r"[\[(^_].*|\W*|st|nd|rd|th|er|re|e|ème|[ºª]", re.S | re.I)


def shifted(text: str, shift: Shift) -> str:
    """In small digits, or else like `^(n)`. Brackets, symbols and the end of `1st` need neither."""
    core = text.strip()
    if set(core) <= set(_LEVEL):
        return text.translate(str.maketrans(_LEVEL, _SMALL[shift]))
    if set(core) <= set(_SMALL[shift]) or _STANDS_APART.fullmatch(core):
        return text
    return text.replace(core, f"{_MARKS[shift]}({core})", 1)
