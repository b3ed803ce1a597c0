"""A value is the same, type and all, wherever and whenever it is read."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pytest
from jsonschema import Draft202012Validator

from falaj import Engine, Pipeline
from falaj.values.json_form import to_json
from tests.support.paths import ROOT
from tests.values import samples
from tests.values.samples import SAMPLES, describe, schema_instance

each_sample = pytest.mark.parametrize("name", SAMPLES)


@contextmanager
def host_zone(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        yield
    time.tzset()


def each(**steps):
    settings = {"items": list(SAMPLES), "on_item_error": "collect", "concurrency": 2}
    return {"uses": "for_each", "with": settings, "steps": steps}


def call(function, **keys):
    return {"uses": "call", "with": {"function": f"tests.values.samples:{function}"}, **keys}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A run that was begun in one time zone, and finished by another process in another."""
    home = tmp_path_factory.mktemp("values")
    make, look = call("make"), call("look", needs="make")
    in_child = {"runs_in": "process"}
    steps = {
        "live": each(make=make, look=look),
        "to_child": each(make=make, look=look | in_child),
        "from_child": each(make=make | in_child, look=look),
        "template": each(
            make=make,
            hand_on={"uses": "value", "with": {"value": "{{ data }}"}, "needs": "make"},
            look=look | {"needs": "hand_on"},
        ),
    }
    steps["made"] = each(make=make) | {"needs": list(steps)}
    steps["later"] = call("look_once_allowed", needs="made")
    pipeline = Pipeline.from_dict({"name": "values", "steps": steps}, folder=home)
    with host_zone("America/New_York"), Engine(home=home) as engine:
        run = engine.run(pipeline, {"permit": str(home / "permit")})
    assert run.error.step == "later", run.error
    (home / "permit").touch()
    environment = {"TZ": "Pacific/Kiritimati", "FALAJ_HOME": str(home), "PYTHONPATH": str(ROOT)}
    outside = {name: text for name, text in os.environ.items() if not name.startswith("FALAJ_")}
    retry = "from falaj import Engine\nwith Engine() as engine: engine.retry('last')"
    subprocess.run([sys.executable, "-c", retry], env=outside | environment, check=True)
    with Engine(home=home, work=False) as engine:
        outputs = {id: engine.output(run.id, id) for id in steps}
        yield engine, run.id, {id: dict(zip(SAMPLES, outputs[id], strict=True)) for id in steps}


@each_sample
def test_a_step_receives_what_its_parent_returned(stored, name):
    *_, outputs = stored

    for way in ("live", "to_child", "from_child", "template"):
        assert outputs[way][name] == {"output": describe(SAMPLES[name]), "error": None}, way


@each_sample
def test_a_new_process_in_another_time_zone_receives_the_same(stored, name):
    *_, outputs = stored

    assert outputs["later"][name] == describe(SAMPLES[name])


@each_sample
def test_the_json_form_meets_the_stored_schema(stored, name):
    engine, run, _ = stored
    step = engine.step(run, f"made[{list(SAMPLES).index(name)}].make")
    value = step.output.peek()
    as_json, instance = to_json(value), schema_instance(value)

    Draft202012Validator.check_schema(step.schema)
    validator = Draft202012Validator(step.schema)
    assert [error.message for error in validator.iter_errors(instance)] == []
    assert not validator.is_valid([[[True]]] if isinstance(as_json, dict) else {"other": True})
    if "digits" not in name:  # Python itself refuses to write so long a number.
        assert json.loads(json.dumps(as_json, allow_nan=False)) == as_json


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, 1.0),
        (0.0, -0.0),
        ([1], (1,)),
        (Decimal("1.1"), Decimal("1.10")),
        (datetime(2024, 1, 1), datetime(2024, 1, 1, fold=1)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ("s", samples.Size.SMALL),
        (SAMPLES["frame of Enum"], SAMPLES["frame of Enum"].cast(str)),
    ],
)
def test_the_description_tells_apart_values_that_look_equal(one, other):
    assert describe(one) != describe(other)
