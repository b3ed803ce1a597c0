"""A model whose class is gone is rebuilt from its stored schema."""

import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

from pydantic import BaseModel

MODELS = """
from datetime import date
from decimal import Decimal
from enum import Enum
from pydantic import BaseModel

class Size(Enum):
    SMALL = 1

class Line(BaseModel):
    price: Decimal
    size: Size
    days: set[date]

class Order(BaseModel):
    lines: list[Line]
    parent: "Order | None" = None

def make():
    return Order(lines=[Line(price="1.50", size=1, days={date.min})], parent=Order(lines=[]))
"""


def test_a_nested_model_keeps_its_names_and_typed_fields_after_its_module_is_deleted(
    engine, tmp_path
):
    steps = {"make": {"uses": "call", "with": {"function": "lost_models:make"}}}
    (tmp_path / "lost_models.py").write_text(MODELS)
    (tmp_path / "lost.json").write_text(json.dumps({"name": "lost", "steps": steps}))
    script = "from falaj import Engine\nwith Engine() as engine: engine.run('lost.json')"
    subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, check=True)
    (tmp_path / "lost_models.py").unlink()

    order = engine.get("last").output

    [line] = order.lines
    assert all(isinstance(model, BaseModel) for model in (order, order.parent, line))
    assert [type(part).__name__ for part in (order.parent, line)] == ["Order", "Line"]
    assert (repr(line.price), line.days) == (repr(Decimal("1.50")), {date.min})
    assert (line.size.name, line.size.value, order.parent.parent) == ("SMALL", 1, None)
