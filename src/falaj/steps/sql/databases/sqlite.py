"""SQLite, whose columns have declared types that it treats only as preferences."""

import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar
from uuid import UUID
from weakref import WeakValueDictionary

import polars as pl
import sqlalchemy as sa

from falaj.contract.bounds import Bounds
from falaj.contract.context import Context
from falaj.contract.errors import PermanentError, suggest
from falaj.steps.cancelling import POLL_SECONDS, stop_if_cancelled
from falaj.steps.sql.columns import FLOAT_DIGITS, Column, Kind, kind_of, shown
from falaj.steps.sql.databases.base import Database, Nature, Purpose, Result
from falaj.steps.sql.fitting import fit, only
from falaj.steps.sql.queries import Syntax, parse_query
from falaj.steps.sql.spellings import PARSERS, digits_of
from falaj.steps.sql.statements import TableName
from falaj.values.numbers import DECIMAL_DIGITS

SYNTAX = Syntax(
    quoted=r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""",
    line_comment=r"--[^\n]*",
    marker=lambda _: "?",
)

_BUSY_SECONDS = 30
_EXACT_DECIMAL = "DECIMAL_TEXT"
"""The word TEXT in it keeps SQLite from turning its values into floats."""
# In the order of SQLite's own rules for a column's affinity. What follows BLOB is numeric.
_KINDS: list[tuple[str, Kind]] = [
    ("INT", "integer"),
    (_EXACT_DECIMAL, "decimal"),
    ("CHAR|CLOB|TEXT", "text"),
    ("BLOB", "binary"),
    ("REAL|FLOA|DOUB", "float"),
    ("BOOL", "boolean"),
    ("TIMESTAMPTZ|WITH TIME ZONE", "zoned"),
    ("DATETIME|TIMESTAMP", "datetime"),
    ("^DATE$", "date"),
    ("^TIME$", "time"),
    (r"^(DECIMAL|NUMERIC) *\(", "decimal"),
]
_TAKEN_FOR_NUMBER = r"^\s*[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*$"
_CLOCKS: dict[Kind, str] = {
    "date": "%Y-%m-%d",
    "time": "%H:%M:%S%.6f",
    "datetime": "%Y-%m-%d %H:%M:%S%.6f",
    "zoned": "%Y-%m-%d %H:%M:%S%.6f+00:00",
}
_TRANSIENT = ("BUSY", "LOCKED", "FULL", "IOERR", "NOMEM", "INTERRUPT", "CANTOPEN")
_CHANGED_BY_DELETING = """
    select t.name from sqlite_master t, pragma_foreign_key_list(t.name) k
    where t.type = 'table' and k."table" = :name collate nocase and t.name <> :name collate nocase
      and k.on_delete in ('CASCADE', 'SET NULL', 'SET DEFAULT')
"""

_turns: WeakValueDictionary[Path, threading.Semaphore] = WeakValueDictionary()
_finding_turn = threading.Lock()


class SQLite(Database):
    types: ClassVar[Mapping[Kind, str]] = {
        "boolean": "BOOLEAN",
        "integer": "INTEGER",
        "float": "REAL",
        "decimal": "DECIMAL",
        "text": "TEXT",
        "binary": "BLOB",
        "date": "DATE",
        "time": "TIME",
        "datetime": "DATETIME",
        "zoned": "TIMESTAMPTZ",
    }
    types_are_hints = True

    def __init__(self, url: sa.URL, bounds: Bounds) -> None:
        super().__init__(url, bounds)
        self._written = url.database or ""
        self._path = bounds.path(self._written).resolve()
        for option in url.query.keys() - {"timeout"}:
            raise PermanentError(f"A SQLite URL takes only the option 'timeout', not {option!r}.")

    @contextmanager
    def turn(self, purpose: Purpose, ctx: Context | None) -> Iterator[None]:
        """One step of this process at a time.

        Closing a file drops every lock that the process has on it. So the file may be read for
        its fingerprint only while no other step has it open.
        """
        with _finding_turn:
            turn = _turns.setdefault(self._path, threading.Semaphore())
        while not turn.acquire(timeout=POLL_SECONDS):
            if ctx:
                stop_if_cancelled(ctx)
        try:
            self._require_file(purpose)
            if ctx and purpose == "read":
                ctx.reads(self._written)
                ctx.reads(f"{self._written}-wal")
            yield
        finally:
            turn.release()

    def _require_file(self, purpose: Purpose) -> None:
        if purpose == "create":
            self._path.parent.mkdir(parents=True, exist_ok=True)
        elif not self._path.is_file():
            others = (file.name for file in self._path.parent.glob("*"))
            start = "A relative path starts at the document, or a connection's in its workspace."
            hint = suggest(self._path.name, others, start)
            raise PermanentError(
                f"There is no database {self._written!r} (looked for {self._path}). {hint}"
                + (" To make it, set 'create: true'." if purpose == "write" else "")
            )

    def engine(self, purpose: Purpose) -> sa.Engine:
        # Even a reader may have to roll back what a killed writer left.
        uri = f"{self._path.as_uri()}?mode={'rwc' if purpose == 'create' else 'rw'}"
        wait = float(str(self.url.query.get("timeout", _BUSY_SECONDS)))
        return sa.create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(uri, timeout=wait, uri=True, isolation_level=None),
            poolclass=sa.NullPool,
        )

    def interrupt(self) -> None:
        self.driver.interrupt()

    def version(self) -> str:
        self.table_names(None)  # Any file opens. Only a database has tables to list.
        return f"SQLite {sqlite3.sqlite_version}"

    def nature_of(self, error: BaseException) -> Nature:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        return "transient" if code.startswith(_TRANSIENT) else "permanent"

    @contextmanager
    def run(self, sql: str, params: Mapping[str, Any]) -> Iterator[Result]:
        query = parse_query(sql, params, SYNTAX)
        values = list(map(_as_parameter, query.values))
        # A view shows the declared types, which Python's cursor keeps to itself.
        self.driver.execute(
            f"create temporary view falaj_query as {query.text(lambda _: ' null ')}"
        )
        declared = self.driver.execute("pragma temp.table_info(falaj_query)").fetchall()
        self.driver.execute("pragma query_only = on")
        cursor = self.driver.execute(query.text(), values)
        columns = [_column(d[0], v[2]) for d, v in zip(cursor.description, declared, strict=True)]
        try:
            yield Result(columns, cursor.fetchmany, is_typed=False)
        finally:
            cursor.close()

    def begin(self) -> None:
        for statement in ("pragma foreign_keys = on", "begin immediate"):
            self.execute(statement)

    def lock(self, name: TableName) -> None:
        """The transaction already holds the whole file."""

    def columns(self, name: TableName) -> list[Column] | None:
        if name.schema not in (None, "main"):
            raise PermanentError(
                f"SQLite has no schemas. For a name with a dot, write '\"{name}\"'."
            )
        found = self.execute("select name, type from pragma_table_info(:name)", name=name.name)
        return [_column(row.name, row.type) for row in found] or None

    def unique_keys(self, name: TableName) -> list[list[str]]:
        spelled = "select name from sqlite_master where name = :name collate nocase"
        return super().unique_keys(
            TableName(None, self.execute(spelled, name=name.name).scalar_one())
        )

    def changed_by_deleting(self, name: TableName) -> Sequence[str]:
        return self.execute(_CHANGED_BY_DELETING, name=name.name).scalars().all()

    def type_for(self, values: pl.LazyFrame, dtype: Any, key_size: int) -> str:
        spelling = super().type_for(values, dtype, key_size)
        is_short = _survives_as_float(pl.first()).all()
        if spelling.startswith("DECIMAL") and not values.select(is_short).collect().item():
            return spelling.replace("DECIMAL", _EXACT_DECIMAL)
        return spelling

    def fit(self, values: pl.Expr, dtype: pl.DataType, column: Column) -> pl.Expr | None:
        if dtype == pl.Null:
            return values
        kind, source = column.kind, kind_of(dtype)
        if kind == "datetime" and source == "text":
            text = values.cast(pl.String)
            return only(
                text, PARSERS[kind](text).is_not_null() | PARSERS["zoned"](text).is_not_null()
            )
        if kind == "other" or (kind == "datetime" and source in ("zoned", "integer")):
            kind = source if source in self.types else "text"
        fitted = fit(values, dtype, replace(column, kind=kind))
        return None if fitted is None else _as_stored(fitted, dtype, kind, column)

    def prepare(self, name: TableName, columns: Sequence[Column]) -> None:
        self.execute("pragma defer_foreign_keys = on")  # A replace puts its parent rows back.

    def load(
        self, table: sa.Table, columns: Sequence[Column], batches: Iterable[pl.DataFrame]
    ) -> None:
        insert = str(sa.insert(table).compile(self.connection))
        for batch in batches:
            self.driver.executemany(insert, batch.iter_rows())


def _as_stored(values: pl.Expr, dtype: pl.DataType, kind: Kind, column: Column) -> pl.Expr:
    if kind == "integer":
        return values if dtype == pl.Int64 else values.cast(pl.Int64, strict=False)
    if kind == "float":
        return values.fill_nan(None)  # SQLite would store null.
    if kind == "decimal":
        text = values.cast(pl.String)
        if _EXACT_DECIMAL in column.type_name:
            # One spelling for each number, or equal keys would not match.
            padded = text.cast(pl.Decimal(DECIMAL_DIGITS, column.scale or 0), strict=False).cast(
                pl.String
            )
            return text if column.scale is None else padded
        if isinstance(dtype, pl.Decimal) and (dtype.precision or DECIMAL_DIGITS) <= FLOAT_DIGITS:
            return text.cast(pl.Float64)
        return only(text.cast(pl.Float64), _survives_as_float(text))
    if kind in _CLOCKS:
        return values.dt.to_string(_CLOCKS[kind]).str.replace(".000000", "", literal=True)
    if kind == "text" and column.kind == "other" and column.type_name:
        return only(values, ~values.str.contains(_TAKEN_FOR_NUMBER))
    return values


def _survives_as_float(values: pl.Expr) -> pl.Expr:
    digits = digits_of(values.cast(pl.String)).struct
    return digits["whole"] + digits["places"].clip(0) <= FLOAT_DIGITS


def _column(name: str, declared: str) -> Column:
    declared = declared.upper()
    kind: Kind = next((kind for words, kind in _KINDS if re.search(words, declared)), "other")
    if kind == "decimal" and (size := re.search(r"\( *(\d+) *(?:, *(\d+))?", declared)):
        return Column(name, kind, declared, int(size[1]), int(size[2] or 0))
    return Column(name, kind, declared)


def _as_parameter(value: Any) -> Any:
    """The form in which `sql.write` stores the same value."""
    if isinstance(value, datetime):
        return str(value.astimezone(UTC) if value.tzinfo else value)
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    if (isinstance(value, int) and not -(2**63) <= value < 2**63) or value != value:
        raise PermanentError(f"SQLite cannot take {shown(value)} as a parameter. Give it as text.")
    return str(value) if isinstance(value, date | time | UUID) else value


DATABASE = SQLite
