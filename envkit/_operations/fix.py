"""`fix`: carry out a repair, or undo the last one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.findings import Finding
from envkit._base.progress import Progress
from envkit._base.signals import uninterrupted
from envkit._diagnose.doctor.checks.extensions import StaleExtension
from envkit._formats.pinned import mend_pinned
from envkit._inspect.environment import InstalledEnvironment
from envkit._install.access import changing, journals_locked, reading
from envkit._install.apply import UndoableChange, apply, roll_back_unfinished
from envkit._install.guards import require_writable
from envkit._install.journal import Journal
from envkit._install.registration import follow_move
from envkit._install.undo_record import PackageChange, UndoRecord
from envkit._model.machine import Machine
from envkit._model.packages import Lock
from envkit._model.platforms import host_platform
from envkit._model.target import SearchPaths
from envkit._operations.diagnose import doctor
from envkit._operations.repair_plan import RepairPlan, plan_repair
from envkit._solve.compilers import with_sdist
from envkit._solve.solver import Solver


@dataclass(frozen=True)
class UndoResult:
    """The repair that an undo took back."""

    record: UndoRecord
    kept: Sequence[Path] = ()  # copies of the files that were edited after the repair


@dataclass(frozen=True, kw_only=True)
class FixResult:
    """A repair, whether it was carried out, and what is wrong with the environment now."""

    plan: RepairPlan
    changed: bool
    undo_steps: int  # relocating is one, the packages are another, and so is each rebuild
    findings: list[Finding]


def fix(
    prefix: Path,
    machine: Machine | None,
    search: SearchPaths,
    solver: Solver,
    progress: Progress,
    confirm: Callable[[RepairPlan], bool] | None,
    *,
    with_compilers: bool = False,
) -> FixResult:
    """Plan a repair, and carry it out if `confirm` agrees. Without `confirm` it is a dry run."""
    journal = Journal(prefix)
    if confirm is None and (last := journal.last()) and not last.finished:
        raise EnvkitError(
            f"A repair of {prefix} is under way, or was killed.",
            "`envkit fix` starts it afresh, and `envkit fix --undo` takes it back.",
        )
    with reading(prefix, alone=confirm is not None):
        count = journal.count
        plan = plan_repair(prefix, machine, search, solver, progress, with_compilers=with_compilers)
        changed = bool(confirm and not plan.is_empty and confirm(plan))
        failures = []
        if changed:
            _require_repairable(plan)
            with journals_locked(prefix):
                if journal.count != count:  # from a machine that does not see the folder's lock
                    raise EnvkitError(
                        f"Another envkit has just changed {prefix}.", "Run the command again."
                    )
                failures = _repair(plan, journal, solver, progress)
        findings = [*failures, *doctor(prefix, machine, search).findings]
        steps = journal.count - count
    return FixResult(plan=plan, changed=changed, undo_steps=steps, findings=findings)


def _repair(
    plan: RepairPlan, journal: Journal, solver: Solver, progress: Progress
) -> list[Finding]:
    """Carry out a plan, and return why any extension could not be built again."""
    prefix = plan.environment.prefix
    mend_pinned(prefix)
    if plan.relocated:  # on its own, since the packages that follow replace some files
        moving = UndoableChange(journal=journal, packages=())
        nothing = Lock(platform=plan.environment.platform)
        apply(prefix, nothing, solver, progress, files=lambda _: plan.relocated, undoable=moving)
    if plan.installs:
        change = UndoableChange(
            journal=journal,
            packages=plan.packages,
            appended=plan.appended,
            displaced=plan.displaced,
        )
        apply(
            prefix,
            plan.lock,
            solver,
            progress,
            files=lambda _: {**plan.files, **plan.records},
            compilers=plan.compilers,
            undoable=change,
        )
    failures = []
    for stale in plan.rebuilds:
        failures += _rebuild(stale, plan.environment, journal, solver, progress)
    if plan.moved_from and solver.settings.conda.registers_envs:
        follow_move(plan.moved_from, prefix)
    return failures


def _rebuild(
    stale: StaleExtension,
    environment: InstalledEnvironment,
    journal: Journal,
    solver: Solver,
    progress: Progress,
) -> list[Finding]:
    """Build an extension again, as a repair of its own. If that fails, return why."""
    # These are slow to import.
    from envkit._install.extensions import install_extension
    from envkit._operations.extensions import failure_findings

    assert stale.source
    assert environment.python
    prefix, version = environment.prefix, str(stale.package.version)
    try:
        with solver.settings.cache.in_use():
            source = with_sdist(stale.source, environment.platform, environment.python, solver)
            if source.editable:  # its files are in the user's folder, where no journal reaches
                install_extension(source, prefix, solver.settings, progress)
                return []
        rebuilt = PackageChange(
            name=source.name, source="pip", before=version, after=version, reason=stale.reason
        )
        change = UndoableChange(journal=journal, packages=[rebuilt])
        lock = Lock(platform=environment.platform, pip=(source,))
        apply(prefix, lock, solver, progress, files=lambda _: {}, undoable=change)
    except EnvkitError as error:
        return failure_findings(stale.source, error, [])
    return []


def _require_repairable(plan: RepairPlan) -> None:
    require_writable(plan.environment.prefix)
    if plan.environment.platform != host_platform():
        raise UsageError(
            f"An environment for {plan.environment.platform} cannot be repaired from "
            f"{host_platform()}.",
            "Run the command on that system.",
        )


def undo(prefix: Path, *, dry_run: bool = False) -> UndoResult | None:
    """Take back the last repair, if there is one. It needs no network."""
    journal = Journal(prefix)
    with changing(prefix, keep_killed_repair=True):
        if (record := journal.last()) is None:
            return None
        journal.require_undoable()
        if dry_run:
            return UndoResult(record)
        require_writable(prefix)
        with uninterrupted():
            kept = journal.reopen()
            roll_back_unfinished(prefix, journal)
    return UndoResult(record, kept)
