"""`limits` and `prune_state_after`."""

from decimal import Decimal

import pytest

from tests.support.steps import call, document, for_each, value
from tests.workflows.kit import child, ended, inner, repeat, signal

ONE_BY_ONE = {"concurrency": 1}


def assert_names(run, limit):
    assert (run.status, run.error.type) == ("failed", "LimitExceeded")
    assert f"Raise 'limits.{limit}' in the pipeline 'test'" in run.error.message


@pytest.fixture(params=["alone", "in a child"])
def run_limited(request, engine):
    """A child and the step that starts it count as one run and one transition."""

    def run(steps, **limits):
        if request.param != "alone":
            steps = {"c": child(inner(steps))}
            limits = {k: v + (k in ("max_transitions", "max_runs")) for k, v in limits.items()}
        return ended(engine, engine.start(document(steps, limits=limits)))

    return run


def test_max_transitions_stops_before_the_step_that_would_break_it(run_limited, calls):
    steps = {"a": calls.step(), "b": calls.step(needs="a"), "d": calls.step(needs="b")}
    assert_names(run_limited(steps, max_transitions=2), "max_transitions")
    assert calls == ["a", "b"]
    assert run_limited(steps, max_transitions=3).status == "completed"


def test_max_items_stops_a_block_before_its_first_item(run_limited, calls):
    steps = {
        "a": for_each([1, 2], {"v": value(1)}),
        "b": for_each([1, 2], {"v": calls.step()}, needs="a"),
    }
    assert_names(run_limited(steps, max_items=3), "max_items")
    assert calls == []
    assert run_limited(steps, max_items=4).usage.items == 4


def test_max_runs_stops_before_the_child_that_would_break_it(run_limited, calls):
    each = for_each([1, 2, 3], {"c": child(inner({"a": calls.step()}))}, ONE_BY_ONE)
    assert_names(run_limited({"each": each}, max_runs=2), "max_runs")
    assert calls == ["a", "a"]


def test_max_cost_starts_nothing_once_it_is_spent(run_limited):
    each = for_each([1] * 5, {"a": call(lambda ctx: ctx.add_cost("0.50", 10, 1))}, ONE_BY_ONE)
    run = run_limited({"each": each}, max_cost_usd=1)
    assert_names(run, "max_cost_usd")
    assert (run.cost.usd, run.cost.input_tokens, run.cost.output_tokens) == (Decimal(1), 20, 2)


def test_max_state_bytes_refuses_the_save_that_would_break_it(run_limited, calls):
    steps = {
        "a": value("x" * 600, save="a"),
        "b": value("x" * 600, save="b", needs="a"),
        "after": calls.step(needs="b"),
    }
    run = run_limited(steps, max_state_bytes=1000)
    assert_names(run, "max_state_bytes")
    assert "b" not in run.state and calls == []


def test_children_spend_from_one_purse(open_engine):
    spend = inner({"a": call(lambda ctx: ctx.add_cost("2.50"))})
    steps = {"each": for_each([1] * 4, {"c": child(spend)}, ONE_BY_ONE)}
    run = open_engine().run(document(steps, limits={"max_cost_usd": 5}))
    assert_names(run, "max_cost_usd")
    assert run.cost.usd == 5


def test_children_that_race_share_one_limit(open_engine, calls):
    engine, _ = open_engine(), open_engine()
    lower = inner({"each": for_each([1, 2, 3], {"a": calls.step()})})
    steps = {"all": for_each([1, 2, 3, 4], {"c": child(lower)})}
    assert_names(engine.run(document(steps, limits={"max_items": 10})), "max_items")
    assert len(calls) <= 6


def test_limit_cannot_be_handled_away_but_cleaning_up_still_runs(run_steps, calls):
    loop = repeat("{{ output == 1 }}", {"a": value(0, on_error="continue")}, on_error="continue")
    run = run_steps({"loop": loop}, limits={"max_transitions": 5}, on_failure=calls.step())
    assert_names(run, "max_transitions")
    assert calls == ["on_failure"]


def test_limit_holds_across_a_wait(engine):
    run = engine.run(
        document({"loop": repeat("{{ output }}", {"w": signal()})}, limits={"max_transitions": 3})
    )
    assert engine.signal(run, "go", False).status == "waiting"
    assert_names(engine.signal(run, "go", False), "max_transitions")


def test_raising_a_limit_and_rerunning_repeats_no_work(engine, calls):
    steps = {"a": calls.step(), "b": calls.step(needs="a")}
    run = engine.run(document(steps, limits={"max_transitions": 1}))
    again = engine.rerun(run, pipeline=document(steps, limits={"max_transitions": 2}))
    assert (again.status, calls) == ("completed", ["a", "b"])


def test_usage_and_limits_are_shown_with_the_childrens_share(run_steps):
    lower = inner({"each": for_each([1, 2], {"v": value(1)})})
    shown = run_steps({"c": child(lower)}, limits={"max_runs": 5}).to_json()
    assert shown["limits"] == {"max_runs": 5}
    assert shown["usage"] == {"transitions": 4, "items": 2, "runs": 1}


def test_prune_state_after_drops_old_keys_but_not_inputs_or_rewritten_ones(run_steps):
    steps = {
        "a": value({"old": 1, "kept": 1}, save="*"),
        "b": value(2, needs="a"),
        "c": value({"kept": 3}, needs="b", save="*"),
        "d": value(4, needs="c", save="new"),
        "see": value("{{ state }}", needs="d"),
    }
    run = run_steps(steps, {"n": 0}, prune_state_after=2)
    assert run.output == {"n": 0, "kept": 3, "new": 4}
    assert "old" not in run.state


def test_pruned_keys_make_room_under_max_state_bytes(run_steps):
    loop = repeat("{{ index == 9 }}", {"a": call(lambda index: {f"k{index}": "x" * 300}, save="*")})
    limits = {"max_state_bytes": 1500}
    assert run_steps({"loop": loop}, limits=limits, prune_state_after=2).status == "completed"
    assert_names(run_steps({"loop": loop}, limits=limits), "max_state_bytes")
