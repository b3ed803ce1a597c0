"""The stream trigger, on a real Redis."""

import asyncio
import os
import threading
from contextlib import suppress

import pytest
from redis import Redis

from falaj import RefusedError
from falaj.triggers import streams
from tests.support.programs import free_port, program, running
from tests.support.serving import ended_runs, outcomes
from tests.support.steps import document, eventually, value

GROUP = "falaj/default/development/test/orders"
PASSWORD = "a-redis-password"


@pytest.fixture(scope="module")
def port():
    port = free_port()
    command = [program("redis-server", "Redis"), "--bind", "127.0.0.1", "--port", port]
    with running([*command, "--save", "", "--requirepass", PASSWORD], port):
        yield port


@pytest.fixture
def stream(port, open_engine):
    """It has one entry from before the trigger was published."""
    name, shell = os.urandom(4).hex(), open_engine(work=False)
    trigger = {"stream": name, "connection": "queue", "if": "{{ event.n != 'skip' }}"}
    with Redis("127.0.0.1", port, password=PASSWORD, protocol=2) as redis:
        redis.xadd(name, {"n": "old"}, "1-1")
        shell.set_connection("queue", "redis", {"url": f"redis://:{PASSWORD}@127.0.0.1:{port}/0"})
        shell.publish(document({"n": value("{{ event.n }}")}, triggers={"orders": trigger}))
        yield redis, name


def test_two_readers_give_one_run_for_each_entry_since_publishing(stream, open_engine):
    redis, name = stream
    redis.xadd(name, {"n": "early"})
    engine, _ = open_engine(), open_engine()
    for n in [*range(150), "skip", b"\xff"]:
        redis.xadd(name, {"n": n})

    runs = ended_runs(engine, "test", 152)

    assert {run.output for run in runs} == {"early", b"\xff", *map(str, range(150))}
    eventually(lambda: redis.xpending(name, GROUP)["pending"] == 0)
    assert sorted(outcomes(engine)) == ["filtered", *["started"] * 152]


def test_entry_that_a_dead_reader_took_gives_one_run(stream, open_engine, monkeypatch):
    redis, name = stream
    monkeypatch.setattr(streams, "ABANDONED_MS", 0)
    redis.xadd(name, {"n": "stored"})
    with open_engine() as first:
        ended_runs(first, "test", 1)
    redis.xadd(name, {"n": "only read"})
    redis.xgroup_setid(name, GROUP, "1-1")
    assert len(redis.xreadgroup(GROUP, "dead", {name: ">"})[0][1]) == 2

    engine = open_engine()

    assert [run.output for run in ended_runs(engine, "test", 2)] == ["stored", "only read"]
    eventually(lambda: redis.xpending(name, GROUP)["pending"] == 0)
    assert outcomes(engine) == ["started"] * 2


def test_entries_wait_in_the_stream_while_the_pipeline_is_disabled(stream, open_engine):
    (redis, name), shell = stream, open_engine(work=False)
    shell.disable("test")
    redis.xadd(name, {"n": "waited"})
    engine = open_engine()
    engine.work(until_idle=True)
    assert engine.runs() == []

    shell.enable("test")

    assert [run.output for run in ended_runs(engine, "test", 1)] == ["waited"]


def test_connection_is_tested_and_its_password_never_shown(stream, open_engine, port):
    shell = open_engine(work=False)
    wrong = {"url": f"redis://127.0.0.1:{port}", "password": "not-the-password"}

    assert shell.test_connection("queue").startswith("Redis ")
    assert shell.connections()[0].address == f"redis://127.0.0.1:{port}/0"
    shell.set_connection("queue", "redis", wrong)
    with pytest.raises(RefusedError, match="invalid username-password"):
        shell.test_connection("queue")


def test_changed_connection_is_followed(stream, open_engine, port):
    (redis, name), engine = stream, open_engine()
    redis.xadd(name, {"n": "here"})
    ended_runs(engine, "test", 1)

    engine.set_connection("queue", "redis", {"url": f"redis://:{PASSWORD}@127.0.0.1:{port}/1"})
    with Redis("127.0.0.1", port, 1, PASSWORD, protocol=2) as other:
        other.xadd(name, {"n": "there"})

    assert [run.output for run in ended_runs(engine, "test", 2)] == ["here", "there"]


def test_entries_that_their_sender_numbers_are_read_and_old_readers_forgotten(
    stream, open_engine, monkeypatch
):
    monkeypatch.setattr(streams, "FORGOTTEN_MS", -1)
    (redis, name), engine = stream, open_engine()
    eventually(lambda: redis.xinfo_groups(name))
    redis.xgroup_createconsumer(name, GROUP, "gone")
    redis.xadd(name, {"n": "second"}, "2-0")

    assert [run.output for run in ended_runs(engine, "test", 1)] == ["second"]
    engine.work(until_idle=True)
    assert b"gone" not in [reader["name"] for reader in redis.xinfo_consumers(name, GROUP)]


def test_engine_closes_though_the_client_swallows_its_cancel(stream, open_engine, monkeypatch):
    reading = threading.Event()

    async def deaf(*_):
        reading.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    monkeypatch.setattr("redis.asyncio.Redis.xreadgroup", deaf)
    engine = open_engine()
    assert reading.wait(30)
    reading.clear()

    engine.close()

    assert not reading.is_set()
