"""A whole value as JSON, CSV or Parquet. Tables are streamed, by the writers of `file.write`."""

from collections.abc import Callable
from typing import Any, BinaryIO, Literal

from falaj.contract.errors import PermanentError, RefusedError, StorageError
from falaj.values.file import File
from falaj.values.json_form import to_json
from falaj.values.table import Table

Format = Literal["json", "csv", "parquet"]
AsJson = Callable[[Any], str]


def write_whole(value: Any, format: str, file: BinaryIO, as_json: AsJson) -> None:
    require_stored(value)
    try:
        if format == "json":
            _write_nested(to_json(value, _keep_table), file, as_json)
            file.write(b"\n" * (not isinstance(value, Table)))
        else:
            _write_table(value, format, file)
    except PermanentError as error:
        raise RefusedError(f"{error} Use --format json, or name another step.") from None


def _write_table(value: Any, format: str, file: BinaryIO) -> None:
    from falaj.steps.tables.frames import frame_of
    from falaj.steps.writing import WriteSettings, formats

    if format == "csv":
        defaults = WriteSettings.model_validate({"path": "output.csv"})
        formats.write_csv(frame_of(value, "The output"), len(value), defaults, file)
    elif format == "parquet":
        formats.write_parquet(frame_of(value, "The output"), file)
    else:
        formats.write_json(value, False, file)


def _keep_table(value: Any) -> Any:
    if not isinstance(value, Table):
        return NotImplemented
    require_stored(value)
    return value


def require_stored(value: Any) -> None:
    """Before anything is written, or it would pass for a fault of stdout."""
    if isinstance(value, Table | File) and not value.location.exists():
        raise StorageError(f"The stored output {value.location} is missing.")


def _write_nested(form: Any, file: BinaryIO, as_json: AsJson) -> None:
    if isinstance(form, Table):
        _write_table(form, "json", file)
    elif not _holds_table(form):
        file.write(as_json(form).encode())
    elif isinstance(form, dict):
        for index, (key, part) in enumerate(form.items()):
            file.write(f"{',' if index else '{'}{as_json(key)}: ".encode())
            _write_nested(part, file, as_json)
        file.write(b"}")
    else:
        for index, part in enumerate(form):
            file.write(b"," if index else b"[")
            _write_nested(part, file, as_json)
        file.write(b"]")


def _holds_table(form: Any) -> bool:
    parts = form.values() if isinstance(form, dict) else form if isinstance(form, list) else ()
    return isinstance(form, Table) or any(map(_holds_table, parts))
