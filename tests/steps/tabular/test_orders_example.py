import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import openpyxl

from falaj import Pipeline

EXAMPLE = Path(__file__).parents[3] / "examples" / "orders"


def test_example_writes_a_workbook_only_when_there_are_large_orders(engine, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "orders", ignore=shutil.ignore_patterns("out"))
    pipeline = Pipeline.load(folder / "pipeline.yaml")

    assert engine.run(pipeline, {"minimum": 1000}).output.shape == (0, 5)
    assert not (folder / "out").exists()

    table = engine.run(pipeline).output
    assert table.row(0)[:4] == ("Monsoon Grocers", "Salalah", 2, Decimal("880.30"))
    sheet = openpyxl.load_workbook(folder / "out" / "large-orders.xlsx")["Large orders"]
    assert (sheet.max_row, sheet["D2"].value) == (table.height + 1, 880.3)


def test_checking_the_example_loads_no_heavy_library():
    script = (
        "import sys; from falaj import Pipeline; import falaj.steps; Pipeline.load(sys.argv[1]); "
        "print({'polars', 'duckdb', 'xlsxwriter', 'charset_normalizer'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, EXAMPLE / "pipeline.yaml"]
    assert subprocess.check_output(command, text=True) == "set()\n"
