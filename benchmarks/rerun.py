"""Time `rerun` after an edit, and `show` on a large table, through the CLI and through Python.

    python benchmarks/rerun.py [--rows 5000000] [--gigabytes 1] [--repeats 3] [--only rerun]

A rerun after an edit to the last of five table steps should take under a fifth of the first run,
and `show` under a second. The CLI's times include starting the process. Each figure is the median
of the repeats, and the exit status is 1 if one misses its target.
"""

import argparse
import compileall
import inspect
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

from falaj import Engine

COLUMNS = 16
MOST_OF_THE_FIRST_RUN = 0.2
MOST_SECONDS_TO_SHOW = 1.0


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def falaj(folder: Path, *words: str) -> str:
    command = [sys.executable, "-m", "falaj", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def write_orders(folder: Path, rows: int) -> None:
    n = pl.int_range(rows)
    pl.select(
        id=n,
        customer=n.hash(1) % 50_000,
        amount=((n.hash(2) % 100_000) / 100).round(2),
        day=(19_000 + n % 365).cast(pl.Date),
    ).write_csv(folder / "orders.csv")


def write_document(folder: Path, last: str) -> Path:
    queries = {
        "large": "select * from orders where amount > 100",
        "taxed": "select *, amount * 1.05 as gross, month(day) as month from large",
        "monthly": "select customer, month, sum(gross) as gross from taxed group by all",
        "summary": f"select month, {last}(gross) as gross from monthly group by all order by 1",
    }
    steps: dict[str, Any] = {"orders": {"uses": "csv.read", "with": {"path": "orders.csv"}}}
    for id, sql in queries.items():
        steps[id] = {"uses": "table.query", "needs": list(steps)[-1], "with": {"sql": sql}}
    (folder / "five.json").write_text(json.dumps({"name": "five", "steps": steps}))
    return folder / "five.json"


def rerun_once(folder: Path, through: str) -> tuple[float, float]:
    document = write_document(folder, "sum")
    with Engine(home=folder / ".falaj", work="own") as engine:
        if through == "CLI":
            run = partial(falaj, folder, "run", str(document))
            rerun: Callable[[], Any] = partial(falaj, folder, "rerun", "last")
        else:
            run, rerun = partial(engine.run, document), partial(engine.rerun, "last")
        first, _ = timed(run)
        write_document(folder, "max")
        second, _ = timed(rerun)
        done = engine.get("last")
        if [id for id, step in done.steps.items() if not step.reused] != ["summary"]:
            raise AssertionError(f"the rerun did not reuse exactly four steps: {done.steps}")
        monthly = engine.output(done.id, "monthly")
        if not done.output.equals(monthly.group_by("month").agg(pl.max("gross")).sort("month")):
            raise AssertionError("the rerun did not give the edited step's result")
        engine.prune(0)
    return first, second


def measure_rerun(folder: Path, rows: int, repeats: int) -> bool:
    write_orders(folder, rows)
    is_met = True
    for through in ("CLI", "Python"):
        pairs = [rerun_once(folder, through) for _ in range(repeats)]
        first, second = map(median, zip(*pairs, strict=True))
        is_met &= report(
            f"{through}: run of {rows:,} rows {first:.2f}s, rerun {second:.2f}s, "
            f"{second / first:.0%} of it",
            second < first * MOST_OF_THE_FIRST_RUN,
        )
    return is_met


def measure_show(folder: Path, gigabytes: float, repeats: int) -> bool:
    rows = math.ceil(gigabytes * 1e9 / (COLUMNS * 8))
    # Hashes do not compress, so the stored table is as large as its values.
    columns = ", ".join(f"hash(range * {COLUMNS} + {n}) as c{n}" for n in range(COLUMNS))
    sql = f"select {columns} from range({rows})"
    steps = {"big": {"uses": "table.query", "with": {"sql": sql}}}
    (folder / "big.json").write_text(json.dumps({"name": "big", "steps": steps}))
    falaj(folder, "run", "big.json")
    is_met = True
    with Engine(home=folder / ".falaj", work=False) as engine:
        size = engine.value("last", "big").peek().path.stat().st_size
        looks = {
            "CLI: show RUN": partial(falaj, folder, "show", "last"),
            "CLI: show RUN STEP": partial(falaj, folder, "show", "last", "big"),
            "Python: get": lambda: engine.get("last").to_json(),
            "Python: step": lambda: engine.step("last", "big").to_json(),
        }
        for name, look in looks.items():
            times, answers = zip(*(timed(look) for _ in range(repeats)), strict=True)
            if str(rows) not in str(answers[0]).replace(",", ""):
                raise AssertionError(f"{name} did not describe the table")
            line = f"{name} on {size / 1e9:.2f} GB: {median(times):.3f}s"
            is_met &= report(line, median(times) < MOST_SECONDS_TO_SHOW)
    return is_met


def report(line: str, is_met: bool) -> bool:
    print(f"{line} ({'met' if is_met else 'missed'})", flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["rerun", "show"])
    asked = parser.parse_args()
    # It prunes what it makes, so it must never reach a database of the user's.
    for name in [name for name in os.environ if name.startswith("FALAJ_")]:
        del os.environ[name]
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(Path(inspect.getfile(Engine)).parents[1], quiet=1)
    is_met = True
    with tempfile.TemporaryDirectory() as folder:
        if asked.only != "show":
            is_met &= measure_rerun(Path(folder), asked.rows, asked.repeats)
        if asked.only != "rerun":
            is_met &= measure_show(Path(folder), asked.gigabytes, asked.repeats)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
