"""A random pipeline on disk, with its modules, files and variables, and random edits to them."""

import json
from dataclasses import dataclass, field
from random import Random

from tests.support.steps import call, document, for_each, router

NAMES = ("p", "q", "r")
# Few possible results, so that a step often gives what it gave before.
FINISH = """
import json, zlib
def finish(ctx, *seen):
    with open(ctx.folder / "ledger", "a") as ledger:
        ledger.write(json.dumps([ctx.step, seen]) + "\\n")
    return zlib.crc32(json.dumps(seen).encode()) % 3
"""


@dataclass
class Part:
    id: str
    kind: str
    needs: list
    takes: list = field(default_factory=list)
    argument: object = 0
    constant: int = 0
    helper: str | None = None
    file: str | None = None
    save: str | None = None
    body: list = field(default_factory=list)

    @property
    def parents(self):
        return [need.partition(".")[0] for need in self.needs]

    def source(self):
        seen = ["argument", *self.takes, str(self.constant)]
        seen += [f"lib.{self.helper}()"] if self.helper else []
        seen += [f"(ctx.folder / '{self.file}').read_text()"] if self.file else []
        parameters = ", ".join(["ctx", "argument", *self.takes])
        return f"def {self.id}({parameters}):\n    return finish(ctx, {', '.join(seen)})\n"

    def written(self):
        keys = {"needs": self.needs, "join": "any"} | ({"save": self.save} if self.save else {})
        if self.kind == "router":
            return router({"yes": f"{{{{ inputs.{self.argument} % 2 == 0 }}}}"}, "no", **keys)
        if self.kind == "block":
            return for_each("{{ inputs.list }}", {p.id: p.written() for p in self.body}, **keys)
        reads = [self.file] if self.file else []
        return call(f"work:{self.id}", {"argument": self.argument}, reads=reads, **keys)


class Workshop:
    def __init__(self, seed, folder):
        self.random, self.folder, self.parts, self.remarks = Random(seed), folder, [], 0
        self.helpers, self.files, self.variables = (dict.fromkeys(NAMES, 0) for _ in range(3))
        self.inputs = dict.fromkeys(NAMES, 0) | {"list": [0, 1, 2]}
        for _ in range(self.random.randint(4, 7)):
            self.add_step()

    @property
    def tasks(self):
        return [p for part in self.parts for p in (part, *part.body) if p.kind == "task"]

    def _argument(self):
        name = self.random.choice(NAMES)
        return self.random.choice([0, 1, f"{{{{ vars.{name} }}}}", f"{{{{ inputs.{name} }}}}"])

    def _needs(self, earlier):
        count = min(len(earlier), self.random.choice([0, 1, 1, 1, 2]))
        return [
            part.id + (self.random.choice([".yes", ".no"]) if part.kind == "router" else "")
            for part in self.random.sample(earlier, count)
        ]

    def _task(self, id, earlier, takes):
        choose = self.random.choice
        task = Part(id, "task", self._needs(earlier), takes, self._argument())
        task.helper, task.file = choose([None, *NAMES]), choose([None] * 4 + list(NAMES))
        task.save = choose([None, "log"])
        return task

    def add_step(self):
        id, choose = f"s{len(self.parts)}", self.random.choice
        match choose(["task"] * 4 + ["router", "block"]):
            case "task":
                part = self._task(id, self.parts, choose([["data"], ["data"], ["state"], []]))
            case "router":
                part = Part(id, "router", self._needs(self.parts), argument=choose(NAMES))
            case _:
                part = Part(id, "block", self._needs(self.parts))
                for letter in "ab":
                    takes = ["item", "data", *choose([[], [], ["index"], ["state"]])]
                    part.body.append(self._task(id + letter, part.body, takes))
        self.parts.append(part)

    def edit(self):
        """Makes one edit, and names its kind."""
        task, name = self.random.choice(self.tasks), self.random.choice(NAMES)
        numbers = {
            "helper": self.helpers,
            "file": self.files,
            "variable": self.variables,
            "input": self.inputs,
        }
        kind = self.random.choice([*numbers, "code", "setting", "save", "items", "step", "comment"])
        if kind in numbers:
            numbers[kind][name] = (numbers[kind][name] + 1) % 3
        elif kind == "code":
            task.constant += 1
        elif kind == "setting":
            task.argument = self._argument()
        elif kind == "save":
            task.save = None if task.save else "log"
        elif kind == "items":
            self.inputs["list"] = self.random.sample(range(5), self.random.randint(0, 4))
        elif kind == "step":
            self.add_step()
        else:
            self.remarks += 1
        return kind

    def save(self):
        remarks = "# a remark\n" * self.remarks
        steps = {part.id: part.written() for part in self.parts}
        files = {name: str(number) for name, number in self.files.items()} | {
            "work.py": remarks + "import lib" + FINISH + "".join(t.source() for t in self.tasks),
            "lib.py": remarks
            + "".join(f"def {h}(): return {n}\n" for h, n in self.helpers.items()),
            "pipeline.json": json.dumps(document(steps, reducers={"log": "append"})),
        }
        self.folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (self.folder / name).write_text(text)
        return self.folder / "pipeline.json"

    def calls(self):
        """Each call since this was last asked: its path, and all that it saw."""
        ledger = self.folder / "ledger"
        ledger.touch()
        lines = [json.loads(line) for line in ledger.read_text().splitlines()]
        ledger.unlink()
        assert len(dict(lines)) == len(lines), "a step was called twice"
        return dict(lines)

    def from_onwards(self, id):
        found = {id}
        for part in self.parts:
            if found.intersection(part.parents):
                found.add(part.id)
        return found
