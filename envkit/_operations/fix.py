"""`fix`: carry out a repair, or undo the last one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.findings import Finding
from envkit._base.host import host_platform
from envkit._base.signals import uninterrupted
from envkit._install.access import changing, journals_locked, reading
from envkit._install.guards import require_writable
from envkit._install.journal import Journal
from envkit._install.realize import realize
from envkit._install.recovery import roll_back_unfinished
from envkit._install.registration import follow_move
from envkit._install.undo_record import UndoRecord
from envkit._model.machine import Machine
from envkit._model.packages import Lock
from envkit._model.target import SearchPaths
from envkit._operations.diagnose import doctor
from envkit._operations.fix_plan import FixPlan, plan_repair
from envkit._operations.flow import Checks, Flow
from envkit._operations.verify.remember import remember_failures
from envkit._solve.solver import Solver


@dataclass(frozen=True)
class UndoResult:
    """The repair that an undo took back."""

    record: UndoRecord
    kept: Sequence[Path] = ()  # copies of the files that were edited after the repair


@dataclass(frozen=True, kw_only=True)
class FixResult:
    """A repair, whether it was carried out, and what is wrong with the environment now."""

    plan: FixPlan
    changed: bool
    undo_steps: int  # relocating is one, the packages are another, and so is each rebuild
    findings: list[Finding]


def fix(
    prefix: Path,
    machine: Machine | None,
    search: SearchPaths,
    solver: Solver,
    confirm: Callable[[FixPlan], None] | None,
    *,
    with_compilers: bool = False,
) -> FixResult:
    """Plan a repair, and carry it out unless `confirm` raises. Without one it is a dry run."""
    journal = Journal(prefix)
    if confirm is None and (last := journal.last()) and not last.finished:
        raise EnvkitError(
            f"A repair of {prefix} is under way, or was killed.",
            "`envkit fix` starts it afresh, and `envkit fix --undo` takes it back.",
        )
    with reading(prefix, alone=confirm is not None):
        count = journal.count
        plan = plan_repair(prefix, machine, search, solver, with_compilers=with_compilers)
        changed, failures = False, []
        if confirm and not plan.is_empty:
            confirm(plan)
            _require_repairable(prefix, plan.change.solution.lock.platform)
            with journals_locked(prefix):
                if journal.count != count:  # from a machine that does not see the folder's lock
                    raise EnvkitError(
                        f"Another envkit has just changed {prefix}.", "Run the command again."
                    )
                changed, failures = True, _repair(plan, journal, solver)
        if confirm:
            remember_failures(prefix)
        findings = [*failures, *doctor(prefix, machine, search).findings]
        steps = journal.count - count
    return FixResult(plan=plan, changed=changed, undo_steps=steps, findings=findings)


def _repair(plan: FixPlan, journal: Journal, solver: Solver) -> list[Finding]:
    """Carry out a plan, and return why any extension could not be built again."""
    change = plan.change
    if plan.relocated:  # on its own, since the packages that follow replace some files
        moving = change.step(change.solution, Lock(platform=host_platform()))
        realize(
            replace(moving, files=plan.relocated, keeps_records=False),
            journal,
            solver,
            plan.target.search,
        )
    flow = Flow(change, plan.target, solver, Checks())
    flow.install(journal)
    flow.build((source for source, _ in plan.rebuilds), journal)
    if plan.moved_from and solver.settings.conda.registers_envs:
        follow_move(plan.moved_from, change.prefix)
    return flow.outcome.build_failures


def _require_repairable(prefix: Path, platform: str) -> None:
    require_writable(prefix)
    if platform != host_platform():
        raise UsageError(
            f"An environment for {platform} cannot be repaired from {host_platform()}.",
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
