import shutil
from decimal import Decimal

import openpyxl

from falaj import Pipeline
from tests.support.paths import EXAMPLES


def copy_of(name, tmp_path):
    return shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=shutil.ignore_patterns("out"))


def test_example_writes_a_workbook_only_when_there_are_large_orders(engine, tmp_path):
    folder = copy_of("orders", tmp_path)
    pipeline = Pipeline.load(folder / "pipeline.yaml")

    assert engine.run(pipeline, {"minimum": 1000}).output.shape == (0, 5)
    assert not (folder / "out").exists()

    table = engine.run(pipeline).output
    assert table.row(0)[:4] == ("Monsoon Grocers", "Salalah", 2, Decimal("880.30"))
    sheet = openpyxl.load_workbook(folder / "out" / "large-orders.xlsx")["Large orders"]
    assert (sheet.max_row, sheet["D2"].value) == (table.height + 1, 880.3)
