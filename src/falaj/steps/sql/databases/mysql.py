"""MySQL and MariaDB, through PyMySQL."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar

import polars as pl
import pymysql  # type: ignore[import-untyped]
import sqlalchemy as sa
from polars.datatypes import unpack_dtypes
from pymysql.constants import FIELD_TYPE, FLAG  # type: ignore[import-untyped]

from falaj.contract.errors import PermanentError
from falaj.steps.sql.columns import Column, Kind, kind_of
from falaj.steps.sql.databases import mysql_binary
from falaj.steps.sql.databases.base import Database, Nature, Purpose, Result, digest_of, finite
from falaj.steps.sql.databases.mysql_json import require_same_numbers
from falaj.steps.sql.fitting import fit
from falaj.steps.sql.queries import Syntax, parse_query
from falaj.steps.sql.statements import TableName

SYNTAX = Syntax(
    quoted=r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""",
    line_comment=r"(?:#|--(?=\s|$))[^\n]*",
    marker=lambda _: "?",
    # A read-only transaction may still write a file with INTO OUTFILE.
    forbidden=("into",),
    runs_comments=True,
)
_WITHOUT_BACKSLASHES = replace(SYNTAX, quoted=r"""'[^']*'|"[^"]*"|`[^`]*`""")

# Each kind's types, as a result's columns and a table's columns name them.
_TYPES: dict[Kind, tuple[str, str]] = {
    "integer": ("TINY SHORT INT24 LONG LONGLONG YEAR BIT", "(tiny|small|medium|big)?int|year|bit"),
    "float": ("FLOAT DOUBLE", "float|double"),
    "decimal": ("DECIMAL NEWDECIMAL", "decimal"),
    "date": ("DATE", "date"),
    "time": ("TIME", "time"),
    "datetime": ("DATETIME", "datetime"),
    "zoned": ("TIMESTAMP", "timestamp"),
    "json": ("JSON", "json"),
    "text": ("", ".*(char|text)"),
    "binary": ("", ".*(binary|blob)"),
    "other": ("NULL", ".*"),
}
_KINDS = {
    getattr(FIELD_TYPE, code): kind for kind, (codes, _) in _TYPES.items() for code in codes.split()
}
# Whatever the server's own mode: a bad value is an error, and an id of 0 stays 0.
_STRICT = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
_IN_UTC = "set time_zone = '+00:00'"
_KEY_CHARACTERS = 760  # An index entry has 3,072 bytes, and a character may take four.
_YEAR_SECONDS = 365 * 86_400
_DEADLOCK = 1213
_TRANSIENT = (1021, 1040, 1041, 1053, 1114, 1205, 1317, 1927, 2003, 2006, 2013)
# SQLAlchemy's reflection misreads a column whose name has a backtick.
_COLUMNS = """
    select column_name, data_type, column_type, character_maximum_length,
      coalesce(numeric_scale, datetime_precision)
    from information_schema.columns
    where table_schema = coalesce(:schema, database()) and table_name = :name
    order by ordinal_position
"""
_UNIQUE_KEYS = """
    select index_name as label, column_name as part from information_schema.statistics
    where table_schema = coalesce(:schema, database()) and table_name = :name and not non_unique
    order by index_name <> 'PRIMARY', index_name, seq_in_index
"""
# MariaDB's, MySQL 8's, or else one that takes "a" and "a " for the same.
_EXACT_COLLATION = """
    select collation_name from information_schema.collations
    where collation_name in ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin', 'utf8mb4_bin')
    order by collation_name = 'utf8mb4_bin', collation_name desc limit 1
"""
_ENGINE = """
    select t.engine from information_schema.tables t
    join information_schema.engines e on e.engine = t.engine
    where t.table_schema = coalesce(:schema, database()) and t.table_name = :name
      and e.transactions <> 'YES'
"""
_CHANGED_BY_DELETING = """
    select table_name from information_schema.referential_constraints
    where unique_constraint_schema = coalesce(:schema, database()) and referenced_table_name = :name
      and (constraint_schema, table_name) <> (unique_constraint_schema, referenced_table_name)
      and delete_rule in ('CASCADE', 'SET NULL', 'SET DEFAULT')
"""


class MySQL(Database):
    types: ClassVar[Mapping[Kind, str]] = {
        "boolean": "boolean",
        "integer": "bigint",
        "float": "double",
        "decimal": "decimal",
        "text": "longtext",
        "binary": "longblob",
        "date": "date",
        "time": "time(6)",
        "datetime": "datetime(6)",
        "zoned": "timestamp(6)",
        "json": "json",
        "list": "json",
    }
    table_options: ClassVar[Mapping[str, str]] = {
        "mysql_engine": "InnoDB",
        "mysql_charset": "utf8mb4",
    }

    _draft: tuple[TableName, TableName] | None = None

    def engine(self, purpose: Purpose) -> sa.Engine:
        options = {
            "charset": "utf8mb4",
            "local_infile": False,
            # PyMySQL would encode it as Latin-1.
            **({"password": self.url.password.encode()} if self.url.password else {}),
            **({} if purpose == "read" else {"sql_mode": _STRICT}),
        }
        url = self.url.set(drivername="mysql+pymysql")
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)

    def close(self) -> None:
        if self._draft:
            with suppress(sa.exc.SQLAlchemyError):  # The next write that creates it drops it.
                self.connection.rollback()
                self._drop(self._draft[0])
        super().close()

    def interrupt(self) -> None:
        with self.connection.engine.connect() as other:
            other.execute(sa.text("kill query :id"), {"id": self.driver.thread_id()})

    def version(self) -> str:
        version = self.execute("select version()").scalar_one()
        return f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.partition('-')[0]}"

    def message_of(self, error: BaseException) -> str:
        return str(error.args[-1]) if isinstance(error, pymysql.Error) else str(error)

    def nature_of(self, error: BaseException) -> Nature:
        if error.args[0] == _DEADLOCK:
            return "conflict"
        return "transient" if error.args[0] in _TRANSIENT else "permanent"

    @contextmanager
    def run(self, sql: str, params: Mapping[str, Any]) -> Iterator[Result]:
        mode = self.execute("select @@sql_mode").scalar_one()
        syntax = _WITHOUT_BACKSLASHES if "NO_BACKSLASH_ESCAPES" in mode else SYNTAX
        query = parse_query(sql, params, syntax)
        # In a zone with summer time, one hour's TIMESTAMP values would read like the next's.
        for statement in (_IN_UTC, "set session transaction read only", "start transaction"):
            self.connection.exec_driver_sql(statement)
        fields, rows = mysql_binary.execute(self.driver, query.text(), query.values)
        try:
            yield Result(list(map(_result_column, fields)), lambda size: list(islice(rows, size)))
        except BaseException:
            with suppress(sa.exc.SQLAlchemyError, pymysql.Error):
                self.interrupt()  # Or the server would work on until it next sends a row.
            raise

    def lock(self, name: TableName) -> None:
        key = f"falaj_{digest_of(name.schema or self.url.database, name.name)}"
        if not self.execute("select get_lock(:key, :wait)", key=key, wait=_YEAR_SECONDS).scalar():
            raise InterruptedError("The step was stopped while it waited for another write.")

    def columns(self, name: TableName) -> list[Column] | None:
        found = self.execute(_COLUMNS, schema=name.schema, name=name.name)
        return [_table_column(*row) for row in map(list, found)] or None

    def unique_keys(self, name: TableName) -> list[list[str]]:
        keys: dict[str, list[str]] = {}
        for row in self.execute(_UNIQUE_KEYS, schema=name.schema, name=name.name):
            keys.setdefault(row.label, []).append(row.part)
        return [columns for columns in keys.values() if all(columns)]

    def changed_by_deleting(self, name: TableName) -> Sequence[str]:
        found = self.execute(_CHANGED_BY_DELETING, schema=name.schema, name=name.name)
        return found.scalars().all()

    def create(self, name: TableName, data: pl.LazyFrame, keys: Sequence[int]) -> TableName:
        # CREATE TABLE commits, so the table gets its name only once it has its rows.
        draft = TableName(name.schema, f"falaj_draft_{digest_of(name.name)}")
        self._drop(draft)
        self._draft = (draft, name)
        return super().create(draft, data, keys)

    def _drop(self, name: TableName) -> None:
        self.execute(sa.schema.DropTable(name.table(), if_exists=True))

    def commit(self) -> None:
        super().commit()
        if self._draft:
            quote = self.connection.dialect.identifier_preparer.format_table
            draft, final = (quote(name.table()) for name in self._draft)
            self.connection.exec_driver_sql(f"rename table {draft} to {final}")
            self._draft = None

    def type_for(self, values: pl.LazyFrame, dtype: Any, key_size: int) -> str:
        spelling = super().type_for(values, dtype, key_size)
        if spelling == "json" and any(inner.is_float() for inner in unpack_dtypes(dtype)):
            spelling = "longtext"  # MySQL 8.0's JSON misreads the last digit of some floats.
        if not key_size:
            # An older server would make the first TIMESTAMP required, and update it by itself.
            return f"{spelling} null" if kind_of(dtype) == "zoned" else spelling
        length = _KEY_CHARACTERS // key_size
        match spelling:
            case "longtext":
                return f"varchar({length}) collate {self.execute(_EXACT_COLLATION).scalar_one()}"
            case "longblob":
                return f"varbinary({length})"
            case "timestamp(6)":
                return "timestamp(6) default current_timestamp(6)"
        return spelling

    def fit(self, values: pl.Expr, dtype: pl.DataType, column: Column) -> pl.Expr | None:
        if column.type_name in ("tinyint(1)", "bit(1)") and dtype == pl.String:
            column = replace(column, kind="boolean")
        return finite(fit(values, dtype, column), column)

    def prepare(self, name: TableName, columns: Sequence[Column]) -> None:
        if engine := self.execute(_ENGINE, schema=name.schema, name=name.name).scalar():
            raise PermanentError(
                f"The table {str(name)!r} uses the {engine} engine, which cannot undo a failed "
                "write. Convert it with ALTER TABLE … ENGINE=InnoDB."
            )
        # Only then, because the zone also decides what a default of CURRENT_TIMESTAMP gives.
        if any(column.kind == "zoned" for column in columns):
            self.connection.exec_driver_sql(_IN_UTC)

    def snapshot(self, table: sa.Table, rows: sa.SelectBase) -> None:
        # A server with sql_require_primary_key wants one even of a temporary table.
        self.connection.exec_driver_sql(
            f"create temporary table {table.name} (falaj_row bigint auto_increment primary key) "
            f"as {rows.compile(self.connection)}"
        )

    def to_send(self, values: pl.Series, column: Column) -> list[Any]:
        if column.kind == "json":
            require_same_numbers(self.connection, values.cast(pl.String), column.name)
        return super().to_send(values, column)


def _table_column(name: str, base: str, spelled: str, length: int, scale: int | None) -> Column:
    kind = next(kind for kind, (_, names) in _TYPES.items() if re.fullmatch(names, base))
    length_of_text = length if "char" in base else None
    return Column(
        name, kind, spelled, scale=scale, length=length_of_text, is_single=base == "float"
    )


def _result_column(field: Any) -> Column:
    code, is_unsigned = field.type_code, bool(field.flags & FLAG.UNSIGNED)
    kind = _KINDS.get(code, "binary" if mysql_binary.holds_bytes(field) else "text")
    if code == FIELD_TYPE.FLOAT:
        return Column(field.name, kind, fetched_as=pl.Float32)
    if kind == "decimal":  # Its length counts the sign and the point.
        precision = field.length - (not is_unsigned) - (field.scale > 0)
        return Column(field.name, kind, precision=precision, scale=field.scale)
    if code in (FIELD_TYPE.TINY, FIELD_TYPE.BIT) and field.length == 1:
        return Column(field.name, "boolean", fetched_as=pl.Int64)
    is_wide = code in (FIELD_TYPE.LONGLONG, FIELD_TYPE.BIT) and is_unsigned
    return Column(field.name, kind, fetched_as=pl.UInt64 if is_wide else None)


DATABASE = MySQL
