import re

from playwright.sync_api import expect

from tests.editor.canvas import Canvas, saved_steps
from tests.support.browser import serious_faults

ORDERS = "id,customer,amount,lot\n1,مخبز الوادي,250,1.10\n2,<img src=x>,120,1.1\n3,,40,12E3\n"


def test_pipeline_is_built_from_nothing_stopped_edited_rerun_approved_published_and_promoted(
    server, visit, tmp_path
):
    (tmp_path / "orders.csv").write_text(ORDERS, encoding="utf-8")
    canvas = Canvas(page := visit("pipelines"))
    canvas.button("New pipeline").click()
    canvas.dialog.get_by_label("Name").fill("large-orders")
    canvas.button("Create").click()

    page.get_by_role("region", name="Step types").get_by_role("button").first.click()
    expect(canvas.button("Breakpoint before csv_read")).to_be_in_viewport(ratio=1)
    canvas.button("Undo").click()
    canvas.drop("csv", 60, 200)
    expect(canvas.step("csv_read").get_by_role("img", name="the setting 'path'")).to_be_visible()
    canvas.rename("orders")
    with page.expect_file_chooser() as chooser:
        canvas.button("Upload a file").click()
    chooser.value.set_files(tmp_path / "orders.csv")
    expect(canvas.field("Path")).to_have_text("orders.csv")
    canvas.drop("table.query", 340, 200)
    canvas.rename("large")
    canvas.field("SQL").fill("select * from orders where amount > 200")
    canvas.drop("approval", 620, 200)
    canvas.connect("orders", "large")
    canvas.connect("large", "approval")

    canvas.connect("approval", "orders", "approved")
    expect(canvas.problems).to_contain_text("cycle: orders -> large -> approval -> orders")
    expect(page.locator(".react-flow__edge.cycle")).to_have_count(3)
    expect(canvas.button("Save")).to_be_disabled()
    page.keyboard.press("Control+s")
    expect(page.locator(".toasts")).to_contain_text("cycle")
    assert server.engine.drafts() == []
    canvas.button("Undo").click()
    canvas.button("Dismiss").click()

    canvas.break_before("approval")
    canvas.button("Run").click()
    canvas.expect_run("pausedbefore approval")
    expect(canvas.edge("large", "orders")).to_have_text("3 rows")
    expect(canvas.edge("approval", "large")).to_have_text("1 row")
    expect(canvas.dock.get_by_role("cell", name="مخبز الوادي")).to_have_css("direction", "rtl")
    canvas.choose("orders")
    expect(canvas.dock.get_by_role("cell", name="<img src=x>")).to_be_visible()
    expect(canvas.dock.get_by_role("columnheader", name="amount")).to_contain_text("40 to 250")
    expect(canvas.dock).to_contain_text("Column 'lot' is kept as text")
    assert serious_faults(page) == []

    canvas.choose("large")
    canvas.field("SQL").fill("select * from orders where")
    page.keyboard.type(" amo")
    canvas.suggestions().filter(has_text="amount").click()
    page.keyboard.insert_text(" > 100")
    expect(canvas.dock).to_contain_text("stale, since its setting 'sql' changed")
    expect(canvas.step("orders")).not_to_contain_text("stale")
    canvas.button("Rerun 1 stale").click()
    expect(canvas.step("orders")).to_contain_text("reused")
    expect(canvas.step("orders").get_by_role("img", name="Warning: Column 'lot'")).to_be_visible()
    expect(canvas.edge("approval", "large")).to_have_text("2 rows")
    canvas.expect_run("pausedbefore approval")
    canvas.button("Resume").click()
    canvas.expect_run("waiting")

    page.get_by_role("link", name="Approvals").click()
    expect(page.get_by_role("heading", name="Approvals")).to_be_visible()
    page.get_by_role("article").get_by_role("button", name="Approve").click()
    expect(page.get_by_role("article")).to_have_count(0)
    page.go_back()
    canvas.expect_run("completed")
    canvas.button("Publish").click()
    expect(canvas.dialog).to_contain_text("amount > 100")
    canvas.dialog.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("Version 1 is current in development.")).to_be_visible()
    page.get_by_role("link", name="large-orders").click()
    canvas.button("Promote").click()
    canvas.dialog.get_by_role("button", name="Promote").click()
    expect(page.get_by_text("It is current in production.")).to_be_visible()

    query = {"sql": "select * from orders where amount > 100"}
    assert saved_steps(server, "large-orders") == {
        "orders": {"uses": "csv.read", "with": {"path": "orders.csv"}},
        "large": {"uses": "table.query", "needs": "orders", "with": query},
        "approval": {"uses": "approval", "needs": "large"},
    }
    [live] = server.shell(environment="production").published()
    assert live.hash == server.engine.get("last").hash


SUMS = """
name: sums
inputs:
  count: {type: integer}
steps:
  rows:
    uses: table.query
    with:
      sql: select range as "the number" from range($count)
      params: {count: "{{ inputs.count }}"}
  size: {uses: value, needs: rows, save: size, with: {value: "{{ data | length }}"}}
  twice: {uses: value, needs: size, with: {value: "{{ data * 2 }}"}}
  send: {uses: value, needs: twice, effect: once, with: {value: "{{ data }} sent"}}
"""


def test_run_is_stepped_through_inspected_and_given_an_output(server, visit):
    server.engine.save_draft("sums", SUMS)
    canvas = Canvas(page := visit("drafts/sums", color_scheme="dark"))
    shown = canvas.dock.get_by_role("tabpanel")

    canvas.break_before("size")
    expect(canvas.button("Breakpoint before size")).to_have_attribute("aria-pressed", "true")
    page.evaluate("sessionStorage.clear()")  # As when the browser is closed.
    page.reload()
    canvas.button("Run").click()
    canvas.dialog.get_by_label("Count").fill("120")
    canvas.dialog.get_by_role("button", name="Run").click()
    canvas.expect_run("pausedbefore size")
    canvas.button("Last page").click()
    expect(shown.get_by_role("row").last).to_have_text("120119")
    canvas.button("One step").click()
    canvas.expect_run("pausedbefore twice")
    canvas.tab("State")
    expect(shown).to_contain_text('"size": 120')

    canvas.field("Value").fill("")
    page.keyboard.type("{{ steps.")
    expect(canvas.suggestions()).to_have_text(["rows", "size"])
    page.keyboard.type("rows.")
    canvas.suggestions().filter(has_text="the number").click()
    expect(canvas.field("Value")).to_have_text('{{ steps.rows["the number"]')
    canvas.field("Value").fill("{{ data * 2 }}")
    canvas.choose("rows")
    canvas.tab("Schema")
    expect(shown).to_have_text("the numberInt64")

    canvas.choose("size")
    expect(canvas.dock).not_to_contain_text("Rerun takes your edits")
    canvas.button("Replace").click()
    canvas.dialog.get_by_label("Output").fill("7")
    canvas.button("Replace and resume").click()
    canvas.expect_run("completed")
    expect(canvas.step("size")).to_contain_text("replaced")
    assert server.engine.output("last") == "14 sent"
    assert len(server.engine.runs()) == 1


def test_dry_run_has_no_effect_and_a_rerun_asks_before_it_repeats_one(server, visit):
    server.engine.save_draft("sums", SUMS.replace("integer", "integer, default: 3"))
    canvas = Canvas(visit("drafts/sums"))

    canvas.button("Dry run").click()
    expect(canvas.step("send")).to_contain_text("dry run")
    canvas.button("Run").click()
    expect(canvas.step("send")).to_have_text(re.compile("valuecompleted$"))
    canvas.choose("send")
    canvas.field("Value").fill("{{ data // 0 }}")
    canvas.button("Rerun from this step").click()
    expect(canvas.dialog).to_contain_text("may already have happened")
    assert len(server.engine.runs()) == 2
    canvas.button("Do send again").click()

    canvas.expect_run("failed")
    expect(canvas.dock.get_by_role("alert")).to_contain_text("by zero")
    canvas.tab("Logs")
    expect(canvas.dock.get_by_role("tabpanel")).to_contain_text("Attempt 1")
