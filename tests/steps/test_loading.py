import subprocess
import sys

from tests.support.paths import EXAMPLES

HEAVY = """
    charset_normalizer duckdb fastexcel feedparser httpx2 lxml markitdown polars psycopg pymysql
    sqlalchemy sqlite3 trafilatura xlsxwriter
"""
SCRIPT = """
import sys
import falaj.steps
from falaj import Pipeline

for path in sys.argv[1:]:
    Pipeline.load(path)
print(*sys.modules)
"""


def test_checking_the_examples_loads_no_heavy_library():
    names = ("orders", "month-end", "sync-customers", "web-digest")
    paths = [EXAMPLES / name / "pipeline.yaml" for name in names]

    loaded = subprocess.check_output([sys.executable, "-c", SCRIPT, *paths], text=True).split()

    assert set(HEAVY.split()) & set(loaded) == set()
