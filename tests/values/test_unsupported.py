"""A value that has no stored form fails its step, and the message names its type."""

from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Any

import polars as pl
import pytest
from pydantic import BaseModel

from falaj import Pipeline


@dataclass(frozen=True)
class Point:
    x: int


class Holder(BaseModel):
    held: Any


UNSUPPORTED = [object(), Point(1), 1j, Fraction(1, 3), range(3), PurePosixPath("a"), len]
PLACES = {
    "alone": lambda value: value,
    "deep inside": lambda value: {"a": [(1, value)]},
    "as a key": lambda value: {value: 1},
    "in a set": lambda value: {value},
    "in a model": lambda value: Holder(held=value),
}


def failure_of(engine, value):
    run = engine.run(Pipeline("unsupported").step("make", lambda: value))
    assert (run.status, run.steps["make"].status) == ("failed", "failed")
    return run.error.message


@pytest.mark.parametrize("place", PLACES)
def test_an_unsupported_type_is_named_wherever_it_lies(engine, place):
    for value in UNSUPPORTED:
        assert type(value).__name__ in failure_of(engine, PLACES[place](value))


def test_a_container_that_would_come_back_as_another_type_is_named(engine):
    for value in (deque([1]), bytearray(b"a"), pl.Series([1]), iter([1]), {1: 2}.keys()):
        assert type(value).__name__ in failure_of(engine, value)


def test_a_column_of_python_objects_is_named(engine):
    frame = pl.DataFrame({"points": pl.Series([Point(1)], dtype=pl.Object)})

    assert "'points'" in failure_of(engine, frame)


def test_a_value_inside_itself_fails_its_step(engine):
    endless = []
    endless.append(endless)

    assert "inside itself" in failure_of(engine, endless)
