from textwrap import dedent

import pytest

from falaj import DefinitionError, Pipeline


@pytest.fixture
def load(tmp_path):
    def load(content, name="pipeline.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return Pipeline.load(path)

    return load


@pytest.fixture
def problems(load):
    def problems(content, name="pipeline.yaml"):
        with pytest.raises(DefinitionError) as raised:
            load(content, name)
        return raised.value.problems

    return problems
