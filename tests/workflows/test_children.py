"""`pipeline` and `wait_for_runs`."""

import json

import polars as pl
import pytest

from falaj import Pipeline
from tests.support.homes import stored_bytes
from tests.support.steps import call, document, eventually, fail, for_each, value
from tests.workflows.kit import DAY, HOUR, child, ended, flow, inner, reaches, settled, signal

DOUBLE = inner({"a": value("{{ inputs.n * 2 }}")}, inputs={"n": {"type": "integer"}})
LISTENER = inner({"wait": signal(timeout="none"), "a": value("{{ 10 // data }}", needs="wait")})


def start_three_and_wait(engine, wait_for):
    steps = {
        "each": for_each([0, 1, 2], {"c": child(LISTENER, {"wait": False})}),
        "all": flow("wait_for_runs", {"runs": "{{ data }}", "wait_for": wait_for}, needs="each"),
    }
    run = engine.run(document(steps))
    return run, engine.output(run, "each")


@pytest.mark.parametrize("payload", [5, 0])
def test_parent_gets_its_childs_output_or_failure_across_waits_and_restarts(open_engine, payload):
    with open_engine() as first:
        run = first.run(document({"c": child(LISTENER)}))
    id = run.steps["c"].child
    open_engine(work=False).signal(id, "go", payload, wait=False)
    run = ended(open_engine(), run)
    if payload:
        assert run.output == 2
    else:
        assert run.error.step == "c" and id in run.error.message and "zero" in run.error.message


def test_cancel_reaches_queued_and_running_children(open_engine, gate):
    engine = open_engine(queues=["default"])
    steps = {
        "running": child(inner({"a": call(gate.hold)})),
        "queued": child(inner({"a": value(1)}, queue="unserved")),
        "loose": child(LISTENER, {"wait": False}),
    }
    run = engine.start(document(steps))
    gate.wait_for_entry()
    ids = eventually(lambda: all(c := [s.child for s in engine.get(run).steps.values()]) and c)
    assert engine.get(ids[1]).status == "queued"
    assert open_engine(work=False).cancel(run).status == "cancelled"
    assert [engine.get(id).status for id in ids] == ["cancelled"] * 3
    assert gate.left.is_set()


def test_parent_never_deadlocks_on_a_slot_that_its_child_needs(open_engine):
    engine = open_engine()
    steps = {"c": child("test", {"inputs": {"n": "{{ inputs.n - 1 }}"}}, if_="{{ inputs.n > 0 }}")}
    engine.publish(document(steps, concurrency=1, output="{{ (steps.c or 0) + 1 }}"))
    runs = [engine.start("test", {"n": 2}) for _ in range(2)]
    assert [ended(engine, run).output for run in runs] == [3, 3]


def test_parent_never_deadlocks_on_a_throttle_that_its_child_needs(engine):
    engine.set_throttle("api", concurrency=1)
    lower = inner({"a": call(lambda: 1, throttle="api")})
    run = engine.start(document({"c": child(lower)}, defaults={"throttle": "api"}))
    assert settled(engine, run).output == 1


def test_children_of_a_gated_pipeline_take_turns(engine):
    each = for_each(
        [1, 2, 3], {"c": child({**DOUBLE, "concurrency": 1}, {"inputs": "{{ {'n': item} }}"})}
    )
    assert ended(engine, engine.start(document({"each": each}))).output == [2, 4, 6]


@pytest.mark.parametrize("named", ["parts/double.json", "inner", DOUBLE, "{{ data }}"])
def test_child_is_a_file_a_name_a_document_or_made_by_a_step(engine, run_steps, tmp_path, named):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/double.json").write_text(json.dumps(DOUBLE))
    engine.publish(DOUBLE)
    steps = {"plan": call(lambda: DOUBLE), "c": child(named, {"inputs": {"n": 4}}, needs="plan")}
    run = run_steps(steps)
    assert (run.output, engine.get(run.steps["c"].child).parent) == (8, run.id)


@pytest.mark.parametrize(
    ("named", "words"),
    [
        ("missing.yaml", "no such file"),
        ("iner", "'inner'"),
        (DOUBLE, "'n'"),
        ("{{ data }}", "'valu'"),
    ],
)
def test_child_that_cannot_start_fails_its_step_and_says_why(engine, run_steps, named, words):
    engine.publish(DOUBLE)
    plan = call(lambda: inner({"a": {"uses": "valu"}}))
    error = run_steps({"plan": plan, "c": child(named, needs="plan")}).error
    assert error.step == "c" and words in error.message


def test_key_gives_every_parent_the_same_child(engine, calls):
    parent = document({"c": child(inner({"a": calls.step()}), {"key": "k", "inputs": {"n": 1}})})
    runs = [engine.run(parent) for _ in range(2)]
    assert ([run.output for run in runs], calls) == ([{"n": 1}] * 2, ["a"])


def test_retry_of_a_parent_leaves_a_failed_child_with_a_key_to_be_retried_by_itself(engine, calls):
    calls.broken.add("a")
    run = engine.run(document({"c": child(inner({"a": calls.step()}), {"key": "k"})}))
    calls.broken.clear()
    run = engine.retry(run)
    assert "falaj retry" in run.error.message and calls == ["a"]
    engine.retry(run.steps["c"].child)
    assert (engine.retry(run).status, calls) == ("completed", ["a", "a"])


def test_child_that_is_not_waited_for_outlives_its_parent(engine):
    run = engine.run(document({"c": child(LISTENER, {"wait": False})}))
    assert run.status == "completed"
    assert engine.signal(run.output, "go", 5).output == 2


@pytest.mark.parametrize("settings", [{"wait": False}, {"key": "k"}])
@pytest.mark.parametrize("undoes", [False, True])
def test_failure_spares_a_child_that_no_retry_would_start_again(engine, settings, undoes):
    steps = {"c": child(LISTENER, settings), "hold": signal(), "bad": call(fail, needs="hold")}
    run = engine.run(document(steps, compensate_on_failure=undoes))

    assert engine.signal(run, "go").status == "failed"

    id = run.steps["c"].child
    if undoes:
        assert engine.get(id).status == "cancelled"
    else:
        assert engine.signal(id, "go", 5).output == 2


def test_tables_go_in_and_out_and_outlive_the_child(engine, clock):
    frame = pl.DataFrame({"n": range(50_000)})
    lower = inner({"a": value("{{ inputs.rows }}")}, retention="1h")
    steps = {
        "t": call(lambda: frame),
        "c": child(lower, {"inputs": {"rows": "{{ data }}"}}, needs="t"),
    }
    run = engine.run(document(steps))
    clock.advance(2 * HOUR)
    engine.prune()
    assert engine.output(run).equals(frame)


def test_secret_passes_through_a_child_and_is_stored_nowhere_in_the_clear(engine, tmp_path):
    secret = "correct-horse-battery"
    engine.set_secret("TOKEN", secret)
    lower = inner({"a": value("Bearer {{ inputs.token }}")})
    steps = {
        "c": child(lower, {"inputs": {"token": "{{ secrets.TOKEN }}"}}),
        "check": call(lambda data: data == f"Bearer {secret}", needs="c"),
    }
    run = engine.run(document(steps))
    assert run.output is True
    assert secret not in json.dumps(engine.get(run.steps["c"].child).to_json())
    assert secret.encode() not in stored_bytes(tmp_path / ".falaj")


def test_retry_of_a_parent_repeats_nothing_that_its_child_finished(engine, calls):
    calls.broken.add("b")
    lower = inner({"a": calls.step(effect="once"), "b": calls.step(needs="a")})
    run = engine.run(document({"c": child(lower)}))
    calls.broken.clear()
    assert (engine.retry(run).status, calls) == ("completed", ["a", "b", "b"])


def test_parent_of_a_child_that_was_retried_by_hand_repeats_nothing(engine, calls):
    calls.broken.add("b")
    lower = inner({"a": calls.step(effect="once"), "b": calls.step(needs="a")})
    run = engine.run(document({"c": child(lower)}))
    calls.broken.clear()
    engine.retry(run.steps["c"].child)
    assert (engine.retry(run).status, calls) == ("completed", ["a", "b", "b"])


def test_rerun_of_a_parent_notices_an_edit_to_its_childs_file(engine, run_steps, tmp_path):
    def write(text):
        steps = {"a": value(1), "b": value(text, needs="a")}
        (tmp_path / "inner.json").write_text(json.dumps(inner(steps)))

    write("old")
    run = run_steps({"c": child("inner.json")})
    write("newer")
    again = engine.rerun(run)
    assert again.output == "newer"
    assert engine.get(again.steps["c"].child).steps["a"].reused


def test_pipeline_that_calls_itself_for_ever_is_stopped(engine):
    engine.publish(document({"c": child("test")}))
    message = ended(engine, engine.start("test")).error.message
    assert "deep" in message and len(message) < 1000


def test_timeout_of_the_step_cancels_its_child(engine, clock):
    run = engine.run(document({"c": child(LISTENER, timeout="1h")}))
    clock.advance(HOUR + 1)
    assert ended(engine, run).error.type == "Timeout"
    assert engine.get(run.steps["c"].child).status == "cancelled"


def test_cancelled_child_fails_its_parent(engine):
    run = engine.run(document({"c": child(LISTENER)}))
    engine.cancel(run.steps["c"].child)
    assert "cancelled" in ended(engine, run).error.message


def test_childs_failure_can_be_handled(run_steps):
    handler = value("{{ data.type }}", needs="c.error")
    assert run_steps({"c": child(inner({"a": call(fail)})), "h": handler}).output == "ValueError"


def test_dry_run_reaches_children(engine, calls):
    lower = inner({"look": calls.step(), "send": calls.step(effect="once", needs="look")})
    run = engine.run(Pipeline.from_dict(document({"c": child(lower)})), dry_run=True)
    assert (run.status, calls) == ("completed", ["look"])


def test_wait_for_runs_gives_outputs_in_the_order_listed(engine):
    run, ids = start_three_and_wait(engine, "all")
    engine.signal(ids[2], "go", 1)
    [wait] = [wait for wait in settled(engine, run).waiting_for if wait.kind == "runs"]
    assert (list(wait.matched), list(wait.remaining)) == (ids[2:], ids[:2])
    engine.signal(ids[0], "go", 5)
    engine.signal(ids[1], "go", 2)
    assert ended(engine, run).output == [2, 5, 10]


def test_wait_for_first_run_passes_over_a_failure_and_cancels_the_rest(engine):
    run, ids = start_three_and_wait(engine, "first")
    engine.signal(ids[0], "go", 0)
    engine.signal(ids[2], "go", 1)
    assert (ended(engine, run).output, engine.get(ids[1]).status) == ([10], "cancelled")


def test_wait_for_runs_fails_once_it_cannot_be_met(engine):
    run, ids = start_three_and_wait(engine, "all")
    engine.signal(ids[1], "go", 0)
    assert ids[1] in ended(engine, run).error.message


def test_wait_for_a_strangers_run_times_out_and_leaves_it_alone(engine, clock):
    other = engine.run(LISTENER)
    run = engine.run(document({"all": flow("wait_for_runs", {"runs": [other.id]})}))
    clock.advance(DAY + 1)
    assert (ended(engine, run).error.type, engine.get(other).status) == ("Timeout", "waiting")


def test_wait_for_no_runs_gives_a_list_and_for_an_unknown_one_fails(run_steps):
    steps = {"all": flow("wait_for_runs", {"runs": "{{ inputs.ids }}"})}
    assert run_steps(steps, {"ids": []}).output == []
    assert "'nobody'" in run_steps(steps, {"ids": ["nobody"]}).error.message


def test_pruning_spares_a_child_that_its_parent_has_yet_to_read(open_engine, clock):
    engine = open_engine()
    steps = {
        "c": child({**DOUBLE, "retention": "1h"}, {"wait": False, "inputs": {"n": 2}}),
        "hold": signal(needs="c", timeout="none"),
        "all": flow("wait_for_runs", {"runs": "{{ steps.c }}"}, needs="hold"),
    }
    run = engine.run(document(steps))
    reaches(engine, run.steps["c"].child, "completed")
    clock.advance(DAY)
    assert (engine.prune().runs, engine.prune("1m").runs) == (0, 0)
    assert engine.signal(run, "go").output == [4]
    clock.advance(DAY)
    assert engine.prune("1m").runs == 2


def test_child_keeps_its_inputs_when_its_parent_is_pruned(engine, clock):
    lower = inner(
        {
            "wait": signal(timeout="none"),
            "n": call(lambda inputs: inputs["rows"]["n"].sum(), needs="wait"),
        }
    )
    settings = {"wait": False, "inputs": {"rows": "{{ data }}"}}
    steps = {
        "t": call(lambda: pl.DataFrame({"n": [1] * 50_000})),
        "c": child(lower, settings, needs="t"),
    }
    id = engine.run(document(steps)).output
    settled(engine, id)
    clock.advance(DAY)
    engine.prune("1m")
    assert engine.signal(id, "go").output == 50_000


def test_item_that_loses_a_race_has_its_child_cancelled(engine):
    each = for_each([0, 1], {"c": child(LISTENER)}, {"wait_for": "first"})
    run = engine.run(document({"each": each, "hold": signal(needs="each")}))
    engine.signal(run.steps["each[0].c"].child, "go", 1)
    assert ended(engine, run.steps["each[1].c"].child).status == "cancelled"


def test_answer_to_a_childs_question_may_be_given_to_its_parent(engine, calls):
    pay = {"pay": calls.step(effect="once"), "check": value("{{ 1 / inputs.n }}", needs="pay")}
    pay["pay"]["args"] = {"data": "{{ inputs.n }}"}
    steps = {"c": child(inner(pay), {"inputs": {"n": "{{ inputs.n }}"}})}
    asking = engine.rerun(engine.run(document(steps), {"n": 0}), inputs={"n": 1})
    assert [wait.kind for wait in asking.waiting_for] == ["runs", "confirmation"]

    assert (engine.resume(asking, repeat=["pay"]).output, calls) == (1, ["pay", "pay"])


def test_child_may_be_a_document_that_a_step_wrote_as_text(run_steps):
    text = "name: made\nsteps:\n  a: {uses: value, with: {value: 7}}\n"
    steps = {"plan": flow("text", {"text": text}), "c": child("{{ data }}", needs="plan")}

    assert run_steps(steps).output == 7
