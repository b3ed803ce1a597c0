"""Show that storage levels off under steady load, with no restart and no call to `prune`.

    python benchmarks/retention.py [--seconds 30] [--rate 40] [--database postgresql://…]

It fails if anything is still growing in the last third. On PostgreSQL, give it an empty database
and several minutes: space comes back with autovacuum, and the server's own settings bound its WAL.
"""

import argparse
import asyncio
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import asyncpg

from falaj import AsyncEngine, Pipeline

RETENTION = "2s"
GROWTH_ALLOWED = 0.25
"""Unpruned, the last third would add half as much as the first two did."""
NOISE = 1_000_000
"""The WAL keeps the size of its largest burst, which varies by about this many bytes."""


def small() -> str:
    return os.urandom(2_000).hex()


def large() -> bytes:
    return os.urandom(100_000)


def size_of(*paths: Path) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # It has just been pruned.
            total += size_of(*path.iterdir()) if path.is_dir() else path.stat().st_size
    return total


async def sizes(home: Path, url: str | None) -> dict[str, int]:
    blobs = await asyncio.to_thread(size_of, *home.glob("*blobs"))
    if url is None:
        database, wal = size_of(home / "falaj.db"), size_of(home / "falaj.db-wal")
        return {"database": database, "WAL": wal, "blobs": blobs}
    connection = await asyncpg.connect(url)
    database = await connection.fetchval("SELECT pg_database_size(current_database())")
    await connection.close()
    return {"database": database, "blobs": blobs}


async def measure(home: Path, url: str | None, seconds: int, rate: int) -> list[dict[str, int]]:
    pipeline = Pipeline("steady", retention=RETENTION).step(small).step(large)
    samples, began = [], time.monotonic()
    async with AsyncEngine(url or f"sqlite:///{home / 'falaj.db'}", home=home) as engine:
        for second in range(1, seconds + 1):
            runs = await asyncio.gather(*(engine.run(pipeline) for _ in range(rate)))
            if failed := [run for run in runs if run.status != "completed"]:
                raise SystemExit(repr(failed[0]))
            samples.append(await sizes(home, url))
            shown = "  ".join(f"{name} {size / 1e6:6.2f} MB" for name, size in samples[-1].items())
            print(f"{time.monotonic() - began:5.1f} s {second * rate:6} runs  {shown}")
            await asyncio.sleep(began + second - time.monotonic())
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description="Storage under steady load.")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--rate", type=int, default=40, help="runs a second")
    parser.add_argument("--database", help="a PostgreSQL URL; without one, a new SQLite file")
    options = parser.parse_args()
    if options.seconds < 30:
        parser.error("it takes 30 seconds to see several rounds of pruning")
    with tempfile.TemporaryDirectory() as home:
        samples = asyncio.run(measure(Path(home), options.database, options.seconds, options.rate))
    third, growing = len(samples) // 3, []
    for name in samples[0]:
        before = max(sample[name] for sample in samples[-2 * third : -third])
        after = max(sample[name] for sample in samples[-third:])
        print(f"{name}: peak {before / 1e6:.2f} MB in the middle third, {after / 1e6:.2f} MB after")
        # An empty PostgreSQL database is large enough to hide the growth.
        gained = before - samples[0][name]
        if after - before > max(gained * GROWTH_ALLOWED, NOISE):
            growing.append(name)
    if growing:
        raise SystemExit(f"Still growing: {', '.join(growing)}.")


if __name__ == "__main__":
    main()
