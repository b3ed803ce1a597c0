"""Falaj through its public API, with default settings and the worker in the submitting process.

Steps are plain functions, which run on threads. Option: async (`async def` steps).
"""

import common  # isort: skip

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from falaj import Engine, Pipeline


def add_one(state: dict[str, int]) -> dict[str, int]:
    return {"x": state["x"] + 1}


def double(item: int) -> int:
    return item * 2


def total(data: list[int]) -> int:
    return sum(data)


async def add_one_async(state: dict[str, int]) -> dict[str, int]:
    return {"x": state["x"] + 1}


async def double_async(item: int) -> int:
    return item * 2


@cache
def chain(n: int, is_async: bool) -> Pipeline:
    pipeline = Pipeline("chain")
    for _ in range(n):
        pipeline.then(add_one_async if is_async else add_one)
    return pipeline


@cache
def fanout(is_async: bool) -> Pipeline:
    each = Pipeline("item").step(double_async if is_async else double)
    pipeline = Pipeline("fanout")
    pipeline.step("each", "for_each", with_={"items": "{{ inputs.numbers }}"}, steps=each)
    return pipeline.step(total, needs="each")


@cache
def table() -> Pipeline:
    import tables

    pipeline = Pipeline("table").then(tables.load, args={"csv": "{{ inputs.csv }}"})
    for step in (tables.keep_large, tables.join_rates, tables.by_region):
        pipeline.then(step, args={"frame": "{{ data }}"})
    return pipeline


class Falaj(common.Engine):
    def __init__(self, engine: Engine, is_async: bool) -> None:
        self.engine, self.is_async = engine, is_async

    def chain(self, n: int) -> int:
        return self.engine.run(chain(n, self.is_async), {"x": 0}).output["x"]

    def fanout(self, n: int) -> int:
        return self.engine.run(fanout(self.is_async), {"numbers": list(range(n))}).output

    def runs(self, n: int) -> list[int]:
        started = [self.engine.start(chain(3, self.is_async), {"x": i}) for i in range(n)]
        return [self.engine.wait(run.id).output["x"] for run in started]

    def table(self, csv: str) -> Any:
        return self.engine.run(table(), {"csv": csv}).output


@contextmanager
def connect(target: str, workload: str, options: common.Options) -> Iterator[Falaj]:
    url = target if common.is_postgres(target) else f"sqlite:///{target}"
    with Engine(url, home=common.SCRATCH / "falaj") as engine:
        yield Falaj(engine, "async" in options)


if __name__ == "__main__":
    common.main("falaj", common.database, connect, ("async",))
