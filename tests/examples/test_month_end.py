import io
import re

import polars as pl

from falaj import Engine
from tests.steps.tabular.workbooks import workbook
from tests.support.graph import FakeGraph
from tests.support.serving import ended_runs

NAME = "month-end"
FOLDER = "Month end/2026-01"
RECONCILED = {"report": f"{FOLDER}/Reconciled.xlsx", "unreconciled": []}


def test_one_workbook_is_corrected_and_read_again_and_the_pipeline_promoted(
    example, clock, long_leases
):
    with FakeGraph() as test_site, FakeGraph() as real_site, Engine(work=False) as engine:
        test_site.connect(engine)
        example.run("run")
        example.run("run", 3)
        assert re.search(r"Sur .* 2792\.25", example.run("show").out)
        assert RECONCILED["report"] not in test_site.site.paths

        corrected = [["receipt", "amount"], ["00101", 1011], ["00102", 310.25]]
        test_site.site.put(f"{FOLDER}/Sur.xlsx", workbook(corrected))
        test_site.requests.clear()
        example.run("rerun")

        assert engine.get("last").output == RECONCILED
        steps = engine.get("last").steps
        assert {path for path, step in steps.items() if not step.reused} - {"each"} == {
            *("each[11].workbook", "each[11].receipts", "reconciled", "report")
        }
        assert len(test_site.sent_to("GET .*/content")) == 1
        report = pl.read_excel(io.BytesIO(test_site.site.content(RECONCILED["report"])))
        assert (report.height, report.row(-1)) == (12, ("Sur", 1321.25, 1321.25, 0))

        for path in set(test_site.site.paths) - {RECONCILED["report"]}:
            real_site.site.put(path, test_site.site.content(path))
        with Engine(environment="production", work=False) as production:
            real_site.connect(production)
        example.run("publish")
        example.run("env")
        asked = example.run("promote", 3)
        [id] = re.findall(r"promotion approve (\w+)", asked.out + asked.err)
        example.run("promotion", ID=id)

        with Engine(environment="production", clock=clock) as production:
            [monthly] = production.triggers()
            tick = monthly.next[0]
            month = f"{tick.year - (tick.month == 1)}-{(tick.month - 2) % 12 + 1:02}"
            for path in real_site.site.paths:
                real_site.site.put(path.replace("2026-01", month), real_site.site.content(path))
            clock.advance(tick.timestamp() - clock.now() + 1)
            [run] = ended_runs(production, NAME, 1)
            assert run.output == {
                "report": f"Month end/{month}/Reconciled.xlsx",
                "unreconciled": [],
            }
            assert run.output["report"] in real_site.site.paths
        assert engine.triggers() == []
