"""The manual's code works as printed, and what it names exists."""

import re
import subprocess
import sys

import pytest

from falaj import Pipeline
from tests.manual import references
from tests.manual.pages import PAGES, blocks_of, lines_of, text_of
from tests.support.paths import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(language, starting_with):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (written_in, text) in enumerate(blocks_of(page))
        if written_in == language and text.startswith(starting_with)
    ]


@pytest.mark.parametrize("script", blocks("python", "from falaj import Engine"))
def test_script_runs_and_its_assertions_hold(script, tmp_path):
    (tmp_path / "example.py").write_text(script)

    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )

    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("document", blocks("yaml", ("name:", "triggers:")))
def test_document_passes_its_checks(document, tmp_path):
    if document.startswith("triggers:"):
        document += "name: whole\nsteps: {one: {uses: value, with: {value: 1}}}\n"
    (tmp_path / "pipeline.yaml").write_text(document)

    assert Pipeline.load(tmp_path / "pipeline.yaml").name in document


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (file, anchor)


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


@each_page
def test_commands_and_their_options_exist(page):
    typed = [
        line for kind, text in blocks_of(page) if kind in ("", "sh") for line in lines_of(text)
    ]
    typed += re.findall(r"`(falaj [^`]+)`", text_of(page))
    commands = dict(references.commands_under(references.all_commands()))
    for first, second, rest in re.findall(
        r"(?:^|[ (])falaj ([a-z][a-z-]{2,}) ?([a-z]*)([^|&)\n]*)", "\n".join(typed), re.M
    ):
        command = commands.get(f"{first} {second}") or references.all_commands()[first]
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert set(re.findall(r"--[a-z][a-z-]*", rest)) <= {"--help", *known}, first + rest
        assert not (second and hasattr(command, "commands")), f"{first} has no {second}"


def test_every_setting_that_is_named_is_declared():
    declared = [setting.name for setting in references.declared_settings()]
    for file in [*PAGES, *(ROOT / "src").rglob("*.py")]:
        for name in re.findall(r"\bFALAJ_[A-Z_]*[A-Z]\b", text_of(file)):
            assert name in declared, file


def test_generated_pages_are_current():
    for page, text in references.pages().items():
        assert text_of(page) == text, f"Run: {references.REMAKE}"
