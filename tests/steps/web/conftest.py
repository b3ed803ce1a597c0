import pytest

from falaj.steps.web import retrying
from tests.steps.outcome import Outcome
from tests.support.http_server import Server


@pytest.fixture
def server():
    with Server() as started:
        yield started


@pytest.fixture
def elsewhere():
    """Another origin."""
    with Server() as started:
        yield started


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that each retry would have waited."""
    asked = []

    async def note(seconds):
        asked.append(seconds)

    monkeypatch.setattr(retrying, "sleep", note)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return asked


@pytest.fixture
def step(engine, run_steps):
    def run(uses, url, keys=None, inputs=None, **settings):
        written = {name.rstrip("_"): value for name, value in settings.items()}
        steps = {"it": {"uses": uses, "with": {"url": url, **written}, **(keys or {})}}
        return Outcome(engine, run_steps(steps, inputs))

    return run


@pytest.fixture
def http(step):
    return lambda url, **settings: step("http.request", url, **settings)
