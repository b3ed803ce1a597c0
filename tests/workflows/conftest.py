from contextlib import ExitStack

import pytest

from falaj import Engine
from tests.support.gate import Gate
from tests.workflows.kit import Calls


@pytest.fixture
def open_engine(database, tmp_path, clock):
    """Opens engines that share one database, of each kind in turn."""
    with ExitStack() as stack:
        yield lambda **keys: stack.enter_context(
            Engine(database, home=tmp_path / ".falaj", clock=clock, **keys)
        )


@pytest.fixture
def calls():
    return Calls()


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.open()
