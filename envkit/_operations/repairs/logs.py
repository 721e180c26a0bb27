"""`fix --log` and `run --fix`: repairing an installed environment from a failure's own output."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.findings import Finding, remedies_in
from envkit._base.remedies import Remedy
from envkit._diagnose.explain.tracebacks import last_failure, remedy_for
from envkit._install.access import changing, reading
from envkit._install.change import Change
from envkit._install.current import Current, read_current
from envkit._install.guards import require_writable
from envkit._install.journal import Journal
from envkit._install.launch import run_watched
from envkit._model.target import Target
from envkit._operations.change import make_change, plan_change, require_changeable
from envkit._operations.fix import fix, undo
from envkit._operations.flow import Checks, Flow, Outcome
from envkit._operations.repairs.loop import MAX_ROUNDS
from envkit._operations.repairs.options import Options
from envkit._operations.repairs.releases import Option, Releases, described
from envkit._operations.verify.imports import causes_in
from envkit._operations.verify.remember import remember_failures
from envkit._plan.edit import repairing
from envkit._solve.index.pages import open_index
from envkit._solve.solver import Solver

NO_FAULT = "envkit finds no fault of the environment in this failure"
_STOPPED = 128  # an exit status above this is a signal's


@dataclass(frozen=True)
class Cure:
    """What a log shows to be wrong, and the change that was made for it, if any."""

    causes: list[Finding]
    remedy: Remedy | None
    repairs: Option = ()
    change: Change | None = None


@dataclass
class Mender:
    """Repairs one environment from logs, and never tries the same repair twice."""

    prefix: Path
    target: Target
    solver: Solver
    tried: list[Option] = field(default_factory=list)

    def cure(self, log: str, confirm: Callable[[Cure], None] | None) -> Cure:
        """Make the first repair that works. Without `confirm`, only plan it."""
        failure = last_failure(log)
        causes = causes_in(failure, ())
        if not (remedy := remedy_for(failure, causes)):
            return Cure(causes, None)
        with (
            changing(self.prefix) if confirm else reading(self.prefix),
            open_index(self.solver.settings) as index,
        ):
            current = read_current(self.prefix, self.target.machine)
            require_changeable(current.environment)
            releases = Releases(current, index, self.solver)
            options = Options(releases, current.solution.spec, Path.cwd())
            waiting = options.for_remedy(remedy)
            while option := next(waiting, None):
                if option in self.tried or not (planned := self._planned(option, current)):
                    continue
                cure = Cure(causes, remedy, option, planned)
                outcome = self._make(cure, planned, confirm) if confirm else None
                if not (outcome and outcome.was_taken_back):
                    return cure
                # An old release often needs an old neighbour too, which only its import shows.
                follow_ups = remedies_in(outcome.imports.findings)[:1] if len(option) < 3 else []
                further = (next(options.for_remedy(need), None) for need in follow_ups)
                longer = [(*option, *more) for more in further if more and more[0] not in option]
                waiting = itertools.chain(longer, waiting)
        return Cure(causes, remedy)

    def _planned(self, option: Option, current: Current) -> Change | None:
        self.tried.append(option)
        previous = current.solution
        try:
            spec = repairing(previous, option)
            planned = plan_change(spec, previous, current, self.target, "fix", self.solver)
        except EnvkitError as error:
            self.solver.progress.say(f"{option[-1].message} That cannot be done: {error}")
            return None
        return planned if planned.packages else None

    def _make(self, cure: Cure, planned: Change, confirm: Callable[[Cure], None]) -> Outcome:
        require_writable(self.prefix)
        confirm(cure)
        flow = Flow(planned, self.target, self.solver, Checks())
        outcome = make_change(flow, kept_in=Journal(self.prefix))
        for finding in outcome.findings if outcome.was_taken_back else ():
            if finding.severity == "error":
                self.solver.progress.say(f"That was taken back: {finding.message}")
        remember_failures(self.prefix)
        return outcome


def run_and_fix(mender: Mender, command: Sequence[str]) -> int:
    """Run a command, and while it fails for a cause in the environment, repair and run it again.

    If the environment is still at fault in the end, every repair is taken back.
    """
    prefix, solver, say = mender.prefix, mender.solver, mender.solver.progress.say
    journal, cured = Journal(prefix), list[Remedy | None]()
    steps, has_tried_doctor = journal.count, False

    def announce(cure: Cure) -> None:
        say(f"Repair: {described(cure.repairs)}")

    for rounds_left in range(MAX_ROUNDS, -1, -1):
        status, log = run_watched(prefix, command)
        if not status or (status > _STOPPED and not causes_in(last_failure(log), ())):
            return status
        cure = mender.cure(log, announce if rounds_left else None)
        if cure.change and rounds_left:
            cured.append(cure.remedy)
        elif cure.causes and rounds_left and not has_tried_doctor:
            has_tried_doctor = True
            if not fix(prefix, None, mender.target.search, solver, lambda plan: None).changed:
                break
        else:
            break
        say("Running the command again...")
    if not (cure.causes or cure.change or cure.remedy in cured):
        say(f"{NO_FAULT}{'' if journal.count > steps else ', so nothing was changed'}.")
        return status
    for cause in cure.causes:
        say(f"{cause.headline}\n{cause.fix}")
    while journal.count > steps:
        undo(prefix)
    say("No repair made the command pass, so the environment is as it was.")
    for option in mender.tried:
        say(f"Tried: {described(option)}")
    return status
