import pytest

from tests.steps.outcome import Outcome
from tests.support.graph import FakeGraph


@pytest.fixture
def step(engine, run_steps):
    """Run the step `it`, after any steps that it `needs`."""

    def run(uses, keys=None, inputs=None, needs=None, **settings):
        written = {name.rstrip("_"): value for name, value in settings.items()}
        it = {"uses": uses, "with": written, "needs": list(needs or ()), **(keys or {})}
        return Outcome(engine, run_steps({**(needs or {}), "it": it}, inputs))

    return run


@pytest.fixture
def graph(connected):
    return connected(FakeGraph())
