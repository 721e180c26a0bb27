"""`lock`: bring a project's lock up to date with its files, for every machine."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import urldefrag

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.findings import Finding
from envkit._base.host import host_glibc, host_platform
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._base.versions import parse_version
from envkit._formats.project.combine import at_commit
from envkit._formats.team.addresses import made_public, relative_to
from envkit._formats.team.lock_file import render_lock
from envkit._formats.team.table import adding_machines
from envkit._model.packages import Extras, PipPackage, keys_of, name_in, name_of
from envkit._model.project import Project
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._model.team import MACHINE_NAME, LockedMachine, MachineEntry, TeamLock
from envkit._operations.flow import Checks
from envkit._operations.team.files import TeamProject
from envkit._plan.machines import entry_for
from envkit._solve.machines import MachineLocker, Moves
from envkit._solve.solver import Solver


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """What a command in a project has been told, and has to work with."""

    command: str
    target: Target  # this machine, or the one that the flags describe
    solver: Solver
    checks: Checks = field(default_factory=Checks)
    machine: str | None = None  # the entry that the user has named
    allow_unsupported: bool = False
    dry_run: bool = False

    @property
    def glibc(self) -> str | None:
        return host_glibc() if self.target.machine.platform == host_platform() else None

    def entry(self, *, wants_gpu: bool = False) -> MachineEntry:
        return entry_for(self.target.machine, self.glibc, wants_gpu=wants_gpu)


@dataclass(frozen=True)
class Relocked:
    """A project whose lock is up to date, and the machines that had to be solved for that."""

    team: TeamProject
    solved: Mapping[str, Solution] = field(default_factory=dict)
    before: TeamLock | None = None

    @property
    def findings(self) -> dict[Finding, list[str]]:
        """Where the solutions depart from the files, each with the machines for which it does."""
        found: dict[Finding, list[str]] = {}
        for name, solution in self.solved.items():
            for finding in solution.changes:
                # The first lock has said how it chose, and a project need have no framework.
                is_choice = finding.severity == "info" or finding.code == "version-ambiguous"
                if not ((self.before and is_choice) or finding.code == "framework-missing"):
                    found.setdefault(finding, []).append(name)
        return found


def with_machine(team: TeamProject, name: str, entry: MachineEntry) -> TeamProject:
    """List a machine, or describe it anew."""
    if not re.fullmatch(MACHINE_NAME, name):
        raise UsageError(
            f"{name!r} cannot be a machine's name.", "Use letters, digits, `-` and `_`."
        )
    unlisted = {} if team.table.machines else team.machines
    return team.with_edit(team.file, adding_machines(team.file, {**unlisted, name: entry}))


def relock(
    team: TeamProject,
    call: Invocation,
    moves: Moves | None = None,
    *,
    named: Collection[str] = (),
    may_lose: bool = False,
) -> Relocked:
    """Solve the machines that are stale, or all of them if anything is to move.

    A first lock may lose a pin on every machine, as an old project's must, unless that is `named`.
    """
    before, moves = team.locked, moves or Moves()
    if not (team.why_stale or moves):
        return Relocked(team, before=before)
    entry = call.entry()
    machines = team.machines or {entry.usual_name: entry}
    stale = team.stale_machines if before and not moves else [*machines]
    settings, solved = call.solver.settings, {}
    locker = locker_for(team, call, moves, machines)
    if stale:
        with settings.cache.in_use():
            solved = locker.lock(stale)
    old = team.locked_machines
    locked = {
        name: _as_locked(solved[name], entry, team.inputs, old.get(name), settings)
        if name in solved
        else old[name]
        for name, entry in machines.items()
    }
    after = TeamLock(
        python=str(team.table.python) if team.table.python else None,
        as_of=team.table.as_of,
        commits=_commits(team.project, [*locked.values()]),
        machines=locked,
    )
    text = render_lock(after, team.root).decode()
    relocked = Relocked(team.with_edit(team.lock_path, lambda _: text), solved, before)
    if not may_lose:
        _require_no_new_loss(relocked, after, named)
    return relocked


def locker_for(
    team: TeamProject, call: Invocation, moves: Moves, machines: Mapping[str, MachineEntry]
) -> MachineLocker:
    before, settings, table = team.locked, call.solver.settings, team.table
    flags = Spec(channels=settings.extra_channels, allow_unsupported=call.allow_unsupported)
    spec, previous = team.spec(flags), {}
    if before and before.as_of == table.as_of:  # another date is a wish for other versions
        kept = (
            name
            for name, locked in before.machines.items()
            if name in machines and machines[name].platform == locked.entry.platform
        )
        previous = {name: team.solution(name, settings) for name in [*kept] or before.machines}
        if table.python and any(old.stack.python != table.python for old in previous.values()):
            moves = replace(moves, everything=parse_version(before.python) != table.python)
        if not moves.everything:
            entries = (
                replace(entry, url=at_commit(entry.url, commit))
                if (commit := before.commits.get(redact(entry.url)))
                and not _is_moved(commit, moves, before)
                else entry
                for entry in team.project.entries
            )
            spec = replace(spec, project=replace(team.project, entries=tuple(entries)))
    return MachineLocker(
        spec=spec,
        machines=machines,
        previous=previous,
        moves=moves,
        search=call.target.search,
        solver=call.solver,
    )


def _is_moved(commit: str, moves: Moves, lock: TeamLock) -> bool:
    packages = (package for machine in lock.machines.values() for package in machine.lock.pip)
    return any(package.url == commit and package.name in moves.newest for package in packages)


def _commits(project: Project, machines: Sequence[LockedMachine]) -> dict[str, str]:
    """Return the locked address of each repository, so that a branch moves only when asked to."""
    urls = {package.url for machine in machines for package in machine.lock.pip if package.url}
    return {
        redact(entry.url): url
        for entry in project.entries
        for url in sorted(url for url in urls if url.startswith("git+"))
        if urldefrag(url).fragment == urldefrag(entry.url).fragment
        if redact(at_commit(entry.url, url)).replace(".git@", "@") == url.replace(".git@", "@")
    }


def _as_locked(
    solution: Solution,
    entry: MachineEntry,
    inputs: str,
    old: LockedMachine | None,
    settings: Settings,
) -> LockedMachine:
    lock = made_public(solution.lock, solution.stack, settings)
    if old and (old.entry, old.lock.version_of("python")) == (entry, lock.version_of("python")):
        # Another person's mirror may list fewer of a release's files, or less about them.
        known = {package.pin: package for package in old.lock.pip if not package.url}
        lock = replace(lock, pip=tuple(_as_before(new, known.get(new.pin)) for new in lock.pip))
    asked = {*map(name_in, keys_of(solution.spec.packages))}
    return LockedMachine(
        entry=entry,
        inputs=inputs,
        lock=lock,
        recipe=solution.manifest.recipe,
        cuda_source=solution.manifest.cuda_source,
        has_compilers=solution.manifest.has_compilers,
        requested=Extras(
            conda=tuple(package.name for package in lock.conda if name_in(package.key) in asked),
            pip=tuple(
                package.name
                for package in lock.pip
                if name_of(package.name) in asked or (package.url and not package.is_project)
            ),
        ),
        caps=solution.caps,
        lost_pins=tuple(solution.lost_pins),
    )


def _as_before(new: PipPackage, old: PipPackage | None) -> PipPackage:
    if not old or new.url or new.pinned_hashes:
        return new
    return replace(new, hashes=old.hashes, files=old.files, size=old.size)


def _require_no_new_loss(relocked: Relocked, after: TeamLock, named: Collection[str]) -> None:
    """Refuse a requirement that no machine gets, which is a mistake and not an old project's."""

    def lost_everywhere(lock: TeamLock) -> set[tuple[str, str]]:
        root = relocked.team.root
        lost = (
            {
                (relative_to(root, pin.name), relative_to(root, pin.requested))
                for pin in own.lost_pins
            }
            for own in lock.machines.values()
        )
        return set.intersection(*lost)

    before = relocked.before if relocked.before and relocked.before.machines else after
    lost, known = lost_everywhere(after), lost_everywhere(before)
    if new := sorted(text for name, text in lost if name in named or (name, text) not in known):
        causes = (
            f"{finding.message}\n{finding.evidence}".rstrip()
            for finding in relocked.findings
            if any(pin in f"{finding.evidence}{finding.message}" for pin in new)
        )
        raise EnvkitError(
            "\n".join([f"No machine can have {', '.join(new)} with the other packages.", *causes]),
            "Check its name, or loosen the versions. Nothing was changed.",
            "pin-conflict",
        )
