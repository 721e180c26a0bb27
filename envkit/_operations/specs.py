"""Reading the spec that a command's arguments and file describe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.files import expand_user
from envkit._base.prefix import is_safe_name
from envkit._base.versions import minor_of, parse_version
from envkit._formats.export import read
from envkit._formats.export.names import from_own_mirror
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Plan
from envkit._model.packages import Extras
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import StackRequest
from envkit._model.target import Target
from envkit._plan.arguments import names_nvcc
from envkit._plan.compilers import NVCC_PACKAGE, with_nvcc
from envkit._plan.edit import with_arguments
from envkit._plan.identify import identify
from envkit._solve.solver import Solver
from envkit._solve.stack import require_supported

Confirm = Callable[[str], bool]


def read_spec(
    flags: Spec,
    arguments: Sequence[str],
    path: str | None,
    target: Target,
    solver: Solver,
    confirm: Confirm,
) -> tuple[Spec, Solution | None]:
    """Return the spec, and if the file is an export's, the solution that it has already.

    `confirm` is asked before a project gets another release than its own.
    """
    platform = target.machine.platform
    if path is None:
        spec = with_arguments(flags, arguments, platform)
        if flags.history.as_of:
            raise UsageError("`--as-of` applies to a project's file.", "Name one with `-f FILE`.")
        return spec, None
    if all(map(names_nvcc, arguments)):
        stack = replace(flags.stack, compilers=flags.stack.compilers or bool(arguments))
        if copy := _exported(replace(flags, stack=stack), expand_user(path), target, solver):
            return copy.spec, copy
    # These are slow to import.
    from envkit._formats.project.read import read_project
    from envkit._inspect.git import last_commit
    from envkit._solve.project.stacks import decided

    project = read_project(path)
    history = replace(flags.history, last_commit=last_commit(project.dated_files))
    spec = with_arguments(
        replace(flags, name=project.name, project=project, history=history), arguments, platform
    )
    return decided(spec, target, solver.with_hash_pins(project.hash_pins), confirm), None


def _exported(spec: Spec, given: Path, target: Target, solver: Solver) -> Solution | None:
    """Take an export's locked packages. Return None for anything that must be solved afresh."""
    folder, platform = given if given.is_dir() else given.parent, target.machine.platform
    exported, file = read.exported_platforms(folder), read.environment_file_for(folder, platform)
    is_changed = spec.history.as_of or replace(spec.stack, compilers=False) != StackRequest()
    if is_changed or not exported or given not in (folder, file):
        return None
    export = read.read_export(folder, platform) if platform in exported else None
    if given == file and (export is None or export.edits):
        return None
    afresh = f"`envkit create -f {file}` solves that file afresh"
    if export is None:
        raise UsageError(
            f"This export is for {', '.join(exported)}, not {platform}.",
            f"Ask for one made with `--platform {platform}`; or {afresh}.",
        )
    if export.edits:
        raise UsageError(
            f"{file} and the lock files beside it differ in {', '.join(export.edits[:4])}.",
            f"Export again; or {afresh}.",
        )

    conda = tuple(from_own_mirror(package, solver.settings) for package in export.lock.conda)
    lock = replace(export.lock, conda=conda)
    stack = identify(bundled_catalog(), lock, target.machine, export.manifest.recipe)
    require_supported(stack, spec, target)
    if (
        stack.recipes
        and export.manifest.has_compilers
        and (nvcc := parse_version(lock.version_of(NVCC_PACKAGE)))
    ):
        stack = replace(stack, compilers=with_nvcc(bundled_catalog(), stack, minor_of(nvcc)))
    return Solution(
        spec=replace(spec, name=export.name if is_safe_name(export.name) else "env"),
        plan=Plan(stack=stack, extras=Extras(conda=tuple(package.name for package in conda))),
        lock=lock,
        manifest=export.manifest,
        caps=export.caps,
        is_copy=True,
    )
