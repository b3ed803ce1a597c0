"""Triggers as a document has them: their checks and their first steps."""

import pytest

from falaj import DefinitionError, Pipeline, RefusedError
from falaj.testing import Harness
from tests.support.steps import document, statuses, value

FAULTS = [
    ({}, "needs exactly one of: manual, cron"),
    ({"cron": "* * * * *", "every": "1m"}, "needs exactly one of: cron, every."),
    ({"cron": "61 * * * *"}, "bad minute"),
    ({"cron": "0 7 * *"}, "five fields"),
    ({"cron": "0 0 31 2 *"}, "wrong 'cron'"),
    ({"cron": "0 7 * * *", "timezone": "Asia/Muskat"}, "Did you mean 'Asia/Muscat'"),
    ({"cron": "1," * 300 + "1 * * * *"}, "at most 500"),
    ({"every": "1ms"}, "more often"),
    ({"every": "1m", "timezone": "UTC"}, "goes only with cron"),
    ({"webhook": "github"}, "needs 'secret'"),
    ({"webhook": "gitlab", "secret": "s"}, "must be github, standard or a mapping"),
    ({"webhook": "github", "secret": "{{ secrets.s }}"}, "no template"),
    ({"stream": "orders"}, "needs 'connection'"),
    ({"endpoint": "a/b"}, "has an endpoint that is not"),
    ({"event": "e", "start": "frist"}, "Did you mean 'first'"),
    ({"event": "e", "start": "second"}, "needs other steps"),
    ({"event": "e", "if": "yes please"}, "Trigger 't'"),
    ({"event": "e", "key": "{{ inputs.n }}"}, "sees only: event, run, vars"),
    ({"event": "e", "inputs": {"m": 1}}, "input 'm', which is not declared"),
    ({"event": "e", "inputs": {"n": "{{ evnt.n }}"}}, "Did you mean 'event'"),
]


@pytest.mark.parametrize(("trigger", "said"), FAULTS)
def test_faulty_trigger_is_refused_with_its_cause(trigger, said):
    steps = {"first": value(1), "second": value(2, needs="first")}

    with pytest.raises(DefinitionError) as refused:
        Pipeline.from_dict(document(steps, inputs={"n": {"default": 1}}, triggers={"t": trigger}))

    assert said in str(refused.value)


def test_trigger_must_give_the_required_inputs():
    with pytest.raises(DefinitionError, match="does not give the required input 'n'"):
        Pipeline.from_dict(
            document({"a": value()}, inputs={"n": {}}, triggers={"t": {"every": 60}})
        )


def two_ways_in(**more):
    steps = {
        "from_mail": value("mail {{ event.n }}"),
        "from_form": value("form"),
        "rates": value(3),
        "both": value("{{ data }}", needs=["from_mail", "from_form", "rates"]),
    }
    triggers = {
        "mail": {"event": "mail", "start": "from_mail", "if": "{{ event.n > 0 }}"},
        "form": {"endpoint": "form", "start": "from_form"},
    }
    return document(steps, triggers=triggers | more)


def test_each_trigger_runs_its_own_first_step_and_a_join_takes_whichever_ran(engine):
    mail = engine.run(two_ways_in(), trigger="mail", event={"n": 1})

    assert (mail.trigger, mail.output) == ("mail", {"from_mail": "mail 1", "rates": 3})
    assert mail.steps["from_form"].reason == "it is another trigger's first step"
    assert engine.run(two_ways_in(), trigger="form").output == {"from_form": "form", "rates": 3}


def test_run_by_hand_takes_the_manual_trigger_or_else_the_unclaimed_first_steps(engine):
    plain = statuses(engine.run(two_ways_in()))
    manual = engine.run(two_ways_in(hand={"manual": True, "start": "from_form"}))

    assert [step for step, status in plain.items() if status == "completed"] == ["rates"]
    assert manual.output == {"from_form": "form", "rates": 3}
    with pytest.raises(RefusedError, match="Choose one with --trigger: t"):
        engine.run(document({"a": value()}, triggers={"t": {"event": "e", "start": "a"}}))


def test_step_that_needs_all_of_two_triggers_first_steps_can_never_run():
    written = two_ways_in()
    written["steps"]["both"]["join"] = "all"

    with pytest.raises(DefinitionError, match="can never run"):
        Pipeline.from_dict(written)


def test_rerun_and_an_archive_keep_the_trigger_and_its_event(engine, tmp_path):
    run = engine.run(two_ways_in(), trigger="mail", event={"n": 7})
    engine.export(run, tmp_path / "run.falaj")
    engine.prune(0)

    again = engine.rerun(engine.import_run(tmp_path / "run.falaj"), from_step=["from_mail"])

    assert (again.trigger, again.output["from_mail"]) == ("mail", "mail 7")


def test_harness_fires_a_trigger_with_headers_and_past_breakpoints():
    steps = {"a": value("{{ inputs.n }} {{ run.headers['X-Kind'] }}", breakpoint=True)}
    hook = {
        "webhook": "github",
        "secret": "s",
        "if": "{{ event.n }}",
        "inputs": {"n": "{{ event.n }}"},
    }

    with Harness(document(steps, triggers={"hook": hook})) as harness:
        assert harness.fire("hook", {"n": 2}, headers={"X-Kind": "push"}).output == "2 push"
        assert harness.fire("hook", {"n": 0}) is None


def test_two_triggers_share_an_endpoint_only_in_different_environments():
    def check(*environments):
        triggers = {
            f"t{n}": {"endpoint": "quote", "environments": one}
            for n, one in enumerate(environments)
        }
        return Pipeline.from_dict(document({"one": value(1)}, triggers=triggers)).check()

    assert len(check("development", "production").graph.triggers) == 2
    for clashing in (("production", None), (None, "production"), (None, None)):
        with pytest.raises(DefinitionError, match="same endpoint"):
            check(*clashing)
