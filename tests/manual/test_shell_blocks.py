"""A page's shell commands, typed in from top to bottom beside a running server."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from falaj.cli.main import execute
from tests.manual.pages import blocks_of, lines_of
from tests.support.paths import ROOT

FOLLOWED = (
    "README cli comparing-and-exporting databases microsoft privacy server triggers web whatsapp"
)
# These set the checkout up, never end, or would reach a real service.
NOT_TYPED = ("make ", "source ", "falaj serve", "falaj connection test")
PAUSED = 3


def page_named(name):
    return ROOT / ("README.md" if name == "README" else f"docs/{name}.md")


class Shell:
    """Runs `falaj` in this process, since starting one for each command would take a minute."""

    def __init__(self, monkeypatch):
        self._patch = monkeypatch

    def type_in(self, command):
        if setting := re.fullmatch(r"(?:export )?(\w+)=\$\((.*)\)", command):
            self._patch.setenv(setting[1], self._falaj(setting[2]).strip())
        elif command.startswith("export "):
            for pair in shlex.split(command)[1:]:
                self._patch.setenv(*pair.split("=", 1))
        elif command.startswith("curl "):
            self._curl(command)
        elif not command.startswith(NOT_TYPED):
            self._falaj(command)

    def _falaj(self, command):
        command = re.sub(r"^.*\| | [<>] \S+$", "", command)
        self._patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"typed-on-stdin\n")))
        out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
        status = execute(shlex.split(command)[1:], out, err)
        assert status == PAUSED * ("--break" in command), f"{command}\n{err.getvalue()}"
        out.seek(0)
        return out.read()

    def _curl(self, command):
        if shutil.which("curl") is None:
            pytest.skip("curl is not installed")
        direct = os.environ | {"no_proxy": "*"}
        answer = subprocess.run(command, shell=True, env=direct, capture_output=True, text=True)
        assert re.search('"status": ?"completed"', answer.stdout), answer


@pytest.fixture
def project(tmp_path, monkeypatch, engine):
    """What the pages take for granted: the examples, a document to publish, and one run."""
    monkeypatch.chdir(tmp_path)
    made = shutil.ignore_patterns(".falaj", "out")
    shutil.copytree(ROOT / "examples/orders", "examples/orders", ignore=made)
    for name in ("orders.yaml", "fixed.yaml"):
        Path(name).write_text(blocks_of(page_named("triggers"))[0][1])
    engine.run("orders.yaml")


@pytest.mark.parametrize("name", FOLLOWED.split())
def test_commands_succeed(name, project, monkeypatch, request):
    shell, blocks = Shell(monkeypatch), blocks_of(page_named(name))
    address = "http://127.0.0.1:8000"
    needs_server = any(address in text for _, text in blocks)
    url = request.getfixturevalue("server").url if needs_server else address
    assert "sh" in dict(blocks)

    for language, text in blocks:
        if language == "sh":
            for line in lines_of(text.replace(address, url).replace(" && ", "\n")):
                shell.type_in(line)
        elif text.startswith("from falaj import Client"):
            exec(text)
