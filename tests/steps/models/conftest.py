import pytest

from tests.steps.outcome import Outcome
from tests.steps.web.conftest import waits
from tests.support.models import FakeModel

__all__ = ["waits"]


@pytest.fixture
def model(engine):
    with FakeModel() as started:
        started.connect(engine)
        yield started


@pytest.fixture(params=["openai", "azure_openai", "anthropic", "openai_compatible"])
def service(request, model, engine):
    """The connection `model` is of each type in turn."""
    model.connect(engine, type=request.param)
    return request.param


@pytest.fixture
def step(engine, run_steps, model):
    def run(uses, keys=None, inputs=None, limit=None, **settings):
        written = {"connection": "model", "prompt": "Hello", **settings}
        limits = {} if limit is None else {"limits": {"max_cost_usd": limit}}
        steps = {"it": {"uses": uses, "with": written, **(keys or {})}}
        return Outcome(engine, run_steps(steps, inputs, **limits))

    return run


@pytest.fixture
def llm(step):
    return lambda prompt="Hello", **settings: step("llm", prompt=prompt, **settings)


@pytest.fixture
def agent(step):
    return lambda **settings: step("agent", **settings)
