"""The work of `table.query`."""

import json
import re
from collections.abc import Sequence

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection, StatementType

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError, suggest
from falaj.contract.trust import memory_limit
from falaj.steps.cancelling import interrupted_on_cancel
from falaj.steps.query import QuerySettings
from falaj.steps.query.database import Opening
from falaj.steps.query.results import store_result
from falaj.steps.query.sources import Source, literal, missing_table, named_sources
from falaj.values.table import Table

_KEEP_ORDER = {"PARQUET_SCAN", "READ_PARQUET", "FILTER", "PROJECTION", "UNNEST"}
_ROWS_WORTH_THREADS = 200_000


def run_query(settings: QuerySettings, opening: Opening, ctx: Context) -> Table | pl.LazyFrame:
    sources = named_sources(settings.sql, ctx)
    zone = settings.timezone or _shared_zone(sources)
    database = opening()
    with interrupted_on_cancel(database.interrupt, ctx):
        try:
            _check_statement(database, settings)
            _confine(database, sources, zone, ctx)
            if settings.parallel or _is_large_and_ordered(database, settings, sources):
                database.execute(f"set threads = {pl.thread_pool_size()}")
            return store_result(database.sql(settings.sql, params=settings.params), zone, ctx)
        except duckdb.Error as error:
            raise _explained(error, ctx) from None


def _shared_zone(sources: Sequence[Source]) -> str:
    types = (dtype for source in sources for dtype in source.schema.values())
    zones = {t.time_zone for t in types if isinstance(t, pl.Datetime) and t.time_zone}
    return zones.pop() if len(zones) == 1 else "UTC"


def _check_statement(database: DuckDBPyConnection, settings: QuerySettings) -> None:
    statements = database.extract_statements(settings.sql)
    # A PIVOT that finds its own columns counts as MULTI.
    if [s.type for s in statements] not in ([StatementType.SELECT], [StatementType.MULTI]):
        raise PermanentError(
            "'sql' must be exactly one query, such as a SELECT. Name its parts with WITH, or "
            "use several steps."
        )
    named = statements[0].named_parameters
    given = {name.lower() for name in settings.params}
    for name in sorted(named):
        if name.lower() not in given:
            hint = suggest(name, settings.params, "Name each value as $name, and add it there.")
            raise PermanentError(f"The query uses ${name}, which is not in 'params'. {hint}")
    for name in settings.params:
        if name.lower() not in {used.lower() for used in named}:
            raise PermanentError(
                f"'params' has {name!r}, but the query does not use ${name}. Use it or remove it."
            )


def _confine(
    database: DuckDBPyConnection, sources: Sequence[Source], zone: str, ctx: Context
) -> None:
    """Let the query reach its tables and the scratch folder, and no other file."""
    scratch = ctx.scratch()
    paths = ", ".join(literal(str(source.path)) for source in sources)
    statements = [
        f"set temp_directory = {literal(str(scratch / 'spill'))}",
        f"set allowed_directories = [{literal(str(scratch))}]",
        f"set allowed_paths = [{paths}]",
        "set enable_external_access = false",
        f"set TimeZone = {literal(zone)}",
        "set Calendar = 'gregorian'",  # Otherwise the host's locale chooses it.
        "set enable_progress_bar = false",
        *(_limits() if ctx.bounds.is_confined else ()),
        *(source.view for source in sources),
    ]
    database.execute("; ".join(statements))


def _limits() -> list[str]:
    most = memory_limit()
    return [f"set memory_limit = '{most}B'", f"set max_temp_directory_size = '{4 * most}B'"]


def _is_large_and_ordered(
    database: DuckDBPyConnection, settings: QuerySettings, sources: Sequence[Source]
) -> bool:
    """Whether more threads would be quicker and are certain to give the same rows."""
    if sum(source.rows for source in sources) < _ROWS_WORTH_THREADS:
        return False
    try:
        plans = database.execute(f"explain (format json) {settings.sql}", settings.params)
        waiting = [node for _, plan in plans.fetchall() for node in json.loads(plan)]
    except duckdb.Error:  # Running it says what is wrong, in the query's own words.
        return False
    while waiting:
        node = waiting.pop()
        if node["name"] not in _KEEP_ORDER:
            return False
        waiting.extend(node["children"])
    return True


def _explained(error: duckdb.Error, ctx: Context) -> Exception:
    message = str(error).strip()
    if missing := re.match(r'Catalog Error: Table with name "?(.+?)"? does not exist', message):
        return missing_table(missing[1], ctx)
    if isinstance(error, duckdb.PermissionException):
        return PermanentError(
            "A query reads only the tables of earlier steps, not files or URLs. Read the data "
            f"with a step such as csv.read, and name that step in the query. ({message})"
        )
    if isinstance(error, duckdb.IOException | duckdb.OutOfMemoryException):
        return OSError(f"The query ran out of room or could not use its files. {message}")
    if isinstance(error, duckdb.ParserException):
        if "{{" in message or 'near "{"' in message:
            message += "\nSQL is not a template: write $name, and give the value in 'params'."
        elif (near := re.search(r'near "(\w+)"', message)) and near[1] in ctx.steps:
            message += f'\nIf that is the step, write its id in double quotes: "{near[1]}".'
    return PermanentError(f"The query failed. {message}")
