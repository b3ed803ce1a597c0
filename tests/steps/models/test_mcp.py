import sys

import pytest

from falaj import FalajError
from falaj.execution.receiving import received
from tests.support import mcp_server
from tests.support.models import Say, use


@pytest.fixture(scope="module")
def url():
    with mcp_server.served() as url:
        yield url


@pytest.fixture(autouse=True)
def ledger(engine, url, tmp_path, monkeypatch):
    """The connection `web` is the shop at a URL, and `program` the shop as a command."""
    file = tmp_path / "ledger"
    file.touch()
    monkeypatch.setenv("SHOP_LEDGER", str(file))
    engine.set_connection("web", "mcp", {"url": url, "token": mcp_server.TOKEN})
    command = [sys.executable, "-P", mcp_server.__file__]
    engine.set_connection("program", "mcp", {"command": command, "env": {"SHOP_LEDGER": str(file)}})
    return lambda: file.read_text().splitlines()


def test_a_server_s_tools_are_offered_called_and_their_errors_told(agent, model, ledger):
    calls = [("shop_stock", {"item": "tea", "branch": "mine"}), ("shop_stock", {"item": "unicorn"})]
    calls += [("shop_stock", {}), ("shop_shelf_label", {"text": "Tea"})]
    model.says(Say(calls=calls), "Done")

    assert agent(tools={"shop": {"mcp": "web", "args": {"branch": "Sur"}}}).output == "Done"

    tools, (stock, refused, wrong, label) = model.asked[0].tools, model.asked[1].results
    assert list(tools) == ["shop_stock", "shop_shelf_label", "shop_order"]
    assert list(tools["shop_stock"]["properties"]) == ["item"]
    assert (stock, label, ledger()) == ("3 tea at Sur", "labelled", ["label Tea"])
    assert "We do not sell those" in refused and "required" in wrong


def test_what_a_server_says_of_effects_decides_the_mode_unless_the_document_does(agent, model):
    model.answer = "Done"

    agent(tools={"a": {"mcp": "web"}, "b": {"mcp": "web", "effect": "once"}}, mode="plan")
    agent(tools={"a": {"mcp": "web", "only": "order", "in_review": True}}, mode="review")

    assert [list(asked.tools) for asked in model.asked] == [["a_stock"], ["a_order"]]


def test_a_tool_of_which_its_server_says_nothing_is_named_when_it_is_withheld(agent, model, engine):
    model.answer = "Done"

    [step] = engine.warnings(agent(tools={"a": {"mcp": "web"}}, mode="plan").run.id)

    assert "no effect: a_order. " in step.first[0].text and "set 'only'" in step.first[0].text


def test_only_the_listed_tools_wait_for_approval_and_a_misspelt_one_fails(
    agent, model, engine, ledger
):
    model.says(use("shop_stock", item="tea"), use("shop_order", item="tea"), "Done")

    run = agent(tools={"shop": {"mcp": "web", "approval": ["order"]}}).run

    assert run.status == "waiting" and len(model.asked) == 2 and not ledger()
    assert engine.approve(run.id).output == "Done" and ledger() == ["order tea"]
    assert (
        "Did you mean 'order'?" in agent(tools={"shop": {"mcp": "web", "approval": ["ordr"]}}).error
    )


def test_a_command_gets_none_of_our_settings_and_its_death_repeats_nothing(
    agent, model, engine, ledger, monkeypatch
):
    monkeypatch.setenv("FALAJ_TOKEN", "not-for-others")
    model.says(use("shop_order", item="tea"))
    model.answer = use("shop_order", item="fire")

    it = agent(tools={"shop": {"mcp": "program"}}, keys={"retry": 3})

    assert model.asked[1].results == ["ordered, and I see []"]
    assert "'order' may have taken effect" in it.error and ledger() == ["order tea", "order fire"]
    with pytest.raises(FalajError, match="--repeat"):
        engine.retry(it.run.id)


def test_an_untrusted_document_reaches_a_server_through_its_connection(engine, model, tmp_path):
    model.says(use("shop_stock", item="tea"), "Done")
    settings = {
        "connection": "model",
        "prompt": "Go",
        "tools": {"shop": {"mcp": "web"}},
        "conversation": "c",
    }

    run = engine.run(
        received({"name": "p", "steps": {"it": {"uses": "agent", "with": settings}}}, tmp_path)
    )

    assert run.output == "Done" and model.asked[1].results == ["3 tea at any"]


def test_a_connection_s_test_lists_the_tools_or_says_what_is_wrong(engine, url):
    assert engine.test_connection("web") == "Its tools: stock, shelf.label, order."
    broken = {
        "It answered 401": {"url": url, "token": "wrong-0123456789"},
        "No such file": {"command": "/no/such/program --with 'two words'"},
        "It printed: no shop here": {"command": [sys.executable, "-c", "exit('no shop here')"]},
    }
    for message, fields in broken.items():
        engine.set_connection("broken", "mcp", fields)
        with pytest.raises(FalajError, match=message):
            engine.test_connection("broken")
