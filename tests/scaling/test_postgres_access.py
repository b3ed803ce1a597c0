import asyncio

import pytest

from falaj import Engine, StorageError
from falaj.storage.postgres import Postgres
from tests.support.postgres import PostgresServer, execute, pgbouncer
from tests.support.programs import free_port
from tests.support.steps import PATIENCE, document, eventually, for_each, value
from tests.workflows.kit import child, inner, signal

PASSWORD = "s3cret-passw0rd"


@pytest.fixture(scope="module")
def guarded_server(postgres_server):
    """The role `app` needs a password."""
    server = PostgresServer(postgres_server.programs)
    rules = "host all app 127.0.0.1/32 password\nhost all falaj 127.0.0.1/32 trust\n"
    (server.folder / "data" / "pg_hba.conf").write_text(rules)
    server.start()
    execute(server.url("postgres"), f"CREATE ROLE app SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
    yield server
    server.remove()


def test_fleet_works_behind_pgbouncer_in_transaction_mode(
    postgres_server, closing, host, monkeypatch
):
    port = closing(pgbouncer(postgres_server))
    url = postgres_server.new_database().replace(f":{postgres_server.port}/", f":{port}/")
    monkeypatch.setenv("FALAJ_DATABASE_URL", url)
    first, _, client = host("a"), host("b"), host("c", work=False)
    client.set_throttle("few", concurrency=2)
    each = for_each([1, 2], {"v": value("{{ item }}", throttle="few")})
    steps = {"each": each, "child": child(inner({"v": value(7)})), "wait": signal()}

    runs = [client.start(document(steps, concurrency=4), key=f"k{n}") for n in range(6)]
    for run in runs:
        client.signal(run, "go", 1, wait=False)

    outputs = [eventually(lambda run=run: client.get(run).output) for run in runs]
    assert outputs == [{"each": [1, 2], "child": 7, "wait": 1}] * 6
    assert first.prune(0).runs == 12


def test_entra_token_is_the_password_and_a_new_one_is_fetched_for_new_connections(
    guarded_server, managed_identity, host, monkeypatch
):
    admin, resource = guarded_server.new_database(), "https://ossrdbms-aad.database.windows.net"

    def issue(token):
        managed_identity[resource] = token
        execute(admin, f"ALTER ROLE app PASSWORD '{token}'")

    issue("first-token")
    url = admin.replace("falaj@", "app@") + "?auth=entra"
    monkeypatch.setenv("FALAJ_DATABASE_URL", url)
    try:
        with pytest.raises(StorageError, match="SSL"):  # This server cannot prove who it is.
            host("wary")
        monkeypatch.setenv("FALAJ_DATABASE_URL", f"{url}&sslmode=disable")
        engine = host("home")
        assert engine.run(document({"a": value(1)})).output == 1

        issue("second-token")
        ours = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'"
        execute(admin, ours)

        assert engine.run(document({"a": value(2)})).output == 2
    finally:
        issue(PASSWORD)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://app:wrong-{password}@127.0.0.1:{port}/postgres", "authentication failed"),
        ("postgresql://app:{password}@127.0.0.1:{port}/absent", "does not exist"),
        ("postgresql://app:{password}@127.0.0.1:{closed}/postgres", "cannot be used"),
        ("postgresql://app:{password}/x@127.0.0.1:{port}/postgres", "cannot be read"),
        ("postgresql://app:x@{password}@127.0.0.1:{port}/postgres", "cannot be read"),
        ("postgresql://app:{password}#x@127.0.0.1:{port}/postgres", "cannot be read"),
        ("postgresql://app:{password}?x=@127.0.0.1:{port}/postgres", "cannot be read"),
        ("postgresql://app:{password}", "cannot be read"),
        ("postgresql://app@127.0.0.1:{port}/postgres?password=x{password}", "authentication"),
        ("postgresql://app:{password}@127.0.0.1:{port}/postgres?sslrootcert=ca.pem", "no file"),
        ("postgresql://app:{password}@127.0.0.1:{port}/x?channel_binding=require", "Remove it"),
        ("mysql://app:{password}@127.0.0.1/postgres", "A database URL is"),
    ],
)
def test_wrong_url_gives_one_line_with_no_credential(guarded_server, url, said):
    with pytest.raises(StorageError, match=said) as raised:
        Engine(url.format(password=PASSWORD, port=guarded_server.port, closed=free_port()))

    assert PASSWORD not in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "form", [" {}\r", '"{}"', "{}?connect_timeout=5&keepalives=1&channel_binding=prefer"]
)
def test_url_as_people_write_it_is_read(postgres, host, monkeypatch, form):
    monkeypatch.setenv("FALAJ_DATABASE_URL", form.format(postgres))
    assert host("home", work=False).runs() == []


async def test_one_process_hints_to_the_others_and_not_to_itself(postgres):
    speaker, listener = Postgres(postgres), Postgres(postgres)
    own, other = asyncio.Event(), asyncio.Event()
    speaker.listen(own.set)
    listener.listen(other.set)

    async with asyncio.timeout(PATIENCE):
        while not other.is_set():
            speaker.announce()
            await asyncio.sleep(0.01)

    assert not own.is_set()
    await speaker.close()
    await listener.close()


@pytest.mark.parametrize("variable", ["PGPASSWORD", "PGPASSFILE"])
def test_connection_is_not_given_the_password_of_the_process(
    guarded_server, engine, run_steps, variable, tmp_path, monkeypatch
):
    (file := tmp_path / "pgpass").touch(mode=0o600)
    file.write_text(f"*:*:*:app:{PASSWORD}\n")
    monkeypatch.setenv(variable, PASSWORD if variable == "PGPASSWORD" else str(file))
    url = guarded_server.url("postgres").replace("falaj@", "app@")
    engine.set_connection("shop", "sql", {"url": url})

    def read(**where):
        return run_steps({"it": {"uses": "sql.read", "with": {"sql": "select 1", **where}}})

    assert "no password supplied" in read(connection="shop").error.message
    assert read(url=url).status == "completed"
