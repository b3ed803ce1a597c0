"""The step types of installed packages. One that cannot be loaded spares the others."""

import logging
from functools import cache

from falaj.contract.trust import is_untrusted, may_run_in_worker, named_modules

GROUP = "falaj.steps"


def load_installed_steps() -> tuple[str, ...]:
    """Returns what is wrong with each package that cannot be loaded."""
    return _load(tuple(named_modules()) if is_untrusted.get() else None)


@cache
def _load(named: tuple[str, ...] | None) -> tuple[str, ...]:
    from importlib.metadata import entry_points

    faults = []
    for entry in entry_points(group=GROUP):
        try:
            if named is None or may_run_in_worker(entry.module):
                entry.load()
        except (Exception, SystemExit) as error:
            package = entry.dist.name if entry.dist else entry.name
            cause = f"{type(error).__name__}: {error}".rstrip(".")
            faults.append(
                f"The package {package!r} cannot be loaded ({entry.value}): {cause}. "
                "Its step and connection types are left out. Repair or uninstall it."
            )
            logging.getLogger("falaj").warning(faults[-1])
    return tuple(faults)
