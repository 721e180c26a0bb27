"""How far `envkit create -f DIR -y` gets with each checkout in a folder, and how long it takes.

Without `--build` it stops at the plan. With it, each environment is built, the project's main
module is imported with no network, and the environment is deleted. That runs the project's code,
so read it first. Other arguments go to `check` and `create`, such as `--gpu 8.9 --driver 570`.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envkit._base.text import text_or_empty
from envkit._formats.project.read import read_project
from envkit._model.graph import closure
from envkit._model.project import ProjectCode

STAGES = ("read", "planned", "built", "imports")
ENVKIT = (sys.executable, "-m", "envkit")
NO_NETWORK = ("unshare", "--map-root-user", "--net")


class StageFailed(Exception):
    """A checkout got no further, for this reason."""


@dataclass
class Trial:
    """One checkout, and the seconds of each stage that it passed."""

    checkout: Path
    logs: Path
    seconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    needs_url: bool = False

    def run(self, machine: Sequence[str], *, build: bool) -> None:
        self._envkit("read", "check", self.checkout, *machine)
        project = read_project(str(self.checkout))
        self.needs_url = any(entry.url[:5] not in ("", "file:") for entry in project.entries)
        create = ("create", "-f", self.checkout, "-y", *machine)
        plan = self._envkit("planned", *create, "--dry-run")
        self.notes.append("{framework} {version}".format_map(plan["frameworks"][0]))
        if lost := plan["lost_pins"]:
            self.notes.append(f"{len(lost)} pins lost")
        if not build:
            return
        with tempfile.TemporaryDirectory() as folder:
            prefix = Path(folder, "env")
            try:
                built = self._envkit("built", *create, "-p", prefix)
                self.notes.append(
                    f"{len(built['project']['failed'])} of {built['project']['checked']} names fail"
                )
                self._import(prefix, project.code)
            finally:
                subprocess.run([*ENVKIT, "remove", "-y", "-p", prefix], capture_output=True)

    def _envkit(self, stage: str, *arguments: object) -> Any:
        done, seconds = self._timed(stage, [*ENVKIT, *arguments, "--json"])
        report = json.loads(done.stdout or '{"error": {"message": "envkit crashed"}}')
        if "error" in report:
            raise StageFailed(" ".join(report["error"]["message"].split()))
        for finding in report["findings"]:
            if finding["code"] == "extension-not-built":
                raise StageFailed(finding["message"])
        self.seconds[stage] = seconds
        return report

    def _import(self, prefix: Path, code: ProjectCode) -> None:
        if not (file := main_module(code)):
            raise StageFailed("no module can be imported without running it")
        root = import_root(file, self.checkout)
        parts = file.relative_to(root).with_suffix("").parts
        module = ".".join(part for part in parts if part != "__init__")
        self.notes.append(f"import {module}")
        script = "import importlib, sys; importlib.import_module(sys.argv.pop())"
        command = [*NO_NETWORK, *ENVKIT, "run", "-p", prefix, "--", "python", "-B", "-c", script]
        done, seconds = self._timed("imports", [*command, module], cwd=root)
        if done.returncode:
            raise StageFailed(done.stderr.strip().rpartition("\n")[2])
        self.seconds["imports"] = seconds

    def _timed(
        self, stage: str, command: Sequence[object], cwd: Path | None = None
    ) -> tuple[subprocess.CompletedProcess[str], float]:
        start, words = time.monotonic(), [*map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, cwd=cwd, errors="replace")
        (self.logs / f"{self.checkout.name}.{stage}.log").write_text(done.stderr + done.stdout)
        return done, time.monotonic() - start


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="holds one checkout in each subfolder")
    parser.add_argument("--build", action="store_true", help="go on from the plan")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these subfolders alone")
    parser.add_argument("--logs", type=Path, help="keep each command's output here")
    options, machine = parser.parse_known_args()
    if options.build and not shutil.which(NO_NETWORK[0]):
        parser.error("`--build` needs unshare, to import with no network")

    trials = []
    print(f"{'CHECKOUT':22}", *(f"{stage.upper():>8}" for stage in STAGES))
    with tempfile.TemporaryDirectory() as scratch:
        (logs := options.logs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for checkout in sorted(filter(Path.is_dir, options.folder.resolve().iterdir())):
            if options.only and checkout.name not in options.only:
                continue
            trials.append(trial := Trial(checkout, logs))
            try:
                trial.run(machine, build=options.build)
            except StageFailed as reason:
                trial.notes.append(f"stopped: {str(reason)[:200]}")
            cells = (f"{trial.seconds[s]:.1f} s" if s in trial.seconds else "-" for s in STAGES)
            notes = "; ".join(["names a URL"] * trial.needs_url + trial.notes)
            print(f"{checkout.name:22}", *(f"{cell:>8}" for cell in cells), "", notes, flush=True)

    print(f"\n{len(trials)} checkouts")
    for stage in STAGES:
        if passed := [trial for trial in trials if stage in trial.seconds]:
            seconds = [trial.seconds[stage] for trial in passed]
            with_url = sum(trial.needs_url for trial in passed)
            print(
                f"{stage}: {len(passed)}, of which {with_url} name a URL; "
                f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
            )


if __name__ == "__main__":
    main()
