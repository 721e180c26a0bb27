"""How far `envkit create -f DIR -y` gets with each checkout in a folder, and how long it takes.

Without `--build` it stops at the plan. With it, each environment is built, the project's entry
point is started with no network, and the environment is deleted. That runs the project's code, so
read it first. Other arguments go to `create`, such as `--gpu 8.9 --driver 570`.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import uv

from envkit._base.text import text_or_empty
from envkit._formats.project.read import read_project
from envkit._model.graph import closure
from envkit._model.project import ProjectCode

STAGES = ("planned", "built", "starts", "uv")
ENVKIT = (sys.executable, "-m", "envkit")
NO_NETWORK = ("unshare", "--map-root-user", "--net")
FIRST_SIGN_OF_A_REPAIR = "Looking for a repair"


class StageFailed(Exception):
    """A checkout got no further, for this reason."""


@dataclass
class Trial:
    """One checkout, and the seconds of each stage that it passed."""

    checkout: Path
    entry_point: str | None  # a shell command
    logs: Path
    time_limit: int  # for each command
    seconds: dict[str, float] = field(default_factory=dict)
    repair_seconds: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def plan(self, flags: Sequence[str]) -> None:
        self._create("planned", [*flags, "--dry-run"])

    def build(self, flags: Sequence[str], prefix: Path) -> None:
        self._create("built", [*flags, "-p", str(prefix)])
        self._start("starts", [*ENVKIT, "run", "-p", prefix, "--"])

    def with_uv_alone(self, python: Path, venv: Path) -> None:
        """Install what uv can read at the top of the checkout."""
        project, listing = self.checkout / "pyproject.toml", self.checkout / "requirements.txt"
        wanted = ["-r", listing] if listing.exists() else []
        if (self.checkout / "setup.py").exists() or "[build-system]" in text_or_empty(project):
            wanted += ["-e", self.checkout]
        elif project.exists():
            wanted += ["-r", project]
        if not wanted:
            raise StageFailed("it reads none of the files")
        steps = [["venv", "--python", python, venv], ["pip", "install", "--python", venv, *wanted]]
        if (self.checkout / "uv.lock").exists():
            steps[1] = ["sync", "--active", "--frozen"]
        activated = ["env", f"VIRTUAL_ENV={venv}", f"PATH={venv}/bin:{os.defpath}"]
        for step in steps:
            status, _, lines = self._run("uv", [*activated, uv.find_uv_bin(), *step])
            if status:
                errors = (line for _, line in lines if line.lstrip().startswith(("error", "\xd7")))
                raise StageFailed(next(errors, "it did not finish"))
        self._start("uv", activated)

    def _create(self, stage: str, flags: Sequence[str]) -> None:
        command = [*ENVKIT, "create", "-f", self.checkout, "-y", *flags, "--json"]
        status, output, lines = self._run(stage, command)
        report = json.loads(output or '{"error": {"message": "it did not finish"}}')
        if "error" in report:
            raise StageFailed(report["error"]["message"])
        self.seconds[stage] = end = lines[-1][0]
        self.notes += (
            "{framework} {version}".format_map(main) for main in report["frameworks"][:1]
        )
        self.notes += [f"{len(report['lost_pins'])} pins lost"] if report["lost_pins"] else []
        self.notes += [f"exit status {status}"] if status else []
        if repairs := report["repairs"]:
            start = next(when for when, line in lines if FIRST_SIGN_OF_A_REPAIR in line)
            self.repair_seconds = [(end - start) / len(repairs) for _ in repairs]
            self.notes.append(f"{len(repairs)} repairs in {end - start:.0f} s")

    def _start(self, stage: str, launcher: Sequence[object]) -> None:
        script = self.entry_point or import_command(self.checkout)
        status, _, lines = self._run(stage, [*NO_NETWORK, *launcher, "sh", "-c", script])
        if status:
            raise StageFailed(next((line for _, line in reversed(lines) if line.strip()), ""))
        self.seconds[stage] = lines[-1][0]

    def _run(
        self, stage: str, command: Sequence[object]
    ) -> tuple[int, str, list[tuple[float, str]]]:
        """Return the status, the output, and stderr's lines with their times, and the end's."""
        start, words = time.monotonic(), ["timeout", str(self.time_limit), *map(str, command)]
        with (
            tempfile.TemporaryFile("w+", errors="replace") as stdout,
            subprocess.Popen(
                words, stdout=stdout, stderr=subprocess.PIPE, cwd=self.checkout, errors="replace"
            ) as child,
        ):
            lines = [(time.monotonic() - start, line) for line in child.stderr or ()]
            status = child.wait()
            lines.append((time.monotonic() - start, ""))
            stdout.seek(0)
            output = stdout.read()
        log = "".join(f"{when:6.1f} {line}" for when, line in lines) + output
        (self.logs / f"{self.checkout.name}.{stage}.log").write_text(log)
        return status, output, lines


def import_command(checkout: Path) -> str:
    """Return the command that imports a project's main module."""
    if not (file := main_module(read_project(str(checkout)).code)):
        raise StageFailed("no module can be imported without running it")
    root = import_root(file, checkout)
    parts = file.relative_to(root).with_suffix("").parts
    module = ".".join(part for part in parts if part != "__init__")
    script = "import importlib, sys; importlib.import_module(sys.argv.pop())"
    return f"cd {shlex.quote(str(root))} && {shlex.join(['python', '-B', '-c', script, module])}"


def main_module(code: ProjectCode) -> Path | None:
    """Return the file that imports the most of the project, and that can safely be imported."""
    imported = {file for files in code.dependencies.values() for file in files}
    using = {place.path for places in code.uses.values() for place in places}
    sizes = {
        file: (bool(reached & using), file in code.central, len(reached))
        for file in code.dependencies
        if file in imported or "__main__" in text_or_empty(file)
        if file.name != "__main__.py" and (reached := closure([file], code.dependencies))
    }
    return max(sizes, key=sizes.__getitem__, default=None)


def import_root(file: Path, checkout: Path) -> Path:
    """Return the folder from which a file is imported: the one above its outermost package."""
    inside = [folder for folder in file.parents if checkout in folder.parents]
    packages = [folder for folder in inside if (folder / "__init__.py").exists()]
    top = packages[-1].parent if packages else file.parent
    return top if top.name == "src" or (top / "pyproject.toml").exists() else checkout


def run_stages(trial: Trial, options: argparse.Namespace, flags: Sequence[str]) -> None:
    def attempt(tool: str, stage: Callable[[], None]) -> None:
        try:
            stage()
        except StageFailed as reason:
            trial.notes.append(f"{tool} stopped: {' '.join(str(reason).split())[:200]}")

    if not options.build:
        attempt("envkit", lambda: trial.plan(flags))
        return
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "env")
        attempt("envkit", lambda: trial.build(flags, prefix))
        if options.uv:  # which gets the Python that envkit chose, if it chose one
            python = prefix / "bin/python" if prefix.exists() else Path(sys.executable)
            attempt("uv", lambda: trial.with_uv_alone(python, Path(folder, "venv")))
        subprocess.run([*ENVKIT, "remove", "-y", "-p", prefix], capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="holds one checkout in each subfolder")
    parser.add_argument("--build", action="store_true", help="go on from the plan")
    parser.add_argument("--uv", action="store_true", help="build each with uv alone too")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these subfolders alone")
    parser.add_argument("--logs", type=Path, help="keep each command's output here")
    parser.add_argument("--time-limit", type=int, default=1800, help="seconds for each command")
    parser.add_argument(
        "--entry-points",
        type=Path,
        help="JSON with a shell command for each subfolder; by default its main module is imported",
    )
    options, flags = parser.parse_known_args()
    if options.build and not shutil.which(NO_NETWORK[0]):
        parser.error("`--build` needs unshare, to start each project with no network")
    entry_points = json.loads(options.entry_points.read_text()) if options.entry_points else {}
    folder = options.folder.resolve()

    trials = []
    print(f"{'CHECKOUT':22}", *(f"{stage.upper():>8}" for stage in STAGES))
    with tempfile.TemporaryDirectory() as scratch:
        (logs := options.logs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in options.only or sorted(path.name for path in folder.iterdir() if path.is_dir()):
            trials.append(
                trial := Trial(folder / name, entry_points.get(name), logs, options.time_limit)
            )
            run_stages(trial, options, flags)
            cells = (f"{trial.seconds[s]:.1f} s" if s in trial.seconds else "-" for s in STAGES)
            notes = "; ".join(trial.notes)
            print(f"{name:22}", *(f"{cell:>8}" for cell in cells), "", notes, flush=True)

    print(f"\n{len(trials)} checkouts")
    times = {
        stage: [trial.seconds[stage] for trial in trials if stage in trial.seconds]
        for stage in STAGES
    }
    times["repairs"] = [seconds for trial in trials for seconds in trial.repair_seconds]
    for stage, seconds in times.items():
        if seconds:
            median, longest = statistics.median(seconds), max(seconds)
            print(f"{stage}: {len(seconds)}; median {median:.1f} s, longest {longest:.1f} s")


if __name__ == "__main__":
    main()
