import pytest

from falaj import AsyncEngine
from tests.support.gates import opened_gates


@pytest.fixture
async def gates(monkeypatch):
    async with opened_gates(monkeypatch) as opened:
        yield opened


@pytest.fixture
async def async_engine(tmp_path):
    async with AsyncEngine(home=tmp_path / ".falaj") as opened:
        yield opened


@pytest.fixture
def open_engine(database, tmp_path, clock, monkeypatch):
    """Opens another engine on the same database, of each kind in turn."""
    monkeypatch.setenv("FALAJ_LEASE", "7d")  # Moving the clock must not end a lease.
    return lambda **options: AsyncEngine(database, home=tmp_path / ".falaj", clock=clock, **options)
