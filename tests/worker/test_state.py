import pytest

from tests.support.gate import Gate
from tests.support.steps import call, document, eventually, for_each, value


def test_step_sees_what_its_ancestors_saved_and_not_its_siblings(run_steps):
    steps = {
        "root": value(1, save="root"),
        "aside": value(2, save="aside"),
        "middle": value(needs="root"),
        "look": value("{{ state }}", needs="middle"),
    }

    run = run_steps(steps, {"given": 0}, output="{{ steps.look }}")

    assert run.output == {"given": 0, "root": 1}
    assert run.state == {"given": 0, "root": 1, "aside": 2}


def test_later_step_overwrites_its_ancestor_but_not_the_inputs(run_steps):
    run = run_steps({"a": value(1, save="k"), "b": value(2, needs="a", save="k")}, {"k": 0})

    assert (run.state, run.inputs) == ({"k": 2}, {"k": 0})


@pytest.mark.parametrize(
    ("reducer", "given", "first", "second", "expected"),
    [
        ("append", [0], [1, 2], "ab", [0, 1, 2, "ab"]),
        ("sum", 1, 2, 0.5, 3.5),
        ("merge", {"a": 0}, {"b": 1, "c": 1}, {"c": 2}, {"a": 0, "b": 1, "c": 2}),
        ("replace", 0, 1, 2, 2),
    ],
)
def test_reducer_combines_parallel_writes(run_steps, reducer, given, first, second, expected):
    steps = {"a": value(first, save="k"), "b": value(second, save="k")}

    assert run_steps(steps, {"k": given}, reducers={"k": reducer}).state == {"k": expected}


def test_writes_fold_in_document_order_whichever_finishes_first(engine):
    gate = Gate()
    steps = {"slow": call(gate.hold, save="k"), "quick": value("quick", save="k")}
    run = engine.start(document(steps, reducers={"k": "append"}))
    eventually(lambda: engine.get(run).steps["quick"].status == "completed")

    gate.open()

    assert engine.wait(run).state == {"k": ["through", "quick"]}


def test_write_before_a_fork_counts_once_at_the_join(run_steps):
    steps = {
        "top": value(100, save="n"),
        "left": value(10, needs="top", save="n"),
        "right": value(1, needs="top", save="n"),
        "join": value("{{ state.n }}", needs=["left", "right"]),
    }

    assert run_steps(steps, reducers={"n": "sum"}).output == 111


def test_parallel_writers_found_only_at_run_time_are_both_named(run_steps):
    run = run_steps({"one": value({"k": 1}, save="*"), "two": value({"k": 2}, save="*")})

    assert run.status == "failed"
    assert all(name in run.error.message for name in ("'one'", "'two'", "'k'"))


def test_items_save_in_their_order(run_steps):
    steps = {
        "each": for_each([3, 1, 2], {"a": value("{{ item }}", save="seen")}),
        "after": value("{{ state.seen }}", needs="each"),
    }

    assert run_steps(steps, reducers={"seen": "append"}).output == [3, 1, 2]


def test_items_that_save_one_key_without_a_reducer_conflict(run_steps):
    run = run_steps({"each": for_each([1, 2], {"a": value("{{ item }}", save="k")})})

    assert "'each[0].a'" in run.error.message
    assert "'each[1].a'" in run.error.message


def test_value_that_its_reducer_cannot_take_fails_its_step(run_steps):
    run = run_steps({"a": value("text", save="k")}, reducers={"k": "sum"})

    assert (run.error.step, run.state) == ("a", {})
    assert "numbers" in run.error.message


def test_step_cannot_change_what_another_sees(run_steps):
    def meddle(data, state, steps, inputs):
        for seen in (data, state["k"], steps["a"], inputs["given"]):
            seen.append("changed")

    steps = {
        "a": value([1], save="k"),
        "b": call(meddle, needs="a"),
        "c": value("{{ [steps.a, state.k, inputs.given] }}", needs="b"),
    }

    assert run_steps(steps, {"given": [0]}).output == [[1], [1], [0]]


def test_output_that_misses_its_schema_fails_and_says_where(run_steps):
    schema = {"properties": {"age": {"type": "integer"}}}
    steps = {
        "good": value({"age": 3}, schema=schema),
        "bad": value({"age": "old"}, schema=schema, needs="good", save="k"),
    }

    run = run_steps(steps)

    assert (run.error.step, run.state) == ("bad", {})
    assert "age" in run.error.message
    assert "integer" in run.error.message


def test_block_is_held_to_its_schema(run_steps):
    run = run_steps({"each": for_each([1, 2], {"a": value()}, schema={"maxItems": 1})})

    assert (run.status, run.error.step) == ("failed", "each")
