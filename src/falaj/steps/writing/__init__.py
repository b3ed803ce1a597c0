"""Writing a file. The libraries for each format load only when a step runs."""

from pathlib import PurePath
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from falaj.contract.context import Context
from falaj.contract.step_type import Settings, step_type

Format = Literal["csv", "json", "jsonl", "parquet", "xlsx"]

_BY_EXTENSION: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_ONLY_FOR = {"delimiter": "csv", "bom": "csv", "escape_formulas": "csv", "sheet": "xlsx"}


class WriteSettings(Settings):
    path: str = Field(
        min_length=1,
        description="The file to make or replace, relative to the document. Missing folders are "
        "made.",
    )
    format: Format | None = Field(None, description="Default: what the path's extension says.")
    data: Any = Field(
        None,
        description="What to write. Default: the step's `data`. JSON takes any value, the other "
        "formats a table, and xlsx also a mapping of tables, one for each sheet.",
    )
    sheet: str | None = Field(
        None, min_length=1, description="xlsx: the sheet's name. Default: the parent step's id."
    )
    delimiter: str | None = Field(
        None,
        pattern=r"^[\t !#-~]$",
        description="CSV: the character between fields. Default: a comma, or a tab for `.tsv`.",
    )
    bom: bool = Field(
        False,
        description="CSV: start with a byte order mark, which Excel needs to read it as UTF-8.",
    )
    escape_formulas: bool = Field(
        True,
        description="CSV: put `'` before text that a spreadsheet would run as a formula. Turn it "
        "off only for files that no spreadsheet opens.",
    )

    @model_validator(mode="after")
    def _fits_the_format(self) -> Self:
        chosen = self.chosen_format
        for name, only in _ONLY_FOR.items():
            if name in self.model_fields_set and chosen != only:
                raise ValueError(f"{name!r} is a setting for {only}, but the format is {chosen}")
        return self

    @property
    def extension(self) -> str:
        return PurePath(self.path).suffix.lower()

    @property
    def chosen_format(self) -> Format:
        if chosen := self.format or _BY_EXTENSION.get(self.extension):
            return chosen
        raise ValueError(
            f"the format of {self.path!r} is not known: set 'format', or end the path with one of "
            + ", ".join(_BY_EXTENSION)
        )


@step_type("file.write", category="write", effect="repeatable")
def write(settings: WriteSettings, ctx: Context) -> dict[str, Any]:
    """Write a CSV, JSON, Parquet or Excel file, whole or not at all.

    Gives `{path, format, rows, bytes}`. With several parents, a workbook has a sheet for each.
    """
    from falaj.steps.writing.formats import write_file

    return write_file(settings, ctx)
