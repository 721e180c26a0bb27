"""Planning a repair in full, before anything is changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.files import differing
from envkit._base.prefix import CONSTRAINTS
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._diagnose.doctor.checks.extensions import StaleExtension
from envkit._diagnose.doctor.checks.records import moved_from, unpinned_changes
from envkit._diagnose.doctor.examination import Examination
from envkit._diagnose.doctor.examine import examine
from envkit._diagnose.doctor.remedies import (
    NO_USER_SITE,
    Remedies,
    find_remedies,
    first_manifest,
    limit_lines,
)
from envkit._formats.hooks import hook_files, hook_script
from envkit._formats.pinned import mended_pinned
from envkit._formats.pins import read_pins
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage
from envkit._install.undo_record import PackageChange
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Manifest
from envkit._model.machine import Machine
from envkit._model.packages import Lock, Pin, name_of
from envkit._model.stack import OLDEST_PYTHON, Compilers
from envkit._model.target import SearchPaths
from envkit._operations.change.current import read_current
from envkit._operations.repair_compilers import plan_compilers
from envkit._operations.repair_solve import companion_pins, solve_repair
from envkit._solve.solver import Solver

_MAX_ROUNDS = 8  # far more than the longest chain of libraries


@dataclass(frozen=True, kw_only=True)
class RepairPlan:
    """The files and packages that a repair would change."""

    environment: InstalledEnvironment
    files: Mapping[Path, bytes]  # only those that differ
    records: Mapping[Path, bytes]  # the pins and the request record, if they are to be renewed
    moved_from: Path | None
    relocated: Mapping[Path, bytes]  # the files that name that folder, as they are to be
    appended: Mapping[Path, str]
    mends_pinned: bool  # conda's pins have comments of envkit's, which stop mamba
    links: tuple[str, ...]  # files that the layout is newly given
    left_out: tuple[str, ...]
    variables: Mapping[str, str]
    packages: tuple[PackageChange, ...]
    displaced: tuple[InstalledPackage, ...]  # to go, as another distribution takes their place
    lock: Lock
    compilers: Compilers | None  # those that are added
    rebuilds: tuple[StaleExtension, ...]  # which are built once the rest is in place

    @property
    def installs(self) -> bool:
        """Whether it changes anything after relocating, and before the rebuilds."""
        changes = self.files, self.appended, self.packages, self.displaced, self.compilers
        return any((*changes, self.records))

    @property
    def is_empty(self) -> bool:
        return not (self.relocated or self.installs or self.rebuilds or self.mends_pinned)


def plan_repair(
    prefix: Path,
    machine: Machine | None,
    search: SearchPaths,
    solver: Solver,
    progress: Progress,
    *,
    with_compilers: bool = False,
) -> RepairPlan:
    """Work out the files and packages that an environment needs."""
    settings = solver.settings
    before = examine(prefix, machine, search)
    environment, old = before.environment, before.manifest or Manifest()
    _require_python(environment)
    after, remedies = _all_remedies(before, machine, more_channels=bool(settings.extra_channels))
    tools = plan_compilers(before, solver, is_asked=with_compilers)
    manifest = remedies.manifest.with_variables(tools.variables)

    conda = (*remedies.conda, *tools.conda)
    pip = tuple({pin.name: pin for pin in (*tools.pip, *remedies.pip)}.values())
    if NO_USER_SITE in manifest.variables.keys() - old.variables.keys():
        pip = (*_user_site_dependencies(before), *pip)
    lock = Lock(platform=environment.platform)
    if conda or pip or remedies.companions:
        with settings.cache.in_use(), progress.working("Solving"):
            pip = (*pip, *companion_pins(after, remedies.companions, solver))
            lock = solve_repair(after, conda, pip, solver)

    # CuPy's builds have different names and the same files, so the old one has to go.
    displaced = [
        found.package
        for found in remedies.companions
        if found.suitable and found.suitable.dist != found.package.name
    ]
    old_prefix = moved_from(environment)
    return RepairPlan(
        environment=environment,
        files=differing(hook_files(prefix, manifest)),
        records=_records(environment, lock, displaced, settings),
        moved_from=old_prefix,
        relocated=_relocated(prefix, old_prefix) if old_prefix else {},
        # Once they are there, the limits are the user's to lift.
        appended={} if before.manifest and (prefix / CONSTRAINTS).exists() else limit_lines(after),
        mends_pinned=mended_pinned(prefix) is not None,
        links=tuple(
            path for path in manifest.external_libraries if path not in old.external_libraries
        ),
        left_out=tuple(path for path in manifest.left_out if path not in old.left_out),
        variables={
            name: value
            for name, value in manifest.variables.items()
            if old.variables.get(name) != value
        },
        packages=tuple(_package_changes(lock, environment, (*conda, *pip))),
        displaced=tuple(displaced),
        lock=lock,
        compilers=tools.compilers,
        rebuilds=tools.rebuilds,
    )


def _require_python(environment: InstalledEnvironment) -> None:
    if not environment.site_packages or (environment.python or Version("0")) < OLDEST_PYTHON:
        raise EnvkitError(
            f"The hooks need Python {OLDEST_PYTHON} or later, and {environment.prefix} has "
            f"{environment.python if environment.site_packages else 'none'}.",
            "Build a new environment; `envkit list` shows the recipes.",
        )


def _all_remedies(
    before: Examination, machine: Machine | None, *, more_channels: bool
) -> tuple[Examination, Remedies]:
    """Find remedies until no more turn up, since a library that is linked can need others."""
    catalog, prefix = bundled_catalog(), before.environment.prefix
    manifest = before.manifest or first_manifest(catalog, before)
    for _ in range(_MAX_ROUNDS):
        after = examine(prefix, machine, before.search, assumed_manifest=manifest)
        remedies = find_remedies(catalog, after, more_channels=more_channels)
        if remedies.manifest == manifest:
            break
        manifest = remedies.manifest
    return after, remedies


def _package_changes(
    lock: Lock, environment: InstalledEnvironment, pins: Sequence[Pin]
) -> Iterator[PackageChange]:
    reasons = {pin.name: pin.reason for pin in pins}
    default_reason = "it has to suit the others"
    for package in lock.conda:
        record = environment.conda.get(package.name)
        yield PackageChange(
            name=package.name,
            source="conda",
            before=record.version if record else None,
            after=package.version,
            reason=reasons.get(name_of(package.name)) or default_reason,
        )
    installed = environment.packages
    wheels = {wheel.name: wheel.version or "" for wheel in lock.pip}
    wheels |= {name_of(spec): spec[len(name_of(spec)) :] for spec in lock.left_to_pip}
    for name, version in wheels.items():
        yield PackageChange(
            name=name,
            source="pip",
            before=str(installed[name].version) if name in installed else None,
            after=version,
            reason=reasons.get(name) or default_reason,
        )


def _records(
    environment: InstalledEnvironment,
    lock: Lock,
    displaced: Sequence[InstalledPackage],
    settings: Settings,
) -> dict[Path, bytes]:
    """Return the pins for after the repair, if the environment has any and they would be untrue."""
    pins = read_pins(environment.prefix)
    if not (pins and (lock.by_key or displaced or unpinned_changes(environment, pins))):
        return {}
    current, going = read_current(environment.prefix), {package.name for package in displaced}
    after = current.lock.updated_by(lock)
    after = replace(after, pip=tuple(wheel for wheel in after.pip if wheel.name not in going))
    requested = current.requested.with_installed(lock.by_key.keys() - current.foreign)
    return current.records(after, requested, settings)


def _relocated(prefix: Path, old_prefix: Path) -> dict[Path, bytes]:
    try:
        changed = hook_script("relocate.py")["changed_files"](str(prefix), str(old_prefix))
        return {Path(path): content for path, content in changed}
    except ValueError as error:
        raise EnvkitError(
            f"The environment cannot be made to work from {prefix}: {error}.",
            f"Move it back to {old_prefix}, or to a short and plain path, and run this again.",
            "environment-moved",
        ) from error


def _user_site_dependencies(examination: Examination) -> list[Pin]:
    """Return pins for the dependencies that are only in the user's own site-packages."""
    environment = examination.environment
    needs = (need for package in environment.packages.values() for need in package.requirements)
    required = {need.name for need in needs if environment.applies(need)} - {*environment.packages}
    return [
        Pin(f"{name}<={package.version.public}", "it was only in the user's own site-packages")
        for name, package in examination.packages.items()
        if package.site == "user" and name in required
    ]
