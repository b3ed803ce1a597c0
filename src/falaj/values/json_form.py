"""Values as JSON: decimals are strings, times are ISO 8601 and a table is a list of rows."""

import json
import math
import sys
from collections.abc import Callable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any

import msgspec

from falaj.values.file import File
from falaj.values.table import Row, Table

if TYPE_CHECKING:
    import polars as pl

PREVIEW_ROWS = 10

_AS_IT_IS = frozenset({type(None), str, int, bool})
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def is_model(value: object) -> bool:
    """Whether it is a Pydantic model, without importing Pydantic to find out."""
    return isinstance(value, getattr(sys.modules.get("pydantic.main"), "BaseModel", ()))


def to_json(value: Any, special: Callable[[Any], Any] = lambda _: NotImplemented) -> Any:
    """Reduce a value to what `json.dumps` takes. `special` may claim any part first."""
    if type(value) in _AS_IT_IS:
        return value
    if (claimed := special(value)) is not NotImplemented:
        return claimed
    if isinstance(value, Enum):
        return to_json(value.value, special)
    if isinstance(value, float):
        return value if math.isfinite(value) else _NOT_FINITE[repr(value)]
    if isinstance(value, Mapping):
        plain = {
            key if type(key) is str else _key(key): (
                item if type(item) in _AS_IT_IS else to_json(item, special)
            )
            for key, item in value.items()
        }
        if len(plain) < len(value):  # Such as 1 and "1", of which neither may be lost.
            return {repr(key): to_json(item, special) for key, item in value.items()}
        return plain
    if isinstance(value, Table):
        return [to_json(row, special) for part in value.windows() for row in rows_for_json(part)]
    if isinstance(value, list | tuple):
        return [to_json(item, special) for item in value]
    if isinstance(value, set | frozenset):
        return _in_order([to_json(item, special) for item in value])
    if isinstance(value, File):
        return {"name": value.name, "size": value.size, "path": str(value.path)}
    if is_model(value):
        return to_json(value.root if value.__pydantic_root_model__ else dict(value), special)
    return msgspec.to_builtins(value, enc_hook=str)


def rows_for_json(frame: "pl.DataFrame") -> list[Row]:
    from falaj.values.clock_text import with_nanoseconds_as_text

    return with_nanoseconds_as_text(frame).to_dicts()


def to_json_summary(value: Any) -> Any:
    """As `to_json`, but each table is described and only its first rows are read."""
    return to_json(value, _summarise)


def _summarise(value: Any) -> Any:
    if isinstance(value, File):  # Where it is, without fetching it.
        return {"name": value.name, "size": value.size, "path": str(value.location)}
    if not isinstance(value, Table):
        return NotImplemented
    is_kept = value.location.exists()
    preview = to_json(rows_for_json(value.head(PREVIEW_ROWS))) if is_kept else None
    return {"type": "table", "rows": value.rows, "columns": value.columns, "preview": preview}


def _key(key: Any) -> str:
    plain = to_json(key)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _in_order(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)
