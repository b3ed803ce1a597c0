"""`repeat`, and how `for_each` races and nests."""

import pytest

from tests.support.steps import call, document, for_each, router, statuses, value
from tests.workflows.kit import HOUR, ended, reaches, repeat, settled, signal, sleep

OWN_SIGNAL = {"wait": signal("{{ item }}")}


def test_block_that_a_loop_enters_again_starts_fresh(open_engine):
    body = {
        "pick": router({"first": "{{ index == 0 }}"}, "later"),
        "once": value("old", needs="pick.first"),
        "each": for_each("{{ range(2 - index) | list }}", {"v": value("{{ item }}")}),
        "see": value("{{ [steps.once, steps.each] }}", needs=["once", "each"], join="any"),
    }
    engine = open_engine()
    run = engine.run(document({"loop": repeat("{{ output[1] == [] }}", body)}))
    seen = [engine.output(run, f"loop[{round}].see") for round in range(3)]
    assert seen == [["old", [0, 1]], [None, [0]], [None, []]]


@pytest.mark.parametrize("concurrency", [1, 2, 32])
def test_nested_loops_run_m_by_n_times_and_keep_their_order(open_engine, calls, concurrency):
    rows, at_once = [[f"{m}{n}" for n in range(4)] for m in "abc"], {"concurrency": concurrency}
    body = {"nap": sleep("{{ (3 - index) * 0.003 }}"), "note": calls.step(needs="nap")}
    steps = {"outer": for_each(rows, {"inner": for_each("{{ item }}", body, at_once)}, at_once)}
    assert open_engine().run(document(steps)).output == rows
    assert sorted(calls) == [f"outer[{m}].inner[{n}].note" for m in range(3) for n in range(4)]


def test_nested_repeats_run_m_by_n_times(run_steps):
    inside = repeat("{{ output % 4 == 0 }}", {"add": value("{{ data + 1 }}")})
    run = run_steps(
        {"a": value(0), "loop": repeat("{{ output >= 12 }}", {"in": inside}, needs="a")}
    )
    added = [path for path in run.steps if path.endswith("add")]
    assert added == [f"loop[{m}].in[{n}].add" for m in range(3) for n in range(4)]
    assert run.output == 12


def test_zero_items_give_an_empty_list(open_engine, calls):
    run = open_engine().run(document({"each": for_each([], {"a": calls.step()})}))
    assert (run.status, run.output, calls) == ("completed", [], [])


def test_retry_redoes_only_failed_and_unstarted_items(open_engine, calls):
    calls.broken.add("each[2].a")
    each = for_each([0, 1, 2, 3], {"a": calls.step()}, {"concurrency": 1})
    run = open_engine(work="own").run(document({"each": each}))
    calls.broken.clear()
    assert open_engine().retry(run).output == [0, 1, 2, 3]
    assert calls == [f"each[{n}].a" for n in (0, 1, 2, 2, 3)]


def test_retry_continues_a_loop_in_the_round_that_failed(engine, calls):
    calls.broken.add("loop[1].b")
    body = {"a": calls.step(), "b": calls.step(needs="a"), "n": value("{{ index }}", needs="b")}
    run = engine.run(document({"loop": repeat("{{ output == 1 }}", body)}))
    calls.broken.clear()
    assert engine.retry(run).output == 1
    assert calls == ["loop[0].a", "loop[0].b", "loop[1].a", "loop[1].b", "loop[1].b"]


def test_reducer_never_applies_twice(open_engine, calls):
    calls.broken.add("loop[1].note")
    body = {
        "add": value(1, save="total"),
        "wait": signal(needs="add", save="heard"),
        "note": calls.step(needs="wait"),
    }
    steps = {"loop": repeat("{{ output == 'c' }}", body)}
    reducers = {"total": "sum", "heard": "append"}
    run = open_engine(work="own").run(document(steps, reducers=reducers))
    for payload in "ab":
        with open_engine(work="own") as engine:
            run = engine.signal(run, "go", payload)
    calls.broken.clear()
    engine = open_engine()
    engine.retry(run)
    assert engine.signal(run, "go", "c").state == {"total": 3, "heard": ["a", "b", "c"]}


def test_round_sees_the_state_that_earlier_rounds_saved(run_steps):
    loop = repeat("{{ state.n >= 8 }}", {"double": value("{{ state.n * 2 }}", save="n")})
    run = run_steps({"loop": loop, "after": value("{{ state.n }}", needs="loop")}, {"n": 1})
    assert (run.output, run.state, len(run.steps)) == (8, {"n": 8}, 5)


def test_until_sees_the_index_of_the_round(run_steps):
    assert run_steps({"loop": repeat("{{ index == 2 }}", {"a": value("{{ index }}")})}).output == 2


def test_loop_that_reaches_max_fails_or_continues(run_steps):
    def run(**settings):
        body = {"a": value("{{ index }}")}
        return run_steps({"loop": repeat("{{ output > 9 }}", body, {"max": 3, **settings})})

    error = run().error
    assert error.step == "loop" and "max" in error.message and "3" in error.message
    assert run(on_max="continue").output == 2


def test_until_that_cannot_be_rendered_fails_the_loop(run_steps):
    error = run_steps({"loop": repeat("{{ output.done }}", {"a": value({"don": 1})})}).error
    assert error.step == "loop" and "done" in error.message


def test_loop_timeout_covers_its_waits(engine, clock):
    run = engine.run(document({"loop": repeat("{{ output }}", {"wait": signal()}, timeout="1h")}))
    clock.advance(HOUR + 1)
    run = ended(engine, run)
    assert (run.error.type, statuses(run)["loop[0].wait"]) == ("Timeout", "cancelled")


def test_quorum_gives_the_winners_in_item_order_and_stops_the_rest(engine):
    run = engine.run(document({"each": for_each(list("abc"), OWN_SIGNAL, {"wait_for": 2})}))
    engine.signal(run, "c", "C")
    run = engine.signal(run, "a", "A")
    assert (run.output, statuses(run)["each[1].wait"]) == (["A", "C"], "cancelled")


def test_first_stops_a_running_item(engine, gate):
    async def work(item):
        return await gate.hold() if item == "slow" else item

    body = {"wait": signal("{{ item }}"), "work": call(work, needs="wait")}
    run = engine.run(document({"each": for_each(["slow", "fast"], body, {"wait_for": "first"})}))
    engine.signal(run, "slow", wait=False)
    gate.wait_for_entry()
    assert engine.signal(run, "fast").output == ["fast"]
    assert gate.left.wait(30)


def test_first_passes_over_failures_and_starts_no_more_than_it_needs(run_steps, calls):
    calls.broken.add("each[0].a")
    settings = {"wait_for": "first", "concurrency": 1}
    assert run_steps({"each": for_each([0, 1, 2], {"a": calls.step()}, settings)}).output == [1]
    assert calls == ["each[0].a", "each[1].a"]


def test_quorum_fails_once_it_cannot_be_met(engine):
    body = {**OWN_SIGNAL, "divide": value("{{ 1 / data }}", needs="wait")}
    run = engine.run(document({"each": for_each(list("abc"), body, {"wait_for": 2})}))
    assert engine.signal(run, "a", 0).status == "waiting"
    run = engine.signal(run, "b", 0)
    assert (run.status, statuses(run)["each[2].wait"]) == ("failed", "cancelled")


@pytest.mark.parametrize("items", [[], [1]])
def test_quorum_larger_than_the_list_fails_before_any_work(run_steps, calls, items):
    run = run_steps({"each": for_each(items, {"a": calls.step()}, {"wait_for": 2})})
    assert (run.status, calls) == ("failed", [])
    assert "2" in run.error.message


def test_only_the_winners_of_a_race_save_to_the_state(engine):
    body = {"mark": value("{{ item }}", save="seen"), "wait": signal("{{ item }}", needs="mark")}
    steps = {"each": for_each(list("ab"), body, {"wait_for": "first"})}
    run = engine.run(document(steps, reducers={"seen": "append"}))
    assert engine.signal(run, "b").state == {"seen": ["b"]}


def test_batches_sleep_and_keep_their_order(engine, clock):
    run = engine.start(document({"each": for_each([1, 2, 3], {"nap": sleep("1h")}, {"batch": 2})}))
    reaches(engine, run, "waiting")
    clock.advance(HOUR + 1)
    assert settled(engine, run).output == [[1, 2], [3]]
