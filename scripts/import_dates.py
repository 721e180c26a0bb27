"""Build each Linux recipe, import it, and record the last day on which it works in dates.yaml.

Name recipes to renew only their days. Needs envkit installed, gcc, and about 20 GB of disk. Exits
with 1 if a recipe works on no day.
"""

import argparse
import bisect
import os
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import support_table
from msgspec.structs import replace
from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.files import RECIPES, write_file
from envkit._base.progress import Silent
from envkit._base.settings.settings import read_settings
from envkit._base.versions import parse_version
from envkit._model.catalog import bundled_catalog, read_catalog
from envkit._model.dates import ImportDates
from envkit._model.machine import Gpu, Machine
from envkit._model.releases import Release
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._operations.create import CreateOptions, create
from envkit._operations.flow import Checks
from envkit._plan.edit import with_arguments
from envkit._solve.solver import Solver

HEADING = """\
# The last day as of which each recipe's dependencies were seen to work. scripts/import_dates.py
# writes this file, and docs/development/data.md describes it.
"""


@dataclass
class Trials:
    """Builds of one recipe as of several days. Days that give the same packages share one."""

    name: str
    release: Release
    machine: Machine
    scratch: str
    trains: bool
    _works: dict[frozenset[tuple[str, str | None]], bool] = field(default_factory=dict)

    def last_working_day(self, latest: date) -> date | None:
        if self.works_on(latest):
            return latest
        days = [
            *map(date.fromordinal, range(self.release.released.toordinal(), latest.toordinal()))
        ]
        first_broken = bisect.bisect_left(days, True, key=lambda day: not self.works_on(day))
        return days[first_broken - 1] if first_broken else None

    def works_on(self, day: date) -> bool:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            prefix = Path(folder, "env")
            try:
                lock = self.create(day, prefix, dry_run=True).lock
                packages = frozenset((key, each.version) for key, each in lock.by_key.items())
                if packages not in self._works:
                    self.create(day, prefix, dry_run=False)
                    self._works[packages] = self._passes(prefix)
            except EnvkitError as error:
                print(f"{self.name} as of {day}: {error}", file=sys.stderr)
                return False
        return self._works[packages]

    def create(self, day: date, prefix: Path, *, dry_run: bool) -> Solution:
        dates = {self.release.framework.name: day}
        spec = with_arguments(Spec(dates=dates), [self.name], self.machine.platform)
        checks = Checks(imports=False, gpu=False)
        options = CreateOptions(prefix=str(prefix), dry_run=dry_run, refresh=True, checks=checks)
        solver = Solver(read_settings(), progress=Silent())
        return create(spec, Target(self.machine), options, solver).change.solution

    def _passes(self, prefix: Path) -> bool:
        # With a driver but no GPU, since TensorFlow 1.13 cannot be imported without one.
        run: list[str | Path] = [
            support_table.GPUSIM,
            "--count",
            "0",
            "--",
            *support_table.ENVKIT,
            "run",
            "-p",
            prefix,
        ]
        module = self.release.framework.name
        probe = (
            [support_table.PROBE, module, "trains"] if self.trains else ["-c", f"import {module}"]
        )
        return support_table.succeeds(
            *run, "--", "python", *probe, folder=prefix.parent, JAX_PLATFORMS="cpu"
        )


def with_day(dates: ImportDates, name: str, day: date, built: Solution) -> ImportDates:
    """Add a recipe's day, and the versions of those of its packages that envkit does not pin."""
    found = built.lock.python_packages
    found |= {wheel.name: parse_version(wheel.version) or Version("0") for wheel in built.lock.pip}
    pinned = {pin.name for pin in built.plan.pip if "==" in pin.spec}
    versions = dict(dates.versions.get(day, {}))
    for package in found.keys() - pinned:
        versions[package] = max(found[package], versions.get(package, found[package]))
    return replace(
        dates, recipes=dates.recipes | {name: day}, versions=dates.versions | {day: versions}
    )


def as_yaml(dates: ImportDates) -> str:
    names = [recipe.name for recipe in bundled_catalog().recipes("linux-64")]
    lines = [f"checked: {dates.checked}", "", "recipes:"]
    lines += [f"  {name}: {dates.recipes[name]}" for name in names if name in dates.recipes]
    lines += ["", "versions:"]
    for day in sorted({*dates.recipes.values()}):
        lines.append(f"  {day}:")
        lines += [f'    {name}: "{found}"' for name, found in sorted(dates.versions[day].items())]
    return HEADING + "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RECIPE")
    parser.add_argument("--imports-only", action="store_true", help="do not also train on the CPU")
    parser.add_argument("--keep-cache", action="store_true", help="use and fill your own cache")
    parser.add_argument("--folder", type=Path, default=RECIPES, help="the recipes to write to")
    arguments = parser.parse_args()
    os.environ["CONDA_REGISTER_ENVS"] = "false"
    # The last whole day, as something may yet be published on this one.
    latest = datetime.now(timezone.utc).date() - timedelta(days=1)
    dates, path = read_catalog(arguments.folder).dates, arguments.folder / "dates.yaml"
    status = 0

    recipes = support_table.with_a_cache_for_each_cuda(arguments.names, arguments.keep_cache)
    for name, scratch in recipes:
        shown, gpu = support_table.on_a_fitting_gpu(name)
        release = bundled_catalog().candidates(name, "linux-64")[0].release
        toolkit = bundled_catalog().toolkits[Version(shown["stack"]["cuda"])]
        has_cuda = release.pins_its_cuda or toolkit.cudatoolkit or toolkit.wheels
        if shown["stack"]["source"] == "vendor" or not has_cuda:
            print(f"{name}: not built, as the index and conda-forge do not have all of it")
            continue
        machine = Machine(
            platform="linux-64", gpus=(Gpu(Version(gpu)),), driver=support_table.DRIVER
        )
        trials = Trials(name, release, machine, scratch, trains=not arguments.imports_only)
        if day := trials.last_working_day(max(latest, release.released)):
            built = trials.create(day, Path(scratch, "env"), dry_run=True)
            dates = with_day(dates, name, day, built)
            write_file(path, as_yaml(dates))
        else:
            status = 1
        print(f"{name}: {day or 'it works on no day'}", flush=True)
    if not arguments.names:
        write_file(path, as_yaml(replace(dates, checked=latest)))
    return status


if __name__ == "__main__":
    sys.exit(main())
