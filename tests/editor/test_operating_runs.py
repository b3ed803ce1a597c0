import asyncio
import threading

from playwright.sync_api import expect

from tests.editor.scene import ARABIC, MARKUP, press, publish_refunds, submit, tickets
from tests.support.browser import NARROW, serious_faults
from tests.support.steps import PATIENCE, call, document, eventually, value


def expect_status(page, status):
    expect(page.locator(".page > header .badge").first).to_have_text(status)


def test_run_is_started_from_its_form_and_approved_on_a_phone(server, visit):
    publish_refunds(server)
    other = server.engine.run("refunds", {"question": MARKUP})
    page = visit(role="operator", name="clerk", viewport=NARROW, is_mobile=True, has_touch=True)

    press(page, "Start")
    submit(page, "Start", Question=ARABIC, Amount="-1")
    expect(page.get_by_role("alert")).to_contain_text("amount")
    assert serious_faults(page) == []
    submit(page, "Start", Amount="١٢")
    expect_status(page, "waiting")
    started = page.url.rpartition("/")[2]

    page.get_by_role("button", name="Menu").tap()
    page.get_by_role("link", name="Approvals").tap()
    expect(page.get_by_role("heading", name="Approvals")).to_be_visible()  # The run has a card too.
    card = page.get_by_role("article").filter(has_text=ARABIC)
    gaps = card.get_by_text(ARABIC).evaluate("""(element) => {
        const range = new Range();
        range.selectNodeContents(element);
        const [text, box] = [[...range.getClientRects()].at(-1), element.getBoundingClientRect()];
        return [text.left - box.left, box.right - range.getBoundingClientRect().right];
    }""")
    assert gaps[0] > 1 > gaps[1], "Arabic begins at the right"
    card.get_by_role("button", name="Approve").tap()
    expect(card.get_by_label("Account")).to_be_focused()
    card.get_by_label("Account").select_option(label="damage")
    card.get_by_role("button", name="Approve").tap()
    expect(card).to_have_count(0)
    expect(page.get_by_role("article").get_by_text(MARKUP)).to_be_visible()
    page.get_by_role("button", name="Reject").tap()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()

    assert server.engine.output(server.engine.wait(started), "refund") == "12 from damage"
    assert server.engine.output(server.engine.wait(other), "decline") == "Declined"


def test_run_streams_and_is_paused_resumed_retried_signalled_and_cancelled(server, visit):
    may_end, tries = threading.Event(), []

    def write():
        yield "Sales rose "
        yield "by a tenth."
        may_end.wait(PATIENCE)

    def send():
        tries.append(1)
        if len(tries) == 1:
            raise ValueError("The mailbox is full.")

    steps = {
        "write": call(write),
        "send": call(send, needs="write"),
        "paid": {"uses": "signal", "needs": "send", "with": {"name": "paid"}},
        "rest": {"uses": "sleep", "needs": "paid", "with": {"for": "1d"}},
    }
    run = server.engine.start(document(steps))
    page = visit(f"runs/{run.id}", role="editor")

    expect(page.get_by_text("Sales rose by a tenth.")).to_be_visible()
    press(page, "Pause")
    expect(page.get_by_text("It pauses once")).to_be_visible()
    may_end.set()
    expect_status(page, "paused")
    assert tries == []
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("The mailbox is full.")
    press(page, "Retry")
    press(page, "Send paid")
    submit(page, "Send", Payload="{amount: 1}")
    expect(page.get_by_role("alert")).to_contain_text("That is not JSON")
    submit(page, "Send", Payload='{"id": 9007199254740993}')
    expect(page.get_by_text("rest sleeps")).to_be_visible()
    press(page, "Cancel")
    submit(page, "Cancel the run", Reason="Sent twice.")
    expect_status(page, "cancelled")

    assert server.engine.output(run, "paid") == {"id": 9007199254740993}
    assert "Sent twice." in server.engine.get(run).error.message


def test_runs_are_filtered_rerun_and_compared(server, visit):
    steps = {"fixed": value(1), "doubled": value("{{ inputs.n * 2 }}")}
    first = server.engine.run(document(steps), {"n": 21})
    server.engine.run(document({"a": value(1)}, name="other"), breaks=["a"])
    page = visit("runs", role="editor")
    rows = page.locator("tbody tr")

    expect(rows).to_have_count(2)
    page.get_by_label("Filter by status").select_option("completed")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name=first.id[:8]).click()
    press(page, "Rerun")
    submit(page, "Rerun", N="50")
    expect(page.get_by_role("link", name="what differs")).to_be_visible()
    expect_status(page, "completed")
    page.get_by_role("link", name="Runs").click()
    page.get_by_label("Filter by pipeline").select_option("test")
    expect(rows.filter(has_text="completed")).to_have_count(2)
    expect(rows).to_have_count(2)
    rows.first.get_by_role("button", name="Compare").click()
    press(page, "With this")

    expect(page.get_by_text("1 changed, 1 the same")).to_be_visible()
    changed = page.get_by_role("article", name="doubled").get_by_role("figure")
    expect(changed.last).to_have_text("After100")
    expect(changed.first).to_have_text("Before42")


def test_waterfall_shows_items_children_skips_and_cost_and_the_charts_add_up(server, visit):
    run = server.engine.run(tickets(60))
    page = visit(f"runs/{run.id}?view=waterfall", role="viewer")
    items = page.get_by_role("list", name="Items of each").get_by_role("listitem")

    expect(page.get_by_text("60 items · 1 step failed inside · $1.20")).to_be_visible()
    expect(page.get_by_text(run.steps["escalate"].reason)).to_be_visible()
    expect(page.get_by_role("button", name="Rerun")).to_have_count(0)
    press(page, "Items of each")
    expect(items).to_have_count(50)
    press(page, "Later items")
    expect(items).to_have_count(10)
    page.get_by_label("Status within each").select_option("failed")
    press(page, "each[57].summarise")
    expect(page.get_by_role("complementary")).to_contain_text("The ticket 57 has no text.")
    page.get_by_role("link", name=run.steps["translate"].child[:8]).click()
    expect(page.get_by_role("heading", name="translate")).to_be_visible()

    page.get_by_role("link", name="Charts").click()
    for chart, total in {"Runs": "2", "Failures": "0", "Cost": "$1.20"}.items():
        expect(page.get_by_role("region", name=chart).locator(".total")).to_have_text(total)


def test_step_whose_outcome_is_unknown_is_done_again_only_when_someone_says_so(
    server, visit, clock
):
    called = []

    async def charge():
        called.append(1)
        if len(called) == 1:
            await asyncio.Event().wait()

    run = server.engine.start(document({"charge": call(charge, effect="once", timeout="1h")}))
    eventually(lambda: called)
    clock.advance(3601)
    page = visit(f"runs/{run.id}", role="editor")

    press(page, "Retry")
    submit(page, "Retry")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("charge")
    assert len(called) == 1
    page.get_by_label("Do charge again").check()
    submit(page, "Retry")
    expect_status(page, "completed")
    assert len(called) == 2


def test_run_that_has_undone_its_steps_is_offered_only_a_rerun(server, visit):
    steps = {"book": value(1, compensate=value(0)), "pay": value("{{ 1 / 0 }}", needs="book")}
    run = server.engine.run(document(steps, compensate_on_failure=True))
    page = visit(f"runs/{run.id}", role="editor")

    expect(page.get_by_text("It has undone its steps")).to_be_visible()
    expect(page.get_by_role("button", name="Rerun")).to_be_visible()
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
