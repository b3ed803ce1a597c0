"""Real task graphs in WfFormat, run as sleeps scaled to a critical path of three seconds.

Checks that each task ran once and after its parents, and reports the time beyond that path.
"""

import argparse
import json
import sys
import tempfile
import time
from graphlib import TopologicalSorter
from pathlib import Path

from falaj import Engine, Pipeline

CRITICAL_PATH = 3.0
ALLOWED = 1.10

ledger: list[tuple[str, float, float]] = []


def task(name: str, seconds: float) -> None:
    began = time.perf_counter()
    time.sleep(seconds)
    ledger.append((name, began, time.perf_counter()))


def read(file: Path) -> tuple[dict[str, list[str]], dict[str, float]]:
    workflow = json.loads(file.read_text())["workflow"]
    parents = {t["id"]: t["parents"] for t in workflow["specification"]["tasks"]}
    seconds = {t["id"]: t["runtimeInSeconds"] for t in workflow["execution"]["tasks"]}
    ends: dict[str, float] = {}
    for name in TopologicalSorter(parents).static_order():
        ends[name] = seconds[name] + max((ends[p] for p in parents[name]), default=0)
    scale = CRITICAL_PATH / max(ends.values())
    return parents, {name: seconds[name] * scale for name in parents}


def measure(engine: Engine, file: Path) -> tuple[int, float]:
    parents, seconds = read(file)
    ids = {name: f"task{number}" for number, name in enumerate(parents)}
    ledger.clear()
    began = time.perf_counter()
    pipeline = Pipeline(file.stem)
    for name, id in ids.items():
        needs = [ids[parent] for parent in parents[name]]
        pipeline.step(id, task, needs=needs, args={"name": name, "seconds": seconds[name]})
    run = engine.run(pipeline)
    elapsed = time.perf_counter() - began

    times = {name: (start, end) for name, start, end in ledger}
    if run.status != "completed" or sorted(name for name, _, _ in ledger) != sorted(parents):
        sys.exit(f"{file.name}: not every task ran exactly once: {run}")
    if any(times[parent][1] > times[name][0] for name in parents for parent in parents[name]):
        sys.exit(f"{file.name}: a task began before its parent ended")
    return len(parents), elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--db", metavar="URL", help="default: a new SQLite file")
    args = parser.parse_args()
    worst = 0.0
    print("| graph | tasks | seconds | beyond the critical path |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home, Engine(args.db, home=home) as engine:
        for file in args.files:
            tasks, elapsed = measure(engine, file)
            worst = max(worst, elapsed / CRITICAL_PATH)
            print(f"| {file.stem} | {tasks} | {elapsed:.3f} | {elapsed / CRITICAL_PATH - 1:.1%} |")
    sys.exit(worst > ALLOWED)


if __name__ == "__main__":
    main()
