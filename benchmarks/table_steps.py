"""Time each table step against the bare library call plus storing its result.

    python benchmarks/table_steps.py [--rows 1000 1000000] [--repeats 5] [--only csv.read]

A step's time runs from its start to its end as the run records them. The bare side makes the same
file and syncs it to disk. Each figure is the best of the repeats.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import xlsxwriter

from falaj import Engine, Pipeline

XLSX_ROWS = 100_000
FILTER = "select * from orders where amount > 500"
GROUP = "select customer, count(*) as n, sum(amount) as total from orders group by customer"


@dataclass(frozen=True)
class Case:
    name: str
    uses: str
    settings: dict[str, Any]
    needs: list[str]
    bare: Callable[[Path], object]


def make_files(folder: Path, rows: int) -> None:
    n = pl.int_range(rows)
    customers = max(rows // 100, 1)
    orders = pl.select(
        id=n,
        customer=(n.hash(1) % customers).cast(pl.Int64),
        product=pl.format("product {}", n.hash(2) % 500),
        amount=((n.hash(3) % 100_000) / 100).round(2),
        day=pl.lit(date(2026, 1, 1)) + pl.duration(days=n % 365),
    )
    orders.write_csv(folder / "orders.csv")
    orders.write_parquet(folder / "orders.parquet", compression="lz4")
    ids = pl.int_range(customers)
    cities = pl.select(customer=ids, city=pl.format("city {}", ids % 50))
    cities.write_parquet(folder / "customers.parquet", compression="lz4")


def cases(folder: Path, rows: int) -> list[Case]:
    def scan(name: str = "orders") -> pl.LazyFrame:
        return pl.scan_parquet(folder / f"{name}.parquet")

    def stored(make: Callable[[], pl.LazyFrame]) -> Callable[[Path], object]:
        return lambda out: make().sink_parquet(out, compression="lz4")

    def queried(sql: str) -> Callable[[Path], object]:
        def run(out: Path) -> None:
            with duckdb.connect() as database:
                database.read_parquet(str(folder / "orders.parquet")).create_view("orders")
                database.sql(sql).write_parquet(str(out), compression="lz4")

        return run

    def workbook(out: Path) -> None:
        with xlsxwriter.Workbook(out, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate(scan().collect().iter_rows()):
                sheet.write_row(index, 0, row)

    def write(kind: str, bare: Callable[[Path], object]) -> Case:
        return Case(f"file.write {kind}", "file.write", {"path": f"out.{kind}"}, ["orders"], bare)

    read = stored(lambda: pl.scan_csv(folder / "orders.csv", try_parse_dates=True))
    join = stored(lambda: scan().join(scan("customers"), on="customer"))
    append = stored(lambda: pl.concat([scan(), scan()]))
    parallel = {"sql": GROUP, "parallel": True}
    return [
        Case("csv.read", "csv.read", {"path": "orders.csv"}, [], read),
        Case("table.query filter", "table.query", {"sql": FILTER}, ["orders"], queried(FILTER)),
        Case("table.query group", "table.query", {"sql": GROUP}, ["orders"], queried(GROUP)),
        Case("table.query parallel", "table.query", parallel, ["orders"], queried(GROUP)),
        Case("table.join", "table.join", {"on": "customer"}, ["orders", "customers"], join),
        Case("table.append", "table.append", {}, ["orders", "again"], append),
        write("csv", lambda out: scan().sink_csv(out)),
        write("json", lambda out: scan().collect().write_json(out)),
        write("parquet", lambda out: scan().sink_parquet(out)),
        *([write("xlsx", workbook)] if rows <= XLSX_ROWS else []),
    ]


def load(path: str) -> pl.LazyFrame:
    return pl.scan_parquet(path)


def time_step(engine: Engine, case: Case, folder: Path) -> float:
    steps: dict[str, Any] = {}
    for name in case.needs:
        path = folder / f"{'orders' if name == 'again' else name}.parquet"
        settings = {"function": "__main__:load", "args": {"path": str(path)}}
        steps[name] = {"uses": "call", "with": settings}
    steps["timed"] = {"uses": case.uses, "with": case.settings, "needs": case.needs}
    run = engine.run(Pipeline.from_dict({"name": "benchmark", "steps": steps}, folder=folder))
    timed = run.steps["timed"]
    if run.status != "completed" or not (timed.started_at and timed.ended_at):
        raise SystemExit(repr(run))
    return (timed.ended_at - timed.started_at).total_seconds()


def time_bare(case: Case, folder: Path) -> float:
    out = folder / "bare.out"
    out.unlink(missing_ok=True)
    start = time.perf_counter()
    case.bare(out)
    with out.open("rb") as file:
        os.fsync(file.fileno())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="run the cases whose name starts with this")
    options = parser.parse_args()
    print(f"{'step':<22}{'rows':>12}{'Falaj, ms':>12}{'bare, ms':>12}{'ratio':>8}")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            make_files(folder, rows)
            for case in cases(folder, rows):
                if not case.name.startswith(options.only):
                    continue
                with tempfile.TemporaryDirectory() as home, Engine(home=home) as engine:
                    pairs = [
                        (time_step(engine, case, folder), time_bare(case, folder))
                        for _ in range(options.repeats)
                    ]
                ours, bare = (1000 * min(times) for times in zip(*pairs, strict=True))
                print(f"{case.name:<22}{rows:>12,}{ours:>12.1f}{bare:>12.1f}{ours / bare:>8.2f}")


if __name__ == "__main__":
    main()
