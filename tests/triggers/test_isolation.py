"""No trigger or event, however bad, stops the others."""

import threading

import pytest

from falaj.contract.errors import InputError, StorageError
from falaj.launch.triggered import inputs_and_key
from falaj.storage import store
from falaj.triggers import dispatcher, firing
from tests.support.serving import ended_runs, outcomes
from tests.support.steps import document, eventually, value

SENDER = document({"send": {"uses": "emit", "with": {"event": "go", "payload": 7}}}, name="sender")


def pipeline(name, **trigger):
    return document({"seen": value("{{ event }}")}, name=name, triggers={"t": trigger})


def break_drafting(monkeypatch, error):
    def broken(id, version, *rest):
        if version.graph.name == "bad":
            raise error
        return inputs_and_key(id, version, *rest)

    monkeypatch.setattr(firing, "inputs_and_key", broken)


def test_fault_in_one_listener_is_listed_and_replayed_and_the_other_runs(engine, monkeypatch):
    engine.publish(pipeline("bad", event="go"))
    engine.publish(pipeline("good", event="go"))
    with monkeypatch.context() as patch:
        break_drafting(patch, KeyError("unforeseen"))
        engine.run(SENDER)
        assert ended_runs(engine, "good", 1)[0].output == 7

    [listed] = engine.deliveries(pipeline="bad")
    assert listed.outcome == "fault"
    assert engine.wait(engine.replay(listed.id).run).output == 7


def test_run_that_the_database_refuses_stops_no_other_tick(engine, clock, monkeypatch):
    create = store._create

    async def refusing(connection, new):
        if new.row.pipeline == "bad":
            await connection.rows("SELECT no_such_column FROM falaj_runs")
        return await create(connection, new)

    monkeypatch.setattr(store, "_create", refusing)
    for name in ("bad", "good"):
        engine.publish(pipeline(name, every="10s"))

    clock.advance(10)

    assert len(ended_runs(engine, "good", 1)) == 1
    assert eventually(lambda: outcomes(engine, pipeline="bad")) == ["fault"]


def test_ticks_that_wait_for_storage_let_later_ones_by_and_are_not_lost(engine, clock, monkeypatch):
    monkeypatch.setattr(dispatcher, "AT_ONCE", 1)
    engine.publish(pipeline("bad", every="1000s"))
    engine.publish(pipeline("good", every="1001s"))

    def has_run(name):
        clock.advance(0.5)
        return engine.runs(pipeline=name)

    with monkeypatch.context() as patch:
        break_drafting(patch, StorageError("The bucket does not answer."))
        clock.advance(1001)
        eventually(lambda: has_run("good"))
        assert outcomes(engine, pipeline="bad") == []

    assert len(eventually(lambda: has_run("bad"))) == 1


def test_slow_trigger_leaves_the_loop_and_takes_two_ticks_at_a_look(engine, clock, monkeypatch):
    threads = []

    def watched(*arguments):
        threads.append(threading.current_thread())
        return inputs_and_key(*arguments)

    monkeypatch.setattr(firing, "inputs_and_key", watched)
    monkeypatch.setattr(firing, "SLOW_SECONDS", -1)
    engine.publish(pipeline("slow", every="15s", overlap="allow"))
    clock.advance(15)
    ended_runs(engine, "slow", 1)

    clock.advance(45)

    ended_runs(engine, "slow", 3)
    assert outcomes(engine) == ["started", "missed", "started", "started"]
    assert threads[0] not in threads[1:]


def test_longest_key_and_name_fit_the_database_and_a_longer_key_is_refused(engine):
    def wide(count):
        return "".join(chr(0x20000 + n * 7919 % 40000) for n in range(count))

    engine.publish(pipeline(wide(200), event="go", key="{{ event }}"))

    assert engine.emit("go", wide(375))[0].outcome == "started"
    assert "1,500 bytes" in engine.emit("go", wide(500))[0].reason
    with pytest.raises(InputError, match="1,500 bytes"):
        engine.start(wide(200), key=wide(500))


def test_no_tick_waits_for_a_slow_schedule(engine, clock, monkeypatch):
    released, calls = threading.Event(), []

    def stalling(id, version, *rest):
        if version.graph.name == "slow":
            calls.append(id)
            assert len(calls) == 1 or released.wait(60)
        return inputs_and_key(id, version, *rest)

    monkeypatch.setattr(firing, "inputs_and_key", stalling)
    monkeypatch.setattr(firing, "SLOW_SECONDS", -1)
    engine.publish(pipeline("slow", every="10s"))
    clock.advance(10)
    ended_runs(engine, "slow", 1)
    monkeypatch.setattr(firing, "SLOW_SECONDS", 60)
    engine.publish(pipeline("quick", every="11s"))

    clock.advance(11)

    assert len(ended_runs(engine, "quick", 1)) == len(engine.runs(pipeline="slow")) == 1
    released.set()
    assert len(ended_runs(engine, "slow", 2)) == 2
