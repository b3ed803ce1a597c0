"""Large blocks and many waiting runs. Each measurement is a new process on a new SQLite file."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time

import psutil
from common import peak_rss_mb

from falaj import Engine, Pipeline

WORKER = (
    "import sys, falaj\nwith falaj.Engine(home=sys.argv[1]): print(flush=True); sys.stdin.read()"
)


def double(item: int) -> int:
    return item * 2


def each(body: Pipeline, **keys: object) -> Pipeline:
    return Pipeline("each").for_each("{{ inputs.numbers }}", body, **keys)


def rate(home: str, pipeline: Pipeline, n: int, expected: list[int]) -> dict[str, float]:
    with Engine(home=home) as engine:
        engine.run(pipeline, {"numbers": list(range(100))})
        rates = []
        for _ in range(5 if n <= 1000 else 1):
            began = time.perf_counter()
            output = engine.run(pipeline, {"numbers": list(range(n))}).output
            rates.append(n / (time.perf_counter() - began))
            if output != expected:
                sys.exit("wrong result")
    return {"items_per_s": round(statistics.median(rates)), "rss_mb": round(peak_rss_mb())}


def items(home: str, n: int) -> dict[str, float]:
    return rate(home, each(Pipeline("item").step(double)), n, [2 * i for i in range(n)])


def sleeping_items(home: str, n: int) -> dict[str, float]:
    """Each item sleeps for 10 ms, a thousand at a time."""
    return rate(home, each(Pipeline("item").sleep("10ms"), concurrency=1000), n, list(range(n)))


def waiting_runs(home: str, n: int) -> dict[str, float]:
    """A worker in its own process parks the runs, idles beside them, and answers signals."""
    waiter = Pipeline("waiter").signal("go")
    with (
        Engine(home=home, work=False) as client,
        subprocess.Popen(
            [sys.executable, "-c", WORKER, home], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as started,
    ):
        started.stdout.readline()
        worker = psutil.Process(started.pid)

        def park(count: int) -> list[str]:
            ids = [client.start(waiter).id for _ in range(count)]
            client.wait(ids[-1])
            time.sleep(1)
            return ids

        park(min(n, 2000))  # So that the allocator and SQLite's caches have their usual size.
        before = worker.memory_info().rss
        ids = park(n)
        added = worker.memory_info().rss - before
        cpu = worker.cpu_percent(10)
        delays = []
        for id in ids[:: max(n // 40, 1)]:
            began = time.time()
            run = client.signal(id, "go", 1)
            delays.append(1000 * (run.ended_at.timestamp() - began))
            time.sleep(0.013)  # Out of step with the worker's polling.
    return {
        "added_mb": round(added / 2**20, 1),
        "idle_cpu_percent": cpu,
        "signal_median_ms": round(statistics.median(delays)),
        "signal_worst_ms": round(max(delays)),
    }


MEASUREMENTS = {"items": items, "sleeping-items": sleeping_items, "waiting-runs": waiting_runs}
SIZES = {
    "items": (1000, 100_000),
    "sleeping-items": (1000, 10_000, 100_000),
    "waiting-runs": (100_000,),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", nargs="*", default=list(MEASUREMENTS))
    parser.add_argument("--n", type=int, help="one size, measured in this process")
    args = parser.parse_args()
    for name in args.measurements:
        if args.n:
            with tempfile.TemporaryDirectory() as home:
                print(
                    json.dumps({"what": name, "n": args.n, **MEASUREMENTS[name](home, args.n)}),
                    flush=True,
                )
        for n in () if args.n else SIZES[name]:
            subprocess.run([sys.executable, __file__, name, "--n", str(n)], check=True)


if __name__ == "__main__":
    main()
