"""However its runs are started and carried on, a pipeline handles no new item twice unasked."""

import pytest

from falaj import RefusedError
from tests.support.http_server import Host
from tests.support.steps import document
from tests.workflows.kit import child, ended, signal


@pytest.fixture
def reading(calls):
    def pipeline(**more):
        new = {"uses": "http.request", "with": {"url": host.url, "as": "table", "only_new": True}}
        save = calls.step(needs=["new", *more], if_="{{ steps.new | length > 0 }}")
        waits = {id: {**step, "needs": "new"} for id, step in more.items()}
        return document({"new": new, **waits, "save": save})

    with Host([{"id": 1}, {"id": 2}]) as host:
        yield pipeline


@pytest.fixture
def overtaken(engine, reading, calls):
    """A failed run whose items a later one has handled."""
    calls.broken.add("save")
    failed = engine.run(reading())
    calls.broken.clear()
    assert (failed.status, engine.run(reading()).status) == ("failed", "completed")
    calls.clear()
    return failed


def test_runs_take_turns(open_engine, reading, calls):
    engine = open_engine()
    first, second = engine.run(reading(go=signal())), engine.start(reading())
    assert engine.wait(second).status == "queued"

    engine.signal(first, "go")

    assert (len(engine.output(ended(engine, second), "new")), calls) == (0, ["save"])


def test_rerun_of_a_failed_run_takes_its_turn(open_engine, reading, calls):
    engine = open_engine()
    calls.broken.add("save")
    rerun = engine.rerun(engine.run(reading()), pipeline=reading(go=signal()))

    assert (rerun.status, engine.wait(engine.start(reading())).status) == ("waiting", "queued")


def test_run_at_a_breakpoint_gives_up_its_turn_and_waits_for_another(open_engine, reading, calls):
    engine = open_engine()
    paused = engine.run(reading(), breaks=["save"])
    other = engine.run(reading(go=signal()))
    assert (other.status, engine.resume(paused).status) == ("waiting", "queued")

    engine.signal(other, "go")

    assert (ended(engine, paused).error.type, calls) == ("AlreadyHandled", ["save"])


def test_child_of_a_rerun_shares_the_turn_of_the_old_child(engine, reading):
    pipeline = document({"inner": child(reading(go=signal()))}, name="outer")

    rerun = engine.rerun(engine.run(pipeline))

    assert [wait.kind for wait in rerun.waiting_for if wait.run] == ["signal"]


def test_retry_is_refused_until_it_is_told_to_repeat(engine, overtaken, calls):
    with pytest.raises(RefusedError, match="since taken items that 'new' gave"):
        engine.retry(overtaken)
    assert calls == []

    assert (engine.retry(overtaken, repeat=["new"]).status, calls) == ("completed", ["save"])


def test_rerun_reads_again_what_is_still_new(engine, overtaken, calls):
    rerun = engine.rerun(overtaken)

    assert rerun.steps["new"].ran_because == "another run has since taken items that it gave"
    assert (rerun.status, calls) == ("completed", [])


def test_second_rerun_of_a_failed_run_leaves_what_the_first_has_handled(engine, reading, calls):
    calls.broken.add("save")
    failed = engine.run(reading())
    calls.broken.clear()

    assert [len(engine.output(engine.rerun(failed), "new")) for _ in range(2)] == [2, 0]


def test_rerun_does_not_go_on_once_its_original_has_completed(engine, reading):
    first = engine.run(reading(), breaks=["save"])
    second = engine.rerun(first, breaks=["save"])
    assert engine.resume(first).status == "completed"

    with pytest.raises(RefusedError, match=f"falaj resume {second.id} --repeat 'new'"):
        engine.resume(second)


def test_rerun_of_an_imported_run_takes_nothing_from_where_it_came(
    open_engine, reading, calls, tmp_path
):
    there, here = open_engine(environment="production"), open_engine()
    calls.broken.add("save")
    there.export(there.run(reading()), tmp_path / "failure.falaj")
    calls.broken.clear()

    rerun = here.rerun(here.import_run(tmp_path / "failure.falaj"), pipeline=reading())

    assert (rerun.status, rerun.steps["new"].reused) == ("completed", True)
    assert len(there.output(there.run(reading()), "new")) == 2


def test_run_at_a_breakpoint_is_not_resumed_once_overtaken(engine, reading):
    paused = engine.run(reading(), breaks=["save"])
    assert engine.rerun(paused).status == "completed"

    with pytest.raises(RefusedError, match="twice"):
        engine.resume(paused)


def test_worker_stops_a_run_that_was_overtaken_while_it_was_at_rest(open_engine, reading, calls):
    engine = open_engine()
    waiting = engine.run(reading(go=signal()))
    assert engine.rerun(waiting, pipeline=reading()).status == "completed"
    engine.close()

    run = open_engine().signal(waiting.id, "go")

    assert (run.error.type, calls) == ("AlreadyHandled", ["save"])


def test_rerun_of_a_completed_run_has_its_items_again(engine, reading, calls):
    rerun = engine.rerun(engine.run(reading()), from_step=["save"], breaks=["save"])

    assert (engine.resume(rerun).status, calls) == ("completed", ["save", "save"])
