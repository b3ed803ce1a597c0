"""Tables as the sheets of an Excel workbook."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from math import isfinite
from shutil import copyfileobj
from typing import Any, BinaryIO

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.tables.frames import columns_of, frame_of, is_table
from falaj.steps.writing import WriteSettings
from falaj.steps.writing.text_forms import as_text, batches, is_plain
from falaj.values.clock_text import clock_text
from falaj.values.json_form import to_json

MAX_ROWS = 1_048_576 - 1  # The header takes one.
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
MAX_SHEET_NAME = 31
EXCEL_DIGITS = 15

_FIRST_SOUND_DAY = date(1900, 3, 1).toordinal()  # Excel counts a 29 February 1900.
_ROWS_FOR_WIDTHS = 200
_WIDEST = 60
_INSTEAD = "Write .csv or .parquet instead."


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    frame: pl.LazyFrame
    rows: int


def sheets_of(value: Any, settings: WriteSettings, ctx: Context) -> list[Sheet]:
    if isinstance(value, Mapping) and any(map(is_table, value.values())):
        if settings.sheet:
            raise PermanentError(
                "'sheet' names one sheet, but there is a mapping of tables. To name them, write "
                "'data' as a mapping from each name to its table."
            )
        tables = {str(name): table for name, table in value.items()}
    else:
        from_parent = len(ctx.parents) == 1 and "data" not in settings.model_fields_set
        tables = {settings.sheet or (next(iter(ctx.parents)) if from_parent else "Sheet1"): value}
    sheets: list[Sheet] = []
    taken: set[str] = set()
    for wanted, table in tables.items():
        frame = frame_of(table, f"The value for the sheet {wanted!r}")
        name = _allowed_name(wanted, taken)
        if name != wanted:
            ctx.log(f"Excel does not take {wanted!r} as a sheet's name here, so it is {name!r}.")
        taken.add(name.lower())
        sheets.append(Sheet(name, frame, len(table)))
        _check_size(sheets[-1])
    return sheets


def _allowed_name(wanted: str, taken: set[str]) -> str:
    stem = re.sub(r"[\[\]:*?/\\\x00-\x1f]", "_", wanted)[:MAX_SHEET_NAME].strip("'") or "Sheet"
    name, number = stem, 1
    while name.lower() in taken or name.lower() == "history":  # Excel keeps that one for itself.
        number += 1
        name = f"{stem[: MAX_SHEET_NAME - len(str(number)) - 1]} {number}"
    return name


def _check_size(sheet: Sheet) -> None:
    columns = len(sheet.frame.collect_schema())
    for found, limit, what in ((sheet.rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if found > limit:
            raise PermanentError(
                f"The table for the sheet {sheet.name!r} has {found:,} {what}, and Excel holds "
                f"{limit:,}. {_INSTEAD}"
            )


def write_workbook(sheets: Sequence[Sheet], ctx: Context, file: BinaryIO) -> None:
    # Built in scratch, because XlsxWriter cannot let go of a file that it failed to write.
    built = ctx.scratch() / "workbook.xlsx"
    options = {"constant_memory": True, "tmpdir": str(ctx.scratch()), "use_zip64": True}
    workbook = Workbook(str(built), options)
    try:
        for sheet in sheets:
            _SheetWriter(workbook, sheet).write(ctx)
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None
    finally:
        for page in workbook.worksheets():
            page.row_data_fh.close()
    with built.open("rb") as source:
        copyfileobj(source, file)


class _SheetWriter:
    def __init__(self, workbook: Any, sheet: Sheet) -> None:
        self.workbook = workbook
        self.sheet = sheet
        self.page = workbook.add_worksheet(sheet.name)
        self.frame = _with_cell_types(sheet.frame)
        self.schema = self.frame.collect_schema()
        self.kept_as_text: Counter[int] = Counter()

    def write(self, ctx: Context) -> None:
        if not self.schema:
            return
        self._write_header()
        writers = [self._cell_writer(dtype) for dtype in self.schema.values()]
        row = 0
        for batch in batches(self.frame):
            for values in batch.iter_rows():
                row += 1
                for column, value in enumerate(values):
                    if value is not None:
                        writers[column](row, column, value)
        for column, cells in self.kept_as_text.items():
            ctx.log.warning(
                f"{self._place(column)}: {cells:,} of the values are written as text, because "
                "Excel would change them as numbers or dates."
            )

    def _write_header(self) -> None:
        bold = self.workbook.add_format({"bold": True})
        head = self.frame.head(_ROWS_FOR_WIDTHS).collect()
        for column, values in enumerate(head):
            longest = max((len(str(value)) for value in values if value is not None), default=0)
            width = max(longest + 3, len(values.name) + 4)
            self.page.set_column(column, column, min(width, _WIDEST))
            self._text(0, column, values.name, bold)
        self.page.freeze_panes(1, 0)
        self.page.autofilter(0, 0, self.sheet.rows, head.width - 1)

    def _cell_writer(self, dtype: pl.DataType) -> Callable[[int, int, Any], object]:
        if dtype == pl.Boolean:
            return lambda row, column, value: self.page.write_boolean(row, column, value)
        if dtype.is_numeric():
            # The General format would show a long integer as 1.2E+11.
            scale = getattr(dtype, "scale", 0)
            shown = "General" if dtype.is_float() else f"0.{'0' * min(scale, 30)}".rstrip(".")
            return self._typed(self.page.write_number, shown, _is_excel_number)
        if dtype.is_temporal():
            shown = {"Date": "yyyy-mm-dd", "Time": "hh:mm:ss"}.get(
                str(dtype), "yyyy-mm-dd hh:mm:ss"
            )
            return self._typed(self.page.write_datetime, shown, _is_excel_time)
        return self._text

    def _typed(
        self, write: Callable[..., object], shown: str, fits: Callable[[Any], bool]
    ) -> Callable[[int, int, Any], None]:
        style = None if shown == "General" else self.workbook.add_format({"num_format": shown})

        def write_cell(row: int, column: int, value: Any) -> None:
            if fits(value):
                write(row, column, value, style)
            else:
                self.kept_as_text[column] += 1
                self._text(row, column, str(to_json(value)))

        return write_cell

    def _text(self, row: int, column: int, text: str, style: Any = None) -> None:
        # Excel counts a character outside the Basic Multilingual Plane twice.
        is_long = len(text) > MAX_CELL_CHARACTERS // 2
        if is_long and (length := len(text.encode("utf-16-le")) // 2) > MAX_CELL_CHARACTERS:
            raise PermanentError(
                f"{self._place(column)}: row {row:,} has {length:,} characters, and an Excel "
                f"cell holds {MAX_CELL_CHARACTERS:,}. {_INSTEAD}"
            )
        self.page.write_string(row, column, text, style)

    def _place(self, column: int) -> str:
        return f"Sheet {self.sheet.name!r}, column {self.schema.names()[column][:80]!r}"


def _with_cell_types(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Spell out the types that Excel lacks, zoned times among them."""
    schema = frame.collect_schema()
    columns = []
    for name, values in columns_of(frame).items():
        dtype = schema[name]
        if not is_plain(dtype):
            values = as_text(values)
        elif getattr(dtype, "time_zone", None):
            values = clock_text(values, dtype)
        elif dtype == pl.Float32:  # By way of text, or 0.1 would become 0.10000000149.
            values = values.cast(pl.String).cast(pl.Float64)
        columns.append(values.alias(name))
    return frame.select(columns)


def _is_excel_number(number: int | float | Decimal) -> bool:
    if isinstance(number, float):
        return isfinite(number)
    if isinstance(number, int):
        return len(str(abs(number))) <= EXCEL_DIGITS
    return len(f"{number:f}".replace(".", "").strip("-0")) <= EXCEL_DIGITS


def _is_excel_time(moment: date | datetime | time) -> bool:
    return isinstance(moment, time) or moment.toordinal() >= _FIRST_SOUND_DAY
