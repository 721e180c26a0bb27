"""Reading the spec that a command's arguments and file describe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.files import expand_user
from envkit._base.prefix import is_safe_name
from envkit._formats.export import read
from envkit._formats.export.names import from_own_mirror
from envkit._model.catalog import is_cpu_recipe
from envkit._model.project import Optionals
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import StackRequest
from envkit._model.target import Target
from envkit._plan.arguments import names_nvcc
from envkit._plan.edit import with_arguments
from envkit._plan.identify import copy_of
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
    optionals: Optionals,
) -> tuple[Spec, Solution | None]:
    """Return the spec, and if the file is an export's, the solution that it has already.

    `confirm` is asked before a project gets another release than its own.
    """
    platform = target.machine.platform
    if path is None:
        spec = with_arguments(flags, arguments, platform)
        if flags.history.as_of or optionals != Optionals():
            flag = "`--as-of` applies" if flags.history.as_of else "Groups and extras apply"
            raise UsageError(f"{flag} to a project's file.", "Name one with `-f FILE`.")
        return spec, None
    if all(map(names_nvcc, arguments)):
        stack = replace(flags.stack, compilers=flags.stack.compilers or bool(arguments))
        if copy := _exported(replace(flags, stack=stack), expand_user(path), target, solver):
            return copy.spec, copy
    # These are slow to import.
    from envkit._formats.project.read import read_project
    from envkit._formats.team.find import project_file_in
    from envkit._inspect.git import history_of
    from envkit._solve.project.stacks import decided

    given = expand_user(path)
    file = project_file_in(given if given.is_dir() else given.parent)
    if file and given in (file, file.parent):
        from envkit._operations.team.files import TeamProject

        spec = TeamProject(file).including(optionals).spec(flags)
    else:
        project = read_project(path, optionals)
        history = history_of(project, flags.history)
        spec = replace(flags, name=project.name, project=project, history=history)
    spec = with_arguments(spec, arguments, platform)
    return decided(spec, target, solver.with_hash_pins(spec.hash_pins), confirm), None


def _exported(spec: Spec, given: Path, target: Target, solver: Solver) -> Solution | None:
    """Take an export's locked packages. Return None for anything that must be solved afresh."""
    folder, platform = given if given.is_dir() else given.parent, target.machine.platform
    exported, file = read.exported_platforms(folder), read.environment_file_for(folder, platform)
    asked = replace(spec.stack, compilers=False, cpu=False)
    is_changed = spec.history.as_of or asked != StackRequest()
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

    if spec.stack.cpu and export.manifest.recipe and not is_cpu_recipe(export.manifest.recipe):
        return None
    conda = tuple(from_own_mirror(package, solver.settings) for package in export.lock.conda)
    spec = replace(spec, name=export.name if is_safe_name(export.name) else "env")
    lock = replace(export.lock, conda=conda)
    copy = copy_of(spec, lock, export.manifest, export.caps, target.machine)
    require_supported(copy.stack, spec, target)
    return copy
