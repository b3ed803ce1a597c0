"""Builds where there is no Node.js. `make dist` checks the one with it."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.paths import ROOT

INDEX = "falaj/server/bundle/index.html"


@pytest.fixture
def project(tmp_path):
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "web").mkdir()
    (tmp_path / "src/falaj").mkdir(parents=True)
    (tmp_path / "src/falaj/__init__.py").touch()
    return tmp_path


def build(project, target):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target]
    done = subprocess.run(command, cwd=project, env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return next((project / "dist").iterdir()), done.stderr


def test_wheel_is_made_without_node_and_says_that_it_has_no_editor(project):
    wheel, said = build(project, "wheel")

    with zipfile.ZipFile(wheel) as opened:
        assert "falaj/__init__.py" in opened.namelist() and INDEX not in opened.namelist()
    assert "has no editor" in said


def test_wheel_from_an_sdist_takes_its_bundle_and_asks_for_no_node(project):
    (project / "src" / INDEX).parent.mkdir(parents=True)
    (project / "src" / INDEX).write_text("built")
    shutil.unpack_archive(build(project, "sdist")[0], project / "unpacked")

    wheel, said = build(next((project / "unpacked").iterdir()), "wheel")

    with zipfile.ZipFile(wheel) as opened:
        assert opened.read(INDEX) == b"built"
    assert "Node" not in said
