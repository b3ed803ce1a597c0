import gc
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from falaj import Engine
from falaj.engine import replays, watching
from falaj.engine.replays import Replays
from falaj.machine import synopsis
from falaj.worker.loading import Loader
from falaj.worker.stay import COSTLY_NODES
from tests.support.steps import PATIENCE, call, document, eventually, fail, for_each, value


def spend(ctx):
    ctx.add_cost(usd=Decimal("0.25"))


def test_activity_falls_into_periods_with_its_cost(database, tmp_path, clock):
    since, hour = datetime.fromtimestamp(clock.now() - 1, UTC), timedelta(hours=1)
    with Engine(database, home=tmp_path, clock=clock) as engine:
        for seconds in (0, 2400, 2400, 7200):
            clock.advance(seconds)
            engine.run(document({"a": call(spend)}))

        found = engine.activity(since=since, period=3600)
        later = engine.activity(since=since + 2 * hour)

    assert [(one.at - since, one.runs, one.usd) for one in found] == [
        (0 * hour, 2, Decimal("0.5")),
        (1 * hour, 1, Decimal("0.25")),
        (3 * hour, 1, Decimal("0.25")),
    ]
    assert [one.runs for one in later] == [1]


def test_watched_run_is_replayed_once_and_then_only_caught_up(engine, monkeypatch):
    monkeypatch.setattr(synopsis, "FEWEST_STEPS", 3)
    steps = {"each": for_each([1, 2, 3], {"a": value(1)}), "z": value(2, needs="each")}
    run = engine.run(document(steps), breaks=["z"])
    assert engine.run_steps(run, status="pending").total == 1
    engine.resume(run)
    monkeypatch.delattr(Loader, "load")

    assert engine.run_steps(run, status="pending").total == 0
    assert engine.run_steps(run, within="each").total == 3
    assert engine.output(run, "z") == 2


def test_result_that_is_kept_stays_as_it_was_and_one_that_is_dropped_costs_no_replay(
    engine, monkeypatch
):
    items = for_each(list(range(COSTLY_NODES)), {"a": value(1)})
    steps = {"each": items, "y": value(2, needs="each"), "z": value(3, needs="y")}
    id = engine.run(document(steps), breaks=["y", "z"]).id
    kept = engine.get(id)
    assert kept.inputs == {}

    assert engine.resume(id).steps["y"].status == "completed"
    assert kept.steps["y"].status == "pending"

    gc.collect()
    monkeypatch.delattr(replays, "replayed")
    engine.resume(id)
    assert engine.output(id, "z") == 3


def test_overview_names_a_step_only_while_it_streams(engine):
    may_end = threading.Event()

    def write():
        yield "first"
        may_end.wait(PATIENCE)

    run = engine.start(document({"quiet": value(1), "write": call(write)}))
    assert eventually(lambda: engine.overview(run).streaming) == ["write"]
    may_end.set()

    assert engine.overview(engine.wait(run)).streaming == []


@pytest.mark.parametrize("ending", ["approve", "reject", "cancel", None])
def test_large_run_at_rest_is_shown_as_a_replay_would_without_one(engine, monkeypatch, ending):
    monkeypatch.setattr(synopsis, "FEWEST_STEPS", 3)
    asked = {"message": "Go on?", "form": {"type": "object"}}
    steps = {
        "table": {"uses": "table.query", "with": {"sql": "select * from range(4)"}},
        "each": for_each([1, 2, 3], {"a": call(spend)}),
        "child": {"uses": "pipeline", "with": {"pipeline": document({"a": value(1)})}},
        "ask": {"uses": "approval", "needs": ["table", "each", "child"], "with": asked},
        "fail": call(fail, needs="ask.rejected"),
    }
    run = engine.run(document(steps))
    if ending:
        getattr(engine, ending)(run)

    with monkeypatch.context() as patch:
        patch.setattr(watching, "from_entry", lambda entry: None)
        replayed = engine.overview(run)
    monkeypatch.delattr(Replays, "current")

    assert engine.overview(run) == replayed
    assert (replayed.steps["table"].rows, replayed.cost.usd) == (4, Decimal("0.75"))
    assert len(replayed.waiting_for) == (ending is None)


def test_synopsis_no_longer_counts_once_the_run_has_moved_on(engine, monkeypatch, tmp_path):
    monkeypatch.setattr(synopsis, "FEWEST_STEPS", 1)
    run = engine.run(document({"a": value(1), "z": value(2, needs="a")}), breaks=["z"])
    monkeypatch.setattr(synopsis, "FEWEST_STEPS", 9)
    engine.export(run, tmp_path / "run.falaj")

    with Engine(home=tmp_path / "elsewhere") as other:
        assert other.overview(other.import_run(tmp_path / "run.falaj")).status == "paused"
    assert engine.overview(engine.resume(run)).steps["z"].status == "completed"
