"""Connections: an outside service's address and credentials, kept apart from documents."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from falaj.contract.errors import NotFoundError
from falaj.contract.step_type import Settings, advice_on_unknown, all_step_types


class Connection(Settings):
    """The base of a connection type's fields."""

    type: ClassVar[str]

    def secrets(self) -> list[str]:
        """The texts in it that are masked wherever they would show."""
        raise NotImplementedError

    def address(self) -> str:
        """Where it points, with no credential."""
        raise NotImplementedError

    async def test(self) -> str:
        """Reach the service, changing nothing. Say what answered, or raise the cause."""
        raise NotImplementedError

    def use_of_host(self) -> str | None:
        """The field, if any, that names a program or a file of the worker's machine."""
        return None

    def inside(self, folder: Path) -> Self:
        """With any relative path starting there, so that it is one place to every document."""
        return self

    def __repr_args__(self) -> Any:
        return [(None, self.address())]


AnyConnection = TypeVar("AnyConnection", bound=Connection)

_registered: dict[str, type[Connection]] = {}


def connection_type(name: str) -> Callable[[type[AnyConnection]], type[AnyConnection]]:
    """Register a `Connection` class, in the module of the step types that use it."""

    def register(declared: type[AnyConnection]) -> type[AnyConnection]:
        declared.type, _registered[name] = name, declared
        return declared

    return register


def all_connection_types() -> dict[str, type[Connection]]:
    all_step_types()
    return dict(sorted(_registered.items()))


def require_connection_type(name: str) -> type[Connection]:
    known = _registered if name in _registered else all_connection_types()
    if name not in known:
        advice = advice_on_unknown(name, known)
        raise NotFoundError(f"There is no connection type {name!r}. {advice}")
    return known[name]
