"""One type for each column. Real numbers and dates keep theirs, and text is read as CSV's is."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from falaj.contract.context import Log
from falaj.steps.csv.conversion import Converter, misfit_error, require_fit
from falaj.steps.csv.evidence import Evidence
from falaj.steps.csv.header import FIGURE
from falaj.steps.csv.shapes import NO_VALUE
from falaj.steps.excel import ExcelSettings
from falaj.steps.excel.cells import CLOCK_DAYS, has_values, spelled
from falaj.steps.tables.widening import EXACT_IN_FLOAT, Column, common_type

_TYPE_NAMES = {pl.String: "text", pl.Null: "empty", pl.Int64: "integer", pl.Float64: "float"}


def typed_columns(
    columns: Mapping[str, pl.DataFrame], settings: ExcelSettings, log: Log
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


def _halves(
    name: str, cells: pl.DataFrame, settings: ExcelSettings
) -> tuple[pl.Series, pl.DataFrame]:
    """The cells to read as text, and the other kinds of which the column has any."""
    if settings.nulls and "number" in cells.columns and (absent := _numbers_among(settings.nulls)):
        cells = cells.with_columns(pl.when(~pl.col("number").is_in(absent)).then("number"))
    if "number" in cells.columns and name in settings.date_formats:  # Such as 20260131.
        text = pl.Series(spelled(cells.select("text", "number")), dtype=pl.String)
        cells = cells.drop("number").with_columns(text=text)
    real = [kind for kind in cells if kind.name != "text" and has_values(kind)]
    return cells["text"], pl.DataFrame(real)


def _numbers_among(words: list[str]) -> list[float]:
    figures = pl.Series([word for word in words if FIGURE.fullmatch(word)], dtype=pl.String)
    return figures.cast(pl.Float64, strict=False).drop_nulls().to_list()


def _as_evidence(text: pl.Series, real: pl.DataFrame) -> pl.Series:
    """Beside real numbers, `(5)` and `NaN` are numbers too. One stands for them all."""
    is_mixed = "number" in real.columns and has_values(text)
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
    real: pl.DataFrame,
    evidence: Evidence,
    converter: Converter,
    settings: ExcelSettings,
) -> pl.Series:
    if not real.width:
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
        telling = next(filter(None, spelled(min(real, key=pl.Series.count).to_frame())))
    if evidence.wanted or evidence.date_format:
        raise misfit_error(evidence, telling)
    if evidence.misfit is None:
        converter.report_kept_as_text(evidence.name, telling)
    return _all_as_text(text, real, settings)


def _all_as_text(text: pl.Series, real: pl.DataFrame, settings: ExcelSettings) -> pl.Series:
    written = pl.Series(spelled(real.with_columns(text)), dtype=pl.String)
    return written.replace(settings.nulls, None) if settings.nulls else written


def _real_values(
    real: pl.DataFrame, evidence: Evidence, settings: ExcelSettings, log: Log
) -> pl.Series | None:
    """None if they are of several kinds."""
    if evidence.wanted == "float" and real.columns == ["number"]:
        return real["number"]
    if evidence.wanted:
        plain = settings.model_copy(update={"decimal_mark": ".", "date_formats": {}})
        written = pl.Series(spelled(real), dtype=pl.String)
        learned = _learned(evidence.name, written, plain)
        return _converted(written, learned, Converter([learned], None, log))
    if real.width > 1:
        return None
    values = real.to_series()
    if values.name == "number":
        return _narrowest_number(values)
    return _narrowest_time(values) if values.name == "moment" else values


def _narrowest_number(numbers: pl.Series) -> pl.Series:
    # Casts and comparisons run no query, as `floor`, `abs` and `dt` would for each column.
    if not ((numbers >= -EXACT_IN_FLOAT) & (numbers <= EXACT_IN_FLOAT)).all():
        return numbers
    whole = numbers.cast(pl.Int64)
    return whole if (whole == numbers).all() else numbers


def _narrowest_time(moments: pl.Series) -> pl.Series:
    days = moments.cast(pl.Date)
    if ((days == CLOCK_DAYS[0]) | (days == CLOCK_DAYS[1])).all():
        return moments.cast(pl.Time)
    return days if (days.cast(moments.dtype) == moments).all() else moments


def _united(values: pl.Series, from_text: pl.Series) -> pl.Series | None:
    """None unless one type holds both halves."""
    halves = [values.alias("half"), from_text.alias("half")]
    wide = common_type([Column(half.to_frame().lazy(), "half", half.dtype) for half in halves])
    return None if wide is None else values.cast(wide).fill_null(from_text.cast(wide))
