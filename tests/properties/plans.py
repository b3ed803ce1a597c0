"""Random pipelines, with every decision fixed beforehand, and their documents."""

from dataclasses import dataclass, field
from random import Random

from tests.properties.skipping import Worlds

REDUCERS = {"log": "append", "total": "sum", "bag": "merge", "latest": "replace"}
ROUTES = ("left", "right")
INPUTS = {"log": ["start"], "plain": "input", "picks": {p: p for p in (*ROUTES, "neither")}}
MAX_ITEMS = 3
FOR_GOOD = 99


@dataclass(eq=False)
class Planned:
    """A step. `passes` and `picks` hold one decision for each item index."""

    id: str
    kind: str = "task"
    needs: list = field(default_factory=list)
    """Pairs of a step id and None, a route or "error"."""
    join: str = "auto"
    passes: list | None = None
    continues: bool = False
    save: str | None = None
    attempts: int = 1
    picks: list | None = None
    has_default: bool = False
    body: list | None = None
    items: list | None = None
    batch: int | None = None
    concurrency: int = 32
    collects: bool = False
    output_of: str | None = None

    @property
    def routes(self):
        return (*ROUTES, "other")[: 2 + self.has_default] if self.kind == "router" else ()


def random_step(random, id, earlier, kinds):
    step = Planned(id, random.choice(kinds))
    for source in random.sample(earlier, min(len(earlier), random.choice([0, 1, 1, 1, 2, 2, 3]))):
        outcomes = [None, None, None, "error", *source.routes, *source.routes]
        chosen = random.choices(outcomes, k=random.choice([1, 1, 1, 1, 2]))
        step.needs += [(source.id, outcome) for outcome in dict.fromkeys(chosen)]
    random.shuffle(step.needs)
    step.join = random.choice(["auto"] * 6 + ["any", "all"])
    step.continues = random.random() < 0.2
    if random.random() < 0.25:
        step.passes = [random.random() < 0.6 for _ in range(MAX_ITEMS)]
    if step.kind == "router":
        step.has_default = random.random() < 0.5
        step.picks = random.choices([*ROUTES, "neither", "broken"], [5, 5, 3, 1], k=MAX_ITEMS)
    return step


def random_body(random, size, depth=0):
    """Steps that can all run, in a document order that is not their dependency order."""
    steps = []
    kinds = ["task"] * 6 + ["router"] * 2 + ["block"] * (2 - depth)
    for number in range(size):
        step = random_step(random, f"{'abc'[depth]}{number}", steps, kinds)
        saves = [None, None, "log", "log", "latest"] + ["plain"] * (random.random() < 0.6**depth)
        if step.kind == "task":
            step.attempts = random.choice([1, 1, 2, 3])
            saves += ["total", "bag", "*", "*"]
        step.save = random.choice(saves)
        if step.kind == "block":
            _fill_block(random, step, depth)
        steps.append(step)
    worlds = Worlds(steps)
    for step in steps:
        if not worlds.can_run(step):
            step.join = "any"
        worlds.add(step)
    random.shuffle(steps)
    return steps


def _fill_block(random, step, depth):
    step.body = random_body(random, random.randint(1, 3), depth + 1)
    step.items = [f"{step.id}-item{n}" for n in range(random.choice([0, 1, 2, 3, 3]))]
    step.batch = random.choice([None, None, 2])
    step.concurrency = random.choice([1, 2, 32])
    step.collects = random.random() < 0.4
    if random.random() < 0.3:
        step.output_of = random.choice(step.body).id


@dataclass
class Plan:
    seed: int
    body: list
    broken: frozenset = frozenset()
    """Paths that fail, whatever the seed says."""

    @classmethod
    def from_seed(cls, seed):
        random = Random(seed)
        return cls(seed, random_body(random, random.randint(3, 8)))

    def failing_attempts(self, step, path):
        if path in self.broken:
            return FOR_GOOD
        random = Random(f"{self.seed}/{path}/fails")
        return FOR_GOOD if random.random() < 0.13 else random.randrange(step.attempts)

    def result(self, step, path):
        random = Random(f"{self.seed}/{path}/gives")
        number, bag = random.randrange(1000), {random.choice("xy"): path}
        if step.save == "*":
            keys = {"log": path, "total": number, "bag": bag, "latest": path, "_hidden": path}
            keys |= {"plain": path} if random.random() < 0.2 else {}
            return random.choice([path, *[dict(random.sample(list(keys.items()), 3))] * 4])
        return {"total": number, "bag": bag}.get(step.save, random.choice([path, [path, number]]))

    def step_at(self, path):
        body = self.body
        for part in path.split("."):
            [step] = [step for step in body if step.id == part.partition("[")[0]]
            body = step.body
        return step

    def document(self, function):
        return {"name": "random", "reducers": REDUCERS, "steps": written(self.body, function)}


def written(body, function="os:getcwd", index="0"):
    return {step.id: _written_step(step, function, index) for step in body}


def _written_step(step, function, index):
    keys = {
        "needs": [f"{id}.{outcome}" if outcome else id for id, outcome in step.needs],
        "join": step.join,
        "on_error": "continue" if step.continues else "fail",
    }
    if step.passes:
        keys["if"] = f"{{{{ {step.passes}[{index}] }}}}"
    if step.save:
        keys["save"] = step.save
    if step.kind == "task":
        call = {"uses": "call", "with": {"function": function}}
        return (
            keys | {"retry": step.attempts} | ({"uses": function} if callable(function) else call)
        )
    if step.kind == "router":
        # The pick "broken" is not among the inputs, which fails the router.
        routes = {r: f"{{{{ inputs.picks[{step.picks}[{index}]] == '{r}' }}}}" for r in ROUTES}
        default = {"default": "other"} if step.has_default else {}
        return keys | {"uses": "router", "with": {"routes": routes, **default}}
    settings = {"items": step.items, "concurrency": step.concurrency}
    settings |= {"batch": step.batch} if step.batch else {}
    settings["on_item_error"] = "collect" if step.collects else "fail"
    if step.output_of:
        keys["output"] = [f"{{{{ steps.{step.output_of} }}}}", "{{ item }}", "{{ state.log }}"]
    nested = written(step.body, function, "index")
    return keys | {"uses": "for_each", "with": settings, "steps": nested}
