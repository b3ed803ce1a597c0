import pytest

from falaj import Engine


@pytest.fixture
def open_engine(database, tmp_path, clock):
    """Opens engines that share one database, of each kind in turn."""
    opened = []

    def open_engine(**options):
        opened.append(Engine(database, home=tmp_path / ".falaj", clock=clock, **options))
        return opened[-1]

    yield open_engine
    for engine in opened:
        engine.close()
