import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from falaj import Engine, Pipeline
from falaj.contract.clock import MovableClock
from falaj.storage import migrate
from tests.support.postgres import PostgresServer, find_programs
import asyncpg

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Every full collection of garbage would otherwise walk all the libraries and tests."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


def is_about_storage(request):
    """These make their tables as a user's first command does. The others start from a copy."""
    return request.path.parent.name in ("storage", "stored")


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "falaj.db"
    migrate.migrate_sqlite(path)
    return path


@pytest.fixture(autouse=True)
def _tables_are_copied(request, sqlite_template, monkeypatch):
    really_migrate = migrate.migrate_sqlite

    def copy_or_migrate(path):
        if path.stat().st_size or is_about_storage(request):
            really_migrate(path)
        else:
            shutil.copyfile(sqlite_template, path)

    monkeypatch.setattr(migrate, "migrate_sqlite", copy_or_migrate)


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("FALAJ_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres_server():
    programs = find_programs()
    if programs is None:
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("PostgreSQL's initdb is not installed")
    server = PostgresServer(programs)
    server.start()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    url = postgres_server.new_database()
    migrate.migrate_postgres(lambda: asyncpg.connect(url), "the template")
    return url.rpartition("/")[2]


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path, sqlite_template):
    """The URL of a new database of each kind."""
    if request.param == "sqlite":
        if not is_about_storage(request):
            shutil.copyfile(sqlite_template, tmp_path / "falaj.db")
        yield f"sqlite:///{tmp_path / 'falaj.db'}"
        return
    fixture = request.getfixturevalue
    like = "template1" if is_about_storage(request) else fixture("postgres_template")
    with fixture("postgres_server").passing_database(like) as url:
        yield url


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
def engine(tmp_path, clock):
    with Engine(home=tmp_path / ".falaj", clock=clock) as opened:
        yield opened


@pytest.fixture
def server(tmp_path, clock):
    from tests.support.serving import served

    with served(None, tmp_path / ".falaj", clock) as opened:
        yield opened


@pytest.fixture
def run_steps(engine, tmp_path):
    """Run a document given by its steps, with its files and modules in `tmp_path`."""

    def run(steps, given=None, **keys):
        document = {"name": "test", "steps": steps, **keys}
        return engine.run(Pipeline.from_dict(document, folder=tmp_path), given)

    return run
