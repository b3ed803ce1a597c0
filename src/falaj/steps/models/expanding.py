"""An agent as the steps that the engine already has: a loop of turns, each with its tools' calls.

agent[n].turn              what the last round left: the settings, tools and messages
         describe-TOOL     in the first round only
         model             one turn
         calls[i].approval, .router, .TOOL; and .TOOL-EFFECT before a pipeline that has one
         remember          adds to a named conversation, after the last turn
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from falaj.contract.step_type import Complain, Expansion
from falaj.definition.templates import templates_in
from falaj.steps.models.settings import with_answer_schema
from falaj.steps.models.tools import EFFECTS, Tool, effect_of_document, effect_of_tool, tool_name

Written = dict[str, Any]

MAX_TOOLS = 128

_FOR_EACH_TURN = ("retry", "throttle")
_OWN_SETTINGS = ("until", "earlier")
_MAY_BE_TEMPLATES = ("args", "description", "parameters", "approvers", "only")

_NEXT_TURN = """{{
    dict(
        steps.turn,
        tools=steps.turn.tools or steps.model.tools,
        clean=steps.model.clean,
        messages=steps.turn.messages + [steps.model.said] + steps.calls,
    )
    if steps.model.calls else steps.model.answer
}}"""
_HAS_ANSWERED = "{{ not steps.model.calls }}"
_EXCHANGE = {
    "opened_in": "{{ steps.turn.opened_in }}",
    "messages": "{{ steps.turn.messages + [dict(steps.model.said, thinking=[])] }}",
}


def conversation_key(name: str) -> str:
    """With its underscore, no `save: "*"` can write it."""
    return f"_conversation.{name}"


def expand_agent(step: Mapping[str, Any], complain: Complain) -> Expansion:
    whole = with_answer_schema(step)
    settings = whole["with"]
    for key in whole.keys() & {"steps", "output"}:
        complain((key,), f"has {key!r}, which agent does not take.")
    for name in settings.keys() & _OWN_SETTINGS:
        complain(("with", name), f"has an unknown setting {name!r}. Remove it.")
    tools = _usable_tools(settings.get("tools"), complain)
    if isinstance(written := settings.get("tools"), dict):
        settings["tools"] = {
            n: _lifted(t) if isinstance(t, dict) else t for n, t in written.items()
        }
    describing = {
        f"describe-{name}": it for name, tool in tools.items() if (it := _describing(tool))
    }
    steps: Written = {
        "turn": {"uses": "router", "with": {"routes": {"first": "{{ index == 0 }}"}}},
        **describing,
        "model": {
            "uses": "agent/model",
            "needs": ["turn", *describing],
            "join": "any",
            "effect": "none",
            "with": {"connection": "{{ steps.turn.settings.connection }}"},
            # A retry of the whole would also repeat a tool that failed after its effect.
            **{key: whole.pop(key) for key in _FOR_EACH_TURN if key in whole},
        },
        "calls": _calls(tools),
    }
    settings["until"] = _HAS_ANSWERED
    logs: tuple[str, ...] = ()
    if name := _conversation(settings.get("conversation"), complain):
        key = conversation_key(name)
        settings["earlier"] = f"{{{{ state['{key}'] | default([]) }}}}"
        steps["remember"], logs = _remembering(key), (key,)
    return Expansion({**whole, "uses": "agent/turns", "steps": steps, "output": _NEXT_TURN}, logs)


def _conversation(name: Any, complain: Complain) -> str | None:
    if name is None or (isinstance(name, str) and re.fullmatch(r"[\w-]{1,100}", name)):
        return name
    complain(("with", "conversation"), "has a 'conversation' that is not a name written out.")
    return None


def _usable_tools(written: Any, complain: Complain) -> dict[str, Written]:
    """What is wrong with the others is reported with the rest of the settings."""
    if isinstance(written, str):
        complain(("with", "tools"), "has 'tools' that are not a mapping written out.")
    usable = {}
    for name, tool in written.items() if isinstance(written, dict) else ():
        lifted = _lifted(tool) if isinstance(tool, dict) else {}
        fixed = {key: value for key, value in lifted.items() if key not in _MAY_BE_TEMPLATES}
        if found := next(templates_in(fixed), None):
            may = ", ".join(map(repr, _MAY_BE_TEMPLATES))
            phrase = f"has a template in the tool {name!r}, where only {may} may have one."
            complain(("with", "tools", name, *found[0]), phrase)
            continue
        with suppress(ValueError):
            Tool.model_validate({**fixed, "parameters": {} if "pipeline" in fixed else None})
            usable[tool_name(str(name))] = {k: v for k, v in tool.items() if v is not None}
    return dict(list(usable.items())[:MAX_TOOLS])


def _lifted(tool: Written) -> Written:
    """For the agent's own settings, which are rendered, as a document inside them must not be."""
    document = tool.get("pipeline")
    if not isinstance(document, dict):
        return tool
    told = {"description": document.get("description"), "parameters": document.get("inputs") or {}}
    own = {"effect": effect_of_document(document), **told}
    given = {key: value for key, value in tool.items() if value is not None}
    return {**own, **given, "pipeline": {"name": str(document.get("name"))}}


def _placed(tool: Written) -> Written:
    return {key: tool[key] for key in ("timeout", "runs_in") if key in tool}


def _describing(tool: Written) -> Written | None:
    keys = {"needs": "turn.first", "effect": "none", **_placed(tool)}
    keys.pop("timeout", None)  # It is for a call, and importing may take longer.
    if "mcp" in tool:
        return {"uses": "agent/list-tools", "with": {"connection": tool["mcp"]}, **keys}
    if "function" not in tool:
        return None
    args = tool.get("args")
    settings = {"function": tool["function"], "skips": list(args) if isinstance(args, dict) else []}
    settings["has_parameters"] = "parameters" in tool
    return {"uses": "agent/describe", "with": settings, **keys}


def _calling(name: str, tool: Written) -> dict[str, Written]:
    """By route. A step's effect is fixed, so an MCP server has a step for each."""
    args = f"steps.turn.entries['{name}'].args"
    given = {"arguments": "{{ item.arguments }}", "args": f"{{{{ {args} }}}}"}
    if "mcp" in tool:
        settings = {"connection": tool["mcp"], "call": "{{ item.tool }}", **given}
        return {
            f"{name}-{effect}": _tool_step("agent/call-tool", settings, effect, tool)
            for effect in ([tool["effect"]] if tool.get("effect") else EFFECTS)
        }
    effect = effect_of_tool(_lifted(tool))
    if "function" in tool:
        settings = {"function": tool["function"], **given}
        return {name: _tool_step("agent/function", settings, effect, tool)}
    settings = {"pipeline": tool["pipeline"], "inputs": f"{{{{ dict(item.arguments, **{args}) }}}}"}
    child = _tool_step("pipeline", settings, effect, tool)
    del child["effect"]  # Its own steps have theirs.
    return {name: child}


def _gate(child: Written) -> Written:
    """A dry run would start the child and call its code, so a task that it leaves out comes first.

    With the run's id in its settings, no rerun reuses it.
    """
    settings = {"inputs": child["with"]["inputs"], "run": "{{ run.id }}"}
    return {
        "uses": "agent/pipeline",
        "needs": child["needs"],
        "with": settings,
        "effect": "repeatable",
    }


def _tool_step(uses: str, settings: Written, effect: str, tool: Written) -> Written:
    # Told of a failure, the model might try again what has already happened.
    on_error = "fail" if effect == "once" else "continue"
    return {"uses": uses, "with": settings, "effect": effect, "on_error": on_error, **_placed(tool)}


def _calls(tools: Mapping[str, Written]) -> Written:
    routed = {id: step for name, tool in tools.items() for id, step in _calling(name, tool).items()}
    routes = {id: f"{{{{ item.route == '{id}' }}}}" for id in routed}
    steps: Written = {"router": {"uses": "router", "with": {"routes": routes or {"none": False}}}}
    gates = {
        name: f"{name}-{effect}"
        for name, tool in tools.items()
        if "pipeline" in tool and (effect := effect_of_tool(_lifted(tool))) != "none"
    }
    outputs = {id: f"steps['{id}']" for id in routed}
    outputs |= {id: f"steps['{gate}'] or {outputs[id]}" for id, gate in gates.items()}
    result = {
        "role": "tool",
        "id": "{{ item.id }}",
        "name": "{{ item.name }}",
        "fault": "{{ item.fault }}",
        "output": _of_the_route(outputs),
        "error": _of_the_route({id: f"errors['{id}'] | default(none)" for id in routed}),
    }
    if any(tool.get("approval") for tool in tools.values()):
        asked = {
            name: f"{{{{ item.approval.{name} }}}}" for name in ("required", "message", "approvers")
        }
        steps = {
            "approval": {"uses": "approval", "with": asked},
            "router": {**steps["router"], "needs": "approval"},
        }
        result["decision"] = "{{ steps.approval }}"
    steps |= {id: {**step, "needs": f"router.{id}"} for id, step in routed.items()}
    for id, gate in gates.items():
        steps[gate] = _gate(steps[id])
        steps[id] |= {"needs": gate, "if": "{{ data is none }}"}
    settings = {"items": "{{ steps.model.calls }}", "concurrency": "{{ steps.model.at_once }}"}
    return {
        "uses": "for_each",
        "needs": "model",
        "with": settings,
        "steps": steps,
        "output": result,
    }


def _of_the_route(expressions: Mapping[str, str]) -> str:
    """Each step is named, so that the result is only as private as they are."""
    pairs = ", ".join(f"'{id}': {expression}" for id, expression in expressions.items())
    return f"{{{{ {{{pairs}}}[item.route] | default(none) }}}}"


def _remembering(key: str) -> Written:
    """A block's items stay as private as what they were made from, and a task's output does not."""
    return {
        "uses": "for_each",
        "needs": "model",
        "if": _HAS_ANSWERED,
        "save": key,
        "with": {"items": [_EXCHANGE]},
        "steps": {"kept": {"uses": "router", "with": {"routes": {"kept": True}}}},
    }
