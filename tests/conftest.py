import gc
import os
import shutil
import tempfile
from contextlib import ExitStack, suppress

import asyncpg
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from falaj import Engine, Pipeline
from falaj.contract.clock import MovableClock
from falaj.storage import migrate
from falaj.worker.lease import Lease
from tests.support.gate import Gate
from tests.support.postgres import PostgresServer, find_programs
from tests.support.programs import program, skip_for_lack
from tests.support.project import Project

IN_MEMORY = "/dev/shm"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    """Tests kill processes but never the machine, so their files need not wait for a disk."""
    with suppress(OSError):
        memory = os.statvfs(IN_MEMORY)
        if memory.f_bavail * memory.f_frsize > 4 << 30 and not memory.f_flag & os.ST_NOEXEC:
            tempfile.tempdir = os.environ.setdefault("TMPDIR", IN_MEMORY)


def pytest_collection():
    """Importing the libraries and tests makes many objects, and hardly any garbage."""
    gc.disable()


def pytest_collection_finish():
    """Every full collection of garbage would otherwise walk all the libraries and tests."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()


def is_about_opening(request):
    """These make their tables as a user's first command does. The others start from a copy."""
    return request.path.match("storage/test_opening.py")


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "falaj.db"
    migrate.migrate_sqlite(path)
    return path


@pytest.fixture(autouse=True)
def _tables_are_copied(request, sqlite_template, monkeypatch):
    really_migrate = migrate.migrate_sqlite

    def copy_or_migrate(path):
        if path.stat().st_size or is_about_opening(request):
            really_migrate(path)
        else:
            shutil.copyfile(sqlite_template, path)

    monkeypatch.setattr(migrate, "migrate_sqlite", copy_or_migrate)


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("FALAJ_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def _no_idle_lease_keepers():
    """Each would be a process that a test outruns. Workers in other processes do have theirs."""
    keep_renewed = Lease.keep_renewed
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lease, "keep_renewed", lambda it: it.seconds < 10 and keep_renewed(it))
        yield


@pytest.fixture(scope="session", autouse=True)
def _same_examples_in_any_order():
    """Hypothesis would also draw constants from whichever modules earlier tests have imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.fixture(scope="session")
def postgres_server():
    programs = find_programs()
    if programs is None:
        skip_for_lack("PostgreSQL's initdb is not installed")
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
        if not is_about_opening(request):
            shutil.copyfile(sqlite_template, tmp_path / "falaj.db")
        yield f"sqlite:///{tmp_path / 'falaj.db'}"
        return
    fixture = request.getfixturevalue
    like = "template1" if is_about_opening(request) else fixture("postgres_template")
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
def open_engine(database, tmp_path, clock):
    """Opens engines that share one database, of each kind in turn."""
    with ExitStack() as opened:
        yield lambda **keys: opened.enter_context(
            Engine(database, home=tmp_path / ".falaj", clock=clock, **keys)
        )


@pytest.fixture
def long_leases(monkeypatch):
    """So that a jump of the clock does not look like a crash."""
    monkeypatch.setenv("FALAJ_LEASE", "3650d")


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


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.open()


@pytest.fixture
def bubblewrap():
    program("bwrap", "bubblewrap")


@pytest.fixture
def connected(engine, monkeypatch):
    """Starts the stand-in for a service, with a connection to it. Waits for it take no time."""

    def start(service):
        started.enter_context(service).connect(engine)
        service.pass_time_in_waits(monkeypatch)
        return service

    with ExitStack() as started:
        yield start
