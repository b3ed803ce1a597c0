"""A planner, a researcher and a writer, as plain functions where a model could be."""

from typing import Any

DELAYS = {"costs": "100ms", "history": "1h", "risks": "200ms"}


def plan(inputs: dict[str, Any]) -> list[dict[str, str]]:
    return [{"task": f"{part} of {inputs['topic']}", "delay": d} for part, d in DELAYS.items()]


def look_up(item: dict[str, str]) -> str:
    return f"Notes on the {item['task']}."


def draft(data: list[str]) -> dict[str, str]:
    return {"text": "\n".join(data)}


def edit(data: dict[str, Any], form: dict[str, str] | None) -> dict[str, Any]:
    note = (form or {}).get("note", "more detail")
    return {"approved": False, "text": f"{data['text']}\nAdded: {note}."}
