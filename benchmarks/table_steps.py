"""Time each file and table step against the bare library call plus storing its result.

    python benchmarks/table_steps.py [--rows 1000 10000000] [--repeats 3] [--only csv.read]

A step's time runs from its start to its end as the run records them, which takes in one commit.
The bare call reads the same input from disk and writes the same file, and checks nothing. Storing
its result is what no durable step can do without: syncing the file where it belongs, and one
SQLite commit. Up to 100,000 rows the call is the quicker of Polars's streaming and in-memory ones.
The two sides take turns, and each figure is the best of the repeats. A sheet holds about a million
rows and is slow to make, so workbooks stop at 100,000.
"""

import argparse
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import xlsxwriter

from falaj import Engine, Pipeline
from falaj.storage.blobs import BlobStore, sync

XLSX_ROWS = 100_000
FEW_ROWS = 100_000
FILTER = "select * from orders where amount > 500"
GROUP = "select customer, count(*) as n, sum(amount) as total from orders group by customer"
MOST_TIMES_BARE = 1.5
NOTED = "csv.read with a note"
"""It has no target: the bare call fails on its file, and so reads the clean one."""

_JOURNAL = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE results (file)"

Bare = Callable[[Path], object]


@dataclass(frozen=True)
class Case:
    name: str
    settings: dict[str, Any]
    needs: list[str]
    bare: Bare
    rows: int


def orders(start: int, stop: int, customers: int) -> pl.DataFrame:
    n = pl.int_range(start, stop)
    return pl.select(
        id=n,
        customer=(n.hash(1) % customers).cast(pl.Int64),
        product=pl.format("product {}", n.hash(2) % 500),
        amount=((n.hash(3) % 100_000) / 100).round(2),
        day=pl.lit(date(2026, 1, 1)) + pl.duration(days=n % 365),
    )


def write_workbook(frame: pl.DataFrame, out: Path, constant_memory: bool) -> None:
    options = {"constant_memory": constant_memory, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(out, options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, frame.columns)
        for index, row in enumerate(frame.iter_rows(), start=1):
            sheet.write_row(index, 0, row)


def make_files(folder: Path, rows: int) -> None:
    customers = max(rows // 100, 1)
    table = orders(0, rows, customers)
    table.write_csv(folder / "orders.csv")
    with shutil.copy(folder / "orders.csv", folder / "orders.noted.csv").open("a") as noted:
        noted.write("\nSource: the order book\n")
    table.write_ndjson(folder / "orders.jsonl")
    table.write_parquet(folder / "orders.parquet", compression="lz4")
    table.head(XLSX_ROWS).write_parquet(folder / "sheet.parquet", compression="lz4")
    write_workbook(table.head(XLSX_ROWS), folder / "orders.xlsx", constant_memory=False)
    ids = pl.int_range(customers)
    cities = pl.select(customer=ids, city=pl.format("city {}", ids % 50))
    cities.write_parquet(folder / "customers.parquet", compression="lz4")
    os.sync()


def cases(folder: Path, rows: int, in_memory: bool = False) -> list[Case]:
    def scan(name: str = "orders") -> pl.LazyFrame:
        return pl.scan_parquet(folder / f"{name}.parquet")

    def saved(make: Callable[[], pl.LazyFrame], kind: str, **options: str) -> Bare:
        if in_memory:
            return lambda out: getattr(make().collect(engine="in-memory"), f"write_{kind}")(
                out, **options
            )
        return lambda out: getattr(make(), f"sink_{kind}")(out, **options)

    stored = partial(saved, kind="parquet", compression="lz4")

    def queried(sql: str, out: Path) -> None:
        with duckdb.connect() as database:
            database.read_parquet(str(folder / "orders.parquet")).create_view("orders")
            database.sql(sql).write_parquet(str(out), compression="lz4")

    def read(name: str, kind: str, bare: Bare, size: int = rows) -> Case:
        return Case(name, {"path": f"orders.{kind}"}, [], bare, size)

    def query(name: str, sql: str, **settings: Any) -> Case:
        bare = partial(queried, sql)
        return Case(f"table.query {name}", {"sql": sql, **settings}, ["orders"], bare, rows)

    def write(kind: str, bare: Bare, source: str = "orders", size: int = rows) -> Case:
        return Case(f"file.write {kind}", {"path": f"out.{kind}"}, [source], bare, size)

    def from_workbook(out: Path) -> None:
        pl.read_excel(folder / "orders.xlsx").write_parquet(out, compression="lz4")

    from_csv = stored(lambda: pl.scan_csv(folder / "orders.csv", try_parse_dates=True))
    from_lines = stored(lambda: pl.scan_ndjson(folder / "orders.jsonl"))
    joined = stored(lambda: scan().join(scan("customers"), on="customer"))
    appended = stored(lambda: pl.concat([scan(), scan()]))
    in_sheet = min(rows, XLSX_ROWS)
    return [
        read("csv.read", "csv", from_csv),
        read(NOTED, "noted.csv", from_csv),
        read("excel.read", "xlsx", from_workbook, in_sheet),
        read("file.read parquet", "parquet", stored(scan)),
        read("file.read jsonl", "jsonl", from_lines),
        query("filter", FILTER),
        query("group", GROUP),
        query("parallel", GROUP, parallel=True),
        Case("table.join", {"on": "customer"}, ["orders", "customers"], joined, rows),
        Case("table.append", {}, ["orders", "again"], appended, rows),
        write("csv", saved(scan, "csv")),
        write("json", lambda out: scan().collect().write_json(out)),
        write("jsonl", saved(scan, "ndjson")),
        write("parquet", saved(scan, "parquet")),
        write(
            "xlsx",
            lambda out: write_workbook(scan("sheet").collect(), out, True),
            "sheet",
            in_sheet,
        ),
    ]


def time_step(
    engine: Engine, uses: str, settings: dict[str, Any], needs: list[str], folder: Path
) -> float:
    # The time of a run's first step would take in storing the run.
    steps: dict[str, Any] = {} if needs else {"first": {"uses": "value", "with": {"value": 1}}}
    for name in needs:
        path = f"{'orders' if name == 'again' else name}.parquet"
        steps[name] = {"uses": "file.read", "with": {"path": path}}
    steps["timed"] = {"uses": uses, "with": settings, "needs": needs or "first"}
    document = {"name": "benchmark", "steps": steps, "output": "done"}
    run = engine.run(Pipeline.from_dict(document, folder=folder))
    timed = run.steps["timed"]
    if run.status != "completed" or not (timed.started_at and timed.ended_at):
        raise SystemExit(repr(run))
    for written in folder.glob("out.*"):
        written.unlink()
    return (timed.ended_at - timed.started_at).total_seconds()


def time_bare(case: Case, folder: Path, journal: sqlite3.Connection) -> tuple[float, float]:
    """With storing the result, and the call alone."""
    blobs, calls = BlobStore(folder / "bare"), []

    def call(out: Path) -> None:
        called = time.perf_counter()
        case.bare(out)
        calls.append(time.perf_counter() - called)

    start = time.perf_counter()
    if case.name.startswith("file.write"):
        call(out := folder / "bare.out")
        sync(out)
        sync(folder)
    else:
        out = blobs.root / blobs.create(os.urandom(8).hex(), ".parquet", call)
    journal.execute("INSERT INTO results VALUES (?)", [str(out)])
    seconds = time.perf_counter() - start
    out.unlink()
    return seconds, calls[0]


def compare(case: Case, in_memory: Case, folder: Path, repeats: int) -> bool:
    ways = [case, in_memory] if case.rows <= FEW_ROWS else [case]
    with (
        tempfile.TemporaryDirectory() as home,
        Engine(home=home) as engine,
        closing(sqlite3.connect(f"{home}/bare.db", isolation_level=None)) as journal,
    ):
        journal.executescript(_JOURNAL)
        step = partial(time_step, engine, case.name.split()[0], case.settings, case.needs, folder)
        turns = [
            (step(), *min(time_bare(way, folder, journal) for way in ways)) for _ in range(repeats)
        ]
    ours, stored, call = (1000 * min(times) for times in zip(*turns, strict=True))
    figures = f"{case.rows:>12,}{ours:>12.1f}{call:>12.1f}{stored:>12.1f}{ours / stored:>8.2f}"
    print(f"{case.name:<22}{figures}", flush=True)
    return case.name == NOTED or ours <= MOST_TIMES_BARE * stored


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000_000])
    parser.add_argument("--repeats", type=int, help="default: 100 below 100,000 rows, and then 3")
    parser.add_argument("--only", nargs="+", default=[""], help="how the names of the cases start")
    options = parser.parse_args()
    print(
        f"{'step':<22}{'rows':>12}{'Falaj, ms':>12}{'call, ms':>12}{'and stored':>12}{'ratio':>8}"
    )
    is_met = True
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as temporary:
            make_files(folder := Path(temporary), rows)
            repeats = options.repeats or (100 if rows < FEW_ROWS else 3)
            for pair in zip(cases(folder, rows), cases(folder, rows, in_memory=True), strict=True):
                if pair[0].name.startswith(tuple(options.only)):
                    is_met &= compare(*pair, folder, repeats)
    return 0 if is_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
