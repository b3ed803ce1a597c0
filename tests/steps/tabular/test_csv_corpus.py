import json

import pytest

from tests.support.corpus import CORPUS, needs_corpus

pytestmark = needs_corpus


def test_csv_spectrum(step):
    paths = sorted((CORPUS / "csv-spectrum" / "csvs").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        assert step("csv.read", {"path": str(path), "types": "text"}).output.to_dicts() == expected


@pytest.mark.parametrize(
    ("name", "shape", "column", "first"),
    [
        ("destatis_81000-0001", (280, 17), "value", 3391.228),
        ("mexico_budget_latin1", (114, 8), "Gasto total 2011", 229932.5),
        ("nhs_utf16", (327, 19), "Organisation_name", "Enfield PCT"),
        ("ons_co2_title_rows", (14, 9), "2000", 2666),
        ("nasa_temperature_cr", (133, 19), "Jan", -43),
        ("egypt_referendum_arabic", (29, 9), "عدد الناخبين", 2639808),
    ],
)
def test_published_tables(step, name, shape, column, first):
    table = step("csv.read", {"path": str(CORPUS / "tables" / f"{name}.csv")}).output
    assert (table.shape, table[column][0]) == (shape, first)
    if name.startswith("destatis"):
        assert table[column].null_count() == 100
        assert table[column].sum() == pytest.approx(679847.164)
    if name.startswith("mexico"):
        assert table.columns[-1] == "Descripción"
    if name.startswith("nasa"):
        assert all(dtype.is_integer() for dtype in table.dtypes)
