from datetime import timedelta

import pytest

from tests.support.http_server import Host
from tests.support.serving import ended_runs, outcomes
from tests.support.steps import document, eventually, value

TICK = {"tick": value("{{ run.scheduled_at }}")}
NAPPING = {
    "nap": {"uses": "sleep", "with": {"for": "25s"}},
    "tick": value("{{ run.scheduled_at }}", needs="nap"),
}


def scheduled(steps=TICK, every="10s", **keys):
    return document(steps, triggers={"t": {"every": every, **keys}})


def tick(engine, clock, seconds=10):
    before = len(outcomes(engine))
    clock.advance(seconds)
    eventually(lambda: len(outcomes(engine)) > before)


def test_several_engines_give_one_run_for_each_tick_and_pass_breakpoints(open_engine, clock):
    engine, *_ = (open_engine() for _ in range(3))
    engine.publish(
        scheduled({"tick": value("{{ run.scheduled_at }}", breakpoint=True)}, overlap="allow")
    )
    first = engine.triggers()[0].next[0]

    for _ in range(5):
        tick(engine, clock)

    times = [run.output for run in ended_runs(engine, "test", 5)]
    assert times == [first + timedelta(seconds=10 * n) for n in range(5)]
    assert outcomes(engine) == ["started"] * 5


@pytest.mark.parametrize(
    ("missed", "expected"),
    [
        ("latest", ["missed", "missed", "started"]),
        ("skip", ["missed"] * 3),
        ("all", ["started"] * 3),
    ],
)
def test_ticks_that_came_while_nothing_ran(open_engine, clock, missed, expected):
    open_engine(work=False).publish(scheduled(every="1h", missed=missed))
    clock.advance(3.5 * 3600)

    engine = open_engine()
    engine.work(until_idle=True)

    assert outcomes(engine) == expected
    times = (
        [run.output for run in ended_runs(engine, "test", len(engine.runs()))]
        if engine.runs()
        else []
    )
    assert (times, len(times)) == (sorted(set(times)), expected.count("started"))


def test_long_outage_is_listed_in_few_lines_and_a_missed_tick_can_be_replayed(open_engine, clock):
    open_engine(work=False).publish(scheduled(every="1m"))
    clock.advance(365 * 86400 + 30)

    engine = open_engine()
    [latest] = ended_runs(engine, "test", 1)

    assert 0 < clock.now() - latest.output.timestamp() < 60
    assert outcomes(engine) == ["missed"] * 100 + ["started"]
    summary, single = engine.deliveries(outcome="missed", limit=2)
    assert "nor for any tick before" in summary.reason
    assert engine.wait(engine.replay(single.id).run).output < latest.output - timedelta(days=364)


def test_enabling_does_not_backfill(open_engine, clock):
    shell = open_engine(work=False)
    shell.publish(scheduled(every="1h", missed="all"))
    shell.disable("test")
    clock.advance(5 * 3600)
    shell.enable("test")

    engine = open_engine()
    engine.work(until_idle=True)

    assert engine.runs() == []
    tick(engine, clock, 3600)
    assert outcomes(engine) == ["started"]


def test_tick_of_a_disabled_pipeline_is_listed(engine, clock):
    engine.publish(scheduled())
    engine.disable("test")

    tick(engine, clock)

    assert (outcomes(engine), engine.runs()) == (["disabled"], [])


def test_first_tick_after_publishing_runs_the_new_version_only(engine, clock):
    engine.publish(scheduled({"a": value("old")}))
    due = engine.triggers()[0].next
    engine.publish(scheduled({"a": value("new")}))
    assert engine.triggers()[0].next == due

    tick(engine, clock)

    assert [run.output for run in ended_runs(engine, "test", 1)] == ["new"]


def napping_run(engine, clock, overlap):
    engine.publish(scheduled(NAPPING, overlap=overlap))
    tick(engine, clock)
    eventually(lambda: engine.runs(status="waiting"))
    tick(engine, clock)


@pytest.mark.parametrize(("overlap", "second"), [("skip", "overlap"), ("allow", "started")])
def test_tick_while_the_last_run_is_at_work(engine, clock, overlap, second):
    napping_run(engine, clock, overlap)

    assert outcomes(engine) == ["started", second]


def test_queued_ticks_run_one_after_another_with_their_own_times(engine, clock):
    napping_run(engine, clock, "queue")
    tick(engine, clock)
    assert (outcomes(engine), len(engine.runs())) == (["started", "held", "held"], 1)

    engine.cancel("last")
    eventually(lambda: outcomes(engine) == ["started", "started", "held"])
    second = engine.runs()[0].id
    engine.disable("test")

    eventually(lambda: outcomes(engine) == ["started", "started", "disabled"])
    eventually(lambda: engine.runs(status="waiting"))
    began = clock.now()
    clock.advance(25)
    assert 9 < began - engine.wait(second).output.timestamp() < 20


def child_of(steps):
    return {"child": {"uses": "pipeline", "with": {"pipeline": document(steps, name="child")}}}


ASKING = {"ask": {"uses": "approval", "with": {"message": "Go?"}}}


@pytest.mark.parametrize(
    ("steps", "second"),
    [(ASKING, "started"), (child_of(ASKING), "started"), (child_of(NAPPING), "overlap")],
)
def test_run_that_waits_for_someone_does_not_overlap(engine, clock, steps, second):
    engine.publish(scheduled(steps, overlap="skip"))
    tick(engine, clock)
    eventually(lambda: len(engine.runs(status="waiting")) == 1 + ("child" in steps))

    tick(engine, clock)

    assert outcomes(engine) == ["started", second]


def test_tick_waits_for_a_run_that_holds_new_items_so_that_none_comes_twice(engine, clock):
    with Host([{"id": 1}]) as host:
        new = {"uses": "http.request", "with": {"url": host.url, "as": "table", "only_new": True}}
        ask = {"uses": "approval", "needs": "new", "with": {"message": "Pay?"}}
        engine.publish(scheduled({"new": new, "ask": {**ask, "if": "{{ data | length > 0 }}"}}))
        tick(engine, clock)
        [first] = eventually(lambda: engine.runs(status="waiting"))

        tick(engine, clock)
        assert outcomes(engine) == ["started", "held"]
        engine.approve(first.id)

        assert [len(engine.output(run, "new")) for run in ended_runs(engine, "test", 2)] == [1, 0]


def test_deliveries_go_with_their_pipelines_retention(engine, clock):
    engine.publish(document(TICK, retention="1h", triggers={"t": {"event": "e"}}))
    engine.emit("e")
    assert outcomes(engine) == ["started"]
    clock.advance(3700)

    eventually(lambda: not outcomes(engine))


def test_held_tick_is_not_given_to_another_kind_of_trigger_of_its_name(engine, clock):
    engine.publish(scheduled(NAPPING))
    tick(engine, clock)
    tick(engine, clock)
    assert outcomes(engine) == ["started", "held"]

    engine.publish(document(NAPPING, triggers={"t": {"event": "other"}}))

    eventually(lambda: outcomes(engine) == ["started", "disabled"])
    assert len(engine.runs()) == 1
