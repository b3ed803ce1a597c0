"""What all of a column's values, seen so far, allow its type to be."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from falaj.steps.csv import CellSettings, ColumnType
from falaj.steps.csv.shapes import (
    BOOLEAN,
    LONGEST_TYPED,
    NO_VALUE,
    NOT_FINITE,
    PLAIN_CHARACTERS,
    TimeShape,
    number_shape,
    shapes_of,
    time_shape,
)

_KINDS: dict[ColumnType | None, tuple[str, ...]] = {
    None: (".", ",", "dmy", "mdy", "boolean"),
    "text": (),
    "integer": (".", ","),
    "float": (".", ","),
    "decimal": (".", ","),
    "boolean": ("boolean",),
    "date": ("dmy", "mdy"),
    "datetime": ("dmy", "mdy"),
}
MARKS, ORDERS = {".", ","}, {"dmy", "mdy"}
TRUE_WORDS, FALSE_WORDS = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
ROWS_TO_JUDGE = 50


class Evidence:
    """`readings` holds each way to read the column that no value has ruled out.

    A reading is a decimal mark, an order of day and month, or `boolean`. With none, it is text.
    """

    def __init__(self, name: str, settings: CellSettings) -> None:
        self.name = name
        self.wanted = settings.type_of(name)
        self.date_format = settings.date_formats.get(name)
        self.nulls = settings.nulls
        self.readings = set() if self.date_format else set(_KINDS[self.wanted])
        if settings.decimal_mark:
            self.readings -= MARKS - {settings.decimal_mark}
        if settings.date_order:
            self.readings -= ORDERS - {settings.date_order}
        self.shapes: set[str] = set()
        self.no_value_marks: set[str] = set()
        self.examples: dict[str, str] = {}
        """A value for each mark or order that could be read either way."""
        self.has_values = self.has_gaps = False
        self.needs_cleaning = False
        self.has_formula_guards = False
        self.misfit: str | None = None
        """The value that ruled out the last reading, if the column did not look like text."""

    def snapshot(self) -> "Evidence":
        twin = Evidence.__new__(Evidence)
        changing = ("readings", "shapes", "no_value_marks", "examples")
        twin.__dict__ = vars(self) | {name: getattr(self, name).copy() for name in changing}
        return twin

    def learn(self, values: pl.Series) -> None:
        self.has_values = self.has_values or bool(values.max())
        self.has_gaps = self.has_gaps or values.has_nulls() or values.min() == ""
        if self.readings and self._may_be_typed(values.head(ROWS_TO_JUDGE).to_list()):
            self._learn_distinct(values.unique(maintain_order=True).to_list(), is_glance=False)

    def glance(self, first_values: Sequence[str]) -> None:
        """Like `learn`, but whether a date exists is left to the conversion, where it can be."""
        self.has_values = self.has_values or any(first_values)
        self.has_gaps = self.has_gaps or not all(first_values)
        written = [value or None for value in first_values]
        if self.readings and self._may_be_typed(written):
            self._learn_distinct(dict.fromkeys(written), is_glance=True)

    def _may_be_typed(self, first_values: Iterable[str | None]) -> bool:
        head = self._telling(first_values)
        if not self.shapes and not self.wanted and not self._mostly_fit(head):
            self.readings = set()
        return bool(self.readings)

    def _learn_distinct(self, values: Iterable[str | None], is_glance: bool) -> None:
        distinct = self._telling(values)
        shapes = set(shapes_of(distinct))
        marks = {shape for shape in shapes if NO_VALUE.fullmatch(shape)}
        self.no_value_marks |= marks
        allowed = self._allowed(self.readings, shapes - marks - self.shapes)
        if not allowed:
            self._note_misfit(distinct)
            self.readings = set()
            return
        self.shapes |= shapes - marks
        self.readings = allowed
        is_plain = is_glance and len(self.shapes) == 1 and self.is_settled_by_shape
        if self.shapes and allowed & ORDERS and not is_plain:
            self._check_dates([value for value in distinct if value not in marks])
        if self.shapes and self.readings >= MARKS and "mark" not in self.examples:
            marked = (value for value in distinct if value not in marks and MARKS & set(value))
            if any(MARKS & set(shape) for shape in shapes - marks):
                self.examples["mark"] = next(marked, "")

    def _telling(self, values: Iterable[str | None]) -> list[str]:
        """The values that say something, without the spaces that quotes kept."""
        written = [value for value in values if value is not None]
        stripped = [value.strip() for value in written]
        if stripped != written or "" in stripped or not "".join(written).isascii():
            self.needs_cleaning = True
        return [value for value in stripped if value and value not in self.nulls]

    def _mostly_fit(self, values: list[str]) -> bool:
        fitting = (
            count
            for shape, count in Counter(shapes_of(values)).items()
            if NO_VALUE.fullmatch(shape) or self._allowed(self.readings, [shape])
        )
        return 2 * sum(fitting) >= len(values)

    def _allowed(self, readings: set[str], shapes: Iterable[str]) -> set[str]:
        for shape in shapes:
            if not (readings := {reading for reading in readings if self._fits(shape, reading)}):
                break
        return readings

    def _fits(self, shape: str, reading: str) -> bool:
        if len(shape) > LONGEST_TYPED:
            return False
        if reading == "boolean":
            words = (*TRUE_WORDS, *FALSE_WORDS, "9")
            return shape.lower() in words if self.wanted else bool(BOOLEAN.fullmatch(shape))
        if reading in ORDERS:
            time = time_shape(shape)
            return time is not None and not (self.wanted == "date" and time.has_clock)
        if NOT_FINITE.fullmatch(shape):
            return self.wanted in (None, "float")
        number = number_shape(shape, reading)
        return number is not None and bool(self.wanted or not number.is_code)

    def _note_misfit(self, values: list[str]) -> None:
        shapes = list(zip(values, shapes_of(values), strict=True))
        shapes = [(value, shape) for value, shape in shapes if not NO_VALUE.fullmatch(shape)]
        # Blame the value that goes against the most others, even when it comes first.
        usual = max(sorted(self.readings), key=lambda r: sum(self._fits(s, r) for _, s in shapes))
        self.misfit = next(value for value, shape in shapes if not self._fits(shape, usual))

    @property
    def times(self) -> list[TimeShape]:
        found = {time for shape in self.shapes if (time := time_shape(shape))}
        return sorted(found, key=lambda time: (time.template, time.scale))

    def _check_dates(self, values: list[str]) -> None:
        """A shape cannot tell that 30 February is no date, or that 13 is no month."""
        if not values:
            return
        text = pl.DataFrame({"value": values})
        plain = plain_characters(pl.first()) if self.needs_cleaning else pl.first()
        times = self.times
        if len({time.is_zoned for time in times}) > 1:
            shapes = zip(values, map(time_shape, shapes_of(values)), strict=True)
            zoned = (value for value, time in shapes if time and time.is_zoned)
            self.misfit, self.readings = next(zoned, values[0]), set()
            return
        orders = sorted(self.readings & ORDERS)
        needs_order = any(time.needs_order for time in times)
        parsed = {}
        for order in orders if needs_order else orders[:1]:
            parsed[order] = text.select(_exact_times(plain, times, order)).to_series()
        wrong = {order: moments.is_null() for order, moments in parsed.items()}
        if all(mask.any() for mask in wrong.values()):
            nearest = min(wrong.values(), key=lambda mask: mask.sum())
            self.misfit, self.readings = text.to_series().filter(nearest)[0], set()
            return
        self.readings -= {order for order, mask in wrong.items() if mask.any()}
        if needs_order and self.readings >= ORDERS:
            differing = text.to_series().filter(parsed["dmy"] != parsed["mdy"])
            if len(differing):
                self.examples.setdefault("order", differing[0])

    @property
    def is_settled_by_shape(self) -> bool:
        """Whether more values of the shapes already seen can teach nothing."""
        if self.readings >= ORDERS and any(time.needs_order for time in self.times):
            return False
        if self.readings and _need_nanoseconds(self.times):
            return False
        return not (self.wanted == "boolean" and "9" in self.shapes)


def plain_characters(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(PLAIN_CHARACTERS)


def _need_nanoseconds(times: list[TimeShape]) -> bool:
    return any(time.scale > 6 for time in times)


def _exact_times(text: pl.Expr, times: list[TimeShape], order: str) -> pl.Expr:
    """Null for what is no time. In nanoseconds, Polars wraps a far year round to a near one."""
    moments = parse_times(text, times, order, strict=False)
    if not _need_nanoseconds(times):
        return moments
    coarse = parse_times(text, [replace(time, scale=0) for time in times], order, strict=False)
    return pl.when(coarse.dt.year() == moments.dt.year()).then(moments)


def parse_times(text: pl.Expr, times: list[TimeShape], order: str, strict: bool) -> pl.Expr:
    dtype: pl.Date | pl.Datetime = pl.Date()
    if any(time.has_clock for time in times):
        zone = "UTC" if times[0].is_zoned else None
        dtype = pl.Datetime("ns" if _need_nanoseconds(times) else "us", zone)
    *others, last = dict.fromkeys(time.pattern(order) for time in times)
    if not others:
        return text.str.strptime(dtype, last, strict=strict)
    tried = pl.coalesce(text.str.strptime(dtype, pattern, strict=False) for pattern in others)
    rest = pl.when(tried.is_null()).then(text)
    return pl.coalesce(tried, rest.str.strptime(dtype, last, strict=strict))
