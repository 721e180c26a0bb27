"""Time and memory at ten times the usual number of requirements, files and machines."""

import contextlib
import statistics
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import ENVKIT, RUNS, Bench, Cost, megabytes, ratio, report, verdict
from clones import write_project
from mirror import publish, serve_slowly
from team import ENVKIT as FOUR_MACHINES

FACTOR = 10
USUAL_REQUIREMENTS, USUAL_FILES, USUAL_MACHINES = 50, 200, 4
_FAST_LINE = 10**12  # bytes in a second
_FUNCTION = """
def step{number}(batch):
    total = package0.first.second(batch, {number})
    return [row * total for row in batch if row]
"""


def requirements(bench: Bench) -> None:
    """A whole build with its checks, of small packages that each require the one before."""
    with _index_of(bench, FACTOR * USUAL_REQUIREMENTS) as served:

        def build(count: int) -> Cost:
            pins = "".join(f"package{number}==1.0\n" for number in range(count))
            (folder := bench.root / f"{count}-requirements").mkdir(exist_ok=True)
            (folder / "requirements.txt").write_text(pins)
            bench.clear(prefix := bench.root / "grown")
            return served.run([*ENVKIT, "create", "-f", folder, "-p", prefix], watch_memory=True)

        _compare("Building", "requirements", USUAL_REQUIREMENTS, build)


def files(bench: Bench) -> None:
    """A plan for modules of 200 lines, of which each imports the one before."""
    body = "".join(_FUNCTION.format(number=number) for number in range(50))
    for count in (USUAL_FILES, FACTOR * USUAL_FILES):
        (folder := bench.root / f"{count}-files").mkdir()
        (folder / "requirements.txt").write_text("package0==1.0\n")
        (folder / "main.py").write_text(f"import module{count - 1}\n")
        for number in range(count):
            imports = f"import package0\nimport module{max(number - 1, 0)}\n"
            (folder / f"module{number}.py").write_text(imports + body)
    with _index_of(bench, 1) as served:

        def plan(count: int) -> Cost:
            words = ("create", "-f", f"{count}-files", "--dry-run")
            return served.run([*ENVKIT, *words], watch_memory=True)

        _compare("Planning", "files", USUAL_FILES, plan)


def machines(bench: Bench) -> None:
    """The four usual machines, repeated under other names."""
    heading, *entries = FOUR_MACHINES.splitlines(keepends=True)
    for count in (USUAL_MACHINES, FACTOR * USUAL_MACHINES):
        listed = (f"m{number}-{entries[number % len(entries)]}" for number in range(count))
        write_project(bench.root / f"{count}-machines", heading + "".join(listed))

    def lock(count: int) -> Cost:
        (folder := bench.root / f"{count}-machines").joinpath("envkit.lock").unlink(missing_ok=True)
        return bench.within(folder).run([*ENVKIT, "lock"], watch_memory=True)

    _compare("Locking", "machines", USUAL_MACHINES, lock)


def _compare(work: str, things: str, usual: int, run: Callable[[int], Cost]) -> None:
    """Print the medians. The two sizes take turns, after one round that warms the caches."""
    rounds = [(run(FACTOR * usual), run(usual)) for _ in range(RUNS + 1)][1:]
    many, few = (
        [*map(statistics.median, zip(*costs, strict=True))] for costs in zip(*rounds, strict=True)
    )
    report(
        f"{work} {FACTOR * usual:,} {things}",
        f"{many[0]:.1f} s, {megabytes(many[1])}",
        f"{usual} {things}",
        f"{few[0]:.1f} s, {megabytes(few[1])}",
        f"{ratio(many[0], few[0])}, in {many[1] / few[1]:.2f} times the memory",
        f"At most {FACTOR}: {verdict(max(many[0] / few[0], many[1] / few[1]) <= FACTOR)}",
    )


@contextlib.contextmanager
def _index_of(bench: Bench, count: int) -> Iterator[Bench]:
    """Yield a bench whose index has this many made-up packages, and nothing else."""
    (wheels := bench.root / f"index-of-{count}" / "wheels").mkdir(parents=True)
    for number in range(count):
        publish(_write_wheel(wheels, number), wheels.parent / "simple" / f"package{number}")
    with serve_slowly(wheels.parent, _FAST_LINE) as url:
        yield bench.with_variables({"PIP_INDEX_URL": f"{url}/simple", "PIP_FIND_LINKS": ""})


def _write_wheel(folder: Path, number: int) -> Path:
    name, info = f"package{number}", f"package{number}-1.0.dist-info"
    needs = f"Requires-Dist: package{number - 1}\n" if number else ""
    members = {
        f"{name}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*members, f"{info}/RECORD"))
    with zipfile.ZipFile(wheel := folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        for path, text in members.items():
            archive.writestr(path, text)
    return wheel
