"""Step types: one declaration feeds the checks, the worker and the reference."""

import inspect
import sys
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, TypeVar, Unpack

from msgspec import Struct
from pydantic import BaseModel, ConfigDict

from falaj.contract.errors import NotFoundError, suggest
from falaj.contract.installed_steps import load_installed_steps
from falaj.contract.local_steps import load_local_steps
from falaj.contract.trust import is_untrusted, may_run_in_worker

if TYPE_CHECKING:
    from falaj.contract.context import Context

Kind = Literal["task", "router", "block", "wait", "end"]
Effect = Literal["none", "repeatable", "once"]
Category = Literal["read", "transform", "combine", "analyse", "write", "route"]
Placement = Literal["worker", "process", "cluster"]

Function = TypeVar("Function", bound=Callable[..., Any])


class Settings(BaseModel):
    """The base of a step type's settings: what a document writes under `with`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Call(Struct, frozen=True):
    """A user's function to call in a step's place, and the arguments that the document gives."""

    function: Callable[..., Any]
    args: Mapping[str, Any]


class Code(Protocol):
    """The code that a run can reach."""

    @property
    def builtins(self) -> dict[str, Any]:
        """Python's builtins, with an `import` that also finds the modules beside the document."""

    def find(self, reference: str) -> Any:
        """Import `module:name`."""


class Expansion(Struct, frozen=True):
    """What is compiled in the place of a step."""

    step: Mapping[str, Any]
    """In a document's form. It and its nested steps may use the type's parts."""
    logs: tuple[str, ...] = ()
    """State keys that its steps append to. `prune_state_after` spares them."""


Complain = Callable[[tuple[str | int, ...], str], None]
"""Takes a place in the step, and a phrase that continues a sentence about the step."""
Expand = Callable[[Mapping[str, Any], Complain], Expansion]


class StepType(Struct, frozen=True):
    name: str
    settings: type[Settings]
    function: Callable[..., Any]
    category: Category = "transform"
    kind: Kind = "task"
    """A router's function returns the name of a route. The other kinds' return a `flow` object."""
    effect: Effect = "none"
    runs_in: Placement = "worker"
    verbatim: Collection[str] = ()
    """Settings that are never rendered as templates, such as code and SQL."""
    verbatim_if: Mapping[str, type] = {}
    """Settings that are verbatim when written as a value of that type."""
    html: Collection[str] = ()
    """Settings that are HTML: their templates escape each value that is not marked `| safe`."""
    deferred: Mapping[str, str] = {}
    """Settings that are rendered later, each with one more name that it then sees."""
    delegates: bool = False
    """The function takes the settings and the run's `Code`, and returns a `Call`."""
    parents: tuple[int, int | None] = (0, None)
    """The fewest and the most steps that it may need."""
    connector: bool = False
    """It talks to an outside service, so a test must stand in for it."""
    routes: tuple[str, ...] = ()
    """Routes that every step of this type has. A plain edge follows the first."""
    passes_data: bool = False
    """The steps after it receive its own `data`."""
    timeout: float | None = None
    """For a step that sets none."""
    starts_runs: bool = False
    announces: bool = False
    """It makes an event: a task's output is `{event, payload}`, and an approval is requested."""
    effect_of: Callable[[Mapping[str, Any]], Effect] | None = None
    """Where the effect depends on the settings. They are given as written, templates and all."""
    extra_for: Callable[[Mapping[str, Any]], str | None] | None = None
    """The extra of Falaj that the settings, as written, need."""
    revalidate: Callable[[Any, "Context", str], Awaitable[bool]] | None = None
    """Asks a service whether what `ctx.reads_remote` stamped still stands, for a rerun."""
    expand: Expand | None = None
    """Given the whole step as written. Its settings have not been checked yet."""
    sandboxed_if: Callable[[Any, str], bool] | None = None
    """Given the settings and the connection's address: whether, for an untrusted document, it
    must run in the sandbox. One that `delegates` need not say."""
    inherits_chunks: bool = False
    """In a rerun, `ctx.chunks` starts with the old run's. The step tells which still stand."""

    @property
    def whole(self) -> str:
        """A type named `a/b` is a part of `a`: only what `a` expands into may use it."""
        return self.name.partition("/")[0]

    def effect_with(self, written: Mapping[str, Any]) -> Effect:
        return self.effect_of(written) if self.effect_of else self.effect

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""


class _Declared(TypedDict, total=False):
    category: Category
    kind: Kind
    effect: Effect
    runs_in: Placement
    verbatim: Collection[str]
    verbatim_if: Mapping[str, type]
    html: Collection[str]
    deferred: Mapping[str, str]
    delegates: bool
    parents: tuple[int, int | None]
    connector: bool
    routes: tuple[str, ...]
    passes_data: bool
    timeout: float | None
    starts_runs: bool
    announces: bool
    effect_of: Callable[[Mapping[str, Any]], Effect]
    extra_for: Callable[[Mapping[str, Any]], str | None]
    revalidate: Callable[[Any, "Context", str], Awaitable[bool]]
    expand: Expand
    inherits_chunks: bool
    sandboxed_if: Callable[[Any, str], bool]


_registered: dict[str, StepType] = {}
_offered: list[str] = []


def offer_modules(names: list[str]) -> None:
    """Modules of step types, to be imported in this order until one has what is wanted."""
    _offered.extend(names)


def _load_offered(until: str | None = None) -> None:
    likely = tuple((until or "").split("."))  # A family is often named in its types.
    for module in sorted(_offered, key=lambda module: not module.endswith(likely)):
        if until not in _registered:
            import_module(module)


def step_type(name: str, **declared: Unpack[_Declared]) -> Callable[[Function], Function]:
    """Register a function as a step type.

    Its first parameter is `settings`, annotated with a `Settings` class. The others are filled
    by name, like those of a user's function: `data`, `ctx` and so on.
    """

    def register(function: Function) -> Function:
        settings = function.__annotations__.get("settings")
        if isinstance(settings, str):  # Only this one is resolved: the others may name Polars.
            settings = function.__globals__.get(settings)
        if not (isinstance(settings, type) and issubclass(settings, Settings)):
            raise TypeError(f"Step type {name!r} needs a parameter 'settings: <a Settings class>'.")
        if not function.__module__.startswith("falaj."):
            _load_offered(until=name)
        earlier = _registered.get(name)
        if earlier and earlier.function.__module__ != function.__module__:
            raise TypeError(f"Step type {name!r} is taken by {earlier.function.__module__}.")
        _registered[name] = StepType(name, settings, function, **declared)
        return function

    return register


def _load_entry_points() -> None:
    known = set(_registered)
    if load_installed_steps():
        # A module that broke halfway may have declared types whose helpers it never reached.
        for name in _registered.keys() - known:
            if _registered[name].function.__module__ not in sys.modules:
                del _registered[name]
    _load_offered()


def find_step_type(name: str) -> StepType | None:
    if name not in _registered:
        _load_offered(until=name)
    if name not in _registered:
        _load_entry_points()
    if name not in _registered:
        load_local_steps()
    type = _registered.get(name)
    return type if type and _is_on_offer(type) else None


def _is_on_offer(type: StepType) -> bool:
    return not is_untrusted.get() or may_run_in_worker(type.function.__module__)


def all_step_types() -> dict[str, StepType]:
    _load_entry_points()
    load_local_steps()
    return {
        name: type
        for name, type in sorted(_registered.items())
        if name == type.whole and _is_on_offer(type)
    }


def advice_on_unknown(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """For a step or connection type, which may be in a package that cannot be loaded."""
    return " ".join([suggest(name, known, otherwise), *load_installed_steps()])


def require_step_type(name: str) -> StepType:
    found = find_step_type(name)
    if found is None:
        advice = advice_on_unknown(name, all_step_types())
        raise NotFoundError(f"There is no step type {name!r}. {advice}")
    return found
