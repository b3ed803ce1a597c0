"""The apostrophe that keeps a CSV field from running as a formula: putting it on and taking it off.

Text that looks guarded already gets one more, so that taking one off always gives the text back.
"""

import re

import polars as pl

_FORMULA = r"(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"
_GUARD = rf"^'('*{_FORMULA})"

NEEDS_GUARD = rf"^'*{_FORMULA}"


def guarded(text: pl.Series) -> pl.Series:
    risky = text.str.contains(NEEDS_GUARD)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_NUMBER), text)


def unguarded(text: pl.Expr) -> pl.Expr:
    return text.str.replace(_GUARD, "${1}")


def unguarded_heading(heading: str | None) -> str | None:
    return heading and re.sub(_GUARD, r"\1", heading)


def has_guard(text: pl.Series) -> bool:
    return bool(text.str.contains(_GUARD).any())


def may_have_guard(rows: bytes, delimiter: str) -> bool:
    """Without parsing them. Most files hold no apostrophe, and looking for one byte is quick."""
    if b"'" not in rows:
        return False
    at_field_start = rf"""(?:\A|[\n"\x{{{ord(delimiter):x}}}])'+{_FORMULA}"""
    return bool(pl.Series([rows]).cast(pl.String).str.contains(at_field_start)[0])


def removal_note(where: str) -> str:
    return (
        f"{where}: the ' that keeps text from being a formula is taken off. "
        "To keep it, set 'unescape_formulas' to false in csv.read."
    )
