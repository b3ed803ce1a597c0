"""A step cannot change what another step sees."""

import os
from dataclasses import dataclass

import polars as pl
import pytest
from pydantic import BaseModel

from falaj import File, Pipeline
from tests.values.samples import describe, order


@dataclass
class Basket:
    fruit: list[str]


class Shopper(BaseModel):
    basket: Basket


def nested(padding):
    return {
        "list": [[1], {"a": [2]}, ([3],)],
        "set": {1},
        "keyed": {(1, 2): [4]},
        "model": order(tags={"a"}),
        "model with a dataclass": Shopper(basket=Basket(["date"])),
        "frame": pl.DataFrame({"n": [1, 2]}),
        "padding": "x" * padding,
    }


def spoil(value):
    match value:
        case dict():
            for item in value.values():
                spoil(item)
            value["spoilt"] = True
        case list() | tuple():
            for item in value:
                spoil(item)
            if isinstance(value, list):
                value.append("spoilt")
        case set():
            value.add("spoilt")
        case BaseModel():
            spoil(value.__dict__)
            value.model_fields_set.add("spoilt")
        case Basket():
            spoil(value.fruit)
        case pl.DataFrame():
            value[0, "n"] = 99
            value.insert_column(0, pl.Series(f"spoilt{value.width}", [0, 0]))


@pytest.mark.parametrize("padding", [0, 70_000], ids=["small", "over 64 KiB"])
def test_changing_what_a_step_was_given_or_has_returned_reaches_no_other_step(engine, padding):
    returned, original = nested(padding), describe(nested(padding))

    def meddle(data, steps, state, inputs, item, given):
        seen = [data, steps["make"], state["made"], inputs["given"], item, given]
        descriptions = [describe(value) for value in seen]
        for value in (*seen, state, inputs, returned):
            spoil(value)
        assert describe(data) != original
        return descriptions

    inner = Pipeline("inner").step("meddle", meddle, args={"given": "{{ steps.make }}"})
    twice = {"items": ["{{ steps.make }}"] * 2, "concurrency": 1}
    pipeline = (
        Pipeline("isolation")
        .step("make", lambda: returned, save="made")
        .step("each", "for_each", needs="make", with_=twice, steps=inner)
    )

    run = engine.run(pipeline, {"given": nested(padding)})

    assert run.output == [[original] * 6] * 2, run.error
    assert describe(run.state["made"]) == describe(run.inputs["given"]) == original


def test_changing_literal_arguments_does_not_reach_the_next_run(engine):
    def add(names):
        names["all"].append("new")
        return names

    pipeline = Pipeline("literal").step(add, args={"names": {"all": []}})

    assert [engine.run(pipeline).output for _ in range(2)] == [{"all": ["new"]}] * 2


def test_writing_to_a_file_or_its_source_does_not_change_what_another_step_reads(engine, tmp_path):
    source = tmp_path / "note.txt"
    source.write_text("original")

    def overwrite(data):
        source.write_text("changed at its source")
        assert data.path.stat().st_mode & 0o222 == 0
        if os.geteuid() != 0:  # Root may write to a read-only file.
            with pytest.raises(PermissionError):
                data.path.write_text("changed by a step")

    pipeline = (
        Pipeline("files")
        .then("make", lambda: File.at(source))
        .then(overwrite)
        .then("read", lambda steps: steps["make"].read_text())
    )

    assert engine.run(pipeline).output == "original"
