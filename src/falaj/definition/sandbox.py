"""Jinja's immutable sandbox, made strict and taught Falaj's values."""

import re
from collections.abc import Callable, Iterator, Mapping, MappingView
from decimal import Decimal, DecimalException
from functools import cached_property, lru_cache
from inspect import isroutine
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from falaj.contract.errors import suggest
from falaj.definition.filters import FILTERS
from falaj.definition.templates import Names, Reference, TemplateError
from falaj.values.private_copy import LazyMapping
from falaj.values.table import Table


class _Missing(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint is None and isinstance(name, str):
            if isinstance(owner, Mapping):
                advice = owner.advice if isinstance(owner, LazyMapping) else ""
                return f"there is no key {name!r}. {suggest(name, map(str, owner), advice)}"
            if isinstance(owner, Table):
                return f"the table has no column {name!r}. {suggest(name, owner.columns)}"
            if owner is None:
                return f"{name!r} was asked of null, which is what a skipped step gives"
        return super()._undefined_message

    def __repr__(self) -> str:  # Or one inside a list would be printed as "Undefined".
        return str(self)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        if (type(obj) is dict or isinstance(obj, Mapping)) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, Table):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if not isinstance(obj, Table | Mapping):
            return super().getitem(obj, argument)
        try:
            return obj[argument]
        except (LookupError, TypeError):
            if isinstance(obj, Table) and argument == "columns":
                return list(obj.columns)
            return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if {type(left), type(right)} == {Decimal, float}:  # So that `price * 1.05` is exact.
            left, right = Decimal(str(left)), Decimal(str(right))
        return super().call_binop(context, operator, left, right)


def _settled(value: Any) -> Any:
    """An expression's result as a plain value, with nothing lazy or undefined left inside."""
    if isinstance(value, Undefined):
        str(value)
    if isroutine(value):
        raise ValueError(f"there is no key {value.__name__!r}; to call the method, add ()")
    if isinstance(value, Iterator | range | MappingView | list):
        return [_settled(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, tuple):
        return tuple(map(_settled, value))
    if type(value) is dict:
        return {key: _settled(item) for key, item in value.items()}
    return value


_SANDBOX = _Sandbox(undefined=_Missing, keep_trailing_newline=True, finalize=_settled)
_SANDBOX.filters.update(FILTERS)
for _unrepeatable in ("lipsum", "cycler", "joiner"):
    del _SANDBOX.globals[_unrepeatable]

_ONE_EXPRESSION = re.compile(r"\{\{[-+]?(.*?)[-+]?\}\}", re.DOTALL)
_PATH = re.compile(r"\s*\{\{\s*([a-z_]+)((?:\.[A-Za-z_]\w*)*)\s*\}\}\s*", re.ASCII)
_LITERALS = frozenset({"true", "false", "none", "self", *_SANDBOX.globals})


class Template:
    def __init__(self, source: str) -> None:
        self.source = source
        self.expression: str | None = None
        """Its text, if the template is one expression and so keeps the value's type."""
        self.references: set[Reference] = set()
        self._path: list[str] | None = None
        # Most templates are a plain path, which needs neither Jinja's parser nor its compiler.
        if (path := _PATH.fullmatch(source)) and path[1] not in _LITERALS:
            self.expression = path[1] + path[2]
            self._path = self.expression.split(".")
            self.references = {(path[1], self._path[1] if path[2] else None)}
        else:
            self._parse()
        self._names = {name for name, _ in self.references}

    def _parse(self) -> None:
        try:
            tree = _SANDBOX.parse(self.source.strip())
            _require_known_filters(tree)
            names = meta.find_undeclared_variables(tree)
        except TemplateSyntaxError as error:
            message = f"{error.message}".replace("end of print statement", "}}")
            raise TemplateError(message.rstrip(".?") + _mark(message)) from None
        except RecursionError:
            raise TemplateError("it is nested too deeply.") from None
        self.references = set(_references(tree, names))
        parts = [part for node in tree.body for part in getattr(node, "nodes", (node, node))]
        whole = _ONE_EXPRESSION.fullmatch(self.source.strip())
        if whole and len(parts) == 1:
            self.expression = whole[1]

    @cached_property
    def _compiled(self) -> Callable[[dict[str, Any]], Any]:
        if self.expression is None:
            sandbox = (
                _SANDBOX.overlay(newline_sequence="\r\n") if "\r\n" in self.source else _SANDBOX
            )
            return sandbox.from_string(self.source).render
        evaluate = _SANDBOX.compile_expression(self.expression, undefined_to_none=False)
        return lambda values: _settled(evaluate(values))

    def render(self, names: Names) -> Any:
        try:
            if self._path is None:
                return self._compiled({name: names(name) for name in self._names})
            value = names(self._path[0])
            for key in self._path[1:]:
                value = _SANDBOX.getattr(value, key)
            return _settled(value) if callable(value) else value  # An Undefined is callable.
        except OSError:
            raise
        except Exception as error:
            shown = " ".join(self.source.split())
            shown = shown if len(shown) <= 80 else f"{shown[:79]}…"
            cause = str(error).rstrip(".?") + _mark(str(error))
            if isinstance(error, DecimalException):  # Its own message is a list of classes.
                is_division = isinstance(error, ZeroDivisionError)
                cause = "division by zero." if is_division else "the decimal has no such result."
            raise TemplateError(f'The template "{shown}" failed: {cause}') from None


def _mark(message: str | None) -> str:
    return "?" if message and message.endswith("?") else "."


def _require_known_filters(tree: nodes.Template) -> None:
    for noun, kind, known in (
        ("filter", nodes.Filter, _SANDBOX.filters),
        ("test", nodes.Test, _SANDBOX.tests),
    ):
        for node in tree.find_all(kind):
            if node.name not in known:
                advice = suggest(node.name, known, "Jinja's own and Falaj's are available.")
                raise TemplateSyntaxError(f"there is no {noun} {node.name!r}. {advice}", 1)


def _references(tree: nodes.Template, names: set[str]) -> Iterator[Reference]:
    methods = {id(call.node) for call in tree.find_all(nodes.Call)}
    keys = {}
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        assert isinstance(node, nodes.Getattr | nodes.Getitem)
        key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
        if isinstance(key, str) and id(node) not in methods:
            keys[id(node.node)] = key
    for use in tree.find_all(nodes.Name):
        if use.name in names and use.ctx == "load":
            yield use.name, keys.get(id(use))


read_template = lru_cache(maxsize=65_536)(Template)
