"""Stopping before a step, looking at it, and going on."""

import pytest

from falaj import FalajError, NotFoundError, RefusedError
from tests.support.project import give, waits
from tests.support.steps import call, for_each, statuses

CHAIN = {
    "a": give(1, save="n"),
    "b": give("{{ data + 1 }}", needs="a"),
    "c": give("{{ data + 1 }}", needs="b"),
}
BLOCK = {"each": for_each([1, 2], {"x": give("{{ item }}"), "y": give("{{ -data }}", needs="x")})}


def test_paused_run_survives_a_restart_and_repeats_nothing(open_engine, project):
    with open_engine() as engine:
        paused = engine.run(project.save(CHAIN), breaks=["b", "c"])
    assert (paused.status, waits(paused)) == ("paused", [("b", "breakpoint")])
    assert project.calls() == ["a"]

    engine = open_engine()
    assert waits(engine.get(paused)) == [("b", "breakpoint")]
    assert waits(engine.resume(paused)) == [("c", "breakpoint")]
    assert (engine.resume(paused).output, project.calls()) == (3, ["b", "c"])


def test_breakpoint_in_the_document_stops_reruns_too(engine, project):
    paused = engine.run(project.save(CHAIN | {"b": CHAIN["b"] | {"breakpoint": True}}))

    assert waits(paused) == waits(engine.rerun(engine.resume(paused))) == [("b", "breakpoint")]


def test_breakpoint_is_passed_once_for_all_attempts(engine, project):
    steps = {"a": call("tasks:fail_until_allowed", {"value": 1}, retry={"attempts": 2, "delay": 0})}
    run = engine.resume(engine.run(project.save(steps), breaks=["a"]))

    assert (run.status, project.calls()) == ("failed", ["a", "a"])


def test_breakpoint_on_a_skipped_step_does_not_stop(engine, project):
    file = project.save({"a": give(1, if_=False), "b": give(2)})
    assert engine.run(file, breaks=["a"]).status == "completed"


def test_breakpoint_in_a_block_stops_each_item_once(engine, project):
    run, stops = engine.run(project.save(BLOCK), breaks=["each.y"]), []
    while run.status == "paused":
        stops += [step for step, _ in waits(run)]
        assert not {*stops[-1:]} & {*project.calls()}
        run = engine.resume(run)

    assert (sorted(stops), run.output) == (["each[0].y", "each[1].y"], [-1, -2])


def test_breakpoint_can_name_one_item(engine, project):
    paused = engine.run(project.save(BLOCK), breaks=["each[1].y"])

    assert waits(paused) == [("each[1].y", "breakpoint")]
    assert engine.resume(paused).output == [-1, -2]


def test_unknown_breakpoint_makes_no_run(engine, project):
    with pytest.raises(FalajError, match="Did you mean 'each'"):
        engine.run(project.save(BLOCK), breaks=["eech"])
    assert engine.runs() == []


@pytest.mark.parametrize(
    ("steps", "start", "count"),
    [(CHAIN, "a", 3), (BLOCK, "each", 4), ({id: give(1) for id in "abc"}, "a", 3)],
)
def test_stepping_calls_one_step_at_a_time(engine, project, steps, start, count):
    run, rounds = engine.run(project.save(steps), breaks=[start]), []
    rounds += [[call] for call in project.calls()]
    for _ in range(count + 2):
        if run.status == "paused":
            run = engine.resume(run, step=True)
            rounds.append(project.calls())

    assert run.status == "completed"
    assert [len(calls) for calls in rounds if calls] == [1] * count


def test_ended_run_cannot_be_stepped(engine, project):
    with pytest.raises(RefusedError, match="rerun"):
        engine.resume(engine.run(project.save(CHAIN)), step=True)


def test_step_at_a_breakpoint_shows_what_it_will_get(engine, project):
    paused = engine.run(project.save(CHAIN), {"k": 5}, breaks=["b"])
    detail = engine.step(paused, "b")

    assert statuses(paused)["a"] == "completed"
    assert (detail.inputs.get(), detail.data.get()) == ({"k": 5}, 1)
    assert detail.state.get() == {"k": 5, "n": 1}
    assert detail.settings.get()["args"] == {"value": 2}
    assert (detail.history, detail.schema) == ([], None)
    with pytest.raises(NotFoundError):
        engine.step(paused, "missing")


def test_step_shows_its_attempts_logs_and_the_variables_of_its_time(engine, project):
    code = """
        def f(ctx, n):
            ctx.log("try %s", ctx.attempt)
            return 2**70 // (ctx.attempt - n)
    """
    project.write({"work.py": code})
    engine.set_variable("n", 1)
    retry = {"attempts": 2, "delay": 0}
    run = engine.run(project.save({"a": call("work:f", {"n": "{{ vars.n }}"}, retry=retry)}))
    engine.set_variable("n", 9)
    shown = engine.step(run, "a").to_json()

    assert [attempt["outcome"] for attempt in shown["history"]] == ["failed", "completed"]
    assert [line["text"] for line in shown["logs"]] == ["try 1", "try 2"]
    assert (shown["output"], shown["schema"]["type"]) == (2**70, "integer")
    assert shown["settings"]["args"] == {"n": 1}
