"""The work of `sharepoint.read` on a list."""

import asyncio
from collections.abc import Sequence
from typing import Any

import polars as pl

from falaj.contract.context import Context, Log
from falaj.contract.errors import PermanentError
from falaj.steps.microsoft.graph import Graph, Item, Request, stamp_of
from falaj.steps.microsoft.list_columns import ID, Column, Columns
from falaj.steps.microsoft.list_values import Values
from falaj.steps.microsoft.site_settings import SiteReadSettings, SiteSettings
from falaj.steps.microsoft.sites import find_list
from falaj.steps.web.record_tables import table_of
from falaj.values.numbers import DECIMAL_DIGITS

MAX_ITEMS = 1_000_000
LOOKUPS_IN_A_QUERY = 12

_TYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "lookup": pl.String(),
    "lookup_id": pl.Int64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us", "UTC"),
}


class SiteList:
    def __init__(self, graph: Graph, path: str, columns: Columns, values: Values) -> None:
        self.graph, self.path, self.columns, self.values = graph, path, columns, values

    @classmethod
    async def open(cls, settings: SiteSettings, ctx: Context) -> "SiteList":
        graph = Graph.of(ctx)
        path, zone = (
            await find_list(graph, settings),
            settings.timezone or graph.connection.timezone,
        )
        return cls(graph, path, await Columns.of(graph, path), Values(zone))

    async def items(self, columns: Sequence[Column], condition: str | None = None) -> list[Item]:
        names = {_selected(column): column for column in columns if column.name != ID}
        lookups = [name for name, c in names.items() if c.kind.startswith("lookup")]
        plain = [name for name in names if name not in lookups]
        items = await self._items([*plain, *lookups[:LOOKUPS_IN_A_QUERY]] or ["ID"], condition)
        for start in range(LOOKUPS_IN_A_QUERY, len(lookups), LOOKUPS_IN_A_QUERY):
            more = await self._items(lookups[start : start + LOOKUPS_IN_A_QUERY], condition)
            items = {
                id: {**item, "fields": item["fields"] | more[id]["fields"]}
                for id, item in items.items()
                if id in more
            }
        return sorted(items.values(), key=lambda item: int(item["id"]))

    async def _items(self, names: list[str], condition: str | None) -> dict[str, Item]:
        query = {
            "$select": "id,eTag",
            "$expand": f"fields($select={','.join(names)})",
            "$filter": condition,
            "$top": 999,
        }
        items: dict[str, Item] = {}
        async for page in self.graph.pages(Request("GET", f"{self.path}/items", query)):
            items |= {item["id"]: item for item in page["value"]}
            if len(items) > MAX_ITEMS:
                raise PermanentError(
                    f"The list has over {MAX_ITEMS:,} items. Set 'where' on an indexed column."
                )
        return items


def _selected(column: Column) -> str:
    return column.id_field if column.kind == "lookup_id" and not column.is_multiple else column.name


async def read(settings: SiteReadSettings, ctx: Context) -> pl.DataFrame:
    source = await SiteList.open(settings, ctx)
    columns, items = await _chosen(source, settings)
    table = await asyncio.to_thread(_table, source.values, columns, items, ctx.log)
    if not settings.only_new:
        ctx.reads_remote(await asyncio.to_thread(_stamp, columns, items))
        return table
    new = await ctx.unseen(source.path, (item["id"] for item in items))
    ctx.log(f"{len(new):,} of {len(items):,} items are new.")
    return table.filter(pl.Series([item["id"] in new for item in items], dtype=pl.Boolean))


async def current_stamp(settings: SiteReadSettings, ctx: Context) -> str:
    chosen = await _chosen(await SiteList.open(settings, ctx), settings)
    return await asyncio.to_thread(_stamp, *chosen)


def _stamp(columns: list[Column], items: list[Item]) -> str:
    """A looked-up value changes with no change to the item's ETag, so the fields count too."""
    return stamp_of([columns, [(item["id"], item.get("eTag"), item["fields"]) for item in items]])


async def _chosen(source: SiteList, settings: SiteReadSettings) -> tuple[list[Column], list[Item]]:
    usual = [column for column in source.columns.all if column.is_usual]
    columns = source.columns.named(settings.columns) if settings.columns else usual
    tested = zip(source.columns.named(settings.where), settings.where.values(), strict=True)
    wanted = {column: _choices(source.values, column, given) for column, given in tested}
    items = await source.items([*columns, *wanted], _condition(wanted))

    def matches(item: Item) -> bool:
        return all(_holds(source.values.read(item, c), choices) for c, choices in wanted.items())

    return list(dict.fromkeys(columns)), await asyncio.to_thread(list, filter(matches, items))


def _choices(values: Values, column: Column, given: Any) -> list[Any]:
    try:
        typed = [values.given(one, column) for one in (given if type(given) is list else [given])]
    except ValueError as error:
        raise PermanentError(f"In 'where', the column {error}.") from None
    return [part for one in typed for part in _parts(one)]


def _condition(wanted: dict[Column, list[Any]]) -> str | None:
    """SharePoint filters reliably by one indexed column only, so every test is made here too."""
    for column, choices in wanted.items():
        is_simple = column.kind == "text" and not column.is_multiple and len(choices) == 1
        if column.is_indexed and is_simple and choices[0]:
            quoted = choices[0].replace("'", "''")
            return f"fields/{column.name} eq '{quoted}'"
    return None


def _holds(value: Any, choices: list[Any]) -> bool:
    """Case does not count, as in SharePoint's own filters."""
    return any(_folded(part) == _folded(choice) for part in _parts(value) for choice in choices)


def _parts(value: Any) -> list[Any]:
    return (value or [None]) if isinstance(value, list) else [value]


def _folded(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


def _table(values: Values, columns: list[Column], items: list[Item], log: Log) -> pl.DataFrame:
    return pl.DataFrame(
        [_series(column, [values.read(item, column) for item in items], log) for column in columns]
    )


def _series(column: Column, cells: list[Any], log: Log) -> pl.Series:
    title, present = column.title, [cell for cell in cells if cell is not None]
    if dtype := _TYPES.get(column.kind):
        return pl.Series(title, cells, pl.List(dtype) if column.is_multiple else dtype)
    if column.kind == "number":
        is_whole = column.is_whole and all(abs(n) < 2**63 and n == int(n) for n in present)
        convert, dtype = (int, pl.Int64()) if is_whole else (float, pl.Float64())
        return pl.Series(title, [None if n is None else convert(n) for n in cells], dtype)
    if column.kind == "currency":
        places = max([2, *(-n.as_tuple().exponent for n in present)])
        return pl.Series(title, cells, pl.Decimal(DECIMAL_DIGITS, places))
    if not present:
        return pl.Series(title, cells, pl.String)
    return table_of([{title: cell} for cell in cells], (), log).to_series()
