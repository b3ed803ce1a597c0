"""Of the runs that share a step through reruns, the last to stop undoes it, and only once."""

import pytest

from falaj import RefusedError
from tests.support.steps import call, document, for_each, value
from tests.workflows.kit import child, ended, settled, signal


def order(calls, **last):
    steps = {
        "charge": calls.step(effect="once", compensate=calls.step()),
        "ship": last or signal(),
    }
    steps["ship"]["needs"] = "charge"
    return document(steps)


def test_cancel_spares_what_a_completed_rerun_relies_on(open_engine, calls):
    engine = open_engine()
    old = engine.run(order(calls, **calls.step()), breaks=["ship"])
    new = engine.rerun(old)

    cancelled = engine.cancel(old)

    assert (new.status, cancelled.status, calls) == ("completed", "cancelled", ["charge", "ship"])
    assert cancelled.steps["charge"].reason == f"not undone: run {new.id} relies on it"


@pytest.mark.parametrize("first", [0, 1])
def test_the_last_of_two_runs_to_be_cancelled_undoes_what_they_share(open_engine, calls, first):
    engine = open_engine()
    runs = [old := engine.run(order(calls)), engine.rerun(old)]

    engine.cancel(runs.pop(first))
    assert calls == ["charge"]
    engine.cancel(runs.pop())
    assert calls == ["charge", "charge.compensate"]


def test_runs_that_are_cancelled_together_undo_it_once(open_engine, calls):
    engine = open_engine()
    runs = [old := engine.run(order(calls)), engine.rerun(old), engine.rerun(old)]

    for run in runs:
        engine.cancel(run, wait=False)

    assert [ended(engine, run).status for run in runs] == ["cancelled"] * 3
    assert calls == ["charge", "charge.compensate"]


def test_nothing_goes_on_from_a_step_that_a_rerun_has_undone(engine, calls):
    calls.broken.add("ship")
    old = engine.run(order(calls, **calls.step()))
    undoer = engine.cancel(engine.rerun(old, breaks=["ship"]))
    calls.broken.clear()

    with pytest.raises(RefusedError, match=f"{undoer.id} has undone 'charge'"):
        engine.retry(old)
    assert engine.rerun(old).status == "completed"
    assert calls == ["charge", "ship", "charge.compensate", "charge", "ship"]


def test_rerun_under_way_does_again_what_is_undone_before_it_gets_there(engine, calls, gate):
    def steps(first):
        undoable = {"effect": "repeatable", "compensate": value()}
        return document(
            {
                "early": value(0, **undoable),
                "first": {**first, "needs": "early"},
                "charge": calls.step(needs="first", **undoable),
                "ship": signal(needs="charge"),
            }
        )

    old = engine.run(steps(value("through")))
    new = engine.rerun(old, pipeline=steps(call(gate.hold)), wait=False)
    gate.wait_for_entry()
    engine.cancel(old)
    gate.open()

    assert settled(engine, new).steps["charge"].ran_because == "it was undone by a compensation"


def test_only_the_items_that_the_rerun_reused_are_spared(engine):
    def steps(items):
        booking = {"book": value("{{ item }}", compensate=value())}
        return document({"each": for_each(items, booking), "ship": signal(needs="each")})

    old = engine.run(steps([1, 2]))
    engine.rerun(old, pipeline=steps([2]))

    undone = [step.undoes for step in engine.cancel(old).steps.values() if step.undoes]
    assert undone == ["each[0].book"]


def test_block_is_spared_with_its_items(engine, calls):
    each = for_each([1, 2], {"book": value("{{ item }}")}, compensate=calls.step())
    old = engine.run(document({"each": each, "ship": signal(needs="each")}))
    new = engine.rerun(old)

    engine.cancel(old)
    assert calls == []
    engine.cancel(new)
    assert calls == ["each.compensate"]


def test_dry_run_neither_undoes_a_real_step_nor_keeps_it(engine, calls):
    old = engine.run(order(calls))
    engine.cancel(engine.rerun(old, dry_run=True))
    engine.rerun(old, dry_run=True)
    assert calls == ["charge"]

    engine.cancel(old)
    assert calls == ["charge", "charge.compensate"]


@pytest.mark.parametrize("undoer", [0, 1])
def test_rerun_asks_before_it_repeats_a_step_whose_compensation_failed(engine, calls, undoer):
    calls.broken.add("charge.compensate")
    runs = [old := engine.run(order(calls)), engine.rerun(old)]
    engine.cancel(runs[1 - undoer])
    engine.cancel(runs[undoer])

    [wait] = engine.rerun(old).waiting_for

    assert "its compensation failed" in wait.message
    assert calls == ["charge", "charge.compensate"]


def test_block_that_is_shared_in_part_says_what_is_left(engine):
    def steps(items):
        each = for_each(items, {"book": value("{{ item }}")}, compensate=value())
        return document({"each": each, "ship": signal(needs="each")})

    old = engine.run(steps([1, 2]))
    engine.rerun(old, pipeline=steps([2, 3]))

    assert "part of it, so undo the rest by hand" in engine.cancel(old).steps["each"].reason


def test_rerun_is_not_pruned_while_a_run_that_shares_its_steps_may_undo_them(open_engine, calls):
    engine = open_engine()
    old = engine.run(order(calls))
    engine.signal(engine.rerun(old), "go")

    assert engine.prune(older_than="0s").runs == 0
    engine.cancel(old)
    assert (engine.prune(older_than="0s").runs, calls) == (2, ["charge"])


def test_parent_tells_of_a_compensation_that_failed_in_its_child(engine, calls):
    calls.broken.add("charge.compensate")
    run = engine.cancel(engine.run(document({"order": child(order(calls))})))

    [line] = [line for line in engine.logs(run) if line.level == "warning"]
    assert line.step == "order" and line.text.endswith(f"{run.steps['order'].child}: charge.")


@pytest.mark.parametrize(("booked", "shared"), [("A", "relies on it"), ("B", "part of it")])
def test_child_run_is_shared_in_part_if_it_gave_another_output(engine, booked, shared):
    def steps(room):
        booking = child(document({"book": value(room)}), compensate=value())
        return document({"booking": booking, "ship": signal(needs="booking")})

    old = engine.run(steps("A"))
    engine.rerun(old, pipeline=steps(booked))

    assert shared in engine.cancel(old).steps["booking"].reason
