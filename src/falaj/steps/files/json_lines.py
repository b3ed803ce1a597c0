"""JSON Lines as a table, streamed, where a table keeps every value.

Polars would turn 1 into "1" beside text, or round a long number, without a word. So each block of
lines must decode as the very types that Polars chose.
"""

import codecs
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import polars as pl
from pydantic_core import SchemaValidator
from pydantic_core.core_schema import str_schema

from falaj.contract.context import Context
from falaj.steps.files.parsing import parse_json_lines
from falaj.steps.tables.frames import SMALL_FILE_BYTES
from falaj.values.numbers import EXACT_IN_FLOAT, exact_number
from falaj.values.record_columns import MAX_COLUMNS
from falaj.values.table import Sunk, Table, sink_table

_BLOCK_BYTES = 1 << 20
_FIRST_LINES = 100
_LONG_OR_EXTREME_NUMBER = (
    r"[:,\[]\s*-?(?:[0-9.]{16,}[eE][-+]?[0-9]+|[0-9.]{17,}|[0-9.]+[eE][-+]?[0-9]{3,})"
)
_STRING = r'"(?:[^"\\]|\\.)*"'
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_KEYS_IN_PATTERN = 100
_PLAIN_VALUES: dict[Any, str] = {
    pl.Boolean: "true|false",
    pl.String: r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cA-C][0-9a-fA-F]{3})*"',
    pl.Int64: "-?(?:0|[1-9][0-9]{0,17})",
    pl.Float64: r"-?(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{1,6})?",
}
_SCALARS: dict[Any, Any] = {
    pl.Null: type(None),
    pl.Boolean: bool,
    pl.String: str,
    pl.Int64: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)],
    pl.Float64: float | Annotated[int, msgspec.Meta(ge=-EXACT_IN_FLOAT, le=EXACT_IN_FLOAT)],
}


def exact_table(path: Path, name: str, ctx: Context) -> Table | pl.DataFrame | None:
    with path.open("rb") as stream:
        first = stream.readline(_BLOCK_BYTES)
        # Polars takes neither a byte order mark nor a bare CR, which no JSON string can hold.
        if first.startswith(codecs.BOM_UTF8) or b"\r" in first.rstrip():
            path = ctx.scratch() / "plain.jsonl"
            rest = iter(partial(stream.read, _BLOCK_BYTES), b"")
            with path.open("wb") as copy:
                for block in chain([first.removeprefix(codecs.BOM_UTF8)], rest):
                    copy.write(block.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    for lines_to_judge in (_FIRST_LINES, None):
        try:
            if path.stat().st_size <= SMALL_FILE_BYTES:
                frame = pl.read_ndjson(path.read_bytes(), infer_schema_length=lines_to_judge)
                _require_exact(path, name, frame.schema)
                return frame
            with path.open("rb") as stream:  # A name could be taken for a glob.
                schema = pl.scan_ndjson(stream, infer_schema_length=lines_to_judge).collect_schema()
                stream.seek(0)
                return ctx.store_table(partial(_convert, path, name, stream, schema))
        except (pl.exceptions.PolarsError, ValueError, RecursionError):
            continue
    return None


def _convert(path: Path, name: str, stream: BinaryIO, schema: pl.Schema, out: Path) -> Sunk:
    _model(pl.Struct(schema))  # Fails at once for a type that may not be exact.
    with ThreadPoolExecutor(1) as beside:
        checked = beside.submit(_require_exact, path, name, schema)
        sunk = sink_table(pl.scan_ndjson(stream, schema=schema), out)
        checked.result()
    return sunk


def _plain_lines(schema: pl.Schema) -> SchemaValidator | None:
    """Passes lines with these keys in order and short values, which need no decoding."""
    if not 0 < len(schema) <= _KEYS_IN_PATTERN or any(
        dtype.is_nested() for dtype in schema.values()
    ):
        return None
    pairs = (
        f"{pl.escape_regex(json.dumps(key, ensure_ascii=False))}: ?"
        f"(?:null|{_PLAIN_VALUES.get(dtype.base_type(), 'null')})"
        for key, dtype in schema.items()
    )
    # Its patterns run on the same engine as Polars's, and there is no query to start.
    return SchemaValidator(str_schema(pattern=rf"\A(?:\{{{', ?'.join(pairs)}\}}\r?\n)*\z"))


def _require_exact(path: Path, name: str, schema: pl.Schema) -> None:
    decoder, plain_lines = None, _plain_lines(schema)
    for at, block in enumerate(_blocks(path)):
        text = block.decode()
        if plain_lines and plain_lines.isinstance_python(text):
            continue
        decoder = decoder or msgspec.json.Decoder(_model(pl.Struct(schema)))
        if _lost_a_key(block, decoder.decode_lines(block)):
            lines_above = sum(above.count(b"\n") for above in islice(_blocks(path), at))
            parse_json_lines(text, name, lines_above)  # It names the key and the line.
        lines = pl.Series([text])
        # Taking the strings out is slow, and they seldom hold what looks like such a number.
        if _rounds_a_number(lines) and _rounds_a_number(lines.str.replace_all(_STRING, "")):
            raise ValueError("a float would round a number")


def _lost_a_key(block: bytes, rows: list[Any]) -> bool:
    """Each key has a colon, so rows that lost a repeated one have fewer when written again."""
    colons = block.count(b":")
    if b"\\" in block:
        colons += len(_ESCAPED_COLON.findall(block))
    return msgspec.json.encode(rows).count(b":") < colons


def _rounds_a_number(lines: pl.Series) -> bool:
    found = (number[1:] for number in lines.str.extract_all(_LONG_OR_EXTREME_NUMBER)[0])
    try:
        return any(
            not number.strip().lstrip("-").isdecimal() and type(exact_number(number)) is not float
            for number in found
        )
    except (ValueError, ArithmeticError):
        return True


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            yield block + stream.readline()


def _model(dtype: Any) -> Any:
    if isinstance(dtype, pl.List):
        return list[_model(dtype.inner) | None]  # type: ignore[misc]
    if isinstance(dtype, pl.Struct) and 0 < len(dtype.fields) <= MAX_COLUMNS:
        names = {f"key_{at}": field.name for at, field in enumerate(dtype.fields)}
        fields = [
            (key, _model(field.dtype) | None, msgspec.UNSET)
            for key, field in zip(names, dtype.fields, strict=True)
        ]
        return msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    if dtype.base_type() not in _SCALARS:
        raise ValueError(f"a table's {dtype} may not be exact")
    return _SCALARS[dtype.base_type()]
