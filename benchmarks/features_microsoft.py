"""Outlook and SharePoint, against the tests' stand-in for Graph, whose own work is in the times."""

import common  # isort: skip

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from features_data import SUM, table
from trial import Document, Trial, feature, for_each, in_a_row, step

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.graph import FakeGraph
from tests.support.graph_sites import FakeList

COUNT = "{{ steps.s1 | length }}"


@contextmanager
def microsoft(trial: Trial) -> Iterator[FakeGraph]:
    with FakeGraph() as graph:
        # A document that is sent to a server reaches only its connection's own origin.
        graph.page_size, graph.links_url = 200, graph.url
        graph.connect(trial.through.place.shell)
        yield graph


def office(uses: str, **settings: object) -> Document:
    return step(uses, connection="microsoft", **settings)


def amount_file(amount: int) -> bytes:
    return f"amount\n{amount}\n".encode()


def read_mail(only_new: bool, trial: Trial) -> None:
    with microsoft(trial) as graph:
        for amount in (amounts := trial.numbers()):
            graph.mail.receive(str(amount), f"We are owed {amount} for water. " * 20)
        # What is new is remembered by the pipeline's name.
        document = trial.write(
            {"s0": office("outlook.read", only_new=only_new)},
            name=f"mail-{amounts[0]}",
            output="{{ steps.s0.subject | map('int') | sum }}",
        )
        trial.time_run(document, sum(amounts))


feature("`outlook.read`, {} messages", 100, "read-mail")(partial(read_mail, False))
feature("`outlook.read`, {} new messages", 100, "read-new-mail")(partial(read_mail, True))


@feature("`outlook.read`, {} messages with a CSV file each", 20)
def read_attachments(trial: Trial) -> None:
    with microsoft(trial) as graph:
        for amount in (amounts := trial.numbers()):
            graph.mail.receive("Invoice", attachments={f"{amount}.csv": amount_file(amount)})
        files = "{{ data | map(attribute='attachments') | sum(start=[]) }}"
        steps = in_a_row([office("outlook.read", attachments=True), step("csv.read", path=files)])
        trial.time_run(trial.write(steps, output="{{ steps.s1.amount | sum }}"), sum(amounts))


@feature("`outlook.send`, {} messages", 20)
def write_mail(trial: Trial) -> None:
    with microsoft(trial) as graph:
        send = office("outlook.send", to="a@example.com", subject="{{ item }}", text="It is owed.")
        steps = {"s1": for_each("{{ inputs.amounts }}", {"send": send})}
        amounts = trial.numbers()
        trial.time_run(trial.write(steps, output=COUNT), trial.n, amounts=amounts)
        common.check(sorted(int(mail.subject) for mail in graph.mail.sent), sorted(amounts))


@feature("`outlook.send`, an attachment of {} MB", 4)
def write_attachment(trial: Trial) -> None:
    (trial.folder / "in.bin").write_bytes(content := trial.random.randbytes(trial.n * 10**6))
    with microsoft(trial) as graph:
        send = office("outlook.send", to="a@example.com", subject="Scans", attachments="in.bin")
        document = trial.write({"s0": send}, output="{{ steps.s0.attachments[0].bytes }}")
        trial.time_run(document, len(content))
        common.check([mail.files for mail in graph.mail.sent] == [{"in.bin": content}], True)


@feature("`sharepoint.read`, {} CSV files", 20)
def read_library(trial: Trial) -> None:
    with microsoft(trial) as graph:
        for at, amount in enumerate(amounts := trial.numbers()):
            graph.site.put(f"Owed/{at}.csv", amount_file(amount))
        steps = {"s0": office("sharepoint.read", path="Owed/*.csv")}
        trial.time_run(trial.write(steps, output=SUM), sum(amounts))


def write_library(if_exists: str, trial: Trial) -> None:
    shutil.rmtree(folder := trial.folder / "Owed", ignore_errors=True)
    folder.mkdir()
    files = {f"Owed/{at}.csv": amount_file(amount) for at, amount in enumerate(trial.numbers())}
    for path, content in files.items():
        (trial.folder / path).write_bytes(content)
    with microsoft(trial) as graph:
        found = step("file.read", path="Owed/*.csv", format="file")
        steps = in_a_row([found, office("sharepoint.write", path="Owed/", if_exists=if_exists)])
        trial.time_run(trial.write(steps, output=COUNT), trial.n)
        common.check({path: graph.site.content(path) for path in graph.site.paths}, files)


feature("`sharepoint.write`, {} files", 50, "write-library")(partial(write_library, "replace"))
feature("`sharepoint.write`, {} files that replace none", 50, "write-library-once")(
    partial(write_library, "fail")
)


def add_list(graph: FakeGraph) -> FakeList:
    return graph.site.add_list("Owed", {"amount": {"number": {}}, "share": {"number": {}}})


@feature("`sharepoint.read`, a list of {} items", 1000)
def read_list(trial: Trial) -> None:
    with microsoft(trial) as graph:
        owed, frame = add_list(graph), table(trial)
        for row in frame.iter_rows(named=True):
            owed.add(Title=row["name"], amount=row["amount"], share=row["share"])
        steps = {"s0": office("sharepoint.read", list="Owed")}
        trial.time_run(trial.write(steps, output=SUM), frame["amount"].sum())


def write_list(settings: Document, trial: Trial) -> None:
    """An upsert finds every second row there, with another amount."""
    frame = table(trial).select("amount", "share", Title="id")
    frame.write_parquet(trial.folder / "in.parquet")
    with microsoft(trial) as graph:
        owed = add_list(graph)
        for id in frame["Title"][::2] if "key" in settings else ():
            owed.add(Title=str(id), amount=0)
        writer = office("sharepoint.write", list="Owed", **settings)
        steps = in_a_row([step("file.read", path="in.parquet"), writer])
        trial.time_run(trial.write(steps, output="{{ steps.s1.rows }}"), trial.n)
        common.check(sorted(one["amount"] for one in owed.items.values()), sorted(frame["amount"]))


feature("`sharepoint.write`, {} new list items", 200, "write-list")(partial(write_list, {}))
feature("`sharepoint.write`, an upsert of {} list items", 200, "write-list-upsert")(
    partial(write_list, {"mode": "upsert", "key": "Title"})
)
