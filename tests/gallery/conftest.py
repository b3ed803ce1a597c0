import sqlite3
from contextlib import closing

import pytest

from tests.support.github import FakeGitHub
from tests.support.graph import FakeGraph
from tests.support.models import FakeModel
from tests.support.serving import ended_runs
from tests.support.steps import eventually


@pytest.fixture(autouse=True)
def _clock_may_jump(long_leases):
    """Used by itself, it is set before any engine opens."""


@pytest.fixture
def shop(github):
    return github.add_repository("acme/shop", {"README.md": "A shop.\n"})


@pytest.fixture
def model(engine):
    with FakeModel() as fake:
        fake.connect(engine)
        yield fake


@pytest.fixture
def select(engine, tmp_path, bubblewrap):
    """Queries the connection `database`."""
    engine.set_connection("database", "sql", {"url": "sqlite:///office.db"})

    def select(sql):
        with closing(sqlite3.connect(tmp_path / ".falaj/workspaces/default/office.db")) as opened:
            return opened.execute(sql).fetchall()

    return select


@pytest.fixture
def emit(engine):
    """Gives the one run that the event starts, once it has ended or needs someone."""

    def emit(event, **payload):
        [delivery] = engine.emit(event, payload)
        assert delivery.run, delivery
        return engine.wait(delivery.run)

    return emit


@pytest.fixture
def tick(engine, clock):
    """Switches on a schedule, which must have arrived off, and gives its next tick's run."""
    switched = set()

    def tick(name):
        def schedule():
            [found] = [t for t in engine.triggers(pipeline=name) if t.kind in ("cron", "every")]
            return found

        assert schedule().enabled == (name in switched)
        switched.add(name)
        engine.enable(name, trigger=schedule().name)
        before = len(engine.runs(pipeline=name))
        clock.advance(schedule().next[0].timestamp() - clock.now() + 1)
        eventually(lambda: len(engine.runs(pipeline=name)) > before)
        return ended_runs(engine, name, before + 1)[-1]

    return tick


@pytest.fixture
def github(connected):
    github = connected(FakeGitHub())
    github.archives_url = f"{github.url}/_codeload"
    return github


@pytest.fixture
def graph(connected):
    graph = connected(FakeGraph())
    graph.links_url = graph.url
    return graph
