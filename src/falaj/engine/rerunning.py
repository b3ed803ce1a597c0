"""Making a new run from an old one. Its worker decides, step by step, what is reused."""

import asyncio
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from falaj.contract.errors import RefusedError
from falaj.contract.results import Run
from falaj.definition.functions import as_now_defined
from falaj.definition.graph import Step
from falaj.definition.paths import steps_along
from falaj.definition.pipeline import Pipeline
from falaj.definition.schema_checks import has_default
from falaj.definition.templates import templates_in
from falaj.definition.version import Version
from falaj.engine import starting
from falaj.engine.backend import Backend
from falaj.engine.presenting import source_value
from falaj.engine.replacing import by_path, given_entries
from falaj.execution.modules import RunCode
from falaj.launch.new_run import make_rerun
from falaj.machine.entries import Imported, Options
from falaj.machine.naming import is_rewound
from falaj.machine.state import Node
from falaj.values.stored import Stored
from falaj.worker.admitting import builder_functions
from falaj.worker.comparison import code_differs, comparable
from falaj.worker.invocation import code_digests
from falaj.worker.loading import Loaded
from falaj.worker.reuse import is_missing, may_have_happened, repeat_question

MAX_NAMED = 10


class Rerun(msgspec.Struct, frozen=True):
    pipeline: Pipeline | None
    inputs: Mapping[str, Any]
    from_step: Collection[str]
    breaks: Collection[str]
    repeat: Collection[str]
    outputs: Mapping[str, Any] | None
    dry_run: bool
    rereads: bool
    """Whether the document is read again from its file."""


async def rerun(backend: Backend, old: Loaded, asked: Rerun) -> Run:
    if isinstance(old.state.root.data, Stored) and old.state.root.data.guard:
        raise RefusedError(
            f"Run {old.row.id} has private inputs from its parent. Rerun the parent."
        )
    version, trigger = _version(old, asked), old.state.options.trigger
    outputs = by_path(version.graph, asked.outputs)
    options = Options(
        breaks=starting.step_names(version, asked.breaks),
        dry_run=asked.dry_run,
        rerun_of=old.row.id,
        rewind_to=starting.step_names(version, asked.from_step),
        repeat=starting.step_names(version, asked.repeat),
        lost=old.state.options.lost,
        holder=old.state.options.holder,
        trigger=trigger if trigger in version.graph.triggers else None,
        notices=await asyncio.to_thread(_missing_outputs, old, backend),
    )
    if not asked.dry_run:
        await asyncio.to_thread(_refuse_certain_repeats, old, version, options, outputs)
    inputs = {**await asyncio.to_thread(_kept_inputs, old, version, backend), **asked.inputs}
    occasion = await asyncio.to_thread(starting.occasion_of, backend, old)
    new = await starting.draft(backend, version, inputs, options, occasion)
    make_rerun(new, old.row)
    try:
        new.entries += await given_entries(backend, new.row, version.graph, outputs, old)
    except Exception:
        await asyncio.to_thread(backend.blobs.remove, new.row.id)
        raise
    if old.state.is_imported:
        new.entries.append(Imported(backend.clock.now()))
    return await starting.launch(backend, new)


def _version(old: Loaded, asked: Rerun) -> Version:
    pipeline, file = asked.pipeline, old.version.origin.file
    if pipeline is None and asked.rereads and file and os.path.isfile(file):
        pipeline = Pipeline.load(file)
    if pipeline is not None:
        return pipeline.check()
    functions = old.version.functions or builder_functions.get(old.row.id, {})
    version = replace(
        old.version, functions={name: as_now_defined(f) for name, f in functions.items()}
    )
    if old.row.pinned_to and not version.is_local:
        raise RefusedError(
            f"Run {old.row.id} calls a closure, a lambda or a notebook's function, which this "
            "process does not have. Build the pipeline again and pass it as `pipeline`."
        )
    return version


def _kept_inputs(old: Loaded, version: Version, backend: Backend) -> dict[str, Any]:
    """Those that were given, and that the document still takes."""
    declared, defaulted = version.graph.inputs, old.state.options.defaulted
    inputs = source_value(old, backend.blobs, old.state.root.data).load(True)
    return {
        name: value
        for name, value in inputs.items()
        if (declared is None or name in declared)
        and (name not in defaulted or not (declared and has_default(declared[name])))
    }


def _missing_outputs(old: Loaded, backend: Backend) -> tuple[str, ...]:
    missing = [
        repr(node.path)
        for node in old.state.nodes.values()
        if node.result and node.result.output and is_missing(node.result.output, backend.blobs)
    ]
    if not missing:
        return ()
    more = f" and {len(missing) - MAX_NAMED:,} more" if len(missing) > MAX_NAMED else ""
    names = ", ".join(missing[:MAX_NAMED]) + more
    return (f"The stored output of {names} is missing, and will be computed again.",)


def _refuse_certain_repeats(
    old: Loaded, version: Version, options: Options, outputs: Collection[str]
) -> None:
    """What depends on other steps' results shows only later, and then pauses the run."""
    code, questions = RunCode(version.code_origin, version.functions), []
    for node in old.state.nodes.values():
        if node.step.effect != "once" or not may_have_happened(node):
            continue
        along = steps_along(version.graph, node.path)
        is_answered = any(n.is_among(options.repeat) or n.path in outputs for n in node.lineage())
        if not along or along[-1].effect != "once" or is_answered:
            continue
        if is_rewound(version.graph, node.path, options.rewind_to):
            because: str | None = "the run is rewound to it, or to a step before it"
        else:
            because = _certain_change(node, along[-1], code, old.state.is_imported)
        if because:
            questions.append(repeat_question(node.path, old.row.id, because))
    if len(questions) > MAX_NAMED:
        questions[MAX_NAMED:] = [
            "There are more. A block's id after `--repeat` covers all its items."
        ]
    if questions:
        raise RefusedError("\n".join(questions))


def _certain_change(old: Node, step: Step, code: RunCode, is_imported: bool) -> str | None:
    if old.result is None:
        return "its outcome is unknown"
    before, after = comparable(old.step.written_settings), comparable(step.written_settings)
    for name in {**after, **before}:
        pair = [before.get(name), after.get(name)]
        if pair[0] != pair[1] and not any(templates_in(pair)):
            return f"its setting {name!r} changed"
    if step.uses != old.step.uses or step.type is None:
        return f"it was a {old.step.uses} step"
    trace = old.result.trace
    if trace and code_differs(
        trace, code_digests(step.type, step.written_settings, code), is_imported
    ):
        return "its code changed"
    return None
