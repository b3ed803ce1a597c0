import pytest

from falaj import AsyncEngine
from tests.properties.gates import opened_gates


@pytest.fixture
async def gates(monkeypatch):
    async with opened_gates(monkeypatch) as opened:
        yield opened


@pytest.fixture
async def async_engine(tmp_path):
    async with AsyncEngine(home=tmp_path / ".falaj") as opened:
        yield opened


@pytest.fixture
def open_engine(database, tmp_path, clock, long_leases):
    """Opens another engine on the same database, of each kind in turn."""
    return lambda **options: AsyncEngine(database, home=tmp_path / ".falaj", clock=clock, **options)
