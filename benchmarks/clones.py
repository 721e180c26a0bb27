"""A project with a lock: from a clone to its first import, `run`, and locking more machines."""

import shutil
import statistics
from pathlib import Path

import uv
from bench import ENVKIT, RUNS, TOOLS, Bench, Command, report_target
from team import ENVKIT as FOUR_MACHINES
from team import LISTED, PIXI, PROJECT

ONE_MACHINE = "".join(FOUR_MACHINES.splitlines(keepends=True)[:2])
IMPORT = ("python", "-c", "import torch")


def write_project(folder: Path, settings: str) -> Path:
    folder.mkdir()
    (folder / "pyproject.toml").write_text(PROJECT + LISTED + settings)
    return folder


def clones(bench: Bench) -> None:
    """Each tool installs PyTorch's usual wheels. Only uv is given its Python, uncounted."""
    given = bench.root / "given"
    bench.run(
        [TOOLS / "micromamba", "create", "-qyp", given, "-c", "conda-forge", "python=3.11", "pixi"]
    )
    bench = bench.with_variables({"UV_PYTHON": str(given / "bin/python")})
    tools: dict[str, tuple[Command, str, Command]] = {
        "envkit": (ENVKIT, ONE_MACHINE, ("--machine=cluster", "--")),
        "pixi": ([given / "bin/pixi"], PIXI.replace(', "osx-arm64"', ""), ()),
        "uv": ([uv.find_uv_bin()], "", ()),
    }
    for name, (program, settings, _) in tools.items():
        bench.within(write_project(bench.root / f"{name}-author", settings)).run([*program, "lock"])

    def first_import(name: str, *, is_cold: bool) -> float:
        program, _, flags = tools[name]
        bench.clear(clone := bench.root / f"{name}-clone", *([bench.caches] if is_cold else []))
        clone.mkdir()
        for file in ("pyproject.toml", f"{name}.lock"):
            shutil.copy(bench.root / f"{name}-author" / file, clone)
        seconds = bench.within(clone).run([*program, "run", *flags, *IMPORT]).seconds
        bench.clear(clone)
        return seconds

    for is_cold in (True, False):
        turns = range(RUNS if is_cold else RUNS + 1)
        rounds = [[first_import(name, is_cold=is_cold) for name in tools] for _ in turns][-RUNS:]
        ours, by_pixi, by_uv = map(statistics.median, zip(*rounds, strict=True))
        work = f"A clone with a lock, {'cold' if is_cold else 'warm'}"
        report_target(work, ours, "`pixi run`", by_pixi, 1)
        report_target(work, ours, "`uv run`", by_uv, 1.05)


def running(bench: Bench) -> None:
    inside = bench.within(write_project(bench.root / "running", ONE_MACHINE))
    inside.run([*ENVKIT, "sync", "--machine=cluster"])
    prefix, nothing = inside.root / ".conda", ("python", "-c", "pass")
    ours, bare, by_conda = inside.medians(
        [*ENVKIT, "run", "--", *nothing],
        [prefix / "bin/python", *nothing[1:]],
        [TOOLS / "conda", "run", "-p", prefix, *nothing],
        runs=4 * RUNS,
    )
    report_target("`run -- python -c pass`", ours, "Python alone", bare, 6)
    report_target("`run -- python -c pass`", ours, "`conda run`", by_conda, 1 / 8)


def locking(bench: Bench) -> None:
    def seconds(folder: Path) -> float:
        (folder / "envkit.lock").unlink(missing_ok=True)
        return bench.within(folder).run([*ENVKIT, "lock"]).seconds

    folders = (
        write_project(bench.root / "four", FOUR_MACHINES),
        write_project(bench.root / "one", ONE_MACHINE),
    )
    rounds = [[*map(seconds, folders)] for _ in range(RUNS + 1)]
    four, one = map(statistics.median, zip(*rounds[1:], strict=True))
    report_target("Locking four machines, warm", four, "one of them", one, 2)
