"""Parsing users' Python from any thread."""

import ast
import threading

# CPython 3.11 counts a tree's depth in shared state, and raises SystemError if two threads overlap.
_parsing = threading.RLock()


def parse_python(source: str | bytes, name: str = "<unknown>") -> ast.Module:
    with _parsing:
        return ast.parse(source, name)
