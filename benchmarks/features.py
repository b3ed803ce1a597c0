"""Every feature through Python, the command line and HTTP, at a usual size and at ten times that.

    python benchmarks/features.py [NAME…] [--through Python CLI HTTP] [--seed N] [--times 10]

A name may be a pattern, such as `read-*`. It fails on a wrong result, or if a time grows faster
than the size.
"""

import common  # isort: skip

import argparse
import math
from contextlib import ExitStack
from fnmatch import fnmatch
from random import Random, randrange

import features_running  # isort: skip  # noqa: F401
import features_history  # isort: skip  # noqa: F401
import features_data  # isort: skip  # noqa: F401
import features_documents  # isort: skip  # noqa: F401
import features_microsoft  # isort: skip  # noqa: F401
from interfaces import INTERFACES, Cli, Interface
from place import Place
from trial import FEATURES, Feature, Trial

NOISE = 1.5
"""Growth is faster than the size once it passes it by this factor."""


def seconds_at_both_sizes(
    feature: Feature, through: Interface, random: Random, asked: argparse.Namespace
) -> tuple[float, float]:
    def once(n: int) -> float:
        feature.measure(trial := Trial(through, n, random))
        return trial.seconds

    if isinstance(through, Cli):
        size = feature.cli_size
    else:
        size = feature.size
        once(math.ceil(size / 10))  # It loads the libraries.
    pairs = [(once(size), once(size * asked.times)) for _ in range(asked.repeat)]
    return min(usual for usual, _ in pairs), min(large for _, large in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Names: {' '.join(FEATURES)}")
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--seed", type=int, default=randrange(10**6))
    parser.add_argument("--times", type=int, default=10, help="the large size over the usual")
    parser.add_argument("--repeat", type=int, default=1, help="a figure is the best of so many")
    parser.add_argument("--postgres", metavar="URL")
    asked = parser.parse_args()
    for pattern in asked.names:
        if not any(fnmatch(name, pattern) for name in FEATURES):
            parser.error(f"no feature is named {pattern}")
    chosen = [name for name in FEATURES if any(fnmatch(name, one) for one in asked.names)]
    print(
        f"Seed {asked.seed}. Milliseconds at the usual size, at {asked.times}x, and the growth.\n"
    )
    print("| Name | Usual size |", " | ".join(asked.through), "|")
    print("|---" * (2 + len(asked.through)) + "|")
    too_steep = []
    with ExitStack() as cleanup:
        interfaces = {}
        for way in asked.through:
            home, target = (
                common.SCRATCH / way,
                cleanup.enter_context(common.database(asked.postgres)),
            )
            place = Place(target if asked.postgres else str(home / "falaj.db"), home)
            cleanup.enter_context(place.shell)
            (through := INTERFACES[way](place)).start()
            cleanup.callback(through.stop)
            interfaces[way] = through
        for name in chosen:
            feature, cells = FEATURES[name], []
            for way, through in interfaces.items():
                random = Random(f"{asked.seed} {name}")
                usual, large = seconds_at_both_sizes(feature, through, random, asked)
                growth = f"{large / usual:.1f}x"
                if large / usual > asked.times * NOISE:
                    too_steep.append(f"{name} through {way}")
                    growth = f"**{growth}**"
                cells.append(f"{1000 * usual:,.0f}, {1000 * large:,.0f}: {growth}")
            what = feature.what.format(f"{feature.size:,}")
            print(f"| `{name}` | {what} |", " | ".join(cells), "|", flush=True)
    if too_steep:
        raise SystemExit(f"Growing faster than the size: {', '.join(too_steep)}.")


if __name__ == "__main__":
    main()
