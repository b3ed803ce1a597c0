import logging
import shlex
from pathlib import Path

import pytest

from falaj import AsyncEngine, StorageError

ECHO = {"echo": {"value": "{{ inputs }}"}}


def offered(text, words="Continue with: "):
    return shlex.split(text.partition(words)[2].splitlines()[0])[1:]


def test_the_result_goes_to_stdout_and_the_progress_to_stderr(falaj, document):
    steps = {"people": "people", "never": {"value": 1, "if": False}}
    result = falaj("run", document(steps, output="{{ steps.people }}"))

    assert result.status == 0
    assert "4611686018427387905  أحمد      12345678901234567890.10" in result.out
    ended = [line for line in result.err.splitlines() if "completed" in line or "skipped" in line]
    assert sorted(line.split()[0] for line in ended) == ["never", "people"]
    assert "2 rows" in result.err and "its 'if' was false" in result.err
    assert "\x1b" not in result.out + result.err


def test_a_terminal_shows_a_redrawn_board(falaj, document):
    each = {"uses": "for_each", "with": {"items": [2, 4, 6]}, "steps": {"one": "odd_fails"}}
    result = falaj("run", document({"each": each}), tty=True)

    assert result.status == 0
    assert "3/3 items" in result.err
    assert result.err.rindex("\x1b[?25h") > result.err.rindex("\x1b[?25l")


def test_a_wait_for_a_retry_is_told_with_its_cause(falaj, document):
    result = falaj("run", document({"a": {"call": "flaky", "retry": {"delay": "20ms"}}}))

    [line] = [line for line in result.err.splitlines() if "waiting" in line]
    assert "attempt 2 in" in line and "ValueError: not yet" in line


def test_plain_progress_stays_short_for_many_steps_and_failures(falaj, document):
    settings = {"items": list(range(400)), "on_item_error": "collect"}
    each = {"uses": "for_each", "with": settings, "steps": {"one": "odd_fails"}}
    result = falaj("run", document({"each": each, **{f"s{n}": {"value": n} for n in range(600)}}))

    assert result.status == 0
    assert len(result.err.splitlines()) < 500
    assert result.err.splitlines()[-1] == "601 steps: 601 completed"


def test_inputs_follow_their_declared_types(falaj, document):
    Path("ids.json").write_text("[1, 2]", encoding="utf-8-sig")
    types = {"code": "string", "who": "string", "n": "integer", "ok": "boolean", "ids": "array"}
    file = document(ECHO, inputs={name: {"type": type} for name, type in types.items()})
    given = ["code=007=1", "who=@amal", "n=007", "ok=yes", "ids=@ids.json"]

    result = falaj("run", file, "--json", *(word for pair in given for word in ("-i", pair)))

    expected = {"code": "007=1", "who": "@amal", "n": 7, "ok": True, "ids": [1, 2]}
    assert result.json["output"] == expected


def test_input_without_a_schema_is_read_from_a_json_file(falaj, document):
    Path("ids.json").write_text("[1, 2]")

    result = falaj("run", document(ECHO), "--json", "-i", "ids=@ids.json", "-i", "who=@amal")

    assert result.json["output"] == {"ids": [1, 2], "who": "@amal"}


@pytest.mark.parametrize(
    ("arguments", "type", "words"),
    [
        (["run", "pipeline.json"], "InputError", "'n' is required"),
        (["run", "pipeline.json", "-i", "n"], "InputError", "NAME=VALUE"),
        (["run", "pipeline.json", "-i", "n=x"], "InputError", "'n' is wrong"),
        (["run", "pipeline.json", "-i", "n=1", "-i", "n=2"], "InputError", "twice"),
        (["run", "pipeline.json", "-i", "n=@gone"], "InputError", "cannot be read from gone"),
        (["run", "pipelin.json"], "DefinitionError", "Did you mean 'pipeline.json'"),
        (["run"], "UsageError", "falaj run --help"),
        (["rnu"], "UsageError", "'run'"),
        (["runs", "--status", "done"], "InputError", "completed"),
        (["retry", "last", "--set", "a=done"], "InputError", "Text needs its quotes"),
        (["resume", "last"], "NotFoundError", "no runs"),
    ],
)
def test_a_mistake_exits_2_with_its_fix_as_text_or_json(falaj, document, arguments, type, words):
    document(ECHO, inputs={"n": {"type": "integer"}})

    as_text, as_json = falaj(*arguments), falaj(*arguments, "--json")

    assert (as_text.status, as_text.out) == (2, "")
    assert words in as_text.err
    assert (as_json.status, as_json.json["error"]["type"]) == (2, type)
    assert words in as_json.json["error"]["message"]


def test_a_failure_shows_the_users_code_and_a_command_that_works(falaj, document):
    file = document({"first": "count", "second": {"call": "broken", "needs": "first"}})
    failed = falaj("run", file, "--env", "production")

    assert (failed.status, failed.out) == (1, "")
    assert r"'second' failed: ValueError: the [red]ledger[/red] is \x1b[31mshut" in failed.err
    frames = [line for line in failed.err.splitlines() if line.startswith("  File ")]
    assert len(frames) == 1 and "helpers.py" in frames[0]

    Path("mended").touch()
    retried = falaj(*offered(failed.err))

    assert (retried.status, retried.out.splitlines()[0]) == (0, "open")
    assert "first" not in retried.err
    assert Path("calls").read_text() == "x"


def test_retry_takes_a_steps_output_from_a_file(falaj, document):
    assert falaj("run", document({"a": "broken"}), "--json").json["status"] == "failed"
    Path("given.json").write_text('{"name": "نور"}', encoding="utf-8-sig")

    result = falaj("retry", "last", "--set", "a=@given.json", "--json")

    assert (result.status, result.json["output"]) == (0, {"name": "نور"})


def test_an_unknown_outcome_offers_both_ways_to_settle_it(falaj, document):
    failed = falaj("run", document({"send": {"call": "held", "effect": "once", "timeout": "50ms"}}))

    assert failed.status == 1
    assert offered(failed.err, "If it did not happen: ")[-2:] == ["--repeat", "send"]
    assert falaj("retry", "last").status == 2
    settle = offered(failed.err, "give its output: ")
    assert falaj(*(word.replace("JSON", "7") for word in settle), "--json").json["output"] == 7


def test_start_only_queues_and_a_worker_executes(falaj, document):
    started = falaj("start", document({"a": "count"}))
    id = started.out.strip()

    assert started.status == 0
    assert falaj("show", id, "--json").json["status"] == "queued"
    assert falaj("worker", "--until-idle", "--queue", "other").status == 0
    assert not Path("calls").exists()
    assert falaj("worker", "--until-idle", "--json").json == {"stopped": "idle"}
    assert falaj("show", id, "--json").json["status"] == "completed"


def test_run_leaves_other_queued_runs_alone(falaj, document):
    queued = falaj("run", document({"a": "count"}), "--detach", "--json").json

    assert falaj("run", document(ECHO, "other.json")).status == 0
    assert falaj("show", queued["id"], "--json").json["status"] == "queued"
    assert falaj("resume", queued["id"], "--json").json["status"] == "completed"


def test_a_key_used_before_gives_the_first_run(falaj, document):
    file = document({"a": "count"})

    first, second = (falaj("run", file, "--key", "monday", "--json").json for _ in range(2))

    assert first["id"] == second["id"] == falaj("show", "monday", "--json").json["id"]
    assert Path("calls").read_text() == "x"


def test_storage_trouble_during_a_run_exits_1_and_says_how_to_go_on(falaj, document, monkeypatch):
    async def follow(self, run):
        logging.getLogger("falaj.worker").warning("The database is slow.")
        raise StorageError("The database is gone.")
        yield

    with monkeypatch.context() as patch:
        patch.setattr(AsyncEngine, "follow", follow)
        result = falaj("run", document({"a": "held"}), "--json")
    Path("released").touch()

    assert (result.status, result.json["error"]["type"]) == (1, "StorageError")
    assert "Warning: The database is slow." in result.err
    assert falaj(*offered(result.err), "--json").json["output"] == "released"


@pytest.mark.parametrize(
    ("kind", "typed", "seen"),
    [
        ("number", "12345678901234567.89", "12345678901234567.89"),
        ("number", "+12345678901234567.89", "12345678901234567.89"),
        ("integer", "9007199254740993.0", "9007199254740993"),
        ("string", "[12345678901234567.89]", "12345678901234567.89"),
    ],
)
def test_typed_number_is_never_rounded(falaj, document, kind, typed, seen):
    value = "{{ (inputs.n | fromjson)[0] }}." if kind == "string" else "{{ inputs.n }}."
    file = document({"n": {"value": value}}, inputs={"n": {"type": kind}})

    assert falaj("run", file, "-i", f"n={typed}", "--json").json["output"] == f"{seen}."
