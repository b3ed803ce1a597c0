"""Outputs that a person gives with `set`."""

from datetime import date
from decimal import Decimal

import pytest

from falaj import FalajError, InputError
from tests.support.project import fail_until_allowed, give
from tests.support.steps import call, for_each, router, statuses

CHAIN = {
    "a": give(1, save="n", schema={"type": "integer"}),
    "b": give("{{ state.n + 1 }}", needs="a"),
    "c": give("{{ data + 1 }}", needs="b"),
}
TYPED = """
from datetime import date
from decimal import Decimal
import polars as pl
from pydantic import BaseModel

class Order(BaseModel):
    day: date

def table(): return pl.DataFrame({"day": [date.min], "price": [Decimal("1.50")], "n": [1.5]})
def model(): return Order(day=date.min)
def rows(data): return data.rows()
def day(data): return data.day
"""


@pytest.fixture
def paused(engine, project):
    run = engine.run(project.save(CHAIN), breaks=["c"])
    project.calls()
    return run


def test_given_output_stands_in_for_a_step_to_come(engine, project, paused):
    run = engine.resume(paused, set={"c": 7})

    assert (run.output, run.steps["c"].replaced, project.calls()) == (7, True, [])


def test_what_followed_from_the_old_output_is_done_again(engine, project, paused):
    run = engine.resume(engine.resume(paused, set={"a": 10}))

    assert (run.output, run.state, project.calls()) == (12, {"n": 10}, ["b", "c"])


def test_outputs_given_for_a_step_and_its_follower_both_stand(engine, project, paused):
    run = engine.resume(engine.resume(paused, set={"b": 50, "a": 10}))

    assert (run.output, run.state, project.calls()) == (51, {"n": 10}, ["c"])


@pytest.mark.parametrize("given", [{"b": 5, "a": "text"}, {"a": object()}, {"z": 1}, {"a[0].x": 1}])
def test_refused_output_leaves_the_run_as_it_was(engine, project, paused, given):
    for action in (engine.resume, engine.rerun):
        with pytest.raises(FalajError):
            action(paused, set=given)

    assert engine.get(paused).to_json() == paused.to_json()
    assert (len(engine.runs()), engine.resume(paused).output) == (1, 3)


def test_other_output_takes_the_other_route(engine, project):
    steps = {
        "a": give(True),
        "pick": router({"left": "{{ data }}"}, "right", needs="a"),
        "left": give("l", needs="pick.left", save="left"),
        "right": give("r", needs="pick.right", save="right"),
        "end": give("{{ data }}", needs=["left", "right"]),
    }
    paused = engine.run(project.save(steps), breaks=["end"])
    run = engine.resume(engine.resume(paused, set={"a": False}))

    assert (run.output, run.state, statuses(run)["left"]) == ("r", {"right": "r"}, "skipped")


def test_retry_takes_an_output_for_the_cause_of_the_failure(engine, project):
    failed = engine.run(project.save({"a": give(0), "b": give("{{ 6 // data }}", needs="a")}))

    assert (failed.status, engine.retry(failed, set={"a": 2}).output) == ("failed", 3)


def test_retry_takes_an_output_for_a_failed_item(engine, project):
    steps = {"each": for_each([1], {"x": fail_until_allowed(), "y": give("{{ data }}", needs="x")})}

    assert engine.retry(engine.run(project.save(steps)), set={"each[0].x": 4}).output == [4]


def test_output_given_inside_an_ended_block_changes_that_item_alone(engine, project):
    inner = for_each([1, 2], {"x": give("{{ item }}"), "y": give("{{ -data }}", needs="x")})
    steps = {"rows": for_each([0, 1], {"cells": inner}), "end": give("{{ data }}", needs="rows")}
    paused = engine.run(project.save(steps), breaks=["end"])
    project.calls()
    run = engine.resume(engine.resume(paused, set={"rows[1].cells[0].x": 9}))

    assert (run.output, project.calls()) == ([[-1, -2], [-9, -2]], ["end", "rows[1].cells[0].y"])
    assert engine.rerun(run, set={"rows[0].cells[1].x": 5}).output == [[-1, -5], [-1, -2]]


def test_other_items_for_a_block_replace_the_old_ones(engine, project):
    each = for_each("{{ data }}", {"x": give("{{ item }}", save="seen")}, needs="a")
    steps = {"a": give([1, 2, 3]), "each": each, "end": give("{{ data }}", needs="each")}
    paused = engine.run(project.save(steps, reducers={"seen": "append"}), breaks=["end"])
    run = engine.resume(engine.resume(paused, set={"a": [7]}))

    assert (run.output, run.state) == ([7], {"seen": [7]})
    assert "each[1].x" not in run.steps


def test_given_output_lasts_for_one_run(engine, project):
    given = engine.rerun(engine.run(project.save(CHAIN)), set={"a": 10})

    assert (given.output, engine.rerun(given).output) == (12, 3)


def test_rows_take_the_column_types_of_the_table_that_they_replace(engine, project):
    project.write({"work.py": TYPED})
    first = engine.run(project.save({"a": call("work:table"), "b": call("work:rows", needs="a")}))
    run = engine.rerun(first, set={"a": [{"day": "2024-02-29", "price": "0.125", "n": 2}]})

    assert repr(run.output) == repr([(date(2024, 2, 29), Decimal("0.125"), 2.0)])
    with pytest.raises(InputError, match="'a'"):
        engine.rerun(first, set={"a": [{"day": "soon"}]})


def test_mapping_becomes_the_model_that_it_replaces(engine, project):
    project.write({"work.py": TYPED})
    first = engine.run(project.save({"a": call("work:model"), "b": call("work:day", needs="a")}))

    assert engine.rerun(first, set={"a": {"day": "2024-02-29"}}).output == date(2024, 2, 29)
    with pytest.raises(InputError, match=r"Order.*day"):
        engine.rerun(first, set={"a": {"day": "soon"}})
