"""A canary passes through secrets, sealed steps and unrecorded steps, and is kept nowhere."""

import asyncio
import hashlib
import io
from base64 import b64encode
from urllib.parse import quote

import asyncpg
import polars as pl
import pytest

from falaj import DefinitionError, Engine, FalajError
from tests.support.project import Project, give
from tests.support.steps import call, for_each, python, router, value

CANARY = "canary/7f3a+Qz9 x&kestrel"
TRACES = ["kestrel", b64encode(CANARY.encode()).decode()[:24], quote(CANARY)]
DIGEST = hashlib.sha256(CANARY.encode()).hexdigest()
WORK = """
import hashlib, logging, os, sys
from base64 import b64encode
from urllib.parse import quote
import polars as pl
from pydantic import BaseModel
from falaj import File
from tasks import note

class Login(BaseModel):
    password: str

def read(ctx):
    note(ctx)
    return (ctx.folder / "canary").read_text()

def shapes(ctx, text):
    file = ctx.scratch() / "file.txt"
    file.write_text(text)
    ctx.log(text)
    print(quote(text))
    print(b64encode(text.encode()), file=sys.stderr)
    return {
        "plain": text, "url": quote(text), "base64": b64encode(text.encode()).decode(), text: 1,
        "bytes": text.encode(), "model": Login(password=text), "set": {text},
        "table": pl.DataFrame({"c": [text], text: [1], "nested": [[{"k": text}]]}),
        "file": File.at(file), "large": "x" * 90000 + text,
    }

def digest(data):
    [found] = {
        data["plain"], data["model"].password, data["table"]["c"][0],
        data["file"].read_text(), data["large"][90000:],
    }
    return sha(found)

def sha(text): return hashlib.sha256(text.encode()).hexdigest()
def fail(text): raise ValueError(f"bad {text!r}") from KeyError(text)
def unstorable(text): return {text: object()}
def table(text): return pl.DataFrame({"c": [text]})
def at_the_limit(ctx, text):
    for size in (1000, 1024, 2000, 4000, 4096, 8000, 8192, 10000, 16384, 65536):
        ctx.log("x" * (size - len(text) + 1) + text)
def by_logging(text): logging.getLogger("own").error("bad %s", text)
def crash(text):
    print(text, file=sys.stderr, flush=True)
    os._exit(3)
def in_pieces(text):
    for letter in text:
        print(letter, end="", flush=True)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write({"work.py": WORK, "canary": CANARY})
    return project


def on_disk(folder):
    homes = [folder / ".falaj", *folder.glob("falaj.db*")]
    for file in (path for home in homes for path in (home, *home.rglob("*")) if path.is_file()):
        content = file.read_bytes()
        if content.startswith(b"PAR1"):
            content += repr(pl.read_parquet(io.BytesIO(content)).to_dicts()).encode()
        yield str(file), file.name + content.decode("latin-1")


async def in_postgres(url):
    connection = await asyncpg.connect(url)
    names = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [
        (name, repr(tuple(row)))
        for [name] in names
        for row in await connection.fetch(f"SELECT * FROM {name}")
    ]
    await connection.close()
    return rows


def shown(engine):
    for summary in engine.runs(limit=100):
        run = engine.get(summary.id)
        yield f"run {run.key}", repr([run, run.to_json(), run.output, run.state, engine.logs(run)])
        yield "events", repr(list(engine.follow(run)))
        for path in run.steps:
            detail = engine.step(run, path)
            yield (
                f"{path} of {run.key}",
                repr([detail.to_json(), detail.output.get(), detail.data.get()]),
            )


def leaks(engine, project, database=""):
    places = [*on_disk(project.folder), *shown(engine)]
    if database.startswith("postgres"):
        places += asyncio.run(in_postgres(database))
    return [place for place, text in places if any(trace in text for trace in TRACES)]


def source(engine, how):
    """The steps that bring in the canary, its template, and the keys for steps that hold it."""
    if how == "secret":
        engine.set_secret("token", CANARY)
        return {"source": value(0)}, "{{ secrets.token }}", {"needs": "source"}
    keys = {"needs": "source", "record": how}
    return {"source": call("work:read", record=how)}, "{{ steps.source }}", keys


def test_search_finds_a_canary_that_nothing_protects(open_engine, project, database):
    engine = open_engine()
    engine.run(
        project.save({"a": call("work:read"), "b": call("work:table", {"text": CANARY}, needs="a")})
    )
    found = " ".join(leaks(engine, project, database))

    assert all(
        place in found
        for place in (".parquet", "run", "falaj.db" if "sqlite" in database else "falaj_journal")
    )


@pytest.mark.parametrize("how", ["secret", "sealed", "none"])
def test_value_of_any_shape_reaches_a_later_engine_and_no_store(
    open_engine, project, database, how
):
    with open_engine() as engine:
        steps, text, keys = source(engine, how)
        steps["shapes"] = call("work:shapes", {"text": text}, **keys)
        steps["digest"] = call("work:digest", needs="shapes")
        file = project.save(steps, output="{{ [steps.digest, steps.shapes] }}")
        paused = engine.run(file, breaks=["digest"])
    engine = open_engine()
    run = engine.resume(paused)

    assert (run.error, engine.output(run, "digest")) == (None, DIGEST)
    assert engine.output(engine.rerun(run, from_step=["digest"]), "digest") == DIGEST
    assert leaks(engine, project, database) == []


def ways(text, keys):
    args, needs = {"text": text}, keys["needs"]
    echo = "def run(text):\n print(text)\n return text"
    query = {"sql": "select cast($text as integer)", "params": args}
    return {
        "error": {"a": call("work:fail", args, **keys)},
        "handled error": {
            "a": call("work:fail", args, **keys),
            "b": value("{{ [data, errors] }}", needs="a.error"),
        },
        "schema": {"a": give(text, schema={"type": "integer"}, **keys)},
        "unstorable": {"a": call("work:unstorable", args, **keys)},
        "printed in pieces": {"a": call("work:in_pieces", args, **keys)},
        "template error": {
            "a": value(text.replace("{{ ", "{{ inputs[").replace(" }}", "] }}"), **keys)
        },
        "items": {
            "a": for_each(
                [text], {"b": give("{{ item }}", record=keys.get("record", "full"))}, needs=needs
            )
        },
        "private block": {"a": for_each([text], {"b": give("{{ item }}")}, **keys)},
        "router": {"a": router({"yes": text.replace(" }}", " != '' }}")}, needs=needs)},
        "long log lines": {"a": call("work:at_the_limit", args, **keys)},
        "logging": {"a": call("work:by_logging", args, **keys)},
        "crash": {"a": call("work:crash", args, runs_in="process", **keys)},
        "process": {"a": call("work:shapes", args, runs_in="process", **keys)},
        "condition": {"a": value(1, if_=text, needs=needs)},
        "items that are no list": {"a": for_each(text, {"b": value(1)}, needs=needs)},
        "block output": {"a": for_each([1], {"b": value(1)}, needs=needs, output=text)},
        "query": {"a": {"uses": "table.query", "with": query | {"sql": "select $text"}, **keys}},
        "python": {"a": python(echo, args, **keys)},
        "query error": {"a": {"uses": "table.query", "with": query, **keys}},
        "path": {"a": {"uses": "csv.read", "with": {"path": text}, **keys}},
        "reads": {"a": give(1, reads=[text], **keys)},
    }


@pytest.mark.parametrize("how", ["secret", "sealed", "none"])
def test_canary_is_kept_nowhere_whatever_a_step_does_with_it(engine, project, how):
    steps, text, keys = source(engine, how)
    for way, more in ways(text, keys).items():
        run = engine.run(project.save(steps | more), key=way)
        assert run.steps["a"].status in ("completed", "failed"), way

    assert leaks(engine, project) == []


@pytest.mark.parametrize("how", ["secret", "sealed"])
def test_saved_canary_reaches_later_steps_through_the_state(engine, project, how):
    steps, text, keys = source(engine, how)
    steps["a"] = give(text, save="token", **keys)
    steps["b"] = give({"merged": text}, save="*", **keys)
    steps["c"] = call("work:sha", {"text": "{{ state.token }}"}, needs="a")
    steps["d"] = call("work:sha", {"text": "{{ state.merged }}"}, needs="b")

    assert engine.run(project.save(steps)).output == {"c": DIGEST, "d": DIGEST}
    assert leaks(engine, project) == []


@pytest.mark.parametrize("how", ["secret", "sealed"])
def test_private_text_is_refused_as_a_key_of_the_state(engine, project, how):
    steps, text, keys = source(engine, how)
    steps["a"] = give(text.replace("{{ ", "{{ {").replace(" }}", ": 1} }}"), save="*", **keys)

    assert engine.run(project.save(steps)).error.type == "SaveError"
    assert leaks(engine, project) == []


@pytest.mark.parametrize("how", ["secret", "sealed", "none"])
def test_dry_run_does_not_record_the_canary_that_it_would_have_sent(engine, project, how):
    steps, text, _ = source(engine, how)
    steps["send"] = give(text, needs="source", effect="once")

    assert engine.run(project.save(steps), dry_run=True).steps["send"].dry_run
    assert leaks(engine, project) == []


@pytest.mark.parametrize("how", ["secret", "sealed", "none"])
def test_canary_given_by_hand_is_as_private_as_the_step(engine, project, how):
    steps, text, keys = source(engine, how)
    steps |= {"a": give(text, **keys), "b": call("work:sha", {"text": "{{ data }}"}, needs="a")}
    run = engine.resume(engine.run(project.save(steps), breaks=["a"]), set={"a": CANARY})

    assert (run.output, leaks(engine, project)) == (DIGEST, [])


def test_secret_that_code_takes_by_itself_is_masked_in_reruns_too(engine, project):
    project.write(
        {"own.py": "def take(secrets): return secrets['token']\ndef on(data): return [data]"}
    )
    engine.set_secret("token", CANARY)
    first = engine.run(project.save({"a": call("own:take"), "b": call("own:on", needs="a")}))

    assert engine.rerun(first, from_step=["b"]).output == first.output == ["***"]
    assert leaks(engine, project) == []


@pytest.mark.parametrize("action", ["resume", "rerun"])
def test_old_secret_stays_masked_after_it_is_replaced(engine, project, action):
    engine.set_secret("token", CANARY)
    steps = {"a": give("{{ secrets.token }}"), "b": give("{{ [data] }}", needs="a")}
    paused = engine.run(project.save(steps), breaks=["b"])
    engine.set_secret("token", "its successor")

    assert getattr(engine, action)(paused).status == "completed"
    assert leaks(engine, project) == []


def test_changed_secret_reruns_only_the_steps_that_use_it(engine, project):
    for name in "ab":
        engine.set_secret(name, f"first of {name}")
    steps = {name: call("work:sha", {"text": f"{{{{ secrets.{name} }}}}"}) for name in "ab"}
    first = engine.run(project.save(steps))
    engine.set_secret("a", CANARY)
    again = engine.rerun(first)

    assert (again.output["a"], again.steps["b"].reused) == (DIGEST, True)


UNRECORDED = {
    "source": call("work:read", record="none"),
    "uses": call("work:sha", {"text": "{{ data }}"}, needs="source"),
    "last": give("{{ data }}", needs="uses"),
}


@pytest.mark.parametrize(("stop", "calls"), [("uses", ["last", "source"]), ("last", ["last"])])
def test_unrecorded_output_is_computed_again_only_when_needed(engine, project, stop, calls):
    engine.run(project.save(UNRECORDED), breaks=[stop])
    engine.close()
    project.calls()
    resume = "import falaj\nwith falaj.Engine() as engine: print(engine.resume('last').output)"

    assert (project.python("-c", resume), project.calls()) == (DIGEST, calls)


def test_unrecorded_output_that_then_differs_fails_the_run(engine, project):
    paused = engine.run(project.save(UNRECORDED), breaks=["uses"])
    project.write({"canary": "another"})
    error = engine.resume(paused).error

    assert (error.step, error.type) == ("source", "NotReproduced")


def test_rerun_computes_an_unrecorded_output_and_follows_its_change(engine, project):
    first = engine.run(project.save(UNRECORDED))
    project.calls()
    assert (engine.rerun(first).output, project.calls()) == (DIGEST, ["source"])

    project.write({"canary": "another"})
    assert engine.rerun(first).output == hashlib.sha256(b"another").hexdigest()


@pytest.mark.parametrize("keys", [{"effect": "once"}, {"effect": "repeatable"}, {"save": "x"}])
def test_step_that_cannot_be_computed_again_must_be_recorded(engine, project, keys):
    with pytest.raises(DefinitionError, match="record"):
        engine.run(project.save({"a": give(1, record="none", **keys)}))


@pytest.mark.parametrize("how", ["secret", "sealed"])
@pytest.mark.parametrize("fault", ["wrong", "missing"])
def test_run_says_that_the_key_is_bad_and_goes_on_once_it_is_back(engine, project, how, fault):
    steps, text, _ = source(engine, how)
    steps["a"] = call("work:sha", {"text": text}, needs="source")
    paused = engine.run(project.save(steps), breaks=["a"])
    engine.close()
    key_file = project.home / "key"
    key = key_file.read_text()
    key_file.unlink() if fault == "missing" else key_file.write_text("0" * 64)
    with Engine(home=project.home) as locked_out:
        failed = locked_out.resume(paused)
    assert "FALAJ_ENCRYPTION_KEY" in failed.error.message
    assert key_file.exists() == (fault == "wrong")

    key_file.write_text(key)
    with Engine(home=project.home) as restored:
        assert restored.retry(failed).output == DIGEST


def test_each_environment_has_its_own_secrets_and_variables(open_engine, project):
    development, production = open_engine(), open_engine(environment="production")
    development.set_secret("token", "for trying")
    development.set_variable("region", "here")
    assert (production.secrets(), production.variables()) == ([], {})
    with pytest.raises(FalajError, match="production"):
        production.delete_secret("token")

    production.set_secret("token", CANARY)
    production.set_variable("region", "there")
    steps = {"a": call("work:sha", {"text": "{{ secrets.token }}"}), "b": give("{{ vars.region }}")}
    assert production.run(project.save(steps)).output == {"a": DIGEST, "b": "there"}
    assert development.run(project.save(steps)).output["b"] == "here"


@pytest.mark.parametrize("how", ["secret", "sealed", "none"])
@pytest.mark.parametrize("output", ["TEXT", "Bearer {{ NAME | urlencode }}", "{{ inputs[NAME] }}"])
def test_output_of_the_pipeline_is_as_private_as_what_it_is_made_of(engine, project, how, output):
    steps, text, _ = source(engine, how)
    output = output.replace("TEXT", text).replace("NAME", text.strip("{ }"))
    run = engine.run(project.save(steps, output=output))

    assert run.status == ("failed" if "inputs" in output else "completed")
    assert leaks(engine, project) == []


@pytest.mark.parametrize("result", ["int(pin)", "pl.DataFrame({'pin': [int(pin)]})"])
def test_secret_of_digits_is_masked_as_a_number(engine, project, result):
    project.write({"own.py": f"import polars as pl\ndef f(pin): return {result}"})
    engine.set_secret("pin", "73019284")
    run = engine.run(project.save({"a": call("own:f", {"pin": "{{ secrets.pin }}"})}))

    assert "***" in repr(run.output)
    assert [place for place, text in on_disk(project.folder) if "73019284" in text] == []


def test_secret_set_again_to_the_same_value_is_no_change(engine, project):
    engine.set_secret("token", CANARY)
    first = engine.run(project.save({"a": give("{{ secrets.token }}", effect="once")}))
    engine.set_secret("token", CANARY)

    assert engine.rerun(first).steps["a"].reused


def test_step_sealed_by_an_edit_is_hidden_in_the_rerun(engine, project):
    first = engine.run(project.save({"a": call("work:read")}))
    project.save({"a": call("work:read", record="sealed")})

    assert first.output == CANARY
    assert "kestrel" not in repr(engine.rerun(first).to_json())
