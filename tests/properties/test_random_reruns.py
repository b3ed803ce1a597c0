"""After any edit, a rerun gives what a fresh run gives, and calls no more than it must.

The fresh run's ledger says what each call saw. That, and no part of the engine, decides which
calls the rerun may make.
"""

import json
from collections import Counter, defaultdict

from tests.properties.workshop import Workshop
from tests.support.steps import statuses

SEEDS, EDITS = range(14), 5


class History:
    """What each task saw in each run of a chain. An item is known by its content."""

    def __init__(self):
        self.ever, self.latest = defaultdict(set), {}

    def add(self, sights):
        """The paths that saw something new, and those that saw what they saw last."""
        new = {path for path, (key, seen) in sights.items() if seen not in self.ever[key]}
        same = {path for path, (key, seen) in sights.items() if self.latest.get(key) == seen}
        # An item that has left the list may lose its place to another.
        self.latest = {key: seen for key, seen in self.latest.items() if key[1] is None}
        for key, seen in sights.values():
            self.ever[key].add(seen)
            self.latest[key] = seen
        return new, same


def sights_of(engine, fresh, shop):
    tasks, sights = {task.id: task for task in shop.tasks}, {}
    routers = {part.id for part in shop.parts if part.kind == "router"}
    for path, seen in shop.calls().items():
        task = tasks[path.rpartition(".")[2]]
        if not task.takes:  # It must rely on what its parents did.
            parents = [id for id in task.parents if id not in routers]
            seen += [engine.step(fresh, id).output.get() for id in parents]
        sights[path] = (task.id, seen[1] if "item" in task.takes else None), json.dumps(seen)
    return sights


def fresh_run(engine, shop):
    for name, number in shop.variables.items():
        engine.set_variable(name, number)
    run = engine.run(shop.save(), shop.inputs)
    assert run.status == "completed", run.error
    return run, sights_of(engine, run, shop)


def test_rerun_equals_a_fresh_run_and_calls_only_what_changed(engine, tmp_path):
    met = Counter()
    for seed in SEEDS:
        shop, history = Workshop(seed, tmp_path / str(seed)), History()
        run, sights = fresh_run(engine, shop)
        history.add(sights)
        for turn in range(EDITS):
            edits = [shop.edit() for _ in range(shop.random.randint(1, 2))]
            start = [shop.random.choice(shop.parts).id] if shop.random.random() < 0.15 else []
            where = f"seed {seed}, turn {turn}: {edits}, from {start}"
            fresh, sights = fresh_run(engine, shop)
            run = engine.rerun(run, inputs=shop.inputs, from_step=start)
            called = shop.calls().keys()

            assert (run.output, run.state) == (fresh.output, fresh.state), where
            assert statuses(run) == statuses(fresh), where
            new, same = history.add(sights)
            onwards = shop.from_onwards(*start) if start else ()
            rewound = {path for path in sights if path.partition("[")[0] in onwards}
            assert (new | rewound) - called == set(), where
            needless = {path: run.steps[path].ran_because for path in called & same - rewound}
            assert needless == {}, where
            assert {path for path in sights if not run.steps[path].reused} == called, where
            met.update(edits, called=len(called), reused=len(same - rewound), rewound=len(rewound))
            met["skipped"] += "skipped" in statuses(run).values()

    assert len(+met) == 14, met
