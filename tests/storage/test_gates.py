"""Places under `concurrency` limits."""

from falaj import Engine


def pipeline(name, other):
    return {
        "name": name,
        "concurrency": 1,
        "inputs": {"is_parent": {"type": "boolean", "default": False}},
        "steps": {
            "go": {"uses": "signal", "if": "{{ inputs.is_parent }}", "with": {"name": "go"}},
            "child": {"uses": "pipeline", "needs": "go", "with": {"pipeline": other}},
        },
    }


def test_parents_that_hold_the_places_of_each_others_children_both_end(database, tmp_path):
    with Engine(database, home=tmp_path) as engine:
        engine.publish(pipeline("one", "other"))
        engine.publish(pipeline("other", "one"))
        parents = [engine.run(name, {"is_parent": True}) for name in ("one", "other")]

        for parent in parents:
            engine.signal(parent, "go", wait=False)

        assert [engine.wait(parent, timeout=30).status for parent in parents] == ["completed"] * 2


def test_run_behind_one_that_needs_someone_says_so_rather_than_waiting(engine):
    ask = {"name": "ask", "concurrency": 1, "steps": {"ask": {"uses": "approval"}}}
    first, second = engine.run(ask), engine.run(ask)

    assert (second.status, second.waiting_for[0].remaining) == ("queued", (first.id,))
    engine.approve(first)
    assert engine.wait(second).waiting_for[0].kind == "approval"
