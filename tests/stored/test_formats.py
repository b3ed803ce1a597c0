"""What any version stored is opened, and goes on. Mend a failure here with a migration."""

import shutil
from decimal import Decimal

import psycopg
import pytest

from falaj import Engine
from falaj.storage.format import CURRENT
from tests.stored.make import FORMATS, KEY, ORDERS, clock_after
from tests.support.serving import ended_runs
from tests.support.steps import eventually

TOTAL = [Decimal("250.00"), len("eleven-long"), "north"]
HOUR = 3600


@pytest.fixture
def clock():
    return clock_after(HOUR)


@pytest.fixture(params=sorted(FORMATS.glob("*/*")), ids=lambda it: f"{it.parent.name}-{it.name}")
def engine(request, tmp_path, clock, monkeypatch):
    monkeypatch.setenv("FALAJ_ENCRYPTION_KEY", KEY)
    monkeypatch.setenv("FALAJ_LEASE", "3650d")  # A jump of the clock must not look like a crash.
    home, database = shutil.copytree(request.param, tmp_path / "home"), None
    if request.param.name == "postgres":
        database = request.getfixturevalue("postgres_server").new_database()
        with psycopg.connect(database) as connection:
            connection.execute((home / "dump.sql").read_text())
    with Engine(database, home=home, clock=clock) as opened:
        yield opened


def test_the_current_format_is_kept():
    assert {kept.name for kept in FORMATS.glob(f"{CURRENT}/*")} == {"sqlite", "postgres"}


def test_runs_are_read_reused_and_continued(engine, clock):
    assert engine.get("finished").output == TOTAL
    assert engine.output("finished", "table").to_dicts() == ORDERS
    again = engine.rerun("finished")
    assert again.output == TOTAL and again.steps["table"].reused and again.steps["total"].reused

    assert engine.get("paused").status == "paused"
    resumed = engine.resume("paused")
    assert resumed.output == TOTAL and resumed.steps["table"].attempts == 1

    engine.set_variable("LATE", 2)
    assert engine.retry("failed").output == 2

    assert engine.get("waiting").waiting_for[0].message == "Pay?"
    engine.approve("waiting", wait=False)
    eventually(lambda: [one for one in engine.get("waiting").waiting_for if one.step == "rest"])
    clock.advance(2 * HOUR)
    assert engine.wait("waiting").output == {"number": 7}


def test_settings_are_there_and_triggers_fire(engine, clock):
    assert [one.address for one in engine.connections()] == ["https://shop.example.com"]
    assert engine.keys()[0].name == "reports"
    assert engine.emit("paid", {"id": 1})[0].outcome == "duplicate"
    assert engine.wait(engine.emit("paid", {"id": 2})[0].run).output == "from north"

    clock.advance(11 * HOUR)

    ticked = ended_runs(engine, "published", 3)[-1]
    assert (ticked.trigger, ticked.output) == ("nightly", "from north")
