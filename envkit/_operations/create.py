"""`create`: resolve an environment, build it, and check it."""

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import expand_user
from envkit._base.findings import Finding, has_errors
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._inspect import locate
from envkit._install import transaction
from envkit._install.access import changing
from envkit._install.build import build, disk_space_warning
from envkit._install.bytecode import provide_bytecode
from envkit._install.guards import check_deletable
from envkit._install.registration import register_kernel, set_registered
from envkit._install.smoke_test import SmokeTestError, check_build_prefix, smoke_test
from envkit._model.packages import Lock
from envkit._model.platforms import host_platform, platforms
from envkit._model.solution import Solution
from envkit._operations.request import EnvironmentRequest
from envkit._operations.resolve import prepare
from envkit._operations.verify.imports import check_imports, modules_to_import
from envkit._operations.verify.result import ImportCheck, ProjectImports, Verification
from envkit._plan.reasons import warnings
from envkit._solve.recent import RecentSolver
from envkit._solve.solver import Solver

if TYPE_CHECKING:
    from envkit._operations.extensions import ExtensionBuild


@dataclass(frozen=True, kw_only=True)
class CreateOptions:
    """Where to build an environment, and what to do around the build."""

    name: str | None = None
    prefix: str | None = None
    dry_run: bool = False
    refresh: bool = False
    force: bool = False
    delete_other_files: bool = False
    kernel: bool = False
    check_imports: bool = True
    verify: bool = True
    time_limit: float | None = None  # for each import, and for verifying


@dataclass(frozen=True, kw_only=True)
class CreateResult:
    """An environment and the checks that ran on it, or after a dry run only its plan."""

    prefix: Path
    environment: Solution
    checked: Sequence[str] = ()
    kernel: str | None = None
    extensions: Sequence["ExtensionBuild"] = ()
    imports: ImportCheck = field(default_factory=ImportCheck)
    project_imports: ProjectImports = field(default_factory=ProjectImports)
    verification: Verification | None = None

    @property
    def findings(self) -> list[Finding]:
        failures = (finding for extension in self.extensions for finding in extension.findings)
        return [
            *self.environment.changes,
            *failures,
            *self.imports.findings,
            *self.project_imports.findings,
        ]

    @property
    def is_whole(self) -> bool:
        """Whether every extension was built, and the packages and the project's needs import."""
        is_unbuilt = any(build.status == "failed" for build in self.extensions)
        return not (is_unbuilt or self.imports.failed or has_errors(self.project_imports.findings))

    @property
    def failed(self) -> bool:
        return not self.is_whole or bool(self.verification and self.verification.failed)


def create(
    request: EnvironmentRequest, options: CreateOptions, solver: Solver, progress: Progress
) -> CreateResult:
    """Build an environment. If that fails, the prefix is as it was.

    An extension that does not build, or a check that fails, leaves the environment in place. A
    framework that does not import is tried again, with its dependencies as of its own release.
    """
    first = _create(request, options, solver, progress)
    again = request.as_of_release_days(first.environment.plan, first.imports.failed)
    if not again:
        return first
    progress.say(again.second_try)
    again = replace(again, confirm=lambda question: True)  # which the user has answered
    try:
        return _create(
            again, replace(options, force=True), solver, progress, first.environment.lock
        )
    except EnvkitError as error:
        progress.say(f"{error.message}\nThe first environment is kept.")
        return first


def _create(
    request: EnvironmentRequest,
    options: CreateOptions,
    solver: Solver,
    progress: Progress,
    failed: Lock | None = None,
) -> CreateResult:
    """Build once. After a lock that `failed`, only one whose frameworks import is committed."""
    settings = solver.settings
    if not options.dry_run:
        _require_this_platform(request.machine.platform)
    if options.kernel:
        request = replace(request, packages=[*request.packages, "ipykernel"])
    # Whoever names a package or a file may be after something that was published a minute ago.
    is_recipe_alone = not (request.packages or request.file)
    recent = RecentSolver(solver, refresh=options.refresh)
    pending = prepare(request, recent if is_recipe_alone else solver)
    name = pending.default_name if options.name is None else options.name
    prefix = locate.locate(settings.conda, name, options.prefix)
    locate.check_usable(prefix)
    if pending.stack.source_build:
        check_build_prefix(prefix)
    if options.dry_run:
        with settings.cache.in_use(), progress.working("Solving"):
            return CreateResult(prefix=prefix, environment=pending.solve())

    with contextlib.ExitStack() as locks:
        with transaction.locked(prefix) as change, recent.building():
            _check_target(prefix, request, options, settings)
            for warning in warnings(pending.stack):
                progress.say(warning)
            with settings.cache.in_use():
                with progress.working("Solving"):
                    environment = pending.solve()
                if environment.lock == failed:
                    raise EnvkitError("That gives the same packages.", "")
                for warning in warnings(environment.stack):
                    if warning not in warnings(pending.stack) and not environment.stack.user_pinned:
                        progress.say(warning)
                for finding in environment.changes:
                    if finding.code == "nvcc-missing":
                        progress.say(finding.message)
                if options.kernel:
                    _require_ipykernel(environment.lock)
                if shortage := disk_space_warning(prefix, environment.lock, settings.cache):
                    progress.say(shortage)
                change.begin()
                environment, checked = _build(prefix, environment, request, solver, progress)
            if failed:
                _require_imports(prefix, environment, request, options)
            change.commit()
            locks.enter_context(changing(prefix))  # for its extensions and checks
        built = CreateResult(prefix=prefix, environment=environment, checked=checked)
        return _completed(built, options, solver, progress)


def _completed(
    built: CreateResult, options: CreateOptions, solver: Solver, progress: Progress
) -> CreateResult:
    """Register a committed environment, build its extensions and check it."""
    prefix, environment, settings = built.prefix, built.environment, solver.settings
    set_registered(prefix, settings.conda.registers_envs)
    kernel = register_kernel(prefix) if options.kernel else None
    created = replace(built, kernel=kernel)
    if environment.lock.built_last:
        from envkit._operations.extensions import build_extensions  # slow to import

        with settings.cache.in_use():
            environment, builds = build_extensions(prefix, environment, solver, progress)
        created = replace(created, environment=environment, extensions=builds)
    stack = environment.stack
    if options.check_imports:
        with progress.working("Importing"):
            created = replace(
                created, imports=check_imports(prefix, environment, options.time_limit)
            )
    if options.check_imports and environment.project:
        from envkit._operations.verify.project_imports import check_project_imports

        with progress.working("Checking what the project imports"):
            code, limit = environment.project.code, options.time_limit
            found = check_project_imports(prefix, environment, code, limit)
        created = replace(created, project_imports=found)
    can_try = stack.fit in ("native", "jit") and not stack.source_build
    if options.verify and can_try and stack.release.framework.name not in created.imports.failed:
        from envkit._operations.verify.verify import verify  # slow to import

        return replace(created, verification=verify(prefix, options.time_limit, progress))
    return created


def _build(
    prefix: Path,
    environment: Solution,
    request: EnvironmentRequest,
    solver: Solver,
    progress: Progress,
) -> tuple[Solution, list[str]]:
    """Fill the prefix and smoke-test it. Bytecode is compiled meanwhile, while CUDA unpacks."""
    compiling: list[Future[None]] = []
    with ThreadPoolExecutor() as pool:

        def start_compiling() -> None:
            modules = modules_to_import(prefix, environment)
            compiling.append(pool.submit(provide_bytecode, prefix, modules, solver.settings.cache))

        built = build(prefix, environment, solver, request.search, progress, start_compiling)
        with progress.working("Checking, and compiling bytecode"):
            checked = _smoke_test(prefix, built, progress)
            for job in compiling:
                job.result()
    return built, checked


def _require_imports(
    prefix: Path,
    environment: Solution,
    request: EnvironmentRequest,
    options: CreateOptions,
) -> None:
    if request.dates.keys() & check_imports(prefix, environment, options.time_limit).failed:
        raise EnvkitError("It does not import with those either.", "")


def _require_this_platform(platform: str) -> None:
    if host_platform() not in platforms():
        raise UsageError(
            f"These frameworks have no CUDA builds for {host_platform()} that envkit knows.",
            "`envkit export` writes files for a machine that has them.",
        )
    if platform != host_platform():
        raise UsageError(
            f"An environment for {platform} cannot be built on {host_platform()}.",
            "`--dry-run` shows its plan, and `envkit export` writes files for it.",
        )


def _check_target(
    prefix: Path, request: EnvironmentRequest, options: CreateOptions, settings: Settings
) -> None:
    if not os.path.lexists(prefix):
        return
    if not options.force:
        raise EnvkitError(
            f"{prefix} already exists.",
            "Choose another name with `-n NAME`, or replace the environment with `--force`.",
        )
    if not prefix.is_dir() or any(prefix.iterdir()) or prefix.samefile("."):
        check_deletable(
            prefix,
            settings.conda,
            delete_other_files=options.delete_other_files,
            project=expand_user(request.file) if request.file else None,
        )


def _require_ipykernel(lock: Lock) -> None:
    if not (lock.version_of("ipykernel") or lock.left_to_pip):
        raise UsageError(
            "A kernel needs ipykernel, which this export lacks.",
            "Leave out `--kernel`, or add that package and export again.",
        )


def _smoke_test(prefix: Path, environment: Solution, progress: Progress) -> list[str]:
    try:
        return smoke_test(prefix, environment.stack)
    except SmokeTestError as error:
        if not environment.is_copy:
            raise
        # An exact copy has its original's faults.
        progress.say(f"Like the environment that was exported, {error.reason}. Try `envkit fix`.")
        return []
