"""Through the server, one workspace reaches neither another's data nor the engine's."""

from base64 import b64encode

import polars as pl
import pytest
from msgspec import msgpack

from falaj import NotFoundError, RefusedError
from falaj.values.stored import Code
from tests.support.http_server import Host
from tests.support.steps import document, python, value

CANARY = "the-other-teams-figures"
ACME = "/api/v1/workspaces/acme"


@pytest.fixture
def theirs(server):
    """A run of the default workspace, which has written a file in its folder and a table."""
    server.engine.create_workspace("acme")
    steps = {"write": {"uses": "file.write", "with": {"path": "figures.csv"}}}
    given = {"rows": pl.DataFrame({"text": [CANARY]})}
    steps = {"rows": value("{{ inputs.rows }}"), "write": steps["write"] | {"needs": "rows"}}
    run = server.client().run(document(steps, output="{{ steps.rows }}"), given)
    assert CANARY in (server.home / "workspaces/default/figures.csv").read_text()
    return run


def test_code_sql_templates_and_paths_stay_inside(server, theirs):
    intruder = server.client("editor", "acme")
    figures, database = server.home / "workspaces/default/figures.csv", server.home / "falaj.db"
    attempts = {
        "code": python(f"def run(): return open({str(figures)!r}).read()"),
        "code at the database": python(f"def run(): return open({str(database)!r}, 'rb').read(9)"),
        "shell": {"uses": "shell", "with": {"command": ["cat", str(figures)]}},
        "path": {"uses": "csv.read", "with": {"path": "../default/figures.csv"}},
        "query": {"uses": "table.query", "with": {"sql": f"select * from '{figures}'"}},
        "sql": {"uses": "sql.read", "with": {"url": f"sqlite:///{database}", "sql": "select 1"}},
        "template": value("{{ inputs.__class__.__init__.__globals__ }}"),
        "run": {"uses": "wait_for_runs", "with": {"runs": [theirs.id]}},
    }

    runs = {name: intruder.run(document({"try": step})) for name, step in attempts.items()}

    assert {name: run.status for name, run in runs.items()} == dict.fromkeys(attempts, "failed")
    assert CANARY not in str([run.to_json() for run in runs.values()])
    assert intruder.run(document({"own": python("def run(): return 1")})).output == 1


def test_request_reaches_loopback_only_through_an_admins_connection(server, theirs):
    editor = server.client("editor", "acme")
    with Host({}) as host:
        direct = editor.run(document({"get": {"uses": "http.request", "with": {"url": host.url}}}))
        assert (direct.status, host.requests) == ("failed", [])

        server.client("admin", "acme").set_connection("api", "http", {"base_url": host.url})
        settings = {"url": "/allowed", "connection": "api"}
        editor.run(document({"get": {"uses": "http.request", "with": settings}}))

    assert [request.path for request in host.requests] == ["/allowed"]


def test_runs_and_stored_outputs_are_not_found_by_their_ids(server, theirs):
    key, intruder = theirs.stored_output.peek().key, server.http(server.token("admin", "acme"))
    own = server.client("editor", "acme").run(document({"a": value(1)}))
    pointer = msgpack.Ext(Code.TABLE.value, msgpack.encode([key, 1, {"text": "String"}]))
    parcel = b64encode(msgpack.encode([msgpack.encode({"rows": pointer}), {}])).decode()
    start = {"pipeline": document({"a": value("{{ inputs }}")}), "inputs": {"$typed": parcel}}

    assert intruder.post(f"{ACME}/runs", json=start).status_code == 422
    for path in (
        theirs.id,
        key.replace("/", "/blobs/"),
        f"{own.id}/blobs/..%2F{key.replace('/', '%2F')}",
    ):
        assert intruder.get(f"{ACME}/runs/{path}").status_code == 404
    with pytest.raises(NotFoundError):
        server.client("admin", "acme").diff(own.id, theirs.id)


def test_imported_run_is_confined_when_it_is_rerun(server, theirs, tmp_path):
    figures = server.home / "workspaces/default/figures.csv"
    trusted = server.engine.run(
        document({"read": {"uses": "csv.read", "with": {"path": str(figures)}}})
    )
    server.engine.export(trusted, tmp_path / "run.falaj")
    intruder = server.client("editor", "acme")

    again = intruder.rerun(intruder.import_run(tmp_path / "run.falaj").id, from_step=["read"])

    assert (trusted.status, again.status) == ("completed", "failed")
    assert "outside the workspace" in again.error.message


def test_workspaces_admin_cannot_use_the_servers_programs_or_files(server, theirs):
    admin = server.client("admin", "acme")

    with pytest.raises(RefusedError, match="only from the server's shell"):
        admin.set_connection("tools", "mcp", {"command": ["cat"]})
    admin.set_connection("ours", "sql", {"url": f"sqlite:///{server.home / 'falaj.db'}"})
    with pytest.raises(RefusedError, match="only in the sandbox"):
        admin.test_connection("ours")
