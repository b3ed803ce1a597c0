"""Reading CSV files. The libraries load only when a step runs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, model_validator

from falaj.contract.context import Context
from falaj.contract.step_type import Settings, step_type
from falaj.steps.files import PATHS, Encoding, Paths

ColumnType = Literal["text", "integer", "float", "decimal", "boolean", "date", "datetime"]
Count = Annotated[StrictInt, Field(ge=0)]

_ONE_MARK = r"^[\t -/:-@\[-`{-~\x01\x1f]$"


class CellSettings(Settings):
    """What CSV files and workbooks have in common."""

    path: Paths = Field(
        description=f"{PATHS} Several files make one table, their columns matched by name."
    )
    types: Literal["text"] | dict[str, ColumnType] = Field(
        {},
        description="Column types by name: `text`, `integer`, `float`, `decimal` (exact, for "
        "money), `boolean`, `date` or `datetime`. The rest are detected. `types: text` keeps "
        "every column as text.",
    )
    nulls: list[str] = Field(
        [], description="Values that mean no value, such as `NA`. An empty field always does."
    )
    decimal_mark: Literal[".", ","] | None = Field(
        None,
        description="The mark before a fraction. The other one then marks thousands. "
        "Default: detected.",
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None,
        description="Whether `01/02/2026` starts with the day or the month. Default: detected.",
    )
    date_formats: dict[str, str] = Field(
        {}, description="A strftime pattern, such as `%d/%m/%y`, for each column named."
    )
    header: bool | None = Field(
        None,
        description="Whether the table's first row names its columns. If not, they are `column_1`, "
        "`column_2` and so on. Default: it does, and a first row that looks like data is refused.",
    )
    skip_footer: Count | None = Field(
        None,
        le=1000,
        description="How many rows at the end, blank ones aside, are not data. Default: detected.",
    )
    source_column: str | None = Field(
        None,
        min_length=1,
        description="Add a column of this name that holds the file each row came from.",
    )

    @model_validator(mode="after")
    def _formats_are_for_dates(self) -> Self:
        for name in self.date_formats:
            if self.type_of(name) not in (None, "date", "datetime"):
                raise ValueError(f"{name!r} has a date format, so its type must be a date")
        return self

    def type_of(self, column: str) -> ColumnType | None:
        return "text" if self.types == "text" else self.types.get(column)


class CsvSettings(CellSettings):
    encoding: Encoding = None
    delimiter: str | None = Field(
        None, pattern=_ONE_MARK, description="The character between fields. Default: detected."
    )
    quote: Literal['"', "'", ""] = Field(
        '"', description="The character around a quoted field. Empty: quotes are ordinary text."
    )
    escape: Literal["doubled", "backslash"] | None = Field(
        None, description="How a quote is written inside a quoted field. Default: detected."
    )
    skip_lines: Count | None = Field(
        None, description="How many lines come before the header. Default: detected."
    )
    fill_short_rows: bool = Field(
        False, description="Fill a row that has too few fields with nulls, instead of failing."
    )
    trim: bool = Field(
        True, description="Remove spaces around a field. Those inside quotes stay part of text."
    )
    unescape_formulas: bool = Field(
        True,
        description="Take off the `'` that `file.write` puts before text that a spreadsheet would "
        "run as a formula.",
    )

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if self.delimiter == self.quote:
            raise ValueError("'delimiter' and 'quote' must differ")
        return self


@step_type("csv.read", category="read")
def read(settings: CsvSettings, ctx: Context) -> Any:
    """Read CSV files as a table. The step's log says what was detected and what was left out."""
    from falaj.steps.csv.reading import read_csv
    from falaj.steps.files.finding import reading

    with reading(settings.path, ctx) as files:
        return read_csv(files, settings, ctx)
