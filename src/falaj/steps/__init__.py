"""The built-in step types. Importing this package registers them, and loads no heavy library."""

from falaj.steps import code, flow, literals

__all__ = ["code", "flow", "literals"]
