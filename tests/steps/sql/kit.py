import pytest


def on(*kinds):
    """Run a test on these databases only."""
    return pytest.mark.parametrize("db", kinds, indirect=True)
