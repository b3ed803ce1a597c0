import shutil

import pytest

from falaj import Engine
from falaj.contract.clock import MovableClock
from tests.trust.kit import SECRET, Workspace


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "home"


@pytest.fixture(scope="module")
def server_clock():
    return MovableClock()


@pytest.fixture(scope="module")
def server_engine(home, server_clock):
    """One for all, so that its sandboxes stay warm."""
    with Engine(home=home, clock=server_clock) as engine:
        engine.set_secret("UNUSED", "makes the key file")
        yield engine


@pytest.fixture
def ours(server_engine, home):
    workspace = Workspace(server_engine, home / "workspaces" / "ours")
    yield workspace
    for entry in workspace.folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()


@pytest.fixture
def theirs(server_engine, home):
    workspace = Workspace(server_engine, home / "workspaces" / "theirs")
    (workspace.folder / "pay.csv").write_text(f"name\n{SECRET}\n")
    return workspace
