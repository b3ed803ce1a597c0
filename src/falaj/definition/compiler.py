"""From a document to its graph, noting every problem on the way. No code of the document runs."""

import re
from typing import Any

from falaj.contract.errors import DefinitionError, Problem, suggest
from falaj.contract.extras import lack_of
from falaj.contract.step_type import (
    Placement,
    StepType,
    advice_on_unknown,
    all_step_types,
    find_step_type,
)
from falaj.definition.alternatives import mark_alternatives
from falaj.definition.diagram import TooIntricate
from falaj.definition.document import PipelineKeys, Policy, StepKeys
from falaj.definition.findings import Findings, TooManyProblems
from falaj.definition.graph import ERROR, Body, Edge, Graph, Step
from falaj.definition.name_checks import NameCheck
from falaj.definition.ordering import cycles, dependency_order
from falaj.definition.reading import require_within_limits
from falaj.definition.schema_checks import check_inputs, check_schema
from falaj.definition.settings_checks import NAME, check_condition, prepare_settings, put_in_place
from falaj.definition.templates import condition_renderer, renderer
from falaj.definition.triggers import claim_first_steps, compile_triggers
from falaj.values.bulk import collector_paused

MAX_STEPS = 50_000
MAX_BLOCK_DEPTH = 16

ENDINGS = ("on_cancel", "on_failure")

_TASK_ONLY = ("effect", "runs_in", "reads", "throttle")
_DEFAULTS_FOR_TASKS = ("retry", "timeout", "save", "on_error", *_TASK_ONLY)
_DEFAULTS_FOR_THE_WHOLE = ("save", "on_error", "breakpoint")
_NOT_WHILE_ENDING = ("needs", "join", "save", "on_error", "breakpoint", "compensate")


@collector_paused()
def compile_document(document: Any) -> tuple[Graph, list[Problem]]:
    """The graph is whole only when there are no problems."""
    require_within_limits(document)
    findings = Findings()
    try:
        return _Compiler(findings).pipeline(document), findings.problems
    except TooManyProblems:
        raise DefinitionError(findings.problems) from None


def _count_steps(steps: Any, depth: int = 0) -> int:
    if not isinstance(steps, dict):
        return 0
    if depth > MAX_BLOCK_DEPTH:
        raise DefinitionError([Problem(f"Blocks are nested more than {MAX_BLOCK_DEPTH} deep.")])
    nested = (step.get("steps") for step in steps.values() if isinstance(step, dict))
    return len(steps) + sum(_count_steps(inner, depth + 1) for inner in nested)


class _Compiler:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._keys: dict[Step, StepKeys] = {}
        self._defaults: dict[str, Any] = {}
        self._reducers: dict[str, Any] = {}
        self._logs: dict[str, Any] = {}
        self._expanding: str | None = None
        self._names = NameCheck(self._keys, findings)

    def pipeline(self, document: Any) -> Graph:
        findings = self._findings
        keys = findings.read(PipelineKeys, document, (), {"name": "?", "steps": {}})
        if (count := _count_steps(keys.steps)) > MAX_STEPS:
            message = f"The pipeline has {count:,} steps, and the limit is {MAX_STEPS:,}."
            raise DefinitionError([Problem(f"{message} Use for_each for repeated work.")])
        if not keys.steps and not findings.problems:
            findings.add(("steps",), "has no steps. Add at least one.")
        if keys.defaults:
            self._defaults = {k: getattr(keys.defaults, k) for k in keys.defaults.model_fields_set}
        self._reducers = keys.reducers
        check_inputs(keys.inputs or {}, findings)
        triggers = compile_triggers(keys, findings)
        body = self._body(keys, (), None)
        endings = {
            name: self._aside(name, written, (name,), None)
            for name in ENDINGS
            if (written := getattr(keys, name)) is not None
        }
        for name in endings.keys() & body.by_id.keys():
            findings.add(("steps", name), f"has the id of the pipeline's own {name!r}. Rename it.")
        self._names.check_pipeline(keys, body, endings)
        concurrency = keys.concurrency
        return Graph(
            name=keys.name,
            description=keys.description,
            label=keys.label,
            inputs=keys.inputs or None,
            reducers={**keys.reducers, **self._logs},
            logs=frozenset(self._logs),
            queue=keys.queue,
            priority=keys.priority,
            retention=keys.retention,
            body=body,
            names_used=frozenset(self._names.used),
            has_private_steps=any(step.record != "full" for step in self._keys),
            has_once_steps=any(step.effect == "once" for step in self._keys),
            reads_only_new=any(step.written_settings.get("only_new") for step in body.walk()),
            starts_runs=any(step.type and step.type.starts_runs for step in self._keys),
            concurrency=concurrency.limit if concurrency else None,
            concurrency_key=renderer(concurrency.key) if concurrency and concurrency.key else None,
            deadline=keys.deadline,
            limits=keys.limits.model_dump(exclude_none=True) if keys.limits else {},
            compensate_on_failure=keys.compensate_on_failure,
            endings=endings,
            prune_state_after=keys.prune_state_after,
            triggers=triggers,
            announces=any(step.type and step.type.announces for step in self._keys),
        )

    def _aside(self, id: str, written: Any, place: tuple[str, ...], undone: Step | None) -> Body:
        """A step that runs apart from the graph, while the run is ending."""
        step = self._step(id, written, place, undone)
        step.save, step.continues_on_error, step.breakpoint = None, False, False
        step.must_be_stoppable = step.timeout is not None
        for key in self._keys[step].model_fields_set.intersection(_NOT_WHILE_ENDING):
            self._findings.add(
                (*place, key), f"has {key!r}, which a step under {id!r} does not take."
            )
        if step.kind not in ("task", "wait"):
            self._findings.add(
                place, f"cannot use {step.uses} under {id!r}. Call a child pipeline."
            )
        return Body([step], {id: step})

    def _body(
        self, owner: PipelineKeys | StepKeys, place: tuple[str, ...], block: Step | None
    ) -> Body:
        by_id = {
            id: self._step(id, written, (*place, "steps", id), block)
            for id, written in (owner.steps or {}).items()
        }
        for step in by_id.values():
            self._connect(step, by_id)
        body = Body(self._ordered(list(by_id.values())), by_id)
        if "output" in owner.model_fields_set:
            body.output = renderer(owner.output)
        if isinstance(owner, PipelineKeys):
            claim_first_steps(owner, body, self._findings)
        self._check_reach(body, place)
        return body

    def _step(self, id: str, written: Any, place: tuple[str, ...], block: Step | None) -> Step:
        findings = self._findings
        if not NAME.fullmatch(id):
            findings.add(place, "has an id that is not up to 200 letters, digits, '_' and '-'.")
        written = put_in_place(written, place, findings)
        uses = written.get("uses") if isinstance(written, dict) else None
        type = find_step_type(uses) if isinstance(uses, str) and uses else None
        if type and type.whole not in (uses, self._expanding):
            type = None
        expands = type and type.expand and isinstance(written.get("with") or {}, dict)
        step = (self._expanded if expands else self._plain)(id, type, written, place, block)
        undo = self._keys[step].compensate
        if undo is not None and place[-2:-1] == ("steps",):
            step.compensation = self._aside("compensate", undo, (*place, "compensate"), step)
        return step

    def _expanded(
        self, id: str, type: Any, written: Any, place: tuple[str, ...], block: Step | None
    ) -> Step:
        """To those who read the run, and for `defaults`, it is still one step of its own type."""
        expansion = type.expand(
            written, lambda at, phrase: self._findings.add((*place, *at), phrase)
        )
        self._logs |= dict.fromkeys(expansion.logs, "append")
        defaults = self._defaults
        own = {key: defaults[key] for key in _DEFAULTS_FOR_THE_WHOLE if key in defaults}
        self._defaults = {key: value for key, value in defaults.items() if key not in own}
        self._expanding, instead = type.name, {**own, **expansion.step}
        step = self._plain(id, find_step_type(instead["uses"]), instead, place, block, type.name)
        self._defaults, self._expanding = defaults, None
        return step

    def _plain(
        self,
        id: str,
        type: StepType | None,
        written: Any,
        place: tuple[str, ...],
        block: Step | None,
        shown_as: str | None = None,
    ) -> Step:
        findings = self._findings
        keys = findings.read(StepKeys, written, place, {"uses": ""})
        if type is None and (
            keys.uses or (isinstance(written, dict) and written.get("uses") == "")
        ):
            advice = advice_on_unknown(
                keys.uses, all_step_types(), "`falaj steps` lists the types."
            )
            findings.add((*place, "uses"), f"uses {keys.uses!r}, which is no step type. {advice}")
        kind = type.kind if type else "block" if keys.steps else "task"
        policy = self._policy(keys, is_task=kind == "task")
        step = Step(
            id=id,
            name=f"{block.name}.{id}" if block else id,
            place=place,
            uses=shown_as or keys.uses,
            type=type,
            kind=kind,
            written_settings=keys.settings or {},
            join=policy.join,
            save=policy.save,
            schema=keys.output_schema,
            retry=policy.retry,
            timeout=type.timeout
            if type and type.timeout and "timeout" not in keys.model_fields_set
            else policy.timeout,
            throttle=policy.throttle,
            continues_on_error=policy.on_error == "continue",
            effect=policy.effect or (type.effect_with(keys.settings or {}) if type else "none"),
            runs_in=_placement(type, policy),
            must_be_stoppable=policy.timeout is not None or bool(block and block.must_be_stoppable),
            description=keys.description,
            record=block.record if block and policy.record == "full" else policy.record,
            breakpoint=policy.breakpoint,
            reads=renderer(keys.reads) if keys.reads else None,
        )
        self._keys[step] = keys
        if keys.condition is not True and check_condition(keys.condition, (*place, "if"), findings):
            step.condition = condition_renderer(keys.condition)
        if keys.output_schema is not None:
            check_schema(keys.output_schema, (*place, "schema"), findings)
        if type and not (keys.settings is None and written.get("with") is not None):
            prepare_settings(step, type, findings)
        self._check_keys_fit(step, keys)
        if kind == "block":
            step.body = self._body(keys, place, step)
        return step

    def _policy(self, keys: StepKeys, is_task: bool) -> Policy:
        """On a block these defaults would apply twice: to it, and to the steps inside it."""
        inherited = {
            name: value
            for name, value in self._defaults.items()
            if name not in keys.model_fields_set and (is_task or name not in _DEFAULTS_FOR_TASKS)
        }
        return keys.model_copy(update=inherited) if inherited else keys

    def _check_keys_fit(self, step: Step, keys: StepKeys) -> None:
        if step.type is None:
            return
        unusable = [] if step.kind == "block" else ["steps", "output"]
        unusable += [] if step.kind == "task" else _TASK_ONLY
        unusable += ["on_error", "save", "schema"] if step.kind == "end" else []
        for key in keys.model_fields_set.intersection(unusable):
            self._findings.add((*step.place, key), f"has {key!r}, which {step.uses} does not take.")
        if step.record == "none" and (step.effect != "none" or step.save or step.kind == "wait"):
            has = (
                "saves to the state"
                if step.save
                else "waits"
                if step.kind == "wait"
                else "has an effect"
            )
            phrase = f"cannot have 'record: none': it {has}, so it cannot be computed again."
            self._findings.add((*step.place, "record"), f"{phrase} Use 'record: sealed'.")
        if step.record != "full" and step.type.announces and step.kind == "task":
            phrase = "cannot be private: its event is stored, and shown in the runs that it starts."
            self._findings.add((*step.place, "record"), phrase)
        if step.kind == "block" and not keys.steps:
            self._findings.add(step.place, "needs nested 'steps', beside 'with'.")
        extra = step.type.extra_for and step.type.extra_for(step.written_settings)
        if step.runs_in == "cluster" and (lack := lack_of("cluster")):
            self._findings.add((*step.place, "runs_in"), lack)
        if lack := extra and lack_of(extra):
            self._findings.add((*step.place, "uses"), lack)
        if step.type.runs_in == "process" and keys.runs_in == "worker":
            phrase = f"cannot run in the worker: {step.uses} always runs in a process."
            self._findings.add((*step.place, "runs_in"), phrase)

    def _connect(self, step: Step, by_id: dict[str, Step]) -> None:
        seen = set()
        for at, need in enumerate(self._keys[step].needs):
            id, dot, outcome = need.partition(".")
            source = by_id.get(id)
            fault = "more than once. Remove the repeat." if need in seen else None
            seen.add(need)
            if source is None:
                fault = f"which does not exist. {_advice_on_need(need, step, by_id)}"
            elif dot and outcome not in (ERROR, *source.routes):
                advice = suggest(outcome, (*source.routes, ERROR))
                fault = f"but {id!r} has no route {outcome!r}. {advice}"
            elif source.kind == "end":
                fault = "which ends the run, so it can never run."
            if fault:
                self._findings.add((*step.place, "needs", at), f"needs {need!r}, {fault}")
            if source is not None:  # Even with a wrong route, the source is an ancestor.
                plain = source.type.routes[0] if source.type and source.type.routes else None
                step.edges.append(Edge(source, None if fault else outcome or plain))
                source.children.append(step)
                source.error_edges += outcome == ERROR and not fault
        if step.type:
            least, most = step.type.parents
            count = len({need.partition(".")[0] for need in seen})
            if count < least or (most is not None and count > most):
                wanted = f"at least {least}" if count < least else f"at most {most}"
                phrase = f"needs {count} step{'s' * (count != 1)}, but {step.uses} takes {wanted}."
                self._findings.add((*step.place, "needs"), f"{phrase} Change its 'needs'.")

    def _ordered(self, steps: list[Step]) -> list[Step]:
        ordered = dependency_order(steps)
        for position, step in enumerate(ordered):
            step.position = position
        placed = set(ordered)
        left_over = [step for step in steps if step not in placed]
        for step in left_over:
            step.position = -1
        for cycle in cycles(left_over):
            ids = [step.id for step in (*cycle, cycle[0])]
            path = " -> ".join(ids if len(ids) <= 40 else [*ids[:20], "…", *ids[-20:]])
            message = f"These steps form a cycle: {path}. Remove one of their 'needs'."
            self._findings.state((*cycle[0].place, "needs"), message)
        return ordered

    def _check_reach(self, body: Body, place: tuple[str, ...]) -> None:
        if len(body.steps) < len(body.by_id):
            return
        try:
            reach = mark_alternatives(body)
        except TooIntricate:
            phrase = "joins more routes and conditions than can be worked out. Split it up."
            self._findings.add((*place, "steps"), phrase)
            return
        for step in reach.impossible:
            edges = ", ".join(map(str, step.edges[:10]))
            phrase = f"can never run: no outcome makes its edges ({edges}) live together."
            self._findings.add((*step.place, "needs"), f"{phrase} Use 'join: any', or need less.")
        writers: dict[str, Step] = {}
        for step in reach.certain:
            key = step.save
            if key in (None, "*") or key in self._reducers or step.continues_on_error:
                continue
            assert key is not None
            if key in writers and not body.is_ancestor(writers[key], step) and not step.error_edges:
                message = parallel_writers(writers[key].id, step.id, key)
                self._findings.state((*step.place, "save"), message)
            if not step.error_edges:
                writers[key] = step


def _advice_on_need(need: str, step: Step, by_id: dict[str, Step]) -> str:
    if re.search(r"[,\s]", need):
        return "Write several as a list: [a, b]."
    otherwise = "Add it, or remove it from 'needs'."
    if len(step.place) > 2:
        otherwise = "A nested step needs only steps of its own block; list others on the block."
    return suggest(need.partition(".")[0], (id for id in by_id if id != step.id), otherwise)


def parallel_writers(one: str, other: str, key: str) -> str:
    return (
        f"Steps {one!r} and {other!r} both save {key!r}, and neither comes after the other. "
        f"Say how they combine (reducers: {{{key}: append}}, sum, merge or replace), "
        "or use different keys."
    )


def _placement(type: StepType | None, policy: Policy) -> Placement:
    """On a cluster, too, each attempt has a process of its own."""
    own = type.runs_in if type else "worker"
    return own if policy.runs_in in (None, "worker") else policy.runs_in or own
