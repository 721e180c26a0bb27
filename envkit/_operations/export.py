"""`export`: write the files from which a teammate builds the same environment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.prefix import is_safe_name
from envkit._base.progress import Progress
from envkit._formats.export import container, names, write
from envkit._inspect.locate import existing_prefix
from envkit._install.access import reading, unchanged
from envkit._model.catalog import bundled_catalog, is_build_recipe
from envkit._model.solution import Solution
from envkit._model.stack import StackRequest
from envkit._operations.installed import Warn, resolve_installed
from envkit._operations.request import EnvironmentRequest, require_supported
from envkit._operations.resolve import prepare
from envkit._plan.reasons import warnings
from envkit._solve.platforms import differences, solve_for_platform, stack_for_platform
from envkit._solve.solver import Solver


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """Where to write an export, and which environment to export if there is no recipe."""

    folder: Path
    name: str | None = None
    prefix: str | None = None
    platforms: Sequence[str] = ()  # besides the environment's own
    container: bool = False
    force: bool = False


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    """The files that were written, and how each further platform's packages differ."""

    folder: Path
    files: list[str]
    warnings: list[str]
    differences: dict[str, list[dict[str, str | None]]]


def export(
    request: EnvironmentRequest, options: ExportOptions, solver: Solver, progress: Progress
) -> ExportResult:
    """Export a recipe, or an environment as it is now. Nothing is installed."""
    folder, settings, warned = options.folder, solver.settings, list[str]()
    write.check_folder(folder, options.force)
    with settings.cache.in_use(), progress.working("Solving"):
        source = _from_recipe if request.recipe else _from_environment
        name, main = source(request, options, solver, warned.append)
        further = {}
        for platform in options.platforms:
            if platform != main.lock.platform:
                stack = stack_for_platform(bundled_catalog(), main.stack, platform)
                require_supported(stack, request)
                further[platform] = solve_for_platform(main, stack, solver)

    by_file = {names.environment_file(platform): solved for platform, solved in further.items()}
    environments = {names.MAIN_FILE: main, **by_file}
    in_image = container.choose(environments.values()) if options.container else None
    files: dict[str, bytes] = {}
    for file, environment in environments.items():
        own = write.render(
            environment, name=name, file=file, folder=folder, settings=settings, warn=warned.append
        )
        if environment is in_image:
            own |= container.render(
                environment, own, name=name, folder=folder, settings=settings, warn=warned.append
            )
        files |= own
    for stale in write.write_export(folder, files, options.force):
        warned.append(f"{stale} and that platform's other files are from an earlier export.")
    if not options.container and container.is_in(folder):
        warned.append("The container's files are from an earlier export. Add `--container`.")
    return ExportResult(
        folder=folder,
        files=sorted(files),
        warnings=[*dict.fromkeys(warned)],
        differences={key: differences(main.lock, solved.lock) for key, solved in further.items()},
    )


def _from_recipe(
    request: EnvironmentRequest, options: ExportOptions, solver: Solver, warn: Warn
) -> tuple[str, Solution]:
    if options.name is not None or options.prefix is not None:
        raise UsageError("Export a recipe or an environment, not both.", "Leave one of them out.")
    if is_build_recipe(request.recipe):
        raise UsageError(
            f"{request.recipe} may take its tools from this machine, so it has no export.",
            "Build it with `envkit create`, and export that with `-n NAME`.",
        )
    pending = prepare(request, solver)
    environment = pending.solve()
    if environment.lock.left_to_pip:
        raise UsageError(
            "For Python 3.5, only its own pip can choose the versions.",
            "Build it with `envkit create`, and export that with `-n NAME`.",
        )
    for warning in (
        *warnings(environment.stack),
        *(found.message for found in environment.changes),
    ):
        warn(warning)
    if environment.manifest.outside_files:
        warn("CUDA comes from this machine, not from the export. A teammate must run `envkit fix`.")
    return pending.default_name, replace(environment, manifest=environment.manifest.portable())


def _from_environment(
    request: EnvironmentRequest, options: ExportOptions, solver: Solver, warn: Warn
) -> tuple[str, Solution]:
    if request.stack.compilers:
        raise UsageError(
            "An environment is exported as it is, with compilers if it has them.",
            "Add them first with `envkit fix --compilers`.",
        )
    if request.stack != StackRequest():
        raise UsageError(
            "An environment is exported as it is.", "Leave out `--python`, `--cuda` and `--tested`."
        )
    prefix = existing_prefix(solver.settings.conda, options.name, options.prefix)
    # A project's `.venv` is better known by the project's name.
    is_hidden = prefix.name.startswith(".") and prefix.parent != Path.home()
    name = re.sub(r"[^\w.-]+", "-", (prefix.parent if is_hidden else prefix).name).strip(".-")
    with reading(prefix), unchanged(prefix):
        environment = resolve_installed(prefix, bundled_catalog(), solver, warn)
    return name if is_safe_name(name) else "env", environment
