"""A folder with a document and modules in it, and a record of the calls made outside the engine."""

import json
import subprocess
import sys
from textwrap import dedent

from tests.support.steps import PATIENCE, call, document

TASKS = """
def note(ctx):
    with open(ctx.folder / "ledger", "a") as ledger:
        ledger.write(ctx.step + "\\n")

def give(ctx, value):
    note(ctx)
    return value

def parity(ctx, data):
    return give(ctx, data % 2)

def fail_until_allowed(ctx, value):
    note(ctx)
    (ctx.folder / "allowed").stat()
    return value
"""


def give(value=None, **keys):
    return call("tasks:give", {"value": value}, **keys)


def fail_until_allowed(value=None, **keys):
    return call("tasks:fail_until_allowed", {"value": value}, **keys)


class Project:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / ".falaj"
        self.write({"tasks.py": TASKS, "ledger": ""})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(dedent(text))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def save(self, steps, **keys):
        file = self.folder / "pipeline.json"
        file.write_text(json.dumps(document(steps, **keys)))
        return file

    def allow(self):
        self.write({"allowed": ""})

    def calls(self):
        """The steps called since this was last asked."""
        ledger = self.folder / "ledger"
        lines = ledger.read_text().split()
        ledger.write_text("")
        return sorted(lines)

    def blobs(self, run):
        return sorted(self.home.glob(f"*blobs/{run.id}/*"))

    def python(self, *arguments):
        """What a new process prints."""
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


def waits(run):
    return [(wait.step, wait.kind) for wait in run.waiting_for]
