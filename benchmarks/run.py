"""Run envkit and its peers side by side, and print a table for docs/development/benchmarks.md.

Needs the tools that scripts/test.py fetches, a network, about 25 GB of disk, and an idle machine.
"""

import argparse
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import builds
import clones
import commands
import growth
import plans
from bench import Bench, report

TARGETS: dict[str, Callable[[Bench], None]] = {
    "torch": builds.torch,
    "slow-line": builds.slow_line,
    "tensorflow": builds.tensorflow,
    "clones": clones.clones,
    "run": clones.running,
    "locking": clones.locking,
    "requirements": growth.requirements,
    "files": growth.files,
    "machines": growth.machines,
}
OTHERS = {
    "install": builds.small_install,
    "tested": builds.tested,
    "disk": builds.second_environment,
    "start-up": commands.start_up,
    "packages": commands.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*TARGETS, "planning", *OTHERS]
    parser.add_argument("--only", action="append", choices=choices, help="by default, the targets")
    parser.add_argument(
        "--planning",
        nargs=2,
        type=lambda text: Path(text).absolute(),
        metavar=("FOLDER", "PROGRAM"),
        help="also plan each checkout in a folder, and compare with an earlier envkit",
    )
    options, targets = parser.parse_args(), {**TARGETS}
    if options.planning:
        checkouts, earlier = options.planning
        targets["planning"] = functools.partial(
            plans.planning, checkouts=checkouts, earlier=earlier
        )
    elif "planning" in (options.only or ()):
        parser.error("planning needs --planning")
    report("Work", "envkit", "Compared with", "Its cost", "Result", "Target")
    report(*["---"] * 6)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only or targets:
            (targets | OTHERS)[name](Bench(Path(folder)))


if __name__ == "__main__":
    main()
