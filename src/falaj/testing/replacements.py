"""What a test puts in the place of steps, and what those steps were asked to do."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from falaj.contract.errors import NotFoundError, PermanentError, RefusedError, suggest
from falaj.contract.stand_ins import StepAtHand
from falaj.contract.step_type import Call, all_step_types
from falaj.definition.graph import Graph
from falaj.definition.paths import without_indexes
from falaj.definition.pipeline import Pipeline, names_a_file
from falaj.values.private_copy import private_copy

Target = tuple[str, str]
"""("step", a path or an id), or ("type", a step type's name)."""
Series = tuple[str, str]
"""A run, and a path that keeps the indexes of items but not those of rounds."""


class UnreplacedStepError(AssertionError):
    """A step would have reached the outside world."""


class Replacements:
    """An engine's `stand_ins`."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self._steps = [step for graph in graphs for step in graph.every_step()]
        self._has_children = any(graph.starts_runs for graph in graphs)
        self._functions: dict[Target, list[Callable[..., Any]]] = {}
        self._attempts: dict[Target, dict[Series, dict[str, int]]] = {}
        self._seen: list[StepAtHand] = []
        self._refusals: list[str] = []

    def put(self, name: str, outcomes: Sequence[Any]) -> None:
        """With no outcomes the real step runs."""
        target = self._target(name)
        self._attempts[target] = defaultdict(dict)
        self._functions[target] = [_as_function(outcome) for outcome in outcomes]

    def calls(self, name: str) -> list[dict[str, Any]]:
        target = self._target(name)
        return [private_copy(step.settings) for step in self._seen if target in _targets(step)]

    def raise_refusals(self) -> None:
        """Even those that the pipeline's own error handling swallowed."""
        refusals, self._refusals = self._refusals, []
        if refusals:
            raise UnreplacedStepError("\n".join(dict.fromkeys(refusals)))

    def __call__(self, step: StepAtHand) -> Call | None:
        self._seen.append(replace(step, settings=private_copy(step.settings, lambda table: table)))
        target = next((target for target in _targets(step) if target in self._functions), None)
        if target and (functions := self._functions[target]):
            by_round = self._attempts[target][_series(step)]
            by_round[step.path] = step.attempt
            function = functions[min(sum(by_round.values()), len(functions)) - 1]
            wants_settings = "settings" in inspect.signature(function).parameters
            return Call(function, {"settings": step.settings} if wants_settings else {})
        # The parts of an expanded step are reached only once the whole has been allowed.
        is_outside = step.type.connector and step.uses == step.type.whole
        if target is None and (is_outside or step.effect == "once"):
            why = "talks to an outside service" if is_outside else "has 'effect: once'"
            self._refusals.append(
                f"Step {step.name!r} ({step.uses}) {why}, and the test did not replace it. "
                f"Add replace({step.name!r}, output), or allow({step.name!r}) to really run it."
            )
            raise PermanentError(self._refusals[-1])
        return None

    def _target(self, name: str) -> Target:
        """A misspelt name is refused, or the real step would run unnoticed."""
        unindexed = without_indexes(name)
        named = [step for step in self._steps if unindexed == step.name or name == step.id]
        found = named or [step for step in self._steps if step.uses == name]
        type = all_step_types().get(name) if self._has_children and not found else None
        # A document made during the run may use any.
        if type and (type.kind == "task" or type.expand):
            return "type", name
        if not found:
            known = dict.fromkeys(word for step in self._steps for word in (step.name, step.uses))
            raise NotFoundError(
                f"The pipeline has no step or type {name!r}. {suggest(name, known)}"
            )
        if all(step.kind != "task" and not step.is_expanded for step in found):
            raise RefusedError(
                f"{name!r} only decides what runs. Name the steps before it or inside it."
            )
        blocks = name.removesuffix(".compensate").count(".")
        if name.count("[") not in (0, blocks):
            raise RefusedError(f"{name!r} needs an index for every block, or for none.")
        return ("step" if named else "type"), name


def graphs_reached(pipelines: Sequence[Pipeline]) -> list[Graph]:
    """Theirs, and those of the children that they spell out or name a file for."""
    waiting, files, graphs = list(pipelines), set(), []
    while waiting:
        version = waiting.pop().check()
        graphs.append(version.graph)
        for step in version.graph.every_step():
            child = step.written_settings.get("pipeline") if step.uses == "pipeline" else None
            if isinstance(child, dict):
                waiting.append(Pipeline.from_dict(child, version.folder))
            elif isinstance(child, str) and names_a_file(child):
                file = (version.folder / child).resolve()
                waiting += [Pipeline.load(file)] if file.is_file() and file not in files else []
                files.add(file)
    return graphs


def _targets(step: StepAtHand) -> list[Target]:
    """The most exact first."""
    names = (step.path, step.name, step.name.rpartition(".")[2])
    return [*(("step", name) for name in names), ("type", step.uses)]


def _series(step: StepAtHand) -> Series:
    """Rounds follow one another, so they can share outcomes. Items run in no fixed order."""
    path = step.path
    for loop in reversed(step.loops):
        path = loop + path.removeprefix(loop).partition("]")[2]
    return step.run_id, path


def _as_function(outcome: Any) -> Callable[..., Any]:
    is_error = issubclass(outcome if isinstance(outcome, type) else type(outcome), BaseException)
    if callable(outcome) and not is_error:
        function: Callable[..., Any] = outcome
        return function

    async def give() -> Any:
        if is_error:
            raise outcome
        return outcome

    return give
