import re
import shutil
from pathlib import Path

import pytest

from falaj import Engine, ForbiddenError, Pipeline, RefusedError, gallery
from falaj.engine.installing import Installing
from tests.gallery.kit import about, output
from tests.support.commands import run_here as falaj
from tests.support.paths import ROOT
from tests.support.steps import document, value

NAME = "pr_merged_cleanup"


def standing(engine, name=NAME):
    return next(one.standing for one in engine.gallery() if one.name == name)


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A small gallery, and a way to change a file of it as a new release would."""
    folder = tmp_path / "templates"
    shutil.copytree(gallery.FOLDER / "parts", folder / "parts")
    for name in (NAME, "external_pr_welcome"):
        shutil.copy(gallery.FOLDER / f"{name}.yaml", folder)
    monkeypatch.setattr(gallery, "FOLDER", folder)

    def release(file):
        text = (folder / file).read_text()
        (folder / file).write_text(text.replace("per_page: 100", "per_page: 99"))

    return release


@pytest.fixture
def ready(engine, github, release):
    engine.set_variable("repositories", ["acme/shop"])


def test_upgrade_keeps_the_choices_and_can_be_rolled_back(engine, ready, release):
    engine.install(NAME)
    engine.enable(NAME, trigger="daily")
    engine.disable(NAME, trigger="merged")
    engine.disable(NAME)
    release(f"{NAME}.yaml")
    assert standing(engine) == "outdated"

    upgraded = engine.install(NAME)

    assert (upgraded.version, upgraded.enabled, standing(engine)) == (2, False, "installed")
    engine.enable(NAME)
    assert {one.name: one.enabled for one in engine.triggers()} == {"daily": True, "merged": False}
    engine.rollback(NAME)
    assert standing(engine) == "outdated"


def test_change_to_a_part_is_an_update_too(engine, ready, release):
    engine.install("external_pr_welcome")

    release("parts/find_own.yaml")

    assert standing(engine, "external_pr_welcome") == "outdated"


def test_edit_that_keeps_the_label_is_not_overwritten(engine, ready, release):
    label = engine.install(NAME).label
    edited = Pipeline.load(gallery.FOLDER / f"{NAME}.yaml").to_dict() | {"label": label}
    edited["triggers"]["daily"]["cron"] = "0 4 * * *"
    theirs = engine.publish(edited)
    release(f"{NAME}.yaml")

    with pytest.raises(RefusedError, match="someone's own work"):
        engine.install(NAME)

    assert (standing(engine), engine.published()) == ("changed", [theirs])


def test_what_is_published_during_an_install_stays(database, tmp_path, monkeypatch):
    look = Installing._current

    async def look_and_be_overtaken(self, name):
        seen = await look(self, name)
        await self.publish(document({"mine": value(1)}, name=name))
        return seen

    monkeypatch.setattr(Installing, "_current", look_and_be_overtaken)

    with Engine(database, home=tmp_path) as engine:
        engine.set_secret("github_webhook", "0123456789")
        with pytest.raises(RefusedError, match="just changed"):
            engine.install("github_events")
        assert engine.run("github_events").output == 1


def test_protected_environment_takes_a_template_by_promotion(engine, ready, github, tmp_path):
    engine.protect_environment("production")
    engine.install("external_pr_welcome")
    with Engine(home=tmp_path / ".falaj", environment="production", work=False) as production:
        github.connect(production)
        with pytest.raises(RefusedError, match="is protected"):
            production.install("external_pr_welcome")

        places = {"source": "development", "target": "production"}
        engine.approve_promotion(engine.promote("external_pr_welcome", **places).id, by="second")

        assert standing(production, "external_pr_welcome") == "installed"


def test_installed_template_is_untrusted_even_from_a_shell(engine, graph, model):
    engine.set_variable("feeds", [f"{model.url}/feed"])
    engine.set_variable("news_to", "all@acme.example")
    engine.install("news_digest")

    assert "only through a connection" in engine.run("news_digest").error.message
    assert model.requests == []


def test_only_an_editor_installs(server):
    with pytest.raises(ForbiddenError):
        server.client("operator").install("meeting_summary")


def test_commands_show_what_is_lacking_and_what_is_off(tmp_path, monkeypatch, release):
    monkeypatch.chdir(tmp_path)
    assert "lacks: connection github, variable repositories" in falaj("gallery", "list").out
    assert not (tmp_path / ".falaj").exists()
    refused = falaj("gallery", "install", NAME)
    assert refused.status == 2 and "falaj var set repositories" in refused.err
    assert "falaj connection set github --env development TYPE" in refused.err

    falaj("var", "set", "repositories", "acme/shop")
    with Engine(work=False) as engine:
        engine.set_connection("github", "github", {"token": "0123456789"})
    installed = falaj("gallery", "install", NAME)

    assert f"falaj enable {NAME} --trigger daily" in installed.out + installed.err
    assert falaj("gallery", "list", "--json").json[1]["standing"] == "installed"


def test_every_template_can_be_written_out_in_one_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("falaj.definition.document_schema.document_schema", dict)
    manual = (ROOT / "docs/gallery.md").read_text()

    for name in gallery.template_names():
        path = falaj("new", "pipeline", f"flows/my_{name}", "--template", name, "--json").json[
            "path"
        ]
        assert Pipeline.load(path).name == f"my_{name}"
        variables = re.findall(r"vars\.(\w+)", Path(path).read_text())
        assert [word for word in (name, *variables) if f"`{word}`" not in manual] == []

    assert sorted(path.name for path in Path("flows/parts").iterdir()) == sorted(
        path.name for path in (gallery.FOLDER / "parts").iterdir()
    )
    Path("flows/parts/find_own.yaml").write_text("mine")
    assert falaj("new", "pipeline", "flows/more", "--template", "dep_audit").status == 2
    assert Path("flows/parts/find_own.yaml").read_text() == "mine"


def test_written_template_runs_from_a_shell(tmp_path, monkeypatch, engine, shop, model):
    monkeypatch.chdir(tmp_path)
    model.answer, pull = {"findings": []}, shop.add_pull()
    falaj("new", "pipeline", "review", "--template", "cross_review")

    result = output(engine.run(Pipeline.load("review.yaml"), about(pull)))

    assert [comment["html_url"] for comment in pull["_said"]] == [result["url"]]
