"""Choosing each column's type from its evidence, and the expression that converts to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from falaj.contract.context import Log
from falaj.contract.errors import PermanentError, suggest
from falaj.steps.csv import CellSettings
from falaj.steps.csv.evidence import (
    FALSE_WORDS,
    MARKS,
    ORDERS,
    TRUE_WORDS,
    Evidence,
    parse_times,
    plain_characters,
)
from falaj.steps.csv.shapes import ARABIC_DECIMAL_MARK, GROUP_MARKS, NumberShape, number_shape
from falaj.values.numbers import DECIMAL_DIGITS

_INTEGER_DIGITS = 18
_FLOAT_DIGITS = 15
_PRINTED_FLOAT_DIGITS = 17
_PRINTED_FLOAT_SCALE = 9
_EMPTY_TYPES: dict[str | None, Any] = {
    "integer": pl.Int64,
    "float": pl.Float64,
    "decimal": pl.Decimal(DECIMAL_DIGITS, 0),
    "boolean": pl.Boolean,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
}


class ColumnError(Exception):
    """A column cannot be read. The reader adds the file and line where `value` is."""

    def __init__(self, column: str, value: str | None, message: str) -> None:
        super().__init__(message)
        self.column = column
        self.value = value


@dataclass(frozen=True, slots=True)
class Conversion:
    shown: str
    """The type, for the log."""
    expression: pl.Expr
    parse_as: Any = pl.String
    """What a CSV scan parses the field as, where that is quicker than converting its text."""

    @property
    def field(self) -> str:
        """The name that the expression knows the field by."""
        return self.expression.meta.root_names()[0]

    @property
    def after_scan(self) -> pl.Expr:
        return self.expression if self.parse_as == pl.String else pl.col(self.field)


class Converter:
    """Decides for the columns of one table, each of which is evidence for the others."""

    def __init__(self, columns: Sequence[Evidence], likely_mark: str | None, log: Log) -> None:
        self.log = log
        seen = [column for column in columns if column.shapes]
        marks = {next(iter(c.readings & MARKS)) for c in seen if len(c.readings & MARKS) == 1}
        orders = {next(iter(c.readings & ORDERS)) for c in seen if len(c.readings & ORDERS) == 1}
        if not marks and likely_mark:
            marks = {likely_mark}
        self.usual = {found.pop() for found in (marks, orders) if len(found) == 1}

    def conversion(self, column: Evidence, field: pl.Expr, empty_is_null: bool) -> Conversion:
        absent = [*column.nulls, *([""] if empty_is_null else [])]
        as_text = Conversion("text", _without(field, absent))
        if column.date_format:
            return _formatted_time(column, _without(field.str.strip_chars(), [*absent, ""]))
        if column.misfit is not None:
            self._report_misfit(column)
        has_empty_text = column.needs_cleaning and not empty_is_null
        if not (column.has_values or column.wanted or has_empty_text):
            # Unlike text, this type lets `amount > 100` run on a day that has no amounts.
            return Conversion("empty", _nothing(field, pl.Null))
        if not column.readings or not (column.shapes or column.wanted):
            return as_text
        absent = [*column.nulls, *sorted(column.no_value_marks)]
        text = _without(field, absent)
        if column.needs_cleaning:
            text = _without(plain_characters(_without(field.str.strip_chars(), absent)), [""])
        if not column.shapes:
            return Conversion(str(column.wanted), _nothing(field, _EMPTY_TYPES[column.wanted]))
        is_bare = not absent and not column.needs_cleaning
        typed = self._typed(column, text, is_bare)
        if typed:
            self.report_no_value_marks(column.name, column.no_value_marks)
        return typed or as_text

    def report_no_value_marks(self, column: str, marks: set[str]) -> None:
        if marks:
            shown = ", ".join(map(repr, sorted(marks)))
            self.log(f"Column {column!r}: {shown} is read as no value.")

    def _report_misfit(self, column: Evidence) -> None:
        if column.wanted:
            raise misfit_error(column, column.misfit)
        self.report_kept_as_text(column.name, str(column.misfit))

    def report_kept_as_text(self, column: str, misfit: str) -> None:
        self.log.warning(
            f"Column {column!r} is kept as text because of {misfit[:80]!r}. "
            "Only if that stands for no value, add it to 'nulls'; set 'types' to insist on a type."
        )

    def _typed(self, column: Evidence, text: pl.Expr, is_bare: bool) -> Conversion | None:
        if column.readings & MARKS:
            return self._number(column, text, is_bare)
        if column.readings & ORDERS:
            return self._time(column, text, is_bare)
        words = dict.fromkeys(TRUE_WORDS, True) | dict.fromkeys(FALSE_WORDS, False)
        truth = text.str.to_lowercase().replace_strict(words, return_dtype=pl.Boolean)
        return Conversion("boolean", truth)

    def _choose(self, column: Evidence, among: set[str], matters: bool) -> str | None:
        options = column.readings & among
        if len(options) == 1 or not matters:
            return max(options) if among == MARKS else min(options)
        return next(iter(options & self.usual), None)

    def _time(self, column: Evidence, text: pl.Expr, is_bare: bool) -> Conversion:
        example = column.examples.get("order")
        order = self._choose(column, ORDERS, example is not None)
        if order is None:
            raise ColumnError(
                column.name,
                example,
                f"{example!r} could have the day or the month first, and no other date in the "
                "file tells which. Set 'date_order' to dmy or mdy.",
            )
        if is_bare and not column.wanted and column.shapes == {"9999-99-99"}:
            return Conversion("date", text.str.to_date("%Y-%m-%d"), pl.Date)
        times = column.times
        moments = parse_times(text, times, order, strict=True)
        shown = "datetime" if any(time.has_clock for time in times) else "date"
        if column.wanted == "datetime" and shown == "date":
            shown, moments = "datetime", moments.cast(pl.Datetime("us"))
        needs_order = any(time.needs_order for time in times)
        return Conversion(f"{shown} ({order})" if needs_order else shown, moments)

    def _number(self, column: Evidence, text: pl.Expr, is_bare: bool) -> Conversion | None:
        example = column.examples.get("mark")
        mark = self._choose(column, MARKS, example is not None)
        if mark is None:
            raise ColumnError(
                column.name,
                example,
                f"{example!r} could have a decimal mark or a thousands mark, and no other number "
                "in the file tells which. Set 'decimal_mark' to '.' or ','.",
            )
        numbers = [number for shape in column.shapes if (number := number_shape(shape, mark))]
        all_finite = len(numbers) == len(column.shapes)
        kind = column.wanted or _number_type(numbers, all_finite)
        if kind == "text":
            if any(number.digits > _INTEGER_DIGITS for number in numbers):
                self.log(f"Column {column.name!r} is kept as text: its numbers are as long as ids.")
            return None
        dtype = _number_dtype(column, kind, numbers)
        scaled = any(number.scale for number in numbers)
        shown = f"{kind} (decimal comma)" if mark == "," and scaled else kind
        has_comma = mark == "," and scaled
        decorated = any(n.group_mark or n.sign in ("(", "trailing") for n in numbers)
        if decorated or has_comma or column.needs_cleaning:
            text = _plain_number(text, mark, numbers)
        elif is_bare and all_finite and not column.wanted and kind != "decimal":
            return Conversion(shown, text.cast(dtype), dtype)
        if kind == "integer" and scaled:
            text = text.str.replace(r"\.0+$", "")
        return Conversion(shown, text.cast(dtype))


def check_named_columns(
    known: Sequence[str], file: str, settings: CellSettings, *also: str
) -> None:
    for setting in ("types", "date_formats", *also):
        named = getattr(settings, setting)
        for name in named if isinstance(named, dict | list) else ():
            if name not in known:
                raise PermanentError(
                    f"{setting!r} names the column {name!r}, which {file} does not have. "
                    f"{suggest(name, dict.fromkeys(known))}"
                )


def require_fit(values: pl.DataFrame, conversion: Conversion, column: Evidence) -> None:
    """Find, by halving, the first value that does not convert."""

    def converts(part: pl.DataFrame) -> bool:
        try:
            part.select(conversion.expression)
        except pl.exceptions.PolarsError:
            return False
        return True

    if converts(values):
        return
    while values.height > 1:
        half = values.head(values.height // 2)
        values = values.slice(half.height) if converts(half) else half
    raise misfit_error(column, values.item())


def misfit_error(column: Evidence, value: str | None) -> ColumnError:
    wanted, setting = f"the type {column.wanted}", "types"
    if column.date_format:
        wanted, setting = f"the date format {column.date_format!r}", "date_formats"
    return ColumnError(
        column.name,
        value,
        f"{str(value)[:80]!r} does not fit {wanted}. Fix the value, add it to 'nulls' if it means "
        f"no value, or change {setting!r}.",
    )


def _nothing(field: pl.Expr, dtype: Any) -> pl.Expr:
    return pl.when(field.is_null()).then(pl.lit(None, dtype))


def _without(text: pl.Expr, absent: list[str]) -> pl.Expr:
    return pl.when(~text.is_in(absent)).then(text) if absent else text


def _formatted_time(column: Evidence, text: pl.Expr) -> Conversion:
    pattern = str(column.date_format)
    has_clock = any(f"%{letter}" in pattern for letter in "HIklTRXcs+")
    if has_clock or column.wanted == "datetime":
        return Conversion("datetime", text.str.to_datetime(pattern, time_unit="us"))
    return Conversion("date", text.str.to_date(pattern))


def _number_type(numbers: list[NumberShape], all_finite: bool) -> str:
    """The simplest type that loses no digit."""
    if not numbers or _are_labels(numbers):
        return "text"
    if all_finite and not any(n.scale or n.has_exponent for n in numbers):
        return "integer" if max(n.digits for n in numbers) <= _INTEGER_DIGITS else "text"
    if any(n.whole_digits > _INTEGER_DIGITS for n in numbers):
        return "text"
    if all(map(_suits_a_float, numbers)):
        return "float"
    width = max(n.whole_digits for n in numbers) + max(n.scale or 0 for n in numbers)
    is_exact = all_finite and not any(n.has_exponent for n in numbers)
    return "decimal" if is_exact and width <= DECIMAL_DIGITS else "text"


def _suits_a_float(number: NumberShape) -> bool:
    if number.digits <= _FLOAT_DIGITS or number.has_exponent:
        return True
    # A program that prints a float writes up to 17 digits, and up to three zeros before them.
    longest = _PRINTED_FLOAT_DIGITS + (0 if number.whole_digits else 3)
    return (number.scale or 0) >= _PRINTED_FLOAT_SCALE and number.digits <= longest


def _are_labels(numbers: list[NumberShape]) -> bool:
    """Whether all are like `(1)`, the phone number `912 345 678` or `192.168.100.200`."""
    if any(number.scale for number in numbers):
        return False
    if all(number.sign == "(" for number in numbers):
        return True
    forms = {(number.group_mark, number.whole_digits) for number in numbers}
    if len(forms) == 1 and next(iter(forms))[0] == " " and next(iter(forms))[1] >= 9:
        return True
    return all(mark == "." and 10 <= digits <= 12 for mark, digits in forms)


def _number_dtype(column: Evidence, kind: str, numbers: list[NumberShape]) -> Any:
    if kind != "decimal":
        return pl.Int64 if kind == "integer" else pl.Float64
    scale = max(number.scale or 0 for number in numbers)
    too_long = max(number.whole_digits for number in numbers) + scale > DECIMAL_DIGITS
    if too_long or any(number.has_exponent for number in numbers):
        raise ColumnError(
            column.name,
            None,
            f"a decimal has at most {DECIMAL_DIGITS} digits and no exponent, so these values do "
            "not fit. Set the column's type to float or text.",
        )
    return pl.Decimal(DECIMAL_DIGITS, scale)


def _plain_number(text: pl.Expr, mark: str, numbers: list[NumberShape]) -> pl.Expr:
    groups = GROUP_MARKS + ("," if mark == "." else ".")
    changes = dict.fromkeys(groups + ")", "") | {mark: ".", ARABIC_DECIMAL_MARK: ".", "(": "-"}
    text = text.str.replace_many(changes)
    if any(number.sign == "trailing" for number in numbers):
        return text.str.replace(r"^(.+)-$", "-${1}")
    return text
