"""One engine serves all the tests of a module, since opening one costs more than most do."""

import shutil

import pytest

from falaj import Engine, Pipeline


@pytest.fixture(scope="module")
def home(tmp_path_factory, sqlite_template):
    folder = tmp_path_factory.mktemp("home")
    shutil.copyfile(sqlite_template, folder / "falaj.db")
    return folder


@pytest.fixture(scope="module")
def engine(home):
    with Engine(f"sqlite:///{home / 'falaj.db'}", home=home) as opened:
        yield opened


@pytest.fixture
def run_steps(engine, tmp_path):
    """Each test's pipeline has a name of its own, and so its own memory of what is new."""

    def run(steps, given=None, **keys):
        document = {"name": tmp_path.name, "steps": steps, **keys}
        return engine.run(Pipeline.from_dict(document, folder=tmp_path), given)

    return run
