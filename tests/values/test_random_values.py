"""Random nested values come back from the database unchanged."""

import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from falaj import Pipeline
from tests.values.samples import Colour, Line, describe, schema_instance

zones = st.none() | st.timezones()
keys = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(-(2**80), 2**80),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.text(),
    st.binary(),
    st.dates(),
    st.times(),
    st.datetimes(timezones=zones),
    st.timedeltas(),
    st.uuids(),
    st.sampled_from(Colour),
)
models = st.builds(Line, price=st.decimals(allow_nan=False, allow_infinity=False))
values = st.recursive(
    keys | st.floats() | models | st.sets(keys | st.tuples(keys), max_size=4),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=4).map(tuple),
        st.dictionaries(st.text(max_size=3), inner, max_size=4),
        st.dictionaries(keys, inner, max_size=4),
    ),
    max_leaves=12,
)
host_zones = st.sampled_from(["UTC", "America/St_Johns", "Australia/Lord_Howe", "Asia/Muscat"])

ECHO = Pipeline("echo").step("echo", "value", with_={"value": "{{ inputs.value }}"})


@pytest.fixture
def move_host():
    with pytest.MonkeyPatch.context() as patch:

        def move(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        yield move
    time.tzset()


@settings(max_examples=int(os.environ.get("PROPERTY_VALUES", 100)))
@given(value=values, written_in=host_zones, read_in=host_zones)
def test_any_value_keeps_its_type_and_meets_its_schema_in_any_host_zone(
    engine, move_host, value, written_in, read_in
):
    move_host(written_in)
    run = engine.run(ECHO, {"value": value})
    move_host(read_in)

    step = engine.step(run.id, "echo")

    assert describe(step.output.get()) == describe(value)
    Draft202012Validator(step.schema).validate(schema_instance(value))
