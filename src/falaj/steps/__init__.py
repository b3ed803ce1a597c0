"""The built-in step types. Importing this package registers them, and loads no heavy library."""

from falaj.steps import code, csv, flow, literals, query, shell, tables, waits, writing

__all__ = ["code", "csv", "flow", "literals", "query", "shell", "tables", "waits", "writing"]
