import pytest

from tests.workflows.kit import Calls


@pytest.fixture
def calls():
    return Calls()
