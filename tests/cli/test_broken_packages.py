"""An installed package of step types that cannot be imported."""

import pytest

from falaj import Engine, NotFoundError
from falaj.contract import installed_steps

HALF_DONE = """
from falaj.contract.step_type import Settings, step_type

@step_type("acme.half")
def half(settings: Settings):
    return nowhere_at_all.answer()

import nowhere_at_all
"""
FAULT = "'acme-steps' cannot be loaded (acme_broken): ModuleNotFoundError: No module named"


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    (about := tmp_path / "site/acme_steps-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: acme-steps\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[falaj.steps]\nacme = acme_broken\n")
    (about.parent / "acme_broken.py").write_text(HALF_DONE)
    monkeypatch.syspath_prepend(about.parent)
    installed_steps._load.cache_clear()
    yield
    installed_steps._load.cache_clear()


def test_other_types_are_listed_and_used_and_the_package_is_named(falaj, document):
    listed = falaj("steps")

    assert listed.status == 0 and FAULT in listed.err
    assert "csv.read" in listed.out and "acme.half" not in listed.out
    assert falaj("new", "pipeline", "fresh").status == 0
    assert falaj("check", document({"a": {"value": 1}})).status == 0
    checked = falaj("check", document({"a": {"uses": "acme.half"}}))
    assert checked.status == 2 and "no step type" in checked.err and FAULT in checked.err


def test_doctor_fails_for_it(falaj):
    done = falaj("doctor", "--json")

    [wrong] = [finding for finding in done.json if not finding["ok"]]
    assert (done.status, wrong["part"]) == (1, "steps") and FAULT in wrong["message"]


def test_other_connection_types_are_still_offered(tmp_path):
    with Engine(home=tmp_path / ".falaj") as engine:
        assert "http" in [type.name for type in engine.connection_types()]
        with pytest.raises(NotFoundError, match="'acme-steps' cannot be loaded"):
            engine.set_connection("shop", "acme", {})
