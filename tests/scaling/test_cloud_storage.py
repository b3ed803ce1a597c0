import json
import os
import ssl
import subprocess
import sys
import urllib.request

import polars as pl
import pytest

from falaj import Pipeline, StorageError
from tests.support.azurite import Azurite
from tests.support.programs import free_port, program, running
from tests.support.steps import call, document, eventually, python

CODE = """
import polars as pl
from falaj import File

def make(ctx):
    (note := ctx.scratch() / "note.txt").write_text("مرحبا")
    return {"table": pl.DataFrame({"n": range(1000)}), "bulk": "x" * 99_000, "file": File.at(note)}

def pick(data): return data["table"]

def lazily(data: pl.LazyFrame): return data.filter(pl.col("n") < 10)
"""
READ = "def run(steps): return [steps['make']['file'].read_text(), len(steps['make']['bulk'])]"
STEPS = {
    "make": call("work:make"),
    "pick": call("work:pick", needs="make"),
    "few": call("work:lazily", needs="pick", breakpoint=True),
    "sum": {"uses": "table.query", "needs": "few", "with": {"sql": "select sum(n) s from pick"}},
    "read": python(READ, needs="sum"),
}


@pytest.fixture
def pipeline(tmp_path):
    (tmp_path / "work.py").write_text(CODE, encoding="utf-8")
    return Pipeline.from_dict(document(STEPS), folder=tmp_path)


def hand_over(host, pipeline):
    """One host begins the run, and another, which has none of its outputs, ends it."""
    first = host("first", work="own")
    run = first.run(pipeline)
    assert run.status == "paused", run.error
    second = host("second", work="own")
    run = second.resume(run)
    assert (run.error, run.output) == (None, ["مرحبا", 99_000])
    assert second.output(run, "few")["n"].to_list() == list(range(10))
    assert second.output(run, "sum")["s"].to_list() == [499_500]
    return second, run


def test_hosts_share_outputs_through_azure_and_pruning_deletes_there(
    postgres, azurite, container, host, pipeline
):
    engine, run = hand_over(host, pipeline)
    names = azurite.names(container)
    assert len(names) >= 5 and all(name.startswith(f"outputs/{run.id}/") for name in names)
    size = sum(len(azurite.read(container, name)) for name in names)

    assert engine.prune(0).bytes == size
    assert azurite.names(container) == []


def test_azure_by_a_url_with_a_sas(postgres, azurite, host, pipeline, monkeypatch):
    name = azurite.new_container()
    monkeypatch.setenv("FALAJ_STORAGE_URL", f"{azurite.endpoint}/{name}/a b?{azurite.sas()}")
    engine, _ = hand_over(host, pipeline)

    assert engine.prune(0).bytes > 99_000
    assert azurite.names(name) == []


def test_worker_says_when_it_may_not_delete(azurite, host, monkeypatch, caplog):
    url = f"{azurite.endpoint}/{azurite.new_container()}?{azurite.sas('rwlc')}"
    monkeypatch.setenv("FALAJ_STORAGE_URL", url)

    host("home").run(document({"a": python("def run(): return 'x' * 99_000")}, retention=0.001))

    eventually(lambda: "cannot be pruned" in caplog.text)
    assert "their rights" in caplog.text and "sig=" not in caplog.text


def test_azure_by_managed_identity(
    postgres, managed_identity, closing, falaj, pipeline, tmp_path, monkeypatch
):
    # Azurite takes tokens only over TLS.
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=azurite"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    openssl = [program("openssl", "OpenSSL"), *request.split(), *extensions.split()]
    subprocess.run(openssl, check=True, capture_output=True)
    server = Azurite("https", ssl.create_default_context(cafile="cert.pem"))
    closing(server.running(tmp_path, "--oauth", "basic", "--cert", "cert.pem", "--key", "key.pem"))
    monkeypatch.setenv("FALAJ_STORAGE_URL", f"{server.endpoint}/{server.new_container()}")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    (tmp_path / "p.json").write_text(json.dumps(document(STEPS)))

    assert (begun := falaj("run", "p.json")).returncode == 3, begun.stderr
    monkeypatch.setenv("FALAJ_HOME", "second")
    assert (ended := falaj("resume", "last")).returncode == 0, ended.stderr

    assert "مرحبا" in ended.stdout and list(managed_identity) == ["https://storage.azure.com"]


def test_hosts_share_outputs_through_s3_and_pruning_deletes_there(
    postgres, closing, host, pipeline, monkeypatch
):
    port = free_port()
    closing(running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port))
    bucket = f"http://127.0.0.1:{port}/outputs"
    urllib.request.urlopen(urllib.request.Request(bucket, method="PUT")).close()
    settings = {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "key", "REGION": "us-east-1"}
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("FALAJ_STORAGE_URL", "s3://outputs/falaj")

    engine, _ = hand_over(host, pipeline)

    assert engine.prune(0).bytes > 99_000
    with urllib.request.urlopen(bucket) as listing:
        assert b"<Key>" not in listing.read()


def test_looking_at_a_table_streams_it_and_downloads_nothing(
    postgres, container, host, pipeline, tmp_path
):
    run = host("first", work="own").run(pipeline)
    looker = host("looker", work=False)

    shown = looker.step(run, "pick").to_json()["output"]
    total = looker.value(run, "pick").peek().lazy().select(pl.sum("n")).collect().item()

    assert (shown["rows"], shown["preview"][1], total) == (1000, {"n": 1}, 499_500)
    assert list((tmp_path / "looker").rglob("*.parquet")) == []


def test_copies_go_once_nothing_has_used_them_for_a_while(container, host, pipeline, tmp_path):
    engine = host("home")
    run = engine.run(pipeline)
    copies = tmp_path / "home" / "copies"
    os.utime(copies / run.id, (0, 0))

    engine.work(until_idle=True)

    assert list(copies.iterdir()) == []
    assert engine.output(run, "make")["file"].read_text() == "مرحبا"


def test_rerun_computes_again_what_was_deleted_from_the_store(container, host, tmp_path):
    engine = host("home")
    run = engine.run(document({"a": python("def run(): return 'x' * 99_000")}))
    engine._engine._backend.blobs.remove(run.id)

    again = engine.rerun(run)

    assert ("missing" in again.notices[0], len(again.output)) == (True, 99_000)


def test_export_and_import_between_a_cloud_and_a_folder(container, host, pipeline, monkeypatch):
    cloud = host("cloud")
    cloud.export(cloud.run(pipeline), "run.falaj")
    monkeypatch.delenv("FALAJ_STORAGE_URL")
    laptop = host("laptop")

    assert laptop.output(laptop.import_run("run.falaj"), "pick")["n"].sum() == 499_500


def test_sealed_table_is_encrypted_in_the_store(postgres, azurite, container, host):
    code = "import polars as pl\ndef run(): return pl.DataFrame({'a': ['canary-4711']})"
    steps = {"a": python(code, record="sealed")}
    steps["b"] = python("def run(data): return len(data['a'][0])", needs="a", breakpoint=True)
    run = host("first", work="own").run(document(steps))

    assert host("second", work="own").resume(run).output == 11
    stored = [azurite.read(container, name) for name in azurite.names(container)]
    assert stored and not any(b"canary" in content for content in stored)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("container", "ContainerNotFound"),
        ("key", "Check its credentials"),
        ("sas", "Check its credentials"),
        ("port", "does not answer"),
        ("name", "Correct its name"),
        ("slash", "FALAJ_STORAGE_URL is a folder"),
        ("bare", "FALAJ_STORAGE_URL is a folder"),
        ("scheme", "FALAJ_STORAGE_URL is a folder"),
        ("pasted", "Put the connection string in"),
    ],
)
def test_wrong_setting_gives_one_line_with_no_credential(
    azurite, container, host, monkeypatch, fault, said
):
    wrong_key, sas = "c2VjcmV0LXNlY3JldC1zZWNyZXQ=", azurite.sas()
    name, value = {
        "container": ("FALAJ_STORAGE_URL", f"{azurite.endpoint}/absent?{sas}"),
        "key": (
            "AZURE_STORAGE_CONNECTION_STRING",
            azurite.connection_string.replace(azurite.key, wrong_key),
        ),
        "sas": (
            "FALAJ_STORAGE_URL",
            f"{azurite.endpoint}/{container}?{sas.replace('2099', '2098')}",
        ),
        "port": ("FALAJ_STORAGE_URL", f"http://127.0.0.1:{free_port()}/account/{container}?{sas}"),
        "scheme": ("FALAJ_STORAGE_URL", f"ftp://user:{wrong_key[:9]}@127.0.0.1/folder"),
        "name": ("FALAJ_STORAGE_URL", "az://No_Such"),
        "slash": ("FALAJ_STORAGE_URL", f"az:/{container}"),
        "bare": ("FALAJ_STORAGE_URL", f"{azurite.endpoint.removeprefix('http://')}/c?{sas}"),
        "pasted": ("FALAJ_STORAGE_URL", azurite.connection_string),
    }[fault]
    monkeypatch.setenv(name, value)

    with pytest.raises(StorageError, match=said) as raised:
        host("home")

    message = str(raised.value)
    assert "\n" not in message and len(message) < 400
    assert not any(secret in message for secret in (azurite.key, wrong_key[:9], sas[-20:]))
