"""What the steps ask of a database, and the answers that most of them share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Literal

import polars as pl
import sqlalchemy as sa
from xxhash import xxh3_64_hexdigest

from falaj.contract.bounds import Bounds
from falaj.contract.context import Context
from falaj.steps.sql import fitting
from falaj.steps.sql.columns import Column, Kind, kind_of
from falaj.steps.sql.statements import TableName
from falaj.steps.sql.urls import address_of
from falaj.values.numbers import DECIMAL_DIGITS

Purpose = Literal["read", "write", "create"]
Nature = Literal["conflict", "transient", "permanent"]

CONNECT_SECONDS = 10

_WIDE_INTEGERS = {pl.UInt64: 20, pl.Int128: 38, pl.UInt128: 38}


@dataclass(frozen=True, slots=True)
class Result:
    columns: Sequence[Column]
    fetch: Callable[[int], Sequence[Any]]
    is_typed: bool = True
    """Each value is of its column's `fetched_type`. Otherwise the values tell their own."""


class Spelled(sa.types.UserDefinedType[Any]):
    """A column's type, as written in CREATE TABLE."""

    cache_ok = True

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def get_col_spec(self, **_: Any) -> str:
        return self.spelling


class Database:
    types: ClassVar[Mapping[Kind, str]]
    """What `create` gives a column of each kind. A kind that is not here becomes text."""
    table_options: ClassVar[Mapping[str, str]] = {}
    types_are_hints: ClassVar[bool] = False

    connection: sa.Connection

    def __init__(self, url: sa.URL, bounds: Bounds) -> None:
        self.url, self.address = url, address_of(url)

    def turn(self, purpose: Purpose, ctx: Context | None) -> AbstractContextManager[None]:
        """Held from before connecting until after closing."""
        return nullcontext()

    def engine(self, purpose: Purpose) -> sa.Engine:
        raise NotImplementedError

    def connect(self, purpose: Purpose) -> None:
        self.connection = self.engine(purpose).connect()
        self.driver: Any = self.connection.connection.driver_connection

    def close(self) -> None:
        """Dropping the connection rolls back, even where the server no longer answers."""
        self.connection.invalidate()
        self.connection.close()

    def interrupt(self) -> None:
        """Stop the running statement. Another thread calls this."""
        raise NotImplementedError

    def version(self) -> str:
        raise NotImplementedError

    @property
    def driver_error(self) -> type[Exception]:
        return self.connection.dialect.loaded_dbapi.Error

    def message_of(self, error: BaseException) -> str:
        return str(error).strip()

    def nature_of(self, error: BaseException) -> Nature:
        raise NotImplementedError

    def execute(self, statement: Any, **values: Any) -> sa.CursorResult[Any]:
        statement = sa.text(statement) if isinstance(statement, str) else statement
        return self.connection.execute(statement, values)

    def run(self, sql: str, params: Mapping[str, Any]) -> AbstractContextManager[Result]:
        """Run a user's query so that it changes nothing, and stream its rows."""
        raise NotImplementedError

    def begin(self) -> None:
        self.connection.begin()

    def lock(self, name: TableName) -> None:
        """Wait for other Falaj steps that hold this table's lock, and hold it to the end."""
        raise NotImplementedError

    def commit(self) -> None:
        self.connection.commit()

    def columns(self, name: TableName) -> list[Column] | None:
        """None if there is no such table."""
        raise NotImplementedError

    def table_names(self, schema: str | None) -> list[str]:
        return sa.inspect(self.connection).get_table_names(schema)

    def unique_keys(self, name: TableName) -> list[list[str]]:
        inspector = sa.inspect(self.connection)
        primary = inspector.get_pk_constraint(name.name, name.schema)["constrained_columns"]
        indexes = inspector.get_indexes(name.name, name.schema, include_auto_indexes=True)
        found = [primary] if primary else []
        for index in indexes:
            columns = [column for column in index["column_names"] if column]
            options = index.get("dialect_options", {})
            is_partial = any(options.get(key) is not None for key in options if "_where" in key)
            is_whole = not is_partial and columns == index["column_names"]
            if index["unique"] and is_whole and columns not in found:
                found.append(columns)
        return found

    def changed_by_deleting(self, name: TableName) -> Sequence[str]:
        """The other tables whose foreign keys act when one of its rows is deleted."""
        raise NotImplementedError

    def create(self, name: TableName, data: pl.LazyFrame, keys: Sequence[int]) -> TableName:
        """Make a table that suits the data. Gives the name that it has until the commit."""
        self.execute(sa.schema.CreateTable(self.definition(name, data, keys)))
        return name

    def definition(self, name: TableName, data: pl.LazyFrame, keys: Sequence[int]) -> sa.Table:
        columns = [
            sa.Column[Any](
                column,
                Spelled(self.type_for(data.select(pl.nth(at)), dtype, len(keys) * (at in keys))),
                key=f"c{at}",
                quote=True,
                autoincrement=False,
            )
            for at, (column, dtype) in enumerate(data.collect_schema().items())
        ]
        primary = sa.PrimaryKeyConstraint(*(columns[at] for at in keys))
        return name.table(*columns, primary, **self.table_options)

    def type_for(self, values: pl.LazyFrame, dtype: Any, key_size: int) -> str:
        """`key_size` counts the primary key's columns if this is one of them, and is else 0."""
        if dtype in _WIDE_INTEGERS:
            dtype = pl.Decimal(_WIDE_INTEGERS[dtype.base_type()], 0)
        spelling = self.types.get(kind_of(dtype), self.types["text"])
        return (
            f"{spelling}({dtype.precision or DECIMAL_DIGITS}, {dtype.scale})"
            if dtype.is_decimal()
            else spelling
        )

    def fit(self, values: pl.Expr, dtype: pl.DataType, column: Column) -> pl.Expr | None:
        return fitting.fit(values, dtype, column)

    def prepare(self, name: TableName, columns: Sequence[Column]) -> None:
        """Do what must come before these columns of the table are written."""

    def temporary(self, role: str) -> TableName:
        return TableName(None, f"falaj_{role}_rows")

    def snapshot(self, table: sa.Table, rows: sa.SelectBase) -> None:
        """Make a temporary table of a query's rows."""
        self.execute(sa.CreateTableAs(rows, table.name, temporary=True))

    def discard(self, *temporary: sa.Table) -> None:
        """Needed only where a pooler may keep the session open after the step."""

    def load(
        self, table: sa.Table, columns: Sequence[Column], batches: Iterable[pl.DataFrame]
    ) -> None:
        for batch in batches:
            values = [self.to_send(*pair) for pair in zip(batch, columns, strict=True)]
            keys = table.c.keys()
            rows = [dict(zip(keys, row, strict=True)) for row in zip(*values, strict=True)]
            self.connection.execute(sa.insert(table), rows)

    def to_send(self, values: pl.Series, column: Column) -> list[Any]:
        if column.kind == "decimal" and values.dtype == pl.String:
            return [text and Decimal(text) for text in values]
        return values.to_list()


def digest_of(*names: str | None) -> str:
    """A short name for a table's lock or draft. Some databases ignore case."""
    return xxh3_64_hexdigest(ascii(names).lower().encode())


def finite(values: pl.Expr | None, column: Column) -> pl.Expr | None:
    """For a database that has no NaN and no infinity."""
    if values is None or column.kind != "float":
        return values
    return fitting.only(values, values.cast(pl.Float64).is_finite())
