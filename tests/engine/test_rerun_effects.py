"""Reruns and dry runs never cause an effect unasked."""

import pytest

from falaj import Pipeline, RefusedError
from tests.support.gate import Gate
from tests.support.project import fail_until_allowed, give, waits
from tests.support.steps import for_each, value

SEND = {"text": give("{{ inputs.text }}"), "send": give("{{ data }}", needs="text", effect="once")}
SEND_EACH = {"each": for_each("{{ inputs.to }}", {"send": give("{{ item }}", effect="once")})}


@pytest.fixture
def sent(engine, project):
    run = engine.run(project.save(SEND), {"text": "hi"})
    project.calls()
    return run


def test_unchanged_effect_is_reused(engine, project, sent):
    assert (engine.rerun(engine.rerun(sent)).output, project.calls()) == ("hi", [])


def test_certain_repeat_is_refused_before_a_run_is_made(engine, project, sent):
    with pytest.raises(RefusedError, match="--repeat 'send'"):
        engine.rerun(sent, from_step=["text"])
    project.edit("tasks.py", "return value", "return [value]")
    with pytest.raises(RefusedError, match="its code changed"):
        engine.rerun(sent)

    assert (len(engine.runs()), project.calls()) == (1, [])


def test_repeat_that_shows_later_pauses_until_it_is_answered(engine, project, sent):
    paused = engine.rerun(sent, inputs={"text": "bye"})
    assert (paused.status, waits(paused)) == ("paused", [("send", "confirmation")])
    with pytest.raises(RefusedError, match="--repeat"):
        engine.resume(paused)
    assert project.calls() == ["text"]

    assert (engine.resume(paused, repeat=["send"]).output, project.calls()) == ("bye", ["send"])


def test_rerun_of_a_paused_rerun_asks_again(engine, project, sent):
    again = engine.rerun(engine.rerun(sent, inputs={"text": "bye"}))

    assert (waits(again), project.calls()) == ([("send", "confirmation")], ["text"])


def test_permission_to_repeat_is_not_inherited(engine, project, sent):
    engine.rerun(engine.rerun(sent, repeat=["send"]))
    assert project.calls() == ["send"]


def test_output_given_for_an_effect_stands_in_later_reruns(engine, project, sent):
    given = engine.resume(engine.rerun(sent, inputs={"text": "bye"}), set={"send": "by hand"})

    assert (engine.rerun(given).output, project.calls()) == ("by hand", ["text"])


def test_effect_that_a_rerun_skipped_is_still_remembered(engine, project, sent):
    project.save({"text": SEND["text"]})
    without = engine.rerun(sent)
    project.save(SEND)

    assert (engine.rerun(without).output, project.calls()) == ("hi", [])


def test_effect_done_by_a_rerun_is_not_done_again_by_a_second_rerun(engine, project):
    paused = engine.run(project.save(SEND), {"text": "hi"}, breaks=["send"])
    engine.rerun(paused)
    engine.rerun(paused)

    assert project.calls().count("send") == 1


def test_effect_done_by_a_rerun_is_not_done_again_by_retrying_the_first_run(engine, project):
    steps = {"a": fail_until_allowed(1), "send": give(1, needs="a", effect="once")}
    failed = engine.run(project.save(steps))
    project.allow()
    engine.rerun(failed)
    retried = engine.retry(failed)

    assert (retried.status, retried.steps["send"].status) == ("paused", "pending")
    assert project.calls().count("send") == 1


def test_only_new_items_are_sent(engine, project):
    first = engine.run(project.save(SEND_EACH), {"to": ["a", "b"]})
    project.calls()

    assert engine.rerun(first, inputs={"to": ["c", "b", "a"]}).output == ["c", "b", "a"]
    assert project.calls() == ["each[0].send"]


def test_item_that_left_and_came_back_is_not_sent_again(engine, project):
    first = engine.run(project.save(SEND_EACH), {"to": ["a", "b"]})
    project.calls()
    back = engine.rerun(engine.rerun(first, inputs={"to": ["a"]}), inputs={"to": ["b", "a"]})

    assert (back.output, project.calls()) == (["b", "a"], [])


def test_output_before_an_effect_cannot_be_replaced_in_the_same_run(engine, project):
    file = project.save(SEND | {"last": value(1, needs="send")})
    paused = engine.run(file, {"text": "hi"}, breaks=["last"])
    with pytest.raises(RefusedError, match="effect: once"):
        engine.resume(paused, set={"text": "bye"})

    assert project.calls() == ["send", "text"]


def test_dry_run_says_what_an_effect_would_have_done(engine, project):
    write = {"uses": "file.write", "needs": "rows", "with": {"path": "out.csv"}}
    file = project.save(SEND | {"rows": value([{"n": 1}]), "write": write})
    dry = engine.run(file, {"text": "hi"}, dry_run=True)

    assert (dry.status, project.calls()) == ("completed", ["text"])
    assert {path for path, step in dry.steps.items() if step.dry_run} == {"send", "write"}
    assert "'hi'" in repr(engine.output(dry, "send"))
    assert not (project.folder / "out.csv").exists()


def test_rerun_of_a_dry_run_does_the_effect_and_reuses_the_rest(engine, project):
    dry = engine.run(project.save(SEND), {"text": "hi"}, dry_run=True)
    real = engine.rerun(dry)

    assert (real.output, project.calls()) == ("hi", ["send", "text"])
    assert not real.steps["send"].dry_run


def test_dry_rerun_does_not_make_the_effect_forgotten(engine, project, sent):
    dry = engine.rerun(sent, inputs={"text": "bye"}, dry_run=True)

    assert dry.steps["send"].dry_run
    assert waits(engine.rerun(dry)) == [("send", "confirmation")]
    assert project.calls() == ["text"]


def test_dry_run_stays_dry_when_it_is_resumed(engine, project):
    paused = engine.run(project.save(SEND), {"text": "hi"}, dry_run=True, breaks=["send"])

    assert (engine.resume(paused).status, project.calls()) == ("completed", ["text"])


def test_effect_with_an_unknown_outcome_is_not_repeated(engine, project, clock):
    gate = Gate()
    begun = engine.start(Pipeline("send").step("send", gate.hold, effect="once", timeout="1h"))
    gate.wait_for_entry()
    clock.advance(3601)
    with pytest.raises(RefusedError, match="outcome is unknown"):
        engine.rerun(engine.wait(begun))

    assert (engine.rerun(begun, set={"send": 1}).output, gate.calls) == (1, 1)


def test_effect_whose_output_is_missing_is_asked_about(engine, project):
    first = engine.run(project.save({"send": give("{{ 'x' * 90000 }}", effect="once")}))
    project.blobs(first)[0].unlink()

    assert (waits(engine.rerun(first)), project.calls()) == ([("send", "confirmation")], ["send"])


def test_effect_inside_a_block_that_was_given_its_output_is_remembered(engine, project):
    first = engine.run(project.save(SEND_EACH), {"to": ["a", "b"]})
    project.calls()

    assert engine.rerun(engine.rerun(first, set={"each": []})).output == ["a", "b"]
    assert project.calls() == []


def test_block_with_an_effect_cannot_be_given_an_output_and_forget_it(engine, project):
    file = project.save(SEND_EACH | {"last": value(1, needs="each")})
    paused = engine.run(file, {"to": ["a"]}, breaks=["last"])
    with pytest.raises(RefusedError, match="effect: once"):
        engine.resume(paused, set={"each": []})


def test_changed_batch_size_does_not_send_items_again(engine, project):
    def save(batch):
        inside = {"send": give("{{ item }}", effect="once")}
        return project.save({"each": for_each(["a", "b"], inside, {"batch": batch})})

    first = engine.run(save(2))
    project.calls()

    assert (engine.rerun(first, pipeline=save(1)).status, project.calls()) == ("paused", [])
