"""A sheet's cells, each with the kind of value that it really holds.

fastexcel gives a column one type, and in a mixed one rounds numbers and drops words such as `NA`.
So a sheet is loaded again as other types, until its cells agree with the counts in its XML.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import fastexcel
import polars as pl

from falaj.steps.excel.markup import Markup, Position

Cells = dict[int, pl.DataFrame]
"""A frame for each of the sheet's columns, from row 1, with a series for each kind of value in it.

The kinds are `text`, `number`, `boolean`, `moment` and `duration`. A cell has at most one.
"""

CLOCK_DAYS = (date(1899, 12, 31), date(1904, 1, 1))
"""Where each of Excel's two calendars puts a time that has no date."""

_KINDS = {pl.Float64: "number", pl.Int64: "number", pl.Boolean: "boolean", pl.String: "text"}
_KINDS |= {pl.Date: "moment", pl.Datetime: "moment", pl.Duration: "duration"}
_TYPES = {"number": pl.Float64(), "moment": pl.Datetime("us"), "duration": pl.Duration("us")}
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
        cells = _with_text(cells, markup.shown)
    return cells


def _load(reader: fastexcel.ExcelReader, sheet: str, **options: Any) -> dict[int, pl.Series]:
    loaded = reader.load_sheet(sheet, **{"header_row": None, "skip_rows": 0, **options})
    numbers = [column.absolute_index + 1 for column in loaded.selected_columns]
    return dict(zip(numbers, loaded.to_polars() if numbers else (), strict=True))


def _counts(cells: Cells) -> Counter[str]:
    """As `Markup` counts them."""
    counts: Counter[str] = Counter()
    for kind in (kind for column in cells.values() for kind in column):
        counts["any"] += kind.count()
        if kind.name in ("text", "boolean"):
            counts[kind.name] += kind.count()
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
    cells = {}
    for column, values in zip(loaded.selected_columns, loaded.to_polars(), strict=True):
        name = column.name.partition(_REPEAT_MARK)[0]
        is_named = column.column_name_from != "generated"
        text = pl.Series("text", [*[None] * above, name if is_named else None], pl.String)
        kind = _KINDS.get(values.dtype.base_type(), "text")
        if kind == "text":
            kinds = [text.append(values.cast(pl.String))]
        else:
            values = values.cast(_TYPES.get(kind, values.dtype), strict=False)  # A loss is counted.
            text.append(_nulls("text", pl.String(), len(values)))
            kinds = [text, _nulls(kind, values.dtype, above + 1).append(values)]
        cells[column.absolute_index + 1] = pl.DataFrame(kinds)
    return cells


def _nulls(name: str, dtype: pl.DataType, count: int) -> pl.Series:
    """Unlike `clear` and `repeat`, this runs no query."""
    return pl.Series(name, [None]).cast(dtype).new_from_index(0, count)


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
        at: pl.DataFrame([kind for kind in column if kind.name == "text" or has_values(kind)])
        for at, column in zip(numbers, columns, strict=True)
    }


def _with_durations(
    reader: fastexcel.ExcelReader, sheet: str, cells: Cells, is_short: bool
) -> Cells:
    """As text, 36:00 loads as a day in 1900. A number too large for its date format is lost."""
    early: dict[int, list[int]] = {}
    for at, column in cells.items():
        if "moment" in column.columns and column["moment"].max() < _LATEST_DURATION:  # type: ignore[operator]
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
            held = durations.cast(_TYPES["duration"], strict=False)
            cells[at] = cells[at].drop("moment").with_columns(duration=held)
        lost = (durations.is_not_null() & ~is_filled([cells[at]])).arg_true()
        unshown |= {(row + 1, at): "#####" for row in lost}
    return _with_text(cells, unshown)


def _with_text(cells: Cells, shown: Mapping[Position, str]) -> Cells:
    by_column: dict[int, dict[int, str]] = {}
    for (row, at), text in shown.items():
        by_column.setdefault(at, {})[row - 1] = text
    for at, texts in by_column.items():
        rows = list(texts)
        cells[at] = pl.DataFrame(
            kind.scatter(rows, list(texts.values()) if kind.name == "text" else None)
            for kind in cells[at]
        )
    return cells


def with_serials_as_moments(column: pl.DataFrame, day_zero: datetime | None) -> pl.DataFrame:
    """A date that has lost its format is a number of days."""
    if day_zero is None or "number" not in column.columns:
        return column
    days = pl.col("number")
    is_date = days.is_between(*_SERIALS)
    since = pl.duration(
        milliseconds=(pl.when(is_date).then(days) * 86_400_000).round().cast(pl.Int64)
    )
    moments = pl.coalesce(pl.lit(day_zero) + since, pl.selectors.datetime())
    return column.with_columns(moment=moments, number=pl.when(~is_date).then(days))


def has_values(values: pl.Series) -> bool:
    return values.null_count() < len(values)


def value_count(column: pl.DataFrame) -> int:
    return sum(kind.count() for kind in column)


def is_filled(columns: Iterable[pl.DataFrame]) -> pl.Series:
    """Whether each row has a value in any of them."""
    kinds = enumerate(kind for column in columns for kind in column)
    frame = pl.DataFrame({str(index): kind for index, kind in kinds})
    return frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def spelled(column: pl.DataFrame) -> list[str | None]:
    """Each cell as it would be in a CSV file."""
    texts: list[str | None] = [None] * column.height
    for kind in filter(has_values, column):
        spell, values = _SPELLINGS[kind.name], kind.to_list()
        texts = [text if v is None else spell(v) for text, v in zip(texts, values, strict=True)]
    return texts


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
