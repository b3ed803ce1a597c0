"""What the language says a planned pipeline does, worked out one step at a time."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations

from tests.properties.plans import INPUTS, REDUCERS, ROUTES
from tests.properties.skipping import (
    DONE,
    FAILED,
    SKIPPED,
    Worlds,
    ancestors_by_id,
    in_dependency_order,
)


@dataclass(eq=False)
class ErrorOf:
    """Equal to the error of any of these steps: which fails first is a matter of timing."""

    paths: set

    def __eq__(self, other):
        if isinstance(other, ErrorOf):
            return self.paths == other.paths
        return isinstance(other, dict) and other.get("step") in self.paths and "message" in other


@dataclass
class Expected:
    status: str = "pending"
    output: object = None
    error: ErrorOf | None = None
    route: str | None = None
    attempts: int | None = None
    sees: dict | None = None
    writes: list = field(default_factory=list)
    """What a later step sees of its saves, and of those inside it."""
    is_handled: bool = False
    is_certain: bool = True
    """False where a failure may stop it first."""


@dataclass
class Surroundings:
    data: object
    prefix: str = ""
    index: int = 0
    writes: list = field(default_factory=list)
    visible: dict = field(default_factory=dict)


def folded(writes):
    state = dict(INPUTS)
    for key, value in writes:
        match REDUCERS.get(key):
            case "append":
                state[key] = state[key] + (value if isinstance(value, list) else [value])
            case "sum":
                state[key] = state.get(key, 0) + value
            case "merge":
                state[key] = state.get(key, {}) | value
            case _:
                state[key] = value
    return state


def one_or_mapping(values):
    return next(iter(values.values())) if len(values) == 1 else values or None


class Reference:
    def __init__(self, plan):
        self.plan, self.steps, self.cases = plan, {}, Counter()
        self._writers, self._ancestors, self._worlds = [], {}, {}
        self.output, writes, self.failures = self._scope(plan.body, Surroundings(INPUTS))
        self.state = folded(writes)
        self.conflicts = [p for p in combinations(self._writers, 2) if self._are_parallel(*p)]
        self.must_fail = bool(self.failures) or any(
            self.steps[one].is_certain and self.steps[other].is_certain
            for one, other in self.conflicts
        )

    def _scope(self, body, around, output_of=None):
        ordered = in_dependency_order(body)
        if id(body) not in self._worlds:
            self._worlds[id(body)] = Worlds.of(ordered)
        worlds, ancestors = self._worlds[id(body)], ancestors_by_id(ordered)
        self._ancestors |= {around.prefix + id: found for id, found in ancestors.items()}
        handled = {id for step in body for id, outcome in step.needs if outcome == "error"}
        world, ended = {}, {}
        for step in ordered:
            path = around.prefix + step.id
            this = ended[step.id] = self.steps[path] = Expected()
            if not all(id in world for id, _ in step.needs):
                continue
            is_entered = worlds.is_entered(step, world)
            live = [edge for edge in step.needs if worlds.is_live(edge, world)]
            if 0 < len(live) < len(step.needs):
                self.cases[f"join {step.join} {'runs' if is_entered else 'is skipped'}"] += 1
            if not is_entered or (step.passes and not step.passes[around.index]):
                this.status, world[step.id] = "skipped", SKIPPED
                continue
            before = {id: ended[id] for id in ended if id in ancestors[step.id]}
            here = Surroundings(
                self._data(live, ended) if step.needs else around.data,
                path,
                around.index,
                around.writes + [write for other in before.values() for write in other.writes],
                around.visible | before,
            )
            getattr(self, f"_{step.kind}")(step, this, here)
            if this.error is None:
                this.status, world[step.id] = "completed", this.route or DONE
                self._save(step, this, path)
            else:
                this.status, this.is_handled = "failed", step.continues
                if step.continues or step.id in handled:
                    world[step.id] = FAILED
                    self._discard_saves(f"{path}[")
        return self._close(body, ended, around, output_of)

    def _data(self, live, ended):
        carried = {id: ended[id].output for id, _ in live}
        for id in (id for id, outcome in live if outcome == "error"):
            carried[id], ended[id].is_handled = ended[id].error, True
            self.cases["a handler runs"] += 1
        self.cases["several parents"] += len(carried) > 1
        return one_or_mapping(carried)

    def _close(self, body, ended, around, output_of):
        unhandled = [this.error for this in ended.values() if this.error and not this.is_handled]
        if unhandled:
            self._make_uncertain(around.prefix)
            return None, [], {path for error in unhandled for path in error.paths}
        writes = [write for this in ended.values() for write in this.writes]
        if output_of:
            self.cases["nested output"] += 1
            log = folded(around.writes + writes)["log"]
            return [ended[output_of].output, around.data, log], writes, set()
        followed = {id for step in body for id, outcome in step.needs if outcome != "error"}
        finals = {
            step.id: ended[step.id].output
            for step in body
            if step.id not in followed
            and ended[step.id].status != "skipped"
            and (step.continues or not ended[step.id].error)
        }
        return one_or_mapping(finals), writes, set()

    def _make_uncertain(self, prefix):
        for path, this in self.steps.items():
            this.is_certain &= not path.startswith(prefix)

    def _discard_saves(self, prefix):
        self._writers = [path for path in self._writers if not path.startswith(prefix)]

    def _task(self, step, this, here):
        this.sees = {
            "data": here.data,
            "state": folded(here.writes),
            "steps": {id: other.output for id, other in here.visible.items()},
            "errors": {id: other.error for id, other in here.visible.items() if other.error},
        }
        failing = self.plan.failing_attempts(step, here.prefix)
        this.attempts = min(failing + 1, step.attempts)
        if failing >= step.attempts:
            this.error = ErrorOf({here.prefix})
        else:
            this.output = self.plan.result(step, here.prefix)
            self.cases["a later attempt succeeds"] += failing > 0

    def _router(self, step, this, here):
        pick = step.picks[here.index]
        if pick == "broken":
            this.error = ErrorOf({here.prefix})
            return
        this.output = here.data
        this.route = pick if pick in ROUTES else "other" if step.has_default else None
        self.cases["no route"] += this.route is None

    def _block(self, step, this, here):
        items, size = step.items, step.batch
        if size:
            items = [items[at : at + size] for at in range(0, len(items), size)]
        results, writes, failures = [], [], set()
        for index, item in enumerate(items):
            inside = Surroundings(
                item, f"{here.prefix}[{index}].", index, here.writes, here.visible
            )
            output, saved, failed = self._scope(step.body, inside, step.output_of)
            error = ErrorOf(failed) if failed else None
            results.append({"output": output, "error": error} if step.collects else output)
            writes += saved
            failures |= failed
            if failed and step.collects:
                self._discard_saves(inside.prefix)
            self.cases["nested block"] += "[" in here.prefix
            self.cases["batch"] += bool(size)
        if failures:
            self.cases["a collected failure" if step.collects else "a failed block"] += 1
        if failures and not step.collects:
            this.error = ErrorOf(failures)
            self._make_uncertain(f"{here.prefix}[")
        else:
            this.output, this.writes = results, writes

    def _save(self, step, this, path):
        saved = {step.save: this.output} if step.save else {}
        if step.save == "*":
            fields = this.output if isinstance(this.output, dict) else {}
            saved = {key: value for key, value in fields.items() if not key.startswith("_")}
        this.writes += saved.items()
        self._writers += [path] * ("plain" in saved)

    def _are_parallel(self, one, other):
        prefix = ""
        for a, b in zip(one.split("."), other.split("."), strict=False):
            if a != b:
                (a_id, *a_index), (b_id, *b_index) = a.split("["), b.split("[")
                if a_id == b_id:  # Two items, or else a block and a step inside it.
                    return bool(a_index and b_index)
                is_before = a_id in self._ancestors[prefix + b_id]
                return not is_before and b_id not in self._ancestors[prefix + a_id]
            prefix += f"{a}."
        raise AssertionError(f"{one} saved twice")
