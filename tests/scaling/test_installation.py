from pathlib import Path

import pytest

from falaj import Engine, RefusedError, StorageError
from tests.support.commands import run_here
from tests.support.programs import free_port
from tests.support.steps import document, eventually, python, value
from tests.workflows.kit import signal

TABLE = "import polars as pl\ndef run(): return pl.DataFrame({'n': [1, 2, 3]})"
TOTAL = (
    "def run(steps, secrets, vars): return steps['a']['n'].sum() + len(secrets['s']) + vars['v']"
)
STEPS = {"a": python(TABLE), "wait": signal(needs="a"), "b": python(TOTAL, needs="wait")}


def findings(done):
    return {one["part"]: (one["ok"], one["message"]) for one in done.json}


@pytest.fixture
def laptop():
    """A SQLite installation in the default home, with a run that waits."""
    with Engine() as engine:
        engine.set_secret("s", "seven77")
        engine.set_variable("v", 100)
        engine.publish(document(STEPS))
        engine.run(document({"a": value(1)}, name="done"), key="first")
        return engine.run("test")


def test_copied_installation_goes_on_in_postgres_and_azure(
    laptop, postgres_server, request, host, monkeypatch
):
    monkeypatch.setenv("FALAJ_DATABASE_URL", postgres_server.new_database())
    request.getfixturevalue("container")

    done = run_here("copy", "--json")

    assert done.json == {"runs": 2, "unfinished": 1, "outputs": 1}
    monkeypatch.setenv("FALAJ_ENCRYPTION_KEY", Path(".falaj/key").read_text() + "\n")
    fleet = host("elsewhere")
    assert fleet.signal(laptop, "go").output == 6 + 7 + 100
    assert fleet.signal(fleet.run("test"), "go").output == 113
    assert fleet.start(document({"a": value(2)}, name="done"), key="first").output == 1
    with pytest.raises(RefusedError, match="empty one"):
        fleet.copy_from(".falaj")


def test_copy_carries_triggers_access_and_what_readers_remember(postgres_server, host):
    count = """
async def run(ctx):
    seen = int(await ctx.cursor("feed") or 0) + 1
    await ctx.move_cursor("feed", str(seen))
    return [seen, len(await ctx.unseen("feed", ["a"]))]
"""
    triggers = {"paid": {"event": "paid", "key": "{{ event }}"}, "daily": {"cron": "@yearly"}}
    lists = ("triggers", "deliveries", "keys", "members", "promotions", "environments", "audit")
    with Engine() as old:
        old.publish(document({"a": python(count)}, triggers=triggers))
        assert old.wait(old.emit("paid", "one")[0].run).output == [1, 1]
        old.create_key("editor", name="ci")
        old.set_member("user:amal", "viewer")
        old.protect_environment("production")
        old.promote("test", source="development", target="production")
        before = {name: getattr(old, name)() for name in lists}
    url = postgres_server.new_database()

    with pytest.raises(RefusedError, match="another key"):
        host("elsewhere", database=url, work=False).copy_from(".falaj")
    host(".falaj", database=url, work=False).copy_from()

    with pytest.raises(StorageError, match="copied to PostgreSQL"), Engine():
        pass
    fleet = host(".falaj", database=url)
    assert all(before.values()) and {name: getattr(fleet, name)() for name in lists} == before
    assert fleet.emit("paid", "one")[0].outcome == "duplicate"
    assert fleet.wait(fleet.emit("paid", "two")[0].run).output == [2, 0]
    fleet.set_member("user:said", "viewer")
    assert len(fleet.audit()) > len(before["audit"])


def test_copy_is_refused_with_another_key_or_a_live_worker(laptop, postgres_server, host):
    url = postgres_server.new_database()
    with pytest.raises(StorageError, match="FALAJ_ENCRYPTION_KEY"):
        host("elsewhere", database=url, work=False).copy_from(".falaj")

    target = host(".falaj", database=url, work=False)
    with Engine(), pytest.raises(RefusedError, match="Stop the workers"):
        target.copy_from()

    assert target.runs() == []


def test_doctor_passes_a_new_installation():
    done = run_here("doctor", "--json")

    assert done.status == 0
    assert list(findings(done)) == ["database", "storage", "key", "workers", "steps", "extras"]


def test_doctor_names_each_part_that_is_wrong(postgres, host, monkeypatch):
    host("other host").set_secret("s", "seven77")
    monkeypatch.setenv("FALAJ_ENCRYPTION_KEY", "another key of enough length")

    done = run_here("doctor", "--json")

    found = findings(done)
    assert (done.status, found["storage"][0]) == (1, True)
    for part, cause in {"database": "fsync", "key": "decrypted", "workers": "STORAGE_URL"}.items():
        assert not found[part][0] and cause in found[part][1]


def test_doctor_tries_the_storage_although_the_database_is_down(container, monkeypatch):
    monkeypatch.setenv("FALAJ_DATABASE_URL", f"postgresql://a:hidden@127.0.0.1:{free_port()}/b")

    done = run_here("doctor", "--json")

    assert (findings(done)["database"][0], findings(done)["storage"][0]) == (False, True)
    assert "hidden" not in done.out + done.err


def test_worker_says_when_another_keeps_its_outputs_elsewhere(postgres, host, caplog):
    host("one"), host("other")
    eventually(lambda: "same FALAJ_STORAGE_URL" in caplog.text)


def test_worker_with_another_key_is_told_of_and_then_refused(postgres, host, caplog, monkeypatch):
    first = host("one")
    monkeypatch.setenv("FALAJ_ENCRYPTION_KEY", "another key of enough length")

    found = {one.part: one for one in host("other").doctor()}

    eventually(lambda: "same FALAJ_ENCRYPTION_KEY" in caplog.text)
    assert not found["key"].ok and "another key" in found["key"].message
    first.set_secret("s", "seven77")
    with pytest.raises(StorageError, match="Use the key that stored it"):
        host("third")


def test_doctor_says_what_to_do_about_a_folder_that_cannot_be_made(host, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("FALAJ_STORAGE_URL", "file/outputs")

    [wrong] = [one for one in host("home", work=False).doctor() if not one.ok]

    assert wrong.part == "storage" and "Set FALAJ_STORAGE_URL" in wrong.message
