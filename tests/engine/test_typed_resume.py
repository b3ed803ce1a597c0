"""A step resumed in a new process gets the models that it would have had."""

import pytest

from tests.support.project import Project
from tests.support.steps import call

MODELS = """
from datetime import date
from decimal import Decimal
from enum import Enum
from pydantic import BaseModel

class Size(Enum):
    SMALL = "s"

class Line(BaseModel):
    price: Decimal
    size: Size

class Order(BaseModel):
    day: date
    lines: list[Line]

    def count(self):
        return len(self.lines)

def make():
    return Order(day=date(2024, 2, 29), lines=[Line(price="1.50", size="s")])
"""
LOOK = """
def look(data):
    line = data.lines[0]
    return f"{data.day!r} {line.price!r} {line.size.value} {hasattr(data, 'count')}"
"""
RESUME = "import falaj\nwith falaj.Engine() as engine: print(engine.resume('last').output)"
SEEN = "datetime.date(2024, 2, 29) Decimal('1.50') s"


@pytest.mark.parametrize(
    ("models", "has_methods"),
    [
        (MODELS, "True"),
        (MODELS.replace("day: date", "day: date\n    note: str = ''"), "True"),
        (MODELS.replace("price: Decimal", "cost: int"), "True"),
        (None, "False"),
    ],
    ids=["unchanged", "field added", "field replaced", "gone"],
)
def test_stored_fields_keep_their_types_whatever_became_of_the_class(
    engine, tmp_path, models, has_methods
):
    project = Project(tmp_path)
    project.write({"models.py": MODELS, "work.py": LOOK})
    steps = {"a": call("models:make"), "b": call("work:look", needs="a")}
    engine.run(project.save(steps), breaks=["b"])
    engine.close()
    (tmp_path / "models.py").unlink()
    project.write({"models.py": models} if models else {})

    assert project.python("-c", RESUME) == f"{SEEN} {has_methods}"


def test_step_that_calls_an_edited_method_of_its_data_runs_again(engine, tmp_path):
    project = Project(tmp_path)
    project.write({"models.py": MODELS, "work.py": "def count(data): return data.count()"})
    steps = {"a": call("models:make"), "b": call("work:count", needs="a")}
    first = engine.run(project.save(steps))
    project.edit("models.py", "len(self.lines)", "len(self.lines) + 1")

    assert (first.output, engine.rerun(first).output) == (1, 2)
