"""The work of `sql.write`: everything in one transaction, or nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError, UnknownOutcomeError, suggest
from falaj.steps.cancelling import interrupted_on_cancel, stop_if_cancelled
from falaj.steps.sql import WriteSettings
from falaj.steps.sql.columns import Column, shown
from falaj.steps.sql.databases.base import Database
from falaj.steps.sql.matching import fitted, paired, spelled_as
from falaj.steps.sql.names import split_table_name
from falaj.steps.sql.sessions import ConflictError, database_for, session, unwrapped
from falaj.steps.sql.statements import TableName, Upsert
from falaj.steps.tables.frames import columns_of, frame_of

BATCH_ROWS = 32_768
_RETRIES_ON_CONFLICT = 3


@dataclass(slots=True)
class Counts:
    rows: int = 0
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    created: bool = False


def write_table(settings: WriteSettings, ctx: Context) -> dict[str, Any]:
    database = database_for(settings, ctx)
    if "data" in settings.model_fields_set:
        data = frame_of(settings.data, "The setting 'data'")
    else:
        data = frame_of(ctx.data, "The step's data")
    for _ in range(_RETRIES_ON_CONFLICT):
        try:
            return _Write(settings, data, database, ctx).run()
        except ConflictError as conflict:
            ctx.log.warning(f"{conflict} Trying again.")
    return _Write(settings, data, database, ctx).run()


class _Write:
    def __init__(
        self, settings: WriteSettings, data: pl.LazyFrame, database: Database, ctx: Context
    ) -> None:
        self._settings, self._data, self._database, self._ctx = settings, data, database, ctx
        self._name = TableName(*split_table_name(settings.table))
        self._names = data.collect_schema().names()
        self._counts = Counts(rows=data.select(pl.len()).collect().item())
        self._keys = self._key_positions()

    def _key_positions(self) -> list[int]:
        if not self._names:
            if self._counts.rows:
                raise PermanentError("The data has rows but no columns.")
            return []
        positions, columns = [], columns_of(self._data)
        for key in self._settings.key:
            if (name := spelled_as(key, self._names)) is None:
                raise PermanentError(
                    f"'key' names {key!r}, which is not in the data. {suggest(key, self._names)}"
                )
            nulls = self._data.select(columns[name].is_null().arg_true().first())
            if (row := nulls.collect(engine="streaming").item()) is not None:
                raise PermanentError(f"Row {row + 1:,} has no value in {name!r}, which is a key.")
            positions.append(self._names.index(name))
        return positions

    def run(self) -> dict[str, Any]:
        settings, database = self._settings, self._database
        failure = f"Nothing was written to {settings.table!r}."
        with session(database, "create" if settings.create else "write", failure, self._ctx):
            with interrupted_on_cancel(database.interrupt, self._ctx):
                database.begin()
                # Two such writes at once would both create the table, or both find a key new.
                if settings.create or settings.mode != "append":
                    database.lock(self._name)
                self._write()
            stop_if_cancelled(self._ctx)
            self._commit()
        return {"table": settings.table, **asdict(self._counts)}

    def _write(self) -> None:
        database, mode = self._database, self._settings.mode
        existing = database.columns(self._name)
        if existing is None:
            self._create()
            return
        columns = paired(self._names, existing)
        rows = self._ready(columns)
        target = self._name.having(columns)
        database.prepare(self._name, columns)
        if mode == "replace":
            self._delete(target)
        if mode == "upsert" and columns:
            self._upsert(target, rows, columns)
        elif columns:
            self._counts.inserted = self._load(target, rows, columns)

    def _create(self) -> None:
        database, table = self._database, self._settings.table
        if not self._settings.create:
            hint = suggest(self._name.name, database.table_names(self._name.schema), " ").strip()
            advice = f"{hint} To make it, set 'create: true'.".strip()
            raise PermanentError(f"There is no table {table!r} in {database.address}. {advice}")
        if not self._names:
            self._ctx.log.warning(f"An empty list has no columns, so {table!r} was not created.")
            return
        made = database.create(self._name, self._data, self._keys)
        columns = paired(self._names, database.columns(made) or [])
        described = ", ".join(f"{column.name} {column.type_name}" for column in columns)
        self._ctx.log.info(f"Creating {table!r} with the columns: {described}.")
        rows = self._ready(columns)
        database.prepare(made, columns)
        self._counts.inserted = self._load(made.having(columns), rows, columns)
        self._counts.created = True

    def _ready(self, columns: Sequence[Column]) -> pl.LazyFrame:
        rows = fitted(self._data, columns, self._database)
        if self._settings.mode != "upsert" or not columns:
            return rows
        key = pl.struct(map(str, self._keys))
        distinct = rows.select(key.n_unique()).collect(engine="streaming").item()
        if not (repeats := self._counts.rows - distinct):
            return rows
        self._ctx.log.warning(f"Rows left out because a later one has the same key: {repeats:,}.")
        return rows.filter(key.is_last_distinct())

    def _delete(self, target: sa.Table) -> None:
        if dependants := self._database.changed_by_deleting(self._name):
            raise PermanentError(
                f"Replacing the rows of {self._settings.table!r} would also delete or change rows "
                f"of {dependants[0]!r}, through its foreign key. Use 'mode: upsert'."
            )
        self._counts.deleted = self._database.execute(sa.delete(target)).rowcount

    def _upsert(self, target: sa.Table, rows: pl.LazyFrame, columns: Sequence[Column]) -> None:
        database, key = self._database, [columns[at] for at in self._keys]
        self._require_unique([column.name for column in key])
        staged, fresh = (database.temporary(name).having(columns) for name in ("staged", "fresh"))
        upsert = Upsert(target, staged, fresh, self._keys)
        database.snapshot(staged, upsert.no_rows())
        count = self._load(staged, rows, columns)
        if any(column.kind != "integer" for column in key) and (
            twice := database.execute(upsert.rows_matched_twice()).first()
        ):
            raise PermanentError(
                f"Several rows have keys that the database takes for {', '.join(map(shown, twice))}"
                ", though they differ in case, spaces or the like. Spell each key one way."
            )
        database.snapshot(fresh, upsert.new_rows())
        if (update := upsert.update()) is not None:
            database.execute(update)
        new = database.execute(sa.select(sa.func.count()).select_from(fresh)).scalar_one()
        if new:  # MySQL asks for every required column, even to insert no rows.
            database.execute(upsert.insert())
        database.discard(staged, fresh)
        self._counts.inserted, self._counts.updated = new, count - new

    def _require_unique(self, key: list[str]) -> None:
        unique = self._database.unique_keys(self._name)
        if not any(set(columns) <= set(key) for columns in unique):
            others = " or ".join(f"[{', '.join(columns)}]" for columns in unique)
            advice = f"Add one, or set 'key' to {others}." if others else "Add one."
            raise PermanentError(
                f"An upsert needs a primary key or a unique index on [{', '.join(key)}], and "
                f"{self._settings.table!r} has none. {advice}"
            )

    def _load(self, table: sa.Table, rows: pl.LazyFrame, columns: Sequence[Column]) -> int:
        sent = 0

        def batches() -> Iterator[pl.DataFrame]:
            nonlocal sent
            for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
                stop_if_cancelled(self._ctx)
                if sent:
                    self._ctx.progress(sent, self._counts.rows, "rows sent")
                if batch.height:
                    yield batch
                sent += batch.height

        self._database.load(table, columns, batches())
        return sent

    def _commit(self) -> None:
        database = self._database
        try:
            database.commit()
        except sa.exc.DBAPIError as raised:
            if not raised.connection_invalidated:
                raise
            raise UnknownOutcomeError(
                f"The connection was lost during the commit, so {self._settings.table!r} has "
                f"either all the rows or none. {database.message_of(unwrapped(raised))}"
            ) from None
