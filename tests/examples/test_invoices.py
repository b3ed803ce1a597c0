import os
import re
import signal
import subprocess
import sys
import threading
import zipfile
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal

import psycopg
import pytest

from falaj import Engine
from falaj.contract.clock import Clock
from tests.steps.documents.samples import pdf
from tests.support.graph import FakeGraph
from tests.support.http_server import HANG_UP
from tests.support.models import FakeModel, Say
from tests.support.paths import EXAMPLES
from tests.support.serving import ended_runs
from tests.support.steps import PATIENCE, eventually
from tests.support.whatsapp import FakeWhatsApp

NAME = "invoices"
TOTALS = {"1": "120.500", "2": "7400", "3": "5000", "4": "80"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The variables of a process in which the example's wheel is installed."""
    site = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", site]
    subprocess.run(build, cwd=EXAMPLES / NAME, check=True, capture_output=True)
    with zipfile.ZipFile(next(site.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    return {"PYTHONPATH": os.pathsep.join([str(site), *filter(None, [os.getenv("PYTHONPATH")])])}


def run_module(installed, *words):
    # With -P the project's folder is not on the path, so only the entry point finds its steps.
    command = [sys.executable, "-P", "-m", *words]
    done = subprocess.run(command, env=os.environ | installed, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_projects_own_tests_pass_with_its_step_type_installed(example, installed):
    example.run("new")

    assert "4 passed" in run_module(installed, "pytest", "--disable-plugin-autoload")


@contextmanager
def worker(words):
    with subprocess.Popen([sys.executable, "-m", "falaj", *words]) as process:
        try:
            yield process
        finally:
            process.kill()


def number_in(asked):
    return re.search(rb"No (\d)", asked.files[0][1])[1].decode()


def invoice_in(asked):
    invoice = {"supplier": "Dune Paper", "issued": "2027-01-04", "currency": "OMR"}
    return {"invoice": invoice | {"number": (number := number_in(asked)), "total": TOTALS[number]}}


def test_no_mail_is_handled_twice_or_lost_when_workers_are_killed(
    example, installed, postgres_server, clock, monkeypatch
):
    database, never = postgres_server.new_database(), threading.Event()
    with (
        FakeGraph() as graph,
        FakeModel() as model,
        FakeWhatsApp() as whatsapp,
        Engine(work=False) as office,
    ):
        for service in (graph, model, whatsapp):
            service.connect(office)
        office.set_connection("database", "sql", {"url": database})
        whatsapp.templates["invoice_saved", "en"] = 3
        folder = graph.mail.add_folder("Invoices", "inbox")

        def receive(*numbers):
            files = {f"{number}.pdf": pdf(f"No {number}") for number in numbers}
            sender = "billing@dune-paper.example"
            return graph.mail.receive("Invoice", sender=sender, folder=folder, attachments=files)

        example.run("new")
        run_module(installed, "falaj", *example.take("run"))
        example.run("var")
        example.run("var")
        with monkeypatch.context() as earlier:  # So that a tick is due when a worker starts.
            earlier.setattr(Clock, "ahead", -601)
            example.run("publish")
            example.run("enable")
        first_mail, _, command = receive(1, 2), receive(3), example.take("worker")

        # The first dies with two of the three PDFs downloaded.
        with worker(command) as first:
            graph.fail(r"GET .*/\$value", lambda _: first.kill() or HANG_UP, skip=2)
            assert first.wait(PATIENCE) == -signal.SIGKILL

        # The second dies with one invoice saved, one asked about and one with the model.
        model.answer = lambda asked: (
            Say("{ " * 20, pause=never) if number_in(asked) == "3" else invoice_in(asked)
        )
        with worker(command):
            ended_runs(office, "read_invoice", 1)
            eventually(lambda: office.approvals() and len(model.asked) == 3)
        never.set()
        model.answer = invoice_in

        graph.mail.mark(first_mail, True)
        receive(4)
        monkeypatch.setenv("FALAJ_LEASE", "365d")  # A jump of the clock is no crash.
        with Engine(clock=clock) as third:
            ended_runs(third, "read_invoice", 2)
            [asked] = third.approvals()
            third.approve(asked.run, by="accounts")
            ended_runs(third, "read_invoice", 3)
            clock.advance(600)
            ended_runs(third, "read_invoice", 4)
            ticks = ended_runs(third, "invoices", 2)

            assert [len(tick.output) for tick in ticks] == [3, 1]
            assert {run.status for run in third.runs()} == {"completed"}

    with psycopg.connect(database) as opened:
        query = "select number, vendor, total, approved_by from invoices order by number"
        assert opened.execute(query).fetchall() == [
            (number, "V-01", Decimal(total), "accounts" if number == "2" else None)
            for number, total in TOTALS.items()
        ]
    told = [one["template"]["components"][0]["parameters"][0]["text"] for one in whatsapp.sent]
    assert sorted(told) == list(TOTALS)
    assert Counter(map(number_in, model.asked)) == {"1": 1, "2": 1, "3": 2, "4": 1}
