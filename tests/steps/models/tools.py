"""The shop as an agent's settings name it."""

STOCK = {"function": "tests.steps.models.shop:stock", "effect": "none"}
ORDER = {"function": "tests.steps.models.shop:order", "effect": "once"}
TOOLS = {"stock": STOCK, "order": ORDER}
DOUBLE = {
    "name": "double",
    "description": "Twice a number.",
    "inputs": {"n": {"type": "integer"}, "plus": {"type": "integer", "default": 0}},
    "steps": {"it": {"uses": "value", "with": {"value": "{{ 2 * inputs.n + inputs.plus }}"}}},
}
