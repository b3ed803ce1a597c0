"""An environment's variables and secrets."""

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import msgpack

from falaj.contract.results import Throttle
from falaj.storage import queries
from falaj.storage.cipher import Cipher
from falaj.storage.store import Store
from falaj.values.decode import Reader
from falaj.values.encode import encode_inline
from falaj.values.stored import Stored

Kind = Literal["variable", "secret", "throttle"]


@dataclass(frozen=True, slots=True)
class Secret:
    value: str = field(repr=False)
    revision: str
    """Changes when the value does, and says nothing about it."""


class Environments:
    def __init__(self, store: Store, cipher: Cipher) -> None:
        self._store, self._cipher = store, cipher

    async def variables(self, workspace: str, environment: str) -> dict[str, Any]:
        rows = await self._store.rows(queries.SETTINGS, workspace, environment, "variable")
        return {name: Reader().read(Stored("", value)) for name, value, _ in rows}

    async def secret_names(self, workspace: str, environment: str) -> list[str]:
        return [
            row[0]
            for row in await self._store.rows(queries.SETTINGS, workspace, environment, "secret")
        ]

    async def secrets(self, workspace: str, environment: str) -> dict[str, Secret]:
        rows = await self._store.rows(queries.SETTINGS, workspace, environment, "secret")
        return {
            name: Secret(
                self._cipher.open(value, _context(workspace, environment, name)).decode(), revision
            )
            for name, value, revision in rows
        }

    async def set_variable(self, workspace: str, environment: str, name: str, value: Any) -> None:
        await self._put(workspace, environment, "variable", name, encode_inline(value)[0], "")

    async def set_secret(self, workspace: str, environment: str, name: str, value: str) -> None:
        context = _context(workspace, environment, name)
        revision = self._cipher.digest(context + value.encode())[:8].hex()
        sealed = self._cipher.seal(value.encode(), context)
        await self._put(workspace, environment, "secret", name, sealed, revision)

    async def throttles(self, workspace: str, environment: str) -> dict[str, Throttle]:
        rows = await self._store.rows(queries.SETTINGS, workspace, environment, "throttle")
        return {name: msgpack.decode(value, type=Throttle) for name, value, _ in rows}

    async def set_throttle(self, workspace: str, environment: str, throttle: Throttle) -> None:
        await self._put(
            workspace, environment, "throttle", throttle.name, msgpack.encode(throttle), ""
        )

    async def _put(self, *row: Any) -> None:
        await self._store.database.write(lambda c: c.rows(queries.PUT_SETTING, *row), True)

    async def delete(self, workspace: str, environment: str, kind: Kind, name: str) -> bool:
        place = (workspace, environment, kind, name)
        return bool(
            await self._store.database.write(lambda c: c.rows(queries.DELETE_SETTING, *place), True)
        )


def _context(*place: str) -> bytes:
    """A secret's ciphertext opens only in its own row."""
    return repr(place).encode()
