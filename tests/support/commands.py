"""Running a command line in this process, and a head start for one in another."""

import io
import json
from dataclasses import dataclass

from falaj import Engine
from falaj.cli.main import execute


@dataclass
class Result:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


class _Tty(io.TextIOWrapper):
    def isatty(self):
        return True


def run_here(*arguments, tty=False):
    kind = _Tty if tty else io.TextIOWrapper
    out, err = (kind(io.BytesIO(), encoding="utf-8") for _ in range(2))
    status = execute(list(map(str, arguments)), out, err)
    out.flush(), err.flush()
    return Result(status, out.buffer.getvalue(), err.buffer.getvalue().decode())


def prepare_home(home):
    """Here the tables are copied. A new process would spend half its time on making them."""
    with Engine(home=home):
        assert (home / "falaj.db").exists()
