"""`install`, `uninstall`, `update` and `sync`: a change that is made whole, or not at all."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import delete_if_empty
from envkit._base.findings import Finding
from envkit._base.host import host_platform
from envkit._base.settings.settings import Settings
from envkit._diagnose.doctor.checks.records import moved_from
from envkit._formats.export.names import address_of, is_conda_forge
from envkit._inspect.environment import InstalledEnvironment
from envkit._install.access import changing, reading
from envkit._install.change import Change, change_to
from envkit._install.current import Current, read_current
from envkit._install.guards import require_writable
from envkit._install.journal import Journal
from envkit._install.layout import renew_layout
from envkit._install.recovery import all_or_nothing, join_changes, kept_changes, undoable
from envkit._model.packages import Lock
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._operations.flow import Checks, Flow, Outcome, second_try, verified
from envkit._operations.verify.remember import remember_failures
from envkit._solve.lock import lock
from envkit._solve.solver import Solver

# Returns the spec that an environment is to meet, and the solution to stay near, if any.
Edit = Callable[[Current], tuple[Spec, Solution | None]]


@dataclass(frozen=True, kw_only=True)
class ChangeOptions:
    """What to do around a change."""

    command: str
    confirm: Callable[[Change], None] | None  # it raises for no. Without it, this is a dry run
    checks: Checks
    can_be_undone: bool = True  # from the environment's own journal
    is_decided: bool = False  # it stays even if something then fails to import


class _CheckFailed(Exception):
    """Ends a change, so that it is rolled back."""


def change(
    prefix: Path, edit: Edit, target: Target, options: ChangeOptions, solver: Solver
) -> Outcome:
    """Plan a change and make it. If a step or a check fails, the environment is as it was."""
    if options.confirm:
        require_writable(prefix)
    with changing(prefix) if options.confirm else reading(prefix):
        current = read_current(prefix, target.machine)
        require_changeable(current.environment)
        spec, previous = edit(current)
        while True:
            planned = plan_change(spec, previous, current, target, options.command, solver)
            if options.confirm is None:
                return Outcome(planned)
            if planned.packages:
                options.confirm(planned)
            flow = Flow(planned, target, solver, options.checks)
            outcome = make_change(
                flow, checks_imports=not options.is_decided, keeps=options.can_be_undone
            )
            if not outcome.was_taken_back:
                if options.is_decided:
                    flow.check_imports(everything=True)
                flow.check_project()
                if options.checks.imports:
                    remember_failures(prefix, outcome.failed_imports)
                return verified(outcome, options.checks, solver)
            if not (again := second_try(spec, outcome, solver)):
                return outcome
            spec = again


def updatable(installed: Lock, settings: Settings) -> set[str]:
    """Return the keys of the packages that the index or these channels may have newer."""
    channels = {settings.conda.channel_addresses(name)[0] for name in settings.extra_channels}
    keys = {
        package.key
        for package in installed.conda
        if package.record.get("url")
        if is_conda_forge(address := address_of(package), settings) or address in channels
    }
    return keys | {package.key for package in installed.pip if not package.url}


def plan_change(
    spec: Spec,
    previous: Solution | None,
    current: Current,
    target: Target,
    command: str,
    solver: Solver,
) -> Change:
    """Lock a spec and compare it with what is installed."""
    prefix, holders = current.environment.prefix, None
    with solver.settings.cache.in_use(), solver.progress.working("Solving"):
        solution = lock(spec, target, solver, previous)
        if previous is current.solution:
            solution = replace(
                solution, changes=[*solution.changes, *_cutoff_notes(solution, current)]
            )
        else:
            from envkit._operations.sync import beside_installed  # only `sync` needs it

            solution, holders = beside_installed(solution, current, target, solver)
    planned = change_to(solution, prefix, command, current, holders)
    conda = solver.settings.conda
    in_use = filter(None, (conda.root, conda.mamba_root, Path(sys.prefix)))
    if planned.difference.is_new_python and any(
        prefix.resolve() == root.resolve() for root in in_use
    ):
        raise EnvkitError(
            f"This would replace the Python of {prefix}, from which conda or envkit runs.",
            "Build another environment, with `envkit create`.",
        )
    return planned


def make_change(
    flow: Flow, *, checks_imports: bool = True, keeps: bool = False, kept_in: Journal | None = None
) -> Outcome:
    """Make a flow's change whole or not at all.

    It can be undone if it `keeps` its own journal, or its steps are `kept_in` that of the repairs.
    """
    planned = flow.planned
    builds, earlier = planned.difference.added.built_last, kept_changes(planned.prefix)
    try:
        with (
            undoable(planned.prefix, kept_in)
            if kept_in
            else all_or_nothing(planned.prefix, keeps=keeps) as journal
        ):
            flow.install(journal)
            for package in (package for package in builds if not package.editable):
                flow.build([package], journal)
                if flow.outcome.failed:
                    raise _CheckFailed
            if checks_imports:
                flow.check_imports()
            if flow.outcome.failed:
                raise _CheckFailed
    except _CheckFailed:
        return replace(flow.outcome, changed=False, was_taken_back=True)
    _delete_leftover_folders(planned)
    # These are built in the user's own folders, where no journal reaches.
    flow.build((package for package in builds if package.editable), keeps=keeps)
    join_changes(planned.prefix, earlier)
    if flow.outcome.changed:
        renew_layout(planned.prefix)
    return flow.outcome


def _cutoff_notes(solution: Solution, current: Current) -> Iterator[Finding]:
    if (day := solution.plan.cutoff) and solution.lock.without(current.lock).by_key:
        yield Finding(
            code="project-changed",
            severity="info",
            message=f"New packages are as of {day}, the project's date, unless newer are required.",
            fix="`envkit update PACKAGE` takes the newest version.",
        )


def _delete_leftover_folders(planned: Change) -> None:
    """A wheel's RECORD omits its empty folders, which Python would go on importing as packages."""
    site_packages = planned.current and planned.current.environment.site_packages
    if site_packages and planned.difference.is_new_python:
        delete_if_empty(site_packages.parent)
    elif site_packages and planned.difference.removed.pip:
        for folder in site_packages.iterdir():
            if folder.name.isidentifier():
                delete_if_empty(folder)


def require_changeable(environment: InstalledEnvironment) -> None:
    if environment.platform != host_platform():
        raise UsageError(
            f"{environment.prefix} is an environment for {environment.platform}.",
            "Run the command on that system.",
        )
    if old := moved_from(environment):  # new files would hide that from `doctor` and `fix`
        raise EnvkitError(
            f"{environment.prefix} was moved, and its files still name {old}.",
            "Run `envkit fix` on it first.",
            "environment-moved",
        )
