import re
import shlex
import shutil

from tests.support.commands import run_here
from tests.support.paths import EXAMPLES

EXAMPLE = EXAMPLES / "sync-customers"


def test_the_readmes_commands_create_the_table_and_then_update_it(tmp_path, monkeypatch):
    copy = tmp_path / "examples" / EXAMPLE.name
    shutil.copytree(EXAMPLE, copy, ignore=shutil.ignore_patterns("out"))
    monkeypatch.chdir(tmp_path)
    answers = []
    for line in re.findall(r"^falaj (.*)", (EXAMPLE / "README.md").read_text(), re.M):
        done = run_here(*shlex.split(line), "--json")
        assert done.status == 0, done.err
        answers.append(done.json)

    first, second, synced = answers
    assert (first["output"]["rows"], second["output"]["rows"]) == (3, 2)
    assert second["output"]["preview"][0] == {"city": "Nizwa", "customers": 2, "credit": 1230.75}
    assert (synced["inserted"], synced["updated"]) == (0, 4)
