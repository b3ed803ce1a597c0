import pytest

from falaj import InputError, RefusedError
from tests.support.steps import call, document, fail, for_each, python, value


@pytest.fixture
def time_out(engine, clock, gate):
    def time_out(steps):
        run = engine.start(document(steps))
        gate.wait_for_entry()
        clock.advance(61)
        return engine.wait(run)

    return time_out


@pytest.fixture
def doubtful(time_out, gate):
    send = call(
        gate.hold, effect="once", timeout="1m", retry=5, schema={"type": "string"}, save="k"
    )
    return time_out({"send": send, "after": value("{{ data }}", needs="send")})


def test_timed_out_attempt_is_not_retried_and_the_run_says_how_to_settle_it(doubtful, gate):
    assert (doubtful.status, doubtful.steps["send"].outcome_unknown) == ("failed", True)
    assert gate.calls == 1
    assert f"falaj retry {doubtful.id} --repeat" in doubtful.error.message


def test_plain_retry_is_refused(engine, doubtful, gate):
    with pytest.raises(RefusedError, match="--repeat"):
        engine.retry(doubtful)

    assert (engine.get(doubtful).status, gate.calls) == ("failed", 1)


def test_repeat_does_it_again(engine, doubtful, gate):
    gate.open()

    assert (engine.retry(doubtful, repeat=["send"]).output, gate.calls) == ("through", 2)


def test_set_gives_its_output_without_calling_it(engine, doubtful, gate):
    run = engine.retry(doubtful, set={"send": "by hand"})

    assert (run.output, run.state, gate.calls) == ("by hand", {"k": "by hand"}, 1)
    assert not run.steps["send"].outcome_unknown


def test_output_that_is_set_must_meet_the_schema(engine, doubtful):
    with pytest.raises(InputError, match="string"):
        engine.retry(doubtful, set={"send": 5})


def test_unknown_outcome_cannot_be_continued_past_or_handled(time_out, gate):
    send = call(gate.hold, effect="once", timeout="1m", on_error="continue")

    run = time_out({"send": send, "handler": value(needs="send.error")})

    assert (run.status, run.steps["handler"].attempts) == ("failed", 0)


def test_block_neither_collects_nor_retries_an_unknown_outcome(engine, time_out, gate):
    inner = {"send": call(gate.hold, effect="once", timeout="1m")}

    run = time_out({"each": for_each([1], inner, {"on_item_error": "collect"}, retry=3)})

    assert (run.status, gate.calls) == ("failed", 1)
    settled = engine.retry(run, set={"each[0].send": "ok"})
    assert settled.output == [{"output": "ok", "error": None}]


def test_death_of_its_process_leaves_the_outcome_unknown(run_steps):
    run = run_steps({"send": python("import os\ndef run(): os._exit(3)", effect="once", retry=3)})

    assert (run.steps["send"].outcome_unknown, run.steps["send"].attempts) == (True, 1)


def test_error_that_the_step_raised_is_a_known_outcome(run_steps):
    step = run_steps({"send": call(fail, effect="once", retry=2)}).steps["send"]

    assert (step.outcome_unknown, step.attempts) == (False, 2)
