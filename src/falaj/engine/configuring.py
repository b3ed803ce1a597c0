"""Setting an environment's variables and secrets."""

import re
from typing import Any

from falaj.contract.errors import InputError, NotFoundError, suggest
from falaj.engine.backend import Backend
from falaj.storage.environments import Kind
from falaj.values.encode import encode_inline
from falaj.values.stored import UnstorableError

MAX_BYTES = 64 * 1024


def _check(kind: Kind, name: str, size: int) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]{1,200}", name)):
        raise InputError(
            f"A {kind}'s name is up to 200 letters, digits, '_' and '-', not {name!r}."
        )
    if size > MAX_BYTES:
        raise InputError(f"A {kind} holds at most {MAX_BYTES >> 10} KiB.")


async def set_variable(backend: Backend, name: str, value: Any) -> None:
    try:
        _check("variable", name, len(encode_inline(value)[0]))
    except UnstorableError as error:
        raise InputError(f"The variable {name!r} cannot be kept. {error}") from None
    await backend.environments.set_variable(*backend.home.place, name, value)


async def set_secret(backend: Backend, name: str, value: str) -> None:
    if not isinstance(value, str) or not value or value != value.encode(errors="ignore").decode():
        raise InputError(f"The secret {name!r} must be text, and not empty.")
    _check("secret", name, len(value.encode()))
    # With the wrong key this raises, rather than leaving secrets under two keys.
    if await backend.environments.secret_names(*backend.home.place) != [name]:
        await backend.environments.secrets(*backend.home.place)
    await backend.environments.set_secret(*backend.home.place, name, value)


async def delete(backend: Backend, kind: Kind, name: str) -> None:
    environments, place = backend.environments, backend.home.place
    _check(kind, name, 0)
    if not await environments.delete(*place, kind, name):
        known = await (environments.secret_names if kind == "secret" else environments.variables)(
            *place
        )
        raise NotFoundError(f"There is no {kind} {name!r} in {place[1]!r}. {suggest(name, known)}")
