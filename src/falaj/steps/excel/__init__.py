"""Reading workbooks. The libraries load only when a step runs."""

from typing import Annotated, Any, Self

from pydantic import Field, StrictInt, StrictStr, model_validator

from falaj.contract.context import Context
from falaj.contract.step_type import step_type
from falaj.steps.csv import CellSettings

SheetName = StrictStr | Annotated[StrictInt, Field(ge=1)]


class ExcelSettings(CellSettings):
    sheet: SheetName | Annotated[list[SheetName], Field(min_length=1)] | None = Field(
        None,
        description='A sheet\'s name, or its number from 1. A list, or `"*"` for all that are not '
        "hidden, makes one table of them. Default: the first that is not hidden and holds a table.",
    )
    range: str | None = Field(
        None,
        min_length=1,
        description="The cells to read, header included: `B3:F20`, `B3:F` (to the last row), "
        "`B:F`, `3:20`, `B3` (from there on), or the name of a range or a table. "
        "Default: detected.",
    )
    header_rows: Annotated[StrictInt, Field(ge=1, le=20)] | None = Field(
        None,
        description="How many rows make the header. Each column's parts are joined by spaces. "
        "Default: one, or as many as merged cells tie together.",
    )
    fill_merged: bool | list[str] | None = Field(
        None,
        description="Give a cell that is merged down several rows to each of those rows, or only "
        "to the first. A list names the columns to fill. Default: labels are filled, and a number "
        "that may be an amount fails the step.",
    )
    trim: bool = Field(True, description="Remove spaces around text.")
    sheet_column: str | None = Field(
        None,
        min_length=1,
        description="Add a column of this name that holds the sheet each row came from.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.header is False and self.header_rows:
            raise ValueError("'header' is false, so 'header_rows' cannot be set")
        if self.sheet_column and self.sheet_column == self.source_column:
            raise ValueError("'sheet_column' and 'source_column' must differ")
        return self


@step_type("excel.read", category="read")
def read(settings: ExcelSettings, ctx: Context) -> Any:
    """Read .xlsx, .xlsm, .xls, .xlsb or .ods workbooks as a table.

    The step's log says what was detected and what was left out.
    """
    from falaj.steps.excel.reading import read_workbooks
    from falaj.steps.files.finding import reading

    with reading(settings.path, ctx) as files:
        return read_workbooks(files, settings, ctx.log)
