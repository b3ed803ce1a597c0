import pytest

from falaj.triggers import dispatcher, streams


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch, long_leases):
    """What no hint announces is found by looking again, and the tests need not sit that out."""
    monkeypatch.setattr(dispatcher, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(dispatcher, "HOLDING_SECONDS", 0.02)
    monkeypatch.setattr(streams, "BLOCK_MS", 50)
    monkeypatch.setattr(streams, "RETRY_SECONDS", 0.05)


@pytest.fixture
def engine(open_engine):
    return open_engine()
