"""Keeps installations as this version stores them: `python -m tests.stored.make`.

Run it once for each format. What an earlier version made is never made again.
"""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from falaj import Engine, Pipeline
from falaj.contract.clock import MovableClock
from falaj.execution.receiving import received
from falaj.storage.format import CURRENT
from tests.support.postgres import PostgresServer, find_programs
from tests.support.steps import for_each, value

FORMATS = Path(__file__).parent / "formats"
MADE_AT = datetime(2027, 1, 4, 12, tzinfo=UTC)
KEY = "protects nothing but these samples"
NOWHERE = Path("/")
ORDERS = [{"id": 1, "amount": Decimal("240.10")}, {"id": 2, "amount": Decimal("9.90")}]

TOTALS = {
    "name": "totals",
    "steps": {
        "orders": value("{{ inputs.orders }}"),
        "table": {"uses": "table.query", "needs": "orders", "with": {"sql": "from orders"}},
        "token": value("{{ secrets.TOKEN }}", needs="table", record="sealed"),
        "each": for_each(
            "{{ steps.table }}", {"amount": value("{{ item.amount }}")}, needs="token"
        ),
        "total": value("{{ [data | sum, steps.token | length, vars.REGION] }}", needs="each"),
    },
}
REVIEW = {
    "name": "review",
    "steps": {
        "ask": {"uses": "approval", "with": {"message": "Pay?"}},
        "receipt": {"uses": "signal", "needs": "ask", "with": {"name": "receipt"}},
        "rest": {"uses": "sleep", "needs": "receipt", "with": {"for": "2h"}},
    },
}
BROKEN = {
    "name": "broken",
    "steps": {"one": value(1), "two": value("{{ vars.LATE }}", needs="one")},
}
PUBLISHED = {
    "name": "published",
    "steps": {"child": {"uses": "pipeline", "with": {"pipeline": "child.yaml"}}},
    "triggers": {
        "nightly": {"cron": "0 3 * * *", "timezone": "Asia/Muscat"},
        "paid": {"event": "paid", "key": "paid-{{ event.id }}"},
    },
}
CHILD = b"name: child\nsteps: {it: {uses: text, with: {text: 'from {{ vars.REGION }}'}}}"


def clock_after(seconds):
    """So that retention and timeouts never overtake what is kept."""
    clock = MovableClock()
    clock.ahead = MADE_AT.timestamp() + seconds - time.time()
    return clock


def fill(database, home):
    def run(document, key, inputs=None, **options):
        return engine.run(Pipeline.from_dict(document, NOWHERE), inputs, key=key, **options)

    with Engine(database, home=home, clock=clock_after(0)) as engine:
        engine.set_secret("TOKEN", "eleven-long")
        engine.set_variable("REGION", "north")
        engine.set_connection("shop", "http", {"base_url": "https://shop.example.com"})
        engine.create_key("viewer", name="reports")
        engine.publish(received(PUBLISHED, NOWHERE, {"child.yaml": CHILD}))
        runs = [
            engine.wait(engine.emit("paid", {"id": 1})[0].run),
            run(TOTALS, "finished", {"orders": ORDERS}),
            run(TOTALS, "paused", {"orders": ORDERS}, breaks=["each[1].amount"]),
            engine.signal(run(REVIEW, "waiting"), "receipt", {"number": 7}),
            run(BROKEN, "failed"),
        ]
    assert [one.status for one in runs] == ["completed", "completed", "paused", "waiting", "failed"]


def make_sqlite(work, kept):
    fill(None, home := work / "sqlite")
    kept.mkdir(parents=True)
    # A fresh file, since deleted rows linger in the old one's free pages.
    with closing(sqlite3.connect(home / "falaj.db")) as database:
        database.execute("VACUUM INTO ?", [str(kept / "falaj.db")])
    copy_outputs(home / "falaj.db-blobs", kept / "falaj.db-blobs")


def make_postgres(work, kept):
    server = PostgresServer(find_programs())
    server.start()
    try:
        fill(url := server.new_database(), home := work / "postgres")
        command = [server.programs / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
        dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    finally:
        server.remove()
    kept.mkdir(parents=True)
    # Plain statements only, which any driver and any later server takes.
    (kept / "dump.sql").write_text(re.sub(r"^(--.*|\\.*|SET .*|)\n", "", dump, flags=re.M))
    copy_outputs(home / "blobs", kept / "blobs")


def copy_outputs(source, target):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"))


def require_nothing_of_this_machine(kept, work):
    marks = [str(work), str(Path.cwd()), str(Path.home()), f"{socket.gethostname()} "]
    for file in filter(Path.is_file, kept.rglob("*")):
        for mark in map(str.encode, marks):
            spellings = (mark, mark.hex().encode())
            assert not any(one in file.read_bytes() for one in spellings), (file, mark)


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith("FALAJ_")]:
        del os.environ[name]
    os.environ.update(FALAJ_ENCRYPTION_KEY=KEY, LOGNAME="operator")
    kept = FORMATS / CURRENT
    with tempfile.TemporaryDirectory() as folder:
        make_sqlite(Path(folder), kept / "sqlite")
        make_postgres(Path(folder), kept / "postgres")
        require_nothing_of_this_machine(kept, folder)
