"""A sheet's cells, each with the kind of value that it really holds.

fastexcel gives a column one type, and in a mixed one rounds numbers and drops words such as `NA`.
So a sheet is loaded again as other types, until its cells agree with the counts in its XML.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import fastexcel
import polars as pl

from falaj.steps.excel.areas import Position
from falaj.steps.excel.markup import Markup

Kinds = dict[str, pl.Series]
"""A column, as a series for each kind of value in it. A cell has at most one.

There is always `text`, and there may be `number`, `boolean`, `moment` and `duration`.
"""
Cells = dict[int, Kinds]
"""A sheet's columns by their numbers, each from row 1."""

CLOCK_DAYS = (date(1899, 12, 31), date(1904, 1, 1))
"""Where each of Excel's two calendars puts a time that has no date."""
MOST_CLOCK_DAYS = 59
"""Moments within so many days of those are lengths of time."""

_KINDS = {pl.Float64: "number", pl.Int64: "number", pl.Boolean: "boolean", pl.String: "text"}
_KINDS |= {pl.Date: "moment", pl.Datetime: "moment", pl.Duration: "duration"}
TYPES = {"text": pl.String(), "number": pl.Float64(), "boolean": pl.Boolean()}
TYPES |= {"moment": pl.Datetime("us"), "duration": pl.Duration("us")}
_NULLS = {kind: pl.Series([None], dtype=dtype) for kind, dtype in TYPES.items()}
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"
_WRITTEN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?$"
_LATEST_DURATION = datetime(1920, 1, 1)
_SERIALS = (61, 2_957_003)  # From after the 29 February 1900 that Excel counts, to about 9999.
_REPEAT_MARK = "\uffff"  # No XML can hold it.


def load_cells(reader: fastexcel.ExcelReader, sheet: str, markup: Markup | None) -> Cells:
    cells = markup and _as_guessed(reader, sheet, markup.first_row)
    if not (cells and markup and _counts(cells) == markup.counts):
        cells = _told_apart(reader, sheet, markup)
    if markup and markup.shown:
        cells = with_text(cells, markup.shown)
    return cells


def _load(reader: fastexcel.ExcelReader, sheet: str, **options: Any) -> dict[int, pl.Series]:
    loaded = reader.load_sheet(sheet, **{"header_row": None, "skip_rows": 0, **options})
    numbers = [column.absolute_index + 1 for column in loaded.selected_columns]
    return dict(zip(numbers, loaded.to_polars() if numbers else (), strict=True))


def _counts(cells: Cells) -> Counter[str]:
    """As `Markup` counts them."""
    counts: Counter[str] = Counter()
    for column in cells.values():
        counts["any"] += value_count(column)
        for kind in column.keys() & {"text", "boolean"}:
            counts[kind] += column[kind].count()
    return counts


def _as_guessed(reader: fastexcel.ExcelReader, sheet: str, first_row: int) -> Cells | None:
    """One load, which suits a row of names above columns of one kind each."""
    above = max(first_row - 1, 0)
    try:
        loaded = reader.load_sheet(
            sheet,
            header_row=above,
            schema_sample_rows=None,
            duplicate_column_separator=_REPEAT_MARK,
        )
    except (fastexcel.UnsupportedColumnTypeCombinationError, fastexcel.CalamineCellError):
        return None
    columns, cells = loaded.selected_columns, {}
    names = pl.Series(map(_name_of, columns), dtype=pl.String)
    for index, (column, values) in enumerate(zip(columns, loaded.to_polars(), strict=True)):
        kind = _KINDS.get(values.dtype.base_type(), "text")
        values = values.cast(TYPES[kind], strict=False)  # A loss is counted.
        text = _nulls("text", above).append(names.slice(index, 1))
        if kind == "text":
            kinds = {"text": text.append(values)}
        else:
            text.append(_nulls("text", len(values)))
            kinds = {"text": text, kind: _nulls(kind, above + 1).append(values)}
        cells[column.absolute_index + 1] = kinds
    return cells


def _name_of(column: fastexcel.ColumnInfo) -> str | None:
    is_named = column.column_name_from != "generated"
    return column.name.partition(_REPEAT_MARK)[0] if is_named else None


def _nulls(kind: str, count: int) -> pl.Series:
    """Unlike `clear` and `repeat`, this runs no query."""
    return _NULLS[kind].new_from_index(0, count)


def _told_apart(reader: fastexcel.ExcelReader, sheet: str, markup: Markup | None) -> Cells:
    written = _load(reader, sheet, dtypes="string")
    if not written:
        return {}
    # With the columns end to end, one query serves them all.
    loads = {"written": written, "number": _load(reader, sheet, dtypes="float")}
    stacked = pl.DataFrame({name: pl.concat(load.values()) for name, load in loads.items()})
    # Text such as "12" loads as a number too. Only if there is any is a third load needed.
    text = pl.col("written")
    likely = text.str.contains(_WRITTEN_NUMBER) | text.is_in(["true", "false"])
    cells = _split(stacked.with_columns(is_real=likely), list(written)) if markup else {}
    if markup is None or _counts(cells)["text"] != markup.counts["text"]:
        truths = pl.concat(_load(reader, sheet, dtypes="boolean").values())  # Null for all text.
        cells = _split(stacked.with_columns(is_real=truths.is_not_null()), list(written))
    is_short = markup is not None and _counts(cells)["any"] < markup.counts["any"]
    return _with_durations(reader, sheet, cells, is_short)


def _split(stacked: pl.DataFrame, numbers: list[int]) -> Cells:
    """`numbers` has the sheet's number for each column that is stacked."""
    text, number = pl.col("written"), pl.col("number")
    is_real = pl.col("is_real") & number.is_not_null()
    is_boolean = is_real & text.is_in(["true", "false"])
    stamp = pl.when(text.str.contains(_MOMENT)).then(text)
    moment = stamp.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    kinds = stacked.select(
        text=pl.when(~is_real & moment.is_null()).then(text),
        number=pl.when(is_real & ~is_boolean).then(number),
        boolean=pl.when(is_boolean).then(text == "true"),
        moment=moment,
    )
    height = kinds.height // len(numbers)
    columns = (kinds.slice(index * height, height) for index in range(len(numbers)))
    return {
        at: {kind.name: kind for kind in column if kind.name == "text" or has_values(kind)}
        for at, column in zip(numbers, columns, strict=True)
    }


def _with_durations(
    reader: fastexcel.ExcelReader, sheet: str, cells: Cells, is_short: bool
) -> Cells:
    """As text, 36:00 loads as a day in 1900. A number too large for its date format is lost."""
    early: dict[int, list[int]] = {}
    for at, column in cells.items():
        if "moment" in column and column["moment"].max() < _LATEST_DURATION:  # type: ignore[operator]
            early.setdefault(column["moment"].is_not_null().arg_true()[0], []).append(at - 1)
    lasting = {
        at
        for row, columns in early.items()
        for at, probe in _load(reader, sheet, skip_rows=row, n_rows=1, use_columns=columns).items()
        if probe.dtype == pl.Duration
    }
    if not (lasting or is_short):
        return cells
    unshown: dict[Position, str] = {}
    for at, durations in _load(reader, sheet, dtypes="duration").items():
        if at in lasting:
            del cells[at]["moment"]
            cells[at]["duration"] = durations.cast(TYPES["duration"], strict=False)
        lost = (durations.is_not_null() & ~is_filled([cells[at]])).arg_true()
        unshown |= {(row + 1, at): "#####" for row in lost}
    return with_text(cells, unshown)


def with_text(cells: Cells, shown: Mapping[Position, str]) -> Cells:
    by_column: dict[int, dict[int, str]] = {}
    for (row, at), text in shown.items():
        by_column.setdefault(at, {})[row - 1] = text
    # The library may leave out errors at the sheet's edge.
    height = max(
        [0, *(row for row, _ in shown), *(len(column["text"]) for column in cells.values())]
    )
    cells = {
        at: cells.get(at) or {"text": _nulls("text", height)} for at in sorted({*cells, *by_column})
    }
    for kind, values in (pair for column in cells.values() for pair in column.items()):
        if len(values) < height:
            values.append(_nulls(kind, height - len(values)))
    for at, texts in by_column.items():
        for kind, values in cells[at].items():
            values.scatter(list(texts), list(texts.values()) if kind == "text" else None)
    return cells


def with_serials_as_moments(column: Kinds, day_zero: datetime | None) -> Kinds:
    """A date that has lost its format is a number of days."""
    if day_zero is None or "number" not in column:
        return column
    days = pl.col("number")
    is_date = days.is_between(*_SERIALS)
    since = pl.duration(
        milliseconds=(pl.when(is_date).then(days) * 86_400_000).round().cast(pl.Int64)
    )
    moments = pl.coalesce(pl.lit(day_zero) + since, pl.selectors.datetime())
    dated = pl.DataFrame(column).with_columns(moment=moments, number=pl.when(~is_date).then(days))
    return dated.to_dict()


def end_to_end(parts: Sequence[Kinds]) -> Kinds:
    if len(parts) == 1:
        return parts[0]
    return pl.concat(map(pl.DataFrame, parts), how="diagonal").to_dict()


def has_values(values: pl.Series) -> bool:
    return values.null_count() < len(values)


def value_count(column: Kinds) -> int:
    return sum(values.count() for values in column.values())


def is_filled(columns: Iterable[Kinds]) -> pl.Series:
    """Whether each row has a value in any of them."""
    kinds = enumerate(kind for column in columns for kind in column.values())
    frame = pl.DataFrame({str(index): kind for index, kind in kinds})
    return frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def spelled(column: Kinds) -> list[str | None]:
    """Each cell as it would be in a CSV file."""
    texts: list[str | None] = [None] * max(map(len, column.values()))
    for kind, values in column.items():
        if has_values(values):
            spell, pairs = _SPELLINGS[kind], zip(texts, values.to_list(), strict=True)
            texts = [text if value is None else spell(value) for text, value in pairs]
    return texts


def spelled_cell(column: Kinds, index: int) -> str | None:
    for kind, values in column.items():
        if (value := values[index]) is not None:
            return _SPELLINGS[kind](value)
    return None


def _spell_number(number: float) -> str:
    # Excel keeps 15 digits, and the rest is the float's own noise.
    if number.is_integer():
        return str(int(number if abs(number) < 1e15 else Decimal(repr(number))))
    digits = f"{number:.15g}"
    return digits if "." in digits and "e" not in digits else f"{Decimal(digits):f}"


def _spell_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(round(abs(duration).total_seconds()), 60)
    return f"{'-' * (duration.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _spell_moment(moment: datetime) -> str:
    day, clock = moment.date(), moment.time()
    if day in CLOCK_DAYS:
        return clock.isoformat()
    return day.isoformat() if clock == time.min else moment.isoformat(" ")


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "text": str,
    "number": _spell_number,
    "boolean": lambda truth: str(truth).lower(),
    "moment": _spell_moment,
    "duration": _spell_duration,
}
