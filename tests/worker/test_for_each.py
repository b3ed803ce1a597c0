import asyncio

import polars as pl
import pytest

from tests.support.steps import PATIENCE, call, fail, for_each, router, value

ECHO = {"a": value("{{ item }}")}


def test_results_keep_item_order_when_items_finish_in_reverse(run_steps):
    turns = [asyncio.Event() for _ in range(5)]
    turns[-1].set()

    async def take_turn(item, index):
        await asyncio.wait_for(turns[index].wait(), PATIENCE)
        turns[index - 1].set()
        return item.upper()

    assert run_steps({"each": for_each(list("abcde"), {"a": call(take_turn)})}).output == list(
        "ABCDE"
    )


@pytest.mark.parametrize(("settings", "width"), [({"concurrency": 3}, 3), ({}, 32)])
def test_exactly_as_many_items_as_allowed_are_under_way(run_steps, settings, width):
    barrier, under_way = asyncio.Barrier(width), set()

    async def begin(index):
        under_way.add(index)
        await asyncio.wait_for(barrier.wait(), PATIENCE)
        return len(under_way)

    async def end(index, data):
        under_way.remove(index)
        return data

    inner = {"begin": call(begin), "end": call(end, needs="begin")}

    assert max(run_steps({"each": for_each([0] * width * 3, inner, settings)}).output) == width


@pytest.mark.parametrize("items", [[], pl.DataFrame(schema={"id": pl.Int64})])
def test_no_items_give_an_empty_list(run_steps, items):
    steps = {"each": for_each("{{ data.items }}", ECHO), "after": value("{{ data }}", needs="each")}

    assert run_steps(steps, {"items": items}).output == []


def test_rows_of_a_table_are_the_items(run_steps):
    rows = [{"id": 1, "city": "Sur"}, {"id": 2, "city": None}]

    assert (
        run_steps({"each": for_each("{{ data.t }}", ECHO)}, {"t": pl.DataFrame(rows)}).output
        == rows
    )


def test_last_batch_holds_what_is_left(run_steps):
    run = run_steps({"each": for_each([1, 2, 3, 4, 5], ECHO, {"batch": 2})})

    assert run.output == [[1, 2], [3, 4], [5]]


def test_table_is_batched_by_rows(run_steps):
    block = for_each("{{ data.t }}", {"a": value("{{ item | sum(attribute='n') }}")}, {"batch": 2})

    assert run_steps({"each": block}, {"t": pl.DataFrame({"n": [1, 2, 4]})}).output == [3, 4]


def test_collect_runs_every_item_and_gives_each_outcome(run_steps):
    block = for_each([1, 0, 2], {"a": call(lambda item: 2 // item)}, {"on_item_error": "collect"})

    first, second, third = run_steps({"each": block}).output

    assert (first, third) == ({"output": 2, "error": None}, {"output": 1, "error": None})
    assert (second["output"], second["error"]["type"]) == (None, "ZeroDivisionError")


def test_failed_item_is_named_and_no_later_item_starts(run_steps):
    seen = []
    inner = {"a": call(lambda item: seen.append(item) or 2 // item)}

    run = run_steps({"each": for_each([1, 0, 2], inner, {"concurrency": 1})})

    assert (run.error.step, run.steps["each"].status, seen) == ("each[1].a", "failed", [1, 0])


def test_nested_blocks_see_their_own_item_and_every_ancestor(run_steps):
    cell = value("{{ steps.prefix }}{{ steps.row }}{{ item }}")
    rows = {
        "row": value("{{ index }}"),
        "cells": for_each("{{ item }}", {"cell": cell}, needs="row"),
    }

    run = run_steps(
        {"prefix": value("#"), "rows": for_each([["a", "b"], [], ["c"]], rows, needs="prefix")}
    )

    assert run.output == [["#0a", "#0b"], [], ["#2c"]]
    assert run.steps["rows[2].cells[0].cell"].status == "completed"


def test_each_item_takes_its_own_route(run_steps):
    inner = {
        "pick": router({"odd": "{{ item is odd }}"}, "even"),
        "up": value("{{ data * 3 + 1 }}", needs="pick.odd"),
        "down": value("{{ data // 2 }}", needs="pick.even"),
    }

    assert run_steps({"each": for_each([3, 10], inner)}).output == [10, 5]


def test_failure_of_a_block_can_be_handled(run_steps):
    steps = {
        "each": for_each([1], {"a": call(fail)}),
        "h": value("{{ data.step }}", needs="each.error"),
    }

    assert run_steps(steps).output == "each[0].a"


@pytest.mark.parametrize("by_hand", [True, False], ids=["of the run", "of the block"])
def test_retry_redoes_only_failed_and_unstarted_items(engine, run_steps, by_hand):
    seen = []

    def work(item):
        seen.append(item)
        return fail() if seen == ["a", "b"] else item.upper()

    block = for_each(list("abc"), {"w": call(work)}, {"concurrency": 1}, retry=1 if by_hand else 2)
    run = run_steps({"each": block})
    if by_hand:
        run = engine.retry(run)

    assert (run.output, seen) == (list("ABC"), list("abbc"))
