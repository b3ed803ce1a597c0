from falaj import Pipeline
from tests.workflows.kit import HOUR, reaches, settled


def start():
    return {"n": 1}


def double(state):
    return {"n": state["n"] * 2}


def left(state):
    return {"left": state["n"] + 1}


def right(state):
    return {"right": state["n"] + 2}


def add(state):
    return {"sum": state["left"] + state["right"]}


def test_chain_and_parallel_share_the_state(engine):
    run = engine.run(Pipeline("p").chain(start, double, double).parallel(left, right).then(add))
    assert run.state == {"n": 4, "left": 5, "right": 6, "sum": 11}


def test_for_each_takes_a_function_or_a_pipeline_and_its_settings(engine):
    body = Pipeline("body").step("sum", lambda item: sum(item))
    built = (
        Pipeline("p")
        .for_each([1, 2, 3], lambda item: item**2)
        .for_each("{{ data }}", body, batch=2)
    )
    assert engine.run(built).output == [5, 9]


def test_repeat_feeds_each_round_the_last_output(engine):
    built = (
        Pipeline("p")
        .then(start)
        .repeat(lambda data: {"n": data["n"] * 3}, "{{ output.n > 20 }}", max=5)
    )
    assert engine.run(built).output == {"n": 27}


def test_repeat_of_a_function_of_the_state_moves_the_state(engine):
    built = Pipeline("p").then(start).repeat(double, "{{ output.n >= 8 }}", max=5)
    assert engine.run(built).state == {"n": 8}


def test_waits_follow_one_another(engine, clock):
    built = (
        Pipeline("p").sleep("1h").signal("paid", timeout="2d").approval("Ship?", approvers="ops")
    )
    run = reaches(engine, engine.start(built.then(lambda data: {"got": data})), "waiting")
    clock.advance(HOUR + 1)
    assert settled(engine, run).waiting_for[0].kind == "signal"
    assert engine.signal(run, "paid", 5).waiting_for[0].message == "Ship?"
    assert engine.approve(run, by="ops").state == {"got": 5}


def test_child_may_be_a_builder_with_closures(engine):
    lower = Pipeline("lower").then(lambda inputs: {"n": inputs["n"] + 1})
    built = Pipeline("p").then(start).child(lower, {"n": "{{ state.n }}"}, save="*").then(double)
    assert engine.run(built).state == {"n": 4}
