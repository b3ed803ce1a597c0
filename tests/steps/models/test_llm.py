import threading

import pytest

from falaj import DefinitionError, FalajError, Pipeline
from falaj.steps.models.connections import AzureConnection, OpenAiConnection
from tests.support.http_server import HANG_UP, Reply
from tests.support.model_rules import Failure
from tests.support.models import ENTRA, KEY, Say

both_ways = pytest.mark.parametrize("stream", [True, False])


@both_ways
def test_each_service_gets_the_prompt_and_gives_its_text(llm, model, service, stream):
    model.says("مرحبا, wide world")

    it = llm(
        "Greet {{ inputs.who }}", inputs={"who": "{{ me }}"}, instructions="Be brief", stream=stream
    )

    assert it.output == "مرحبا, wide world"
    assert (model.asked[0].instructions, model.asked[0].prompt) == ("Be brief", "Greet {{ me }}")
    assert (it.run.cost.input_tokens, it.run.cost.output_tokens) == (100, 20)


def test_the_limit_on_tokens_has_the_name_that_each_service_takes(llm, model, service):
    model.answer = "Hi"
    llm(max_tokens=50, temperature=0, options={"seed": 7})

    name = "max_completion_tokens" if service in ("openai", "azure_openai") else "max_tokens"
    assert {name: 50, "temperature": 0, "seed": 7}.items() <= model.asked[0].body.items()


def test_azure_s_dated_api_and_entra_id(llm, model, engine):
    model.deployments["team chat"], model.answer = "gpt-4o", "Hi"
    entra = {"api_key": None, "login_url": model.url, **ENTRA}
    model.connect(engine, type="azure_openai", api_version="2024-10-21", **entra)

    assert llm(model="team chat").output == "Hi"
    assert model.requests[-1].target == (
        "/openai/deployments/team%20chat/chat/completions?api-version=2024-10-21"
    )
    assert "on Azure is a deployment's name" in llm(model="../other").error
    assert model.requests[-1].path.startswith("/openai/deployments/")


@pytest.mark.parametrize("path", ["", "/", "/openai", "/openai/v1/"])
def test_azure_s_address_may_be_copied_in_any_form(path):
    connection = AzureConnection(base_url=f"https://acme.example{path}", api_key=KEY)

    assert connection.url_for("x") == "https://acme.example/openai/v1/chat/completions"


def test_a_connection_with_the_whole_path_or_two_ways_to_sign_in_is_refused():
    with pytest.raises(ValueError, match="must end before /chat/completions"):
        OpenAiConnection(base_url="https://acme.example/v1/chat/completions", api_key=KEY)
    with pytest.raises(ValueError, match="Give 'api_key', or else"):
        AzureConnection(base_url="https://acme.example", api_key=KEY, **ENTRA)


def test_a_connection_is_tested_without_a_paid_call(model, engine, service):
    assert "answered 200" in engine.test_connection("model")
    model.connect(engine, type=service, api_key="sk-wrong-0123456789")

    with pytest.raises(FalajError, match="401") as raised:
        engine.test_connection("model")
    assert "sk-wrong" not in str(raised.value) and not model.asked


def test_a_wrong_key_is_not_tried_again_or_shown(llm, model, engine, service):
    model.connect(engine, type=service, api_key="sk-wrong-0123456789")

    error = llm(keys={"retry": 3}).error

    assert "Check the connection's key" in error and "sk-wrong" not in error
    assert len(model.requests) == 1


@both_ways
@pytest.mark.parametrize(
    ("said", "kind", "message"),
    [
        (Say("Not that.", stop="refused"), "RefusalError", "refused to answer: Not that."),
        (Say('{"a": 1}', stop="length"), "CutOffError", "cut off after 20 tokens. Raise 'max_t"),
    ],
)
def test_a_reply_that_is_no_answer_fails_and_is_paid_for(
    llm, model, service, stream, said, kind, message
):
    model.answer = said

    it = llm(stream=stream, schema={"type": "object"}, keys={"retry": 2})

    assert message in it.error and it.run.error.type == kind
    assert len(model.asked) == 1 and it.run.cost.output_tokens == 20


@both_ways
def test_the_content_filter_is_named_for_a_prompt_and_for_a_reply(llm, model, stream):
    model.says(Failure(400, "Filtered.", "content_filter"), Say("Half of it", stop="filtered"))

    assert "content filter stopped the prompt" in llm(stream=stream).error
    assert "content filter stopped the reply" in llm(stream=stream).error
    assert len(model.asked) == 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Failure(429, "No quota.", "insufficient_quota"), "no credit left"),
        (Failure(400, "Too much.", "context_length_exceeded"), "too long for the model"),
        (Failure(400, "'response_format' is not supported"), "'structured_output' to false"),
        (Reply("<html>Sign in</html>", type="text/html"), "other than a model's reply"),
        ("  ", "gave an empty reply"),
    ],
)
def test_a_lasting_failure_says_what_to_do_at_once(llm, model, reply, message):
    model.answer = reply

    assert message in llm().error
    assert len(model.asked) == 1


def test_transient_failures_are_waited_out_for_as_long_as_asked(llm, model, waits):
    both = {"retry-after-ms": "2500", "retry-after": "60"}
    model.says(Failure(429, headers=both), Failure(429, headers={"retry-after": "9"}), "Hi")
    assert llm().output == "Hi"
    assert 2.5 <= waits[0] <= 3 and 9 <= waits[1] <= 9.5

    model.says(Failure(529), HANG_UP, Failure(409), "Hi")
    assert llm().output == "Hi"

    model.answer = Failure(500, "Down.")
    assert "answered 500: Down. It was tried 2 times." in llm(max_retries=1).error


@pytest.mark.parametrize("error", [None, "Overloaded"])
def test_a_stream_that_breaks_off_is_no_answer_but_is_counted(llm, model, engine, service, error):
    model.says(Say("one two three four five six seven", breaks_after=7, error=error), "Whole")

    it = llm()

    assert it.output == "Whole" and it.run.cost.output_tokens > 20
    assert engine.step(it.run.id, "it").chunks.get() == ["Whole"]


def test_the_reply_shows_while_it_is_written(engine, model, service):
    model.says(said := Say("The first words come early", pause=threading.Event()))
    steps = {"it": {"uses": "llm", "with": {"connection": "model", "prompt": "Go"}}}
    run, shown = engine.start(Pipeline("p", steps=steps)), []

    for event in engine.follow(run):
        if event.chunk:
            shown.append((event.chunk, said.pause.is_set()))
            said.pause.set()

    assert "".join(chunk for chunk, _ in shown) == said.text
    assert shown[0][0].startswith("The ") and not shown[0][1] and len(shown) > 1


@pytest.mark.parametrize(
    "secret", ["open-sesame-0123456789", "open sesame " + "and more " * 200], ids=len
)
def test_a_secret_that_the_model_repeats_is_masked_across_chunks(llm, model, engine, secret):
    engine.set_secret("PIN", secret)
    model.answer = lambda asked: f"You said {asked.prompt} to me"

    it = llm("{{ secrets.PIN }}")

    assert "sesame" in model.asked[0].prompt
    assert "sesame" not in "".join(engine.step(it.run.id, "it").chunks.get())


def test_values_are_sent_as_json_and_a_table_never_as_its_name(run_steps, model, tmp_path):
    (tmp_path / "a.csv").write_text("n,day\n1,2026-01-31\n")
    model.answer = "Hi"

    def ask(prompt):
        it = {"uses": "llm", "needs": "a", "with": {"connection": "model", "prompt": prompt}}
        return run_steps({"a": {"uses": "csv.read", "with": {"path": "a.csv"}}, "it": it})

    assert ask("{{ data }}").status == "completed"
    assert "{{ data | tojson }}" in ask("Sum up {{ data }}").error.message
    assert "{{ data | tojson }}" in ask("{{ 'Sum up ' ~ data }}").error.message
    assert ask("{{ none }}").error.message == "The prompt is empty."
    assert [asked.prompt for asked in model.asked] == ['[{"n":1,"day":"2026-01-31"}]']


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"uses": "llm/rows"}, "'llm/rows', which is no step type"),
        ({"with": {"concurrency": 4}}, "nothing in it refers to 'row'"),
        ({"with": {"schema": {"type": "str"}}}, r"Did you mean 'string'\?$"),
        ({"with": {"schema": {"total": "number"}}}, "'total', which is no JSON Schema keyword"),
        ({"with": {"options": {"messages": []}}}, "which Falaj sets itself"),
        ({"with": {"prompt": "{{ row.a }} {{ steps.b }}"}}, "steps.b, which does not exist"),
    ],
)
def test_wrong_settings_fail_the_check(step, message):
    settings = {"connection": "model", "prompt": "Hi", **step.get("with", {})}

    with pytest.raises(DefinitionError, match=message):
        Pipeline("p", steps={"it": {"uses": "llm", **step, "with": settings}}).check()


def test_a_connection_of_another_kind_or_without_a_model_is_named(llm, model, engine):
    model.connect(engine, "bare", model=None)
    model.connect(engine, "site", "http", model=None)

    assert llm(connection="bare").error == "Set 'model' on the step, or on the connection 'bare'."
    assert "'anthropic' or 'azure_openai' or 'openai'" in llm(connection="site").error
