"""The version of the stored format. Comparing it costs nothing; loading Alembic does."""

from falaj.contract.errors import StorageError

CURRENT = "0002"
"""The newest revision in `migrations/versions`."""


def needs_migration(found: str | None, database: str) -> bool:
    if found is not None and (len(found) != len(CURRENT) or found > CURRENT):
        raise StorageError(
            f"The database {database} was written by a newer Falaj (format {found}; this one "
            f"reads up to {CURRENT}). Upgrade Falaj. Nothing was changed."
        )
    return found != CURRENT
