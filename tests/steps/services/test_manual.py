"""The documents in the manual run as printed."""

import io
import re

import openpyxl
import pytest
import xlsxwriter

from falaj import Pipeline
from tests.steps.documents.samples import pdf
from tests.support.paths import DOCS
from tests.support.whatsapp import FakeWhatsApp


@pytest.fixture
def run(engine, graph, tmp_path):
    graph.connect(engine, "office")

    def run(page, name, inputs=None):
        [text] = re.findall(rf"```yaml\n(name: {name}\n.*?)```", (DOCS / page).read_text(), re.S)
        (tmp_path / "example.yaml").write_text(text)
        done = engine.run(Pipeline.load(tmp_path / "example.yaml"), inputs)
        assert done.status == "completed", done.error
        return done.output

    return run


def test_invoices_gives_the_text_of_each_new_pdf_once(run, graph):
    folder = graph.mail.add_folder("Invoices", "inbox")
    files = {"invoice.pdf": pdf("Total 12"), "terms.txt": b"Terms"}
    graph.mail.receive("Invoice", sender="a@supplier.example", folder=folder, attachments=files)

    [read] = run("microsoft.md", "invoices")

    assert "Total 12" in str(read) and run("microsoft.md", "invoices") == []


def test_weekly_report_mails_the_sales_as_a_workbook(run, graph):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["customer", "A & B"])
    graph.site.put("Sales/2026/may.xlsx", content.getvalue())

    run("microsoft.md", "weekly-report")

    [mail] = graph.mail.sent
    assert mail.body == "<p>There are 1 rows, the first from A &amp; B.</p>"
    sheet = openpyxl.load_workbook(io.BytesIO(mail.files["sales.xlsx"])).active
    assert list(sheet.values) == [("customer",), ("A & B",)]


def test_close_orders_closes_what_has_shipped(run, graph):
    orders = graph.site.add_list("Orders", {"Status": {"choice": {}}})
    orders.add(Status="Open"), orders.add(Status="Shipped")

    assert [run("microsoft.md", "close-orders")["updated"] for _ in range(2)] == [1, 0]
    assert orders.items == {1: {"Status": "Open"}, 2: {"Status": "Closed"}}


def test_order_ready_sends_its_template(run, engine):
    with FakeWhatsApp() as whatsapp:
        whatsapp.connect(engine, "phone")
        whatsapp.templates["order_ready", "ar"] = 1

        output = run("whatsapp.md", "order-ready", {"customer": "Acme", "phone": "+15550100001"})

    assert output["id"] == "wamid.1"
