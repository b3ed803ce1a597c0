import pytest

from tests.steps.outcome import Outcome


class Verdict(Outcome):
    """A table that is refused must be refused for good, and by the step itself."""

    @property
    def error(self):
        message = super().error
        assert (self.run.error.step, self.run.error.type) == ("it", "PermanentError"), self.run
        return message


@pytest.fixture
def step(engine, run_steps):
    """Run one step after a parent for each value given by name."""

    def run(uses, settings=None, /, **parents):
        steps = {
            name: {"uses": "value", "with": {"value": f"{{{{ inputs.{name} }}}}"}}
            for name in parents
        }
        steps["it"] = {"uses": uses, "with": settings or {}, "needs": list(parents)}
        return Verdict(engine, run_steps(steps, parents))

    return run


@pytest.fixture
def read(step, tmp_path):
    def run(content, **settings):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / "in.csv").write_bytes(data)
        return step("csv.read", {"path": "in.csv", **settings})

    return run


@pytest.fixture
def read_file(step, tmp_path):
    def run(name, content, uses="file.read", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return step(uses, {"path": name, **settings})

    return run


@pytest.fixture(params=["held", "streamed"])
def either_size(request, monkeypatch):
    """Run once as it is, and once as if the table were too large to hold."""
    if request.param == "streamed":
        monkeypatch.setattr("falaj.steps.tables.frames.WINDOW_ROWS", 0)
        for reader in ("csv.reading", "files.reading", "files.json_lines"):
            monkeypatch.setattr(f"falaj.steps.{reader}.SMALL_FILE_BYTES", 0)
