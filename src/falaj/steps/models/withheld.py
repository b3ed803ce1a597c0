"""Telling the user of tools that were withheld only because they declare no effect."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from falaj.contract.context import Log
from falaj.steps.models.catalogue import Listed


def warn_of_withheld(turn: Mapping[str, Any], tools: Mapping[str, Listed], log: Log) -> None:
    """A mode withholds them in the first turn. A dry run shows in the results of the last one."""
    if turn["tools"] is None:
        by = f"{turn['mode'].capitalize()} mode"
        withheld = {name for name, tool in tools.items() if not tool["is_allowed"]}
    else:
        by = "The dry run"
        results = takewhile(lambda message: message["role"] == "tool", reversed(turn["messages"]))
        withheld = {result["name"] for result in results if was_left_out(result["output"])}
    if names := [name for name in tools if name in withheld and not tools[name]["is_declared"]]:
        advice = (
            "If a tool changes nothing, write 'effect: none' beside its 'function', 'pipeline' or "
            "'mcp'. Otherwise write 'effect: once' or 'effect: repeatable'."
        )
        if any(tools[name]["served"] for name in names):
            advice += " Beside 'mcp' it covers every tool of the server, so also set 'only'."
        log.warning(f"{by} withheld what declares no effect: {', '.join(names)}. {advice}")


def was_left_out(output: Any) -> bool:
    """Whether it is what a dry run gives in the place of a step's own."""
    return isinstance(output, Mapping) and output.keys() == {"dry_run", "uses", "settings"}
