"""One type for each column. Real numbers and dates keep theirs, and text is read as CSV's is."""

from collections.abc import Mapping
from datetime import datetime, time
from typing import Any

import polars as pl

from falaj.contract.context import Log
from falaj.steps.csv.conversion import Converter, misfit_error, require_fit
from falaj.steps.csv.evidence import Evidence
from falaj.steps.csv.header import FIGURE
from falaj.steps.csv.shapes import NO_VALUE
from falaj.steps.excel import ExcelSettings
from falaj.steps.excel.cells import CLOCK_DAYS, MOST_CLOCK_DAYS, Kinds, has_values, spelled
from falaj.steps.tables.widening import Column, common_type
from falaj.values.numbers import EXACT_IN_FLOAT

_TYPE_NAMES = {pl.String: "text", pl.Null: "empty", pl.Int64: "integer", pl.Float64: "float"}


def typed_columns(
    columns: Mapping[str, Kinds], settings: ExcelSettings, log: Log
) -> dict[str, pl.Series]:
    halves = {name: _halves(name, cells, settings) for name, cells in columns.items()}
    evidence = {
        name: _learned(name, _as_evidence(*pair), settings) for name, pair in halves.items()
    }
    converter = Converter(list(evidence.values()), None, log)
    typed = {
        name: _typed(text, real, evidence[name], converter, settings).alias(name)
        for name, (text, real) in halves.items()
    }
    shown = (f"{name} {_type_name(values.dtype)}" for name, values in typed.items())
    log(f"Columns: {', '.join(shown)}.")
    return typed


def _type_name(dtype: Any) -> str:
    return _TYPE_NAMES.get(dtype.base_type(), str(dtype.base_type()).lower())


def _halves(name: str, cells: Kinds, settings: ExcelSettings) -> tuple[pl.Series, Kinds]:
    """The cells to read as text, and the other kinds of which the column has any."""
    real = dict(cells)
    text = real.pop("text")
    if settings.nulls and "number" in real and (absent := _numbers_among(settings.nulls)):
        real["number"] = real["number"].set(real["number"].is_in(absent), None)
    if "number" in real and name in settings.date_formats:  # Such as 20260131.
        text = pl.Series(spelled({"text": text, "number": real.pop("number")}), dtype=pl.String)
    return text, {kind: values for kind, values in real.items() if has_values(values)}


def _numbers_among(words: list[str]) -> list[float]:
    figures = pl.Series([word for word in words if FIGURE.fullmatch(word)], dtype=pl.String)
    return figures.cast(pl.Float64, strict=False).drop_nulls().to_list()


def _as_evidence(text: pl.Series, real: Kinds) -> pl.Series:
    """Beside real numbers, `(5)` and `NaN` are numbers too. One stands for them all."""
    is_mixed = "number" in real and has_values(text)
    return pl.Series(["1"]).append(text) if is_mixed else text


def _learned(name: str, text: pl.Series, settings: ExcelSettings) -> Evidence:
    evidence = Evidence(name, settings)
    if has_values(text):
        evidence.learn(text.drop_nulls() if text.has_nulls() else text)
    return evidence


def _converted(text: pl.Series, evidence: Evidence, converter: Converter) -> pl.Series:
    # Cells with empty text were made null when the table was found.
    conversion = converter.conversion(evidence, pl.col("text"), empty_is_null=False)
    if conversion.expression.meta.is_column():
        return text
    values = text.to_frame("text")
    try:
        return values.select(conversion.expression).to_series()
    except pl.exceptions.PolarsError:
        require_fit(values, conversion, evidence)
        raise


def _typed(
    text: pl.Series,
    real: Kinds,
    evidence: Evidence,
    converter: Converter,
    settings: ExcelSettings,
) -> pl.Series:
    if not real:
        return _converted(text, evidence, converter)
    if evidence.wanted == "text":
        return _all_as_text(text, real, settings)
    values = _real_values(real, evidence, settings, converter.log)
    words = text.drop_nulls().unique(maintain_order=True).to_list() if has_values(text) else []
    telling = next(
        (w for w in words if w not in settings.nulls and not NO_VALUE.fullmatch(w)), None
    )
    if values is not None and telling is None:
        converter.report_no_value_marks(evidence.name, set(words) - set(settings.nulls))
        return values
    if values is not None:
        from_text = _converted(text, evidence, converter)
        if (both := _united(values, from_text)) is not None:
            return both
    if telling is None or values is None:
        rarest = min(real, key=lambda kind: real[kind].count())
        telling = next(filter(None, spelled({rarest: real[rarest]})))
    if evidence.wanted or evidence.date_format:
        raise misfit_error(evidence, telling)
    if evidence.misfit is None:
        converter.report_kept_as_text(evidence.name, telling)
    return _all_as_text(text, real, settings)


def _all_as_text(text: pl.Series, real: Kinds, settings: ExcelSettings) -> pl.Series:
    written = pl.Series(spelled(real | {"text": text}), dtype=pl.String)
    return written.replace(settings.nulls, None) if settings.nulls else written


def _real_values(
    real: Kinds, evidence: Evidence, settings: ExcelSettings, log: Log
) -> pl.Series | None:
    """None if they are of several kinds."""
    if evidence.wanted == "float" and list(real) == ["number"]:
        return real["number"]
    if evidence.wanted:
        plain = settings.model_copy(update={"decimal_mark": ".", "date_formats": {}})
        written = pl.Series(spelled(real), dtype=pl.String)
        learned = _learned(evidence.name, written, plain)
        return _converted(written, learned, Converter([learned], None, log))
    if len(real) > 1:
        return None
    [(kind, values)] = real.items()
    if kind == "number":
        return _narrowest_number(values)
    return _narrowest_time(values) if kind == "moment" else values


def _narrowest_number(numbers: pl.Series) -> pl.Series:
    # Casts and comparisons run no query, as `floor`, `abs` and `dt` would for each column.
    whole: Any = numbers.cast(pl.Int64, strict=False)
    is_whole = whole.cast(numbers.dtype).equals(numbers)
    return whole if is_whole and max(-whole.min(), whole.max()) <= EXACT_IN_FLOAT else numbers


def _narrowest_time(moments: pl.Series) -> pl.Series:
    days: Any = moments.cast(pl.Date)
    if days.max() in CLOCK_DAYS and days.is_in(CLOCK_DAYS).all():
        return moments.cast(pl.Time)
    # Such as 8:00 and 24:00. On its own, 1 January 1900 is more often a date that stands for none.
    zero = CLOCK_DAYS[0] if days.min() == CLOCK_DAYS[0] else CLOCK_DAYS[1]
    if zero <= days.min() and (days.max() - zero).days < MOST_CLOCK_DAYS:
        return moments - datetime.combine(zero, time.min)
    return days if days.cast(moments.dtype).equals(moments) else moments


def _united(values: pl.Series, from_text: pl.Series) -> pl.Series | None:
    """None unless one type holds both halves."""
    halves = [values.alias("half"), from_text.alias("half")]
    wide = common_type([Column(half.to_frame().lazy(), "half", half.dtype) for half in halves])
    return None if wide is None else values.cast(wide).fill_null(from_text.cast(wide))
