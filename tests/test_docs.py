"""The manual's examples work as printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from falaj import Pipeline

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, starting_with):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
        if text.startswith(starting_with)
    ]


@pytest.mark.parametrize("script", blocks("python", "from falaj import Engine"))
def test_script_runs_and_its_assertions_hold(script, tmp_path):
    (tmp_path / "example.py").write_text(script)

    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )

    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("document", blocks("yaml", "name:"))
def test_document_passes_its_checks(document, tmp_path):
    (tmp_path / "pipeline.yaml").write_text(document)

    assert Pipeline.load(tmp_path / "pipeline.yaml").name in document


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
