"""How long it takes to plan real repositories, against an earlier envkit."""

import contextlib
import statistics
import subprocess
import time
from pathlib import Path

from bench import ENVKIT, Bench, Command, report_target

_FLAGS = ("--dry-run", "-y", "--gpu=8.9", "--driver=580")
_TIME_LIMIT = 600


def planning(bench: Bench, checkouts: Path, earlier: Path) -> None:
    """Each is planned once by each program. They keep separate caches, which start empty."""
    programs: dict[str, Command] = {"now": ENVKIT, "earlier": [earlier]}

    def seconds(name: str, checkout: Path) -> float | None:
        variables = {"ENVKIT_CACHE_DIR": str(bench.caches / name)}
        command, start = [*programs[name], "create", "-f", checkout, *_FLAGS], time.perf_counter()
        with contextlib.suppress(subprocess.SubprocessError):
            subprocess.run(
                command,
                env=bench.env | variables,
                capture_output=True,
                check=True,
                timeout=_TIME_LIMIT,
            )
            return time.perf_counter() - start
        return None

    timed = (
        [seconds(name, checkout) for name in programs] for checkout in sorted(checkouts.iterdir())
    )
    ours, theirs = zip(*((now, then) for now, then in timed if now and then), strict=True)
    work, against = f"Planning {len(ours)} repositories", "the earlier envkit"
    report_target(
        f"{work}, median", statistics.median(ours), against, statistics.median(theirs), 1 / 2
    )
    report_target(f"{work}, slowest", max(ours), against, max(theirs), 1 / 3)
