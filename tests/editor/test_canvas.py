import re

import yaml
from playwright.sync_api import expect

from tests.editor.canvas import Canvas, saved_steps
from tests.support.browser import NARROW, serious_faults

GREETING = """\
# Kept at the top.
name: greeting
steps:
  # Who it is for.
  person:
    uses: value
    with:
      value: {name: Ada, id: 12345678901234567890} # Kept at the side.
  hello:
    uses: text
    needs: person
    with:
      text: Hello, {{ steps.person.name }}
"""


def opened(server, visit, source=GREETING, **options):
    server.engine.save_draft("greeting", source)
    return Canvas(visit("drafts/greeting", **options))


def test_canvas_and_yaml_edit_one_document_that_keeps_its_comments_and_survives_a_reload(
    server, visit
):
    canvas = opened(server, visit)
    page = canvas.page

    canvas.choose("person")
    canvas.field("Step id").fill("hello")
    expect(canvas.side).to_contain_text("Another step has this id.")
    canvas.field("Step id").fill("guest")
    canvas.pane.click(position={"x": 20, "y": 20})
    canvas.tab("YAML")
    text = canvas.field("The document as YAML")
    expect(text).to_contain_text("Hello, {{ steps.guest.name }}")
    text.press("Control+End")
    page.keyboard.insert_text("  bye: {uses: text, needs: helo, with: {text: <b>Bye</b>}}\n")
    expect(canvas.step("bye").get_by_role("img", name="Did you mean 'hello'?")).to_be_visible()
    expect(canvas.button("Save")).to_be_disabled()
    page.keyboard.insert_text("]")
    expect(canvas.problems).not_to_contain_text("Did you mean")
    expect(canvas.steps).to_have_count(3)
    page.keyboard.press("Backspace")

    page.reload()
    canvas.problems.get_by_role("button", name="Did you mean").click()
    canvas.button("Disconnect helo").click()
    canvas.side.get_by_label("Connect from").select_option("hello")
    expect(canvas.field("Text")).to_have_text("<b>Bye</b>")
    canvas.save()

    bye = "  bye: {uses: text, needs: hello, with: {text: <b>Bye</b>}}\n"
    assert server.engine.draft("greeting").source == GREETING.replace("person", "guest") + bye


def test_keyboard_adds_copies_deletes_and_undoes(server, visit):
    canvas = opened(server, visit, permissions=["clipboard-read", "clipboard-write"])
    page, press = canvas.page, canvas.page.keyboard.press

    canvas.step("hello").press("Enter")
    press("a")
    canvas.dialog.get_by_label("Search step types").fill("sleep")
    press("Enter")
    expect(canvas.edge("sleep", "hello")).to_be_attached()
    press("Delete")
    expect(canvas.steps).to_have_count(2)
    press("Control+z")
    expect(canvas.edge("sleep", "hello")).to_be_attached()
    press("Control+Shift+z")
    expect(canvas.steps).to_have_count(2)

    press("Control+a")
    press("Control+c")
    press("Control+v")
    expect(canvas.steps).to_have_count(4)
    canvas.step("hello_2").press("ArrowDown")
    press("Control+s")
    expect(page.get_by_text("saved", exact=True)).to_be_visible()
    assert "position" in server.engine.draft("greeting").source
    assert saved_steps(server, "greeting")["hello_2"] == {
        "uses": "text",
        "needs": "person_2",
        "with": {"text": "Hello, {{ steps.person_2.name }}"},
    }
    press("l")
    canvas.save()
    assert "position" not in server.engine.draft("greeting").source


def test_mouse_uses_route_and_error_ports_and_drags_steps_into_a_block(server, visit):
    source = """
name: greeting
steps:
  pick: {uses: router, with: {routes: {some: true}, default: none}, position: [0, 0]}
  each: {uses: value, with: {value: 1}, position: [320, 0]}
  oops: {uses: value, with: {value: 2}, position: [0, 260]}
  inner: {uses: value, needs: pick.none, with: {value: 3}, position: [620, 260]}
"""
    canvas = opened(server, visit, source)

    canvas.connect("pick", "each", "some")
    canvas.connect("each", "oops", "error")
    expect(canvas.edge("oops", "each.error")).to_contain_class("error")
    canvas.drag(canvas.port("each"), (450, 80))
    canvas.dialog.get_by_role("button", name=re.compile("^for_each")).click()
    canvas.drag(canvas.step("inner").locator(".tile"), canvas.step("for_each").locator(".hollow"))
    expect(canvas.step("for_each.inner")).to_be_visible()
    canvas.connect("pick", "for_each.inner", "none")
    expect(canvas.page.get_by_text("An edge stays within one block.")).to_be_visible()
    canvas.save()

    steps = saved_steps(server, "greeting")
    assert {id: keys.get("needs") for id, keys in steps.items()} == {
        "pick": None,
        "each": "pick.some",
        "oops": "each.error",
        "for_each": "each",
    }
    assert steps["for_each"]["steps"] == {"inner": {"uses": "value", "with": {"value": 3}}}
    canvas.drag(canvas.step("for_each.inner").locator(".tile"), (700, 700))
    expect(canvas.step("inner")).to_be_visible()
    expect(canvas.problems).to_contain_text("needs nested 'steps'")


def test_schedule_input_and_approval_form_are_made_without_yaml(server, visit):
    canvas = Canvas(page := visit("drafts/claims", timezone_id="Asia/Muscat"))

    canvas.button("Add to Inputs").click()
    canvas.field("Inputs 1 name").fill("limit")
    canvas.side.get_by_label("Type").select_option(label="number")
    canvas.field("Default").fill("50")
    canvas.button("Add to Triggers").click()
    canvas.side.get_by_label("Fri").uncheck()
    canvas.side.get_by_label("Sat").uncheck()
    canvas.side.get_by_label("Time of day").fill("06:30")
    canvas.button("Add to Triggers").click()
    canvas.side.get_by_label("Starts").last.select_option("event")
    canvas.field("Event").fill("")
    canvas.field("Event").fill("claim.made")
    assert serious_faults(page) == []

    canvas.drop("approval", 200, 200)
    canvas.button("Add to Form").click()
    field = canvas.side.get_by_role("group", name="Form 1 value")
    field.get_by_label("Required").select_option(label="yes")
    canvas.field("Form 1 name").fill("account")
    canvas.button("Add to Choices").click()
    canvas.field("Choices 1").fill("4010")
    canvas.save()

    saved = yaml.safe_load(server.engine.draft("claims").source)
    assert saved["inputs"] == {"limit": {"type": "number", "default": 50}}
    assert saved["triggers"] == {
        "trigger": {"cron": "30 6 * * 0,1,2,3,4", "timezone": "Asia/Muscat"},
        "trigger_2": {"event": "claim.made"},
    }
    assert saved["steps"]["approval"]["with"]["form"] == {
        "type": "object",
        "properties": {"account": {"type": "string", "enum": ["4010"]}},
        "required": ["account"],
    }


def test_anothers_save_is_never_overwritten_unknowingly(server, visit):
    canvas = opened(server, visit, viewport=NARROW, color_scheme="dark")
    theirs = server.client("editor", name="second")
    canvas.choose("hello")
    canvas.field("Text").fill("Mine")

    theirs.save_draft("greeting", GREETING.replace("Ada", "Grace"), revision=1)
    canvas.page.keyboard.press("Control+s")
    expect(canvas.page.get_by_role("alert")).to_contain_text("second saved this draft")
    assert server.engine.draft("greeting").saved_by == "second"
    assert serious_faults(canvas.page) == []
    canvas.button("See their changes").click()
    expect(canvas.dialog).to_contain_text("Grace")
    canvas.button("Keep both").click()
    canvas.save()
    both = server.engine.draft("greeting").source
    assert "Grace" in both and "text: Mine" in both

    canvas.field("Text").fill("Mine again")
    theirs.save_draft("greeting", both.replace("Mine", "Theirs"), revision=3)
    canvas.page.reload()
    canvas.button("See their changes").click()
    expect(canvas.dialog).to_contain_text("You both changed the same lines")
    canvas.button("Take theirs, and drop mine").click()
    canvas.choose("hello")
    expect(canvas.field("Text")).to_have_text("Theirs")


def test_run_that_passed_a_limit_is_offered_an_edit_and_a_rerun_but_no_retry(server, visit):
    canvas = opened(server, visit, f"{GREETING}limits: {{max_transitions: 1}}\n")
    page = canvas.page
    canvas.button("Run").click()
    expect(canvas.dock).to_contain_text("A retry would fail the same way. Edit the pipeline")
    expect(canvas.button("Retry")).to_have_count(0)

    canvas.button("Put the run away").click()
    page.goto(f"runs/{server.engine.runs()[0].id}")
    expect(page.get_by_text("choose this run under Earlier runs")).to_be_visible()
    expect(canvas.button("Retry")).to_have_count(0)

    server.engine.save_draft("greeting", GREETING, revision=1)
    page.goto("drafts/greeting")
    canvas.button("Earlier runs").click()
    canvas.dialog.get_by_role("button", name="failed").click()
    page.get_by_role("button", name="Rerun").click()
    canvas.expect_run("completed")
    expect(canvas.step("person")).to_contain_text("reused")


def test_form_of_an_agent_asks_for_the_effect_of_each_tool(server, visit):
    settings = "{connection: model, prompt: Hi, tools: {find: {function: 'shop:find'}}}"
    canvas = opened(server, visit, f"{GREETING}  reply: {{uses: agent, with: {settings}}}\n")

    canvas.choose("reply")
    tool = canvas.side.get_by_role("group", name="Tools 1 value")
    expect(tool).to_contain_text("only then is it called in plan mode")
    tool.get_by_label("Effect", exact=True).select_option(label="none")
    canvas.save()

    assert saved_steps(server, "greeting")["reply"]["with"]["tools"]["find"]["effect"] == "none"
