"""`sync` in a project: make its environment match its lock, and write the files that go with it."""

from dataclasses import dataclass, replace

from envkit._base.findings import remedies_in
from envkit._base.remedies import Repair
from envkit._diagnose.doctor.checks.records import moved_from
from envkit._formats.team.table import changing_repairs
from envkit._inspect.environment import inspect
from envkit._install.access import changing
from envkit._install.current import Current, read_current
from envkit._install.project_clone import Local
from envkit._install.project_state import ProjectChange
from envkit._install.recovery import forget_changes
from envkit._install.registration import register_kernel
from envkit._model.hashes import NO_PINS
from envkit._model.requested import read_requested
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import StackRequest
from envkit._operations.change import ChangeOptions, change
from envkit._operations.create import CreateOptions, create, require_this_platform
from envkit._operations.flow import Checks, Outcome
from envkit._operations.team.files import TeamProject
from envkit._operations.team.locking import Invocation, Relocked, locker_for, relock
from envkit._operations.team.machine import chosen_machine
from envkit._plan.machines import uses_gpus_of
from envkit._plan.repairs import as_written, package_of
from envkit._solve.machines import Moves
from envkit._solve.solver import Solver

NO_CHECKS = Checks(imports=False, gpu=False)


@dataclass(frozen=True, kw_only=True)
class Synced:
    """What a command has done to a project's files, its lock and its environment."""

    relocked: Relocked
    machine: str
    outcome: Outcome
    files: tuple[str, ...]  # those that it has written, or would
    repairs: tuple[Repair, ...] = ()  # those that it has found

    @property
    def matches_lock(self) -> bool:
        return not (self.outcome.was_taken_back or self.outcome.build_failures)


def sync(team: TeamProject, call: Invocation, *, is_locked: bool, repairs: bool) -> Synced:
    """Lock again if the files have changed, install, check, and repair what fails."""
    if is_locked:
        team.require_fresh_lock()
    synced = bring_in_line(relock(team, call), call)
    outcome = synced.outcome
    may_repair = repairs and not (is_locked or call.dry_run or outcome.was_taken_back)
    # A mere warning is not worth keeping a command waiting, or editing a teammate's files.
    is_worth_it = call.command in ("init", "sync") or not outcome.is_whole
    if not (may_repair and is_worth_it and remedies_in(outcome.findings)):
        return synced
    from envkit._operations.repairs.loop import repair_until_whole  # slow to import

    team, name = TeamProject(team.file), synced.machine
    locker = locker_for(team, call, Moves(), team.machines)
    spec = replace(locker.specs([name])[name], preferences=locker.preferences(name, {}))
    target, solver = locker.target_of(name), locker.solver_for(name)
    with changing(team.state.prefix):
        repaired = repair_until_whole(spec, outcome, target, solver, call.checks)
    if repaired.change is outcome.change:  # nothing could be tried
        return replace(synced, outcome=repaired)
    final = adopt_repairs(team, call)
    outcome = replace(
        final.outcome,
        change=replace(outcome.change, solution=final.outcome.change.solution),
        changed=True,
        tried=repaired.tried,
    )
    return replace(final, outcome=outcome, files=tuple(sorted({*synced.files, *final.files})))


def catch_up(team: TeamProject, call: Invocation) -> Synced | None:
    """Sync for a command that is about to run. Nothing is checked unless something changes."""
    if not team.why_stale and team.state.has_environment:
        local, record = chosen_machine(team, call), read_requested(team.state.prefix)
        assert local.machine
        is_locked = record and record.lock == team.digest(local.machine)
        if is_locked and not moved_from(inspect(team.state.prefix)):
            looking = replace(call, dry_run=True, solver=Solver(call.solver.settings))
            planned = _realize(team, local.machine, looking, is_edit=False, keeps=False)
            if not planned.change.packages:
                remember(team, call, local)
                return None
    return sync(team, call, is_locked=False, repairs=True)


def bring_in_line(
    relocked: Relocked, call: Invocation, *, is_edit: bool = False, undoes: int | None = None
) -> Synced:
    """Install this machine's part of the lock, and then write the files, or else do neither.

    An edit is taken back if what it adds does not import. A lock that was pulled stays.
    """
    team, state, files = relocked.team, relocked.team.state, relocked.team.changes
    local = chosen_machine(team, call)
    assert local.machine
    if local.warning:
        call.solver.progress.say(f"warning: {local.warning}")
    written = ProjectChange(
        command=call.command, files=files, digest=team.digest(local.machine), undoes=undoes
    )
    if call.dry_run:
        outcome = _realize(team, local.machine, call, is_edit=is_edit, keeps=False)
    else:
        state.settle_environment()
        with state.committing(written):
            outcome = _realize(team, local.machine, call, is_edit=is_edit, keeps=not files)
        state.settle_environment()
    names = () if outcome.was_taken_back else tuple(files)
    synced = Synced(relocked=relocked, machine=local.machine, outcome=outcome, files=names)
    if names and outcome.changed and not call.dry_run:
        forget_changes(state.prefix)
    if synced.matches_lock and not call.dry_run:
        remember(team, call, local)
    return synced


def remember(team: TeamProject, call: Invocation, local: Local) -> None:
    """Note that all agrees, so that `run` can start at once for as long as nothing changes."""
    inputs = team.input_files
    stamp = team.state.stamp(inputs, str(call.target.machine))
    # The files may have been edited, or pulled, while packages were being installed.
    now, machine = TeamProject(team.file), local.machine or ""
    has_moved_on = now.why_stale or now.digest(machine) != team.digest(machine)
    team.state.save(local._replace(inputs=inputs, stamp=None if has_moved_on else stamp))


def adopt_repairs(team: TeamProject, call: Invocation) -> Synced:
    """Write the environment's new repairs into the project file, and lock them for everyone."""
    current, listed = read_current(team.state.prefix), team.table.repairs
    spec = replace(team.spec(Spec()), stack=StackRequest(python=team.table.python))
    new = [
        replace(repair, written=as_written(spec, package_of(repair)))
        for repair in current.requested.repairs
        if repair not in listed
    ]
    relocked = Relocked(team)
    if new:
        lapsed = [position for position, repair in enumerate(listed) if repair not in spec.repairs]
        name = chosen_machine(team, call).machine
        assert name
        team = team.with_edit(team.file, changing_repairs(team.file, lapsed, new))
        relocked = relock(team, call, Moves(example=(name, current.solution)), may_lose=True)
    return replace(bring_in_line(relocked, call), repairs=tuple(new))


def add_kernel(team: TeamProject, call: Invocation) -> str:
    """Install ipykernel as plain pip would, which no lock knows of and no sync takes away."""

    def edit(current: Current) -> tuple[Spec, Solution | None]:
        spec, kernel = current.solution.spec, {"ipykernel"}
        spec = replace(spec, kept=spec.kept | kernel, foreign=spec.foreign | kernel)
        return spec, current.solution

    prefix = team.state.prefix
    if "ipykernel" not in inspect(prefix).packages:
        options = ChangeOptions(command=call.command, confirm=lambda _: None, checks=NO_CHECKS)
        change(prefix, edit, call.target, options, call.solver)
        remember(team, call, team.state.local)
    return register_kernel(prefix)


def _realize(
    team: TeamProject, name: str, call: Invocation, *, is_edit: bool, keeps: bool
) -> Outcome:
    locked, prefix, solver = team.locked_machines[name], team.state.prefix, call.solver
    if not call.dry_run:
        require_this_platform(locked.entry.platform)
    is_here = uses_gpus_of(locked, call.target.machine)
    machine = call.target.machine if is_here else locked.entry.machine
    target = replace(call.target, machine=machine)
    copy = team.solution(name, solver.settings, machine)
    checks = replace(call.checks, gpu=call.checks.gpu and is_here)
    if not is_edit:  # after an edit, the project's code may have yet to follow
        project = replace(team.project, hash_pins=NO_PINS)  # the lock has them
        copy = replace(copy, spec=replace(copy.spec, project=project))
    if not team.state.has_environment:
        creating = CreateOptions(prefix=str(prefix), dry_run=call.dry_run, checks=checks)
        return create(copy.spec, target, creating, solver, copy)
    if moved_from(inspect(prefix)) and not call.dry_run:
        from envkit._operations.fix import fix  # slow to import

        solver.progress.say("The project has moved, so its environment gets the new path...")
        fix(prefix, machine, target.search, solver, lambda plan: None)
    options = ChangeOptions(
        command=call.command,
        confirm=None if call.dry_run else lambda planned: None,
        checks=checks,
        can_be_undone=keeps,
        is_decided=not is_edit,
    )
    return change(prefix, lambda current: (copy.spec, copy), target, options, solver)
