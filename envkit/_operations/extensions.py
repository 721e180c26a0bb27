"""Building extensions and the project, adding what they reveal, and saying why any failed."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from envkit._base.errors import EnvkitError
from envkit._base.files import write_files
from envkit._base.findings import Finding
from envkit._base.progress import Progress, Silent
from envkit._base.text import text_or_empty
from envkit._inspect.environment import InstalledEnvironment, inspect
from envkit._inspect.graph import installed_lock
from envkit._install.build import records
from envkit._install.extensions import BuildFailed, InstalledExtension, install_extension
from envkit._model.modules import known_modules
from envkit._model.package_names import framework_named
from envkit._model.packages import Lock, PipPackage, conda_key
from envkit._model.releases import Release
from envkit._model.solution import Solution
from envkit._operations.verify.imports import causes_in
from envkit._plan.compilers import names_in
from envkit._plan.difference import under_installed_names
from envkit._solve.compilers import with_added, with_sdist
from envkit._solve.engines.uv import Uv
from envkit._solve.solver import Solver

_ERROR_LINE = re.compile(r"(?m)^.*\b(\w*Error|error): (?!subprocess-exited|metadata-gen).*$")


@dataclass(frozen=True)
class ExtensionBuild:
    """What became of one extension."""

    name: str
    status: Literal["built", "cached", "failed"]
    log: Path | None = None
    findings: Sequence[Finding] = ()


def build_extensions(
    prefix: Path, environment: Solution, solver: Solver, progress: Progress
) -> tuple[Solution, list[ExtensionBuild]]:
    """Build each in turn, whatever became of the others. Return the environment as it then is."""
    waiting, builds = environment.lock.built_last, []
    environment = replace(environment, lock=environment.lock.without_extensions())
    for package in waiting:
        environment, build = build_in_place(prefix, environment, package, solver, progress)
        builds.append(build)
    write_files(records(prefix, environment, solver.settings))
    return environment, builds


def build_in_place(
    prefix: Path,
    environment: Solution,
    package: PipPackage,
    solver: Solver,
    progress: Progress,
) -> tuple[Solution, ExtensionBuild]:
    """Build a package and install what it requires, with no journal that could take them back."""
    try:
        source = with_sdist(package, environment.lock.platform, environment.stack.python, solver)
        done, installed = _install(source, prefix, solver, progress), inspect(prefix)
        built = Lock(platform="", pip=(done.package,))
        built = under_installed_names(built, installed_lock(installed))
        environment = replace(environment, lock=environment.lock.updated_by(built))
        complete = with_late_requirements(environment, built.pip, installed, solver)
        late = complete.lock.without(environment.lock)
        Uv(solver.settings).install(late.without_extensions().pip, prefix, progress)
        for extension in late.extensions:
            install_extension(extension, prefix, solver.settings, progress)
    except EnvkitError as error:
        progress.say(f"{package.name} could not be built.")
        log = error.log if isinstance(error, BuildFailed) else None
        findings = failure_findings(package, error, environment.stack.releases)
        return environment, ExtensionBuild(package.name, "failed", log, findings)
    is_built = done.log or package.is_project
    return complete, ExtensionBuild(built.pip[0].name, "built" if is_built else "cached", done.log)


def _install(
    package: PipPackage, prefix: Path, solver: Solver, progress: Progress
) -> InstalledExtension:
    """Install an extension, or the project. One that compiles nothing is built in isolation."""
    if not package.build_need:
        progress.say(f"Installing {package.name} itself, editable, which runs its setup script...")
        # Failing that, its script imports what it does not declare, or its Python is too old.
        with contextlib.suppress(EnvkitError):
            Uv(solver.settings).install([package], prefix, Silent())
            return InstalledExtension(package, None)
    return install_extension(package, prefix, solver.settings, progress)


def with_late_requirements(
    environment: Solution,
    built: Iterable[PipPackage],
    installed: InstalledEnvironment,
    solver: Solver,
) -> Solution:
    """Add what these packages turned out to require, which only their builds could tell."""
    if environment.is_copy:
        return environment
    lock, holders = environment.lock, installed.conda_owners
    present = names_in(lock) | {
        name
        for name, package in installed.packages.items()
        if (holder := holders.get(package.metadata.name)) and conda_key(holder) in lock.by_key
    }
    # The plan has decided on what the project's files list, if only to leave it out.
    decided = {entry.key for entry in environment.project.entries} if environment.project else set()
    for alternatives in known_modules().distributions.values():
        decided.update(alternatives if present.intersection(alternatives) else ())
    unmet = [
        str(need)
        for package in built
        if (found := installed.packages.get(package.name))
        for need in filter(installed.applies, found.requirements)
        if not (need.name in present | decided or framework_named(need.name))
    ]
    if not unmet:
        return environment
    lock = with_added(environment, [], unmet, solver, cutoff=environment.plan.cutoff)
    return replace(environment, lock=lock)


def failure_findings(
    package: PipPackage, error: EnvkitError, releases: Sequence[Release]
) -> list[Finding]:
    """Return a finding for a failed build, and then the causes that its log shows."""
    if not isinstance(error, BuildFailed):
        message = f"{package.name} could not be installed. {error.message}"
        again = "Then run this command again, with `--force` if it was `create`."
        fix = f"{error.next_step}\n{again}".strip()
        return [Finding(code="extension-not-built", message=message, fix=fix)]
    log = text_or_empty(error.log)
    first = _ERROR_LINE.search(log)
    failed = Finding(
        code="extension-not-built",
        message=error.message,
        evidence=first[0].strip()[:400] if first else "",
        fix=error.next_step,
    )
    return [failed, *map(_for_own_build, causes_in(log, releases))]


def _for_own_build(cause: Finding) -> Finding:
    """Drop the advice to add compilers, since this build had any that can be had."""
    steps = (line for line in cause.fix.splitlines() if "--compilers" not in line)
    return replace(cause, fix="\n".join(steps))
