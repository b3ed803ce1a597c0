"""The tutorial, followed from top to bottom."""

import io
import re
import shlex
import shutil
from pathlib import Path

from falaj.cli.main import execute
from tests.manual.pages import blocks_of
from tests.support.paths import ROOT


def type_in(command, monkeypatch):
    words, shown = shlex.split(command), io.StringIO()
    start = words.index("falaj")
    with monkeypatch.context() as patch:
        for setting in words[:start]:
            patch.setenv(*setting.split("="))
        return execute(words[start + 1 :], shown, shown), shown.getvalue()


def test_each_command_prints_the_lines_that_the_tutorial_shows(tmp_path, monkeypatch):
    made = shutil.ignore_patterns(".falaj", "out")
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/tutorial", tmp_path / "copy", ignore=made))
    for language, block in blocks_of(ROOT / "docs/tutorial.md"):
        if language == "python":
            Path("rules.py").write_text(block)
            continue
        for exchange in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *expected = exchange.splitlines()
            status, shown = type_in(command, monkeypatch)

            assert status == (3 if "Stopped before" in exchange else 0), shown
            for line in expected:
                pattern = re.escape(line).replace("…", ".*")
                assert re.search(f"^{pattern}$", shown, re.MULTILINE), f"{line}\n\n{shown}"
    assert "Muscat,370.10" in Path("out/totals.csv").read_text()
