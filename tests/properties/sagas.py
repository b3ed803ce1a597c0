"""Random documents that use every kind of wait, block and clean-up."""

import re
from itertools import count
from random import Random

ACT = "tests.properties.saga_ledger:act"
NAMES, TAGS = ("red", "blue"), ("x", "y")
JUMP = 1000
"""The clock moves by multiples of this, and everything falls due halfway between two."""

LEAVES = {"task": 10, "router": 1, "sleep": 2, "signal": 5, "approval": 3, "end": 0.4}
BLOCKS = {"for_each": 4, "repeat": 2}
PARENTS = {"child": 2, "children": 1}


class Saga:
    """A document, and those of its children. No two of their steps share an id."""

    def __init__(self, seed):
        self.seed, self.documents, self._steps = seed, {}, {}
        self._random, self._ids = Random(seed), count()
        self.document = self._document(depth=0)

    def step_at(self, path):
        return self._steps.get(re.sub(r"\[\d+\]", "", path).rpartition(".")[2], {})

    def blocks_around(self, path):
        """Each one's path, and the item that `path` is in."""
        return [(path[: at.start()], int(at[1])) for at in re.finditer(r"\[(\d+)\]", path)]

    def _chance(self, share):
        return self._random.random() < share

    def _some(self, **options):
        """Each option is a share and a value."""
        return {key: value for key, (share, value) in options.items() if self._chance(share)}

    def _span(self, most=3):
        return JUMP * self._random.randrange(most) + JUMP // 2

    def _document(self, depth):
        random, name = self._random, f"saga-{self.seed}-{next(self._ids)}"
        limit, most = random.choice([("max_transitions", 14), ("max_items", 5), ("max_runs", 2)])
        self.documents[name] = {
            "name": name,
            "reducers": {"log": "append"},
            "steps": self._body(depth, is_child=depth > 0),
            **self._some(
                deadline=(0.2, self._span(8)),
                compensate_on_failure=(0.5, True),
                on_cancel=(0.5, self._cleanup(depth > 0)),
                on_failure=(0.5, self._cleanup(depth > 0)),
                limits=(0.2, {limit: random.randint(1, most)}),
                concurrency=(0.2, random.randint(1, 2)),
            ),
        }
        return self.documents[name]

    def _body(self, depth, is_child):
        random, steps, edges = self._random, {}, []
        kinds = LEAVES | (BLOCKS | PARENTS if depth < 2 else {})
        for _ in range(random.randint(1, 3) if depth else random.randint(3, 6)):
            [kind] = random.choices(list(kinds), list(kinds.values()))
            if kind == "end" and not steps:
                kind = "task"
            needs = [random.choice(edges[-2:])] if edges and self._chance(0.75) else []
            if kind == "children":
                ids = [self._add(steps, self._start(depth, waits=False), needs) for _ in range(2)]
                settings = {"runs": [f"{{{{ steps.{id} }}}}" for id in ids]}
                settings |= self._some(wait_for=(0.5, "first"))
                step, needs = {"uses": "wait_for_runs", "with": settings}, ids
            else:
                step = getattr(self, f"_{kind}")(depth, is_child)
            if kind not in ("end", "router"):
                step |= self._some(
                    compensate=(0.5 if kind == "task" else 0.2, self._cleanup(is_child)),
                    on_error=(0.2, "continue"),
                    timeout=(0.15, self._span()),
                )
            id = self._add(steps, step, needs)
            outcomes = {"router": [".left", ".right"], "approval": [".rejected", ""], "end": []}
            handled = [".error"] if "on_error" not in step and self._chance(0.15) else []
            edges += [id + outcome for outcome in outcomes.get(kind, [*handled, ""])]
        return steps

    def _add(self, steps, step, needs):
        id = f"s{next(self._ids)}"
        steps[id] = self._steps[id] = step | ({"needs": needs} if needs else {})
        return id

    def _call(self, failures):
        return {"uses": "call", "with": {"function": ACT, "args": {"failures": failures}}}

    def _cleanup(self, is_child):
        # A parent waits for its children's clean-up in real time, so theirs has no delay.
        retry = {"attempts": 2, "delay": 0 if is_child else self._random.choice([0, self._span()])}
        return self._call(self._random.choice([0, 0, 1, 99])) | self._some(
            retry=(0.5, retry), effect=(0.5, "repeatable")
        )

    def _task(self, *_):
        random = self._random
        retry = {"attempts": 3, "delay": random.choice([0, self._span()]), "backoff": "fixed"}
        return self._call(random.choice([0] * 8 + [1, 1, 2, 99])) | self._some(
            retry=(0.5, retry),
            effect=(0.4, random.choice(["once", "repeatable"])),
            save=(0.6, "log"),
        )

    def _router(self, *_):
        routes = {"left": self._chance(0.5)}
        return {"uses": "router", "with": {"routes": routes, "default": "right"}}

    def _sleep(self, *_):
        return {"uses": "sleep", "with": {"for": self._span()}}

    def _signal(self, *_):
        name, tag = self._random.choice(NAMES), self._random.choice(TAGS)
        settings = self._random.choice(
            [{"name": name}] * 3
            + [{"name": name, "wait_for": 2}, {"name": list(NAMES)}]
            + [{"name": list(NAMES), "wait_for": "first"}]
        )
        settings = settings | self._some(match=(0.4, {"tag": tag}))
        return {"uses": "signal", "with": settings, "timeout": "none"}

    def _approval(self, *_):
        return {"uses": "approval"}

    def _end(self, *_):
        return {"uses": "end", "with": {"status": self._random.choice(["completed", "failed"])}}

    def _for_each(self, depth, is_child):
        items = list(range(self._random.choice([0, 2, 3, 3])))
        settings = {"items": items, "concurrency": self._random.randint(1, 3)} | self._some(
            on_item_error=(0.3, "collect"),
            wait_for=(0.3 if items else 0, self._random.choice(["first", 2])),
        )
        block = {"uses": "for_each", "with": settings, "steps": self._body(depth + 1, is_child)}
        return block | self._some(retry=(0.2, 2), output=(0.3, "{{ index }}"))

    def _repeat(self, depth, is_child):
        settings = {"until": f"{{{{ index >= {self._random.randint(0, 2)} }}}}"}
        settings |= self._some(max=(0.2, 2), on_max=(0.5, "continue"))
        block = {"uses": "repeat", "with": settings, "steps": self._body(depth + 1, is_child)}
        return block | self._some(retry=(0.2, 2))

    def _child(self, depth, _):
        return self._start(depth, self._chance(0.8)) | self._some(retry=(0.2, 2))

    def _start(self, depth, waits):
        return {"uses": "pipeline", "with": {"pipeline": self._document(depth + 1), "wait": waits}}
