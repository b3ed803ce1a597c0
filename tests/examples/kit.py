import re
import shlex
import shutil

from tests.support.commands import run_here
from tests.support.paths import EXAMPLES

_MADE_BY_RUNNING = (".falaj", "out", "parts", "invoices.yaml", "__pycache__", "dist")


class Example:
    """A copy of an example's folder, and its README's commands, to be run in their order."""

    def __init__(self, name, folder):
        ignored = shutil.ignore_patterns(*_MADE_BY_RUNNING)
        self.folder = shutil.copytree(EXAMPLES / name, folder / name, ignore=ignored)
        self.home = self.folder / ".falaj"
        lines = re.findall(r"^falaj (.*)", (self.folder / "README.md").read_text(), re.M)
        self.commands = [shlex.split(line, comments=True) for line in lines]

    def take(self, name):
        """The words of the next command."""
        assert self.commands[0][0] == name
        return self.commands.pop(0)

    def run(self, name, status=0, **blanks):
        done = run_here(*(blanks.get(word, word) for word in self.take(name)))
        assert done.status == status, done.err
        return done
