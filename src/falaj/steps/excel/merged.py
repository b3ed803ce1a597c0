"""Cells merged down several rows. A label belongs to each of them, but an amount may not."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from falaj.steps.excel.areas import Area

_YEARS = range(1900, 2100)
_IDS = range(2**63)
_LABELS = {
    r"(.+ )?(id|code|ref|sku)|\w+ (no|nr|number|#)|no|#|s/n|م|(ال)?(رقم|رمز|كود)( .+)?": _IDS,
    r"((fiscal|financial|calendar) )?year|fy|(ال)?(سنة|عام)": range(1300, _YEARS.stop),
    r"quarter|(ال)?ربع": range(1, 5),
    r"month|(ال)?شهر": range(1, 13),
    r"week|(ال)?أسبوع": range(1, 54),
}
"""Names of columns, and the numbers that are labels under them."""
_AMOUNT = re.compile(r"\b(amount|cost|price|total|sum|units|qty|per|by|(ال)?(أعمال|مبيعات|مبلغ))\b")
_BETWEEN_WORDS = re.compile(r"[\s_.:-]+|(?<=[a-z])(?=[A-Z])")


def source_rows(height: int, merged: Sequence[Area]) -> pl.Series:
    """For each row, the position of the one that holds its value."""
    positions = list(range(height))
    for area in merged:
        rows = len(range(area.top, min(area.bottom, height)))
        positions[area.top : area.top + rows] = [area.top - 1] * rows
    return pl.Series(positions)


def may_be_amounts(values: pl.Series, is_first_column: bool) -> bool:
    """Whether someone might add them up. The name alone cannot tell: `Week` may be a rent."""
    if not values.dtype.is_numeric():
        return values.dtype == pl.Duration
    whole: Any = values.cast(pl.Int64, strict=False)
    if not (whole.cast(values.dtype).equals(values) and whole.count()):
        return True
    name = _BETWEEN_WORDS.sub(" ", values.name).strip().lower()
    spans = [span for pattern, span in _LABELS.items() if re.fullmatch(pattern, name)]
    spans += [_YEARS] * is_first_column
    is_label = any(whole.min() in span and whole.max() in span for span in spans)
    return not is_label or bool(_AMOUNT.search(name))
