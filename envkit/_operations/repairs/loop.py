"""Repairing a new environment: check, find the cause, change the spec, lock, realize, and again."""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from envkit._base.errors import EnvkitError
from envkit._base.findings import Finding
from envkit._base.remedies import Remedy
from envkit._install.change import Change
from envkit._install.current import Current, read_current
from envkit._model.packages import Lock, PipPackage
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._operations.change import make_change, plan_change
from envkit._operations.flow import Checks, Flow, Outcome
from envkit._operations.repairs.options import Options
from envkit._operations.repairs.releases import Option, Releases, described
from envkit._plan.repairs import with_repairs
from envkit._solve.index.pages import Index, open_index
from envkit._solve.solver import Solver

MAX_ROUNDS = 10
MAX_SECONDS = 900  # after which no further search begins

_Made = Mapping[Remedy, Option]


def repair_until_whole(
    spec: Spec, first: Outcome, target: Target, solver: Solver, checks: Checks
) -> Outcome:
    """Repair an environment that was just built, and leave it in the best state reached."""
    with open_index(solver.settings) as index, solver.settings.cache.in_use():
        return _Loop(spec, first, target, solver, checks, index).run()


@dataclass
class _Loop:
    spec: Spec
    first: Outcome
    target: Target
    solver: Solver
    checks: Checks
    index: Index | None
    _deadline: float = field(default_factory=lambda: time.monotonic() + MAX_SECONDS)
    _options: dict[Remedy, Iterator[Option]] = field(default_factory=dict)  # those not yet tried
    _seen: list[Lock] = field(default_factory=list)
    _tried: list[str] = field(default_factory=list)

    def run(self) -> Outcome:
        outcome = best = self.first
        made: _Made = {}
        best_made = made
        self._seen.append(self.first.change.solution.lock)
        for _ in range(MAX_ROUNDS):
            faults = _faults(outcome)
            # A repair whose failure is still there has not helped.
            made = {need: option for need, option in made.items() if need not in faults}
            change, made = self._next_change(outcome, faults, made)
            if not change:
                break
            self._seen.append(change.solution.lock)
            if not (later := self._realized(change)):
                continue
            was_whole, outcome = outcome.is_whole, later
            if _faults(outcome).keys().isdisjoint(made) and _errors(outcome) <= _errors(best):
                best, best_made = outcome, made
            elif was_whole:  # a name that may never be reached is not worth a failure
                break
        if outcome is not best:
            self.solver.progress.say("Going back to the packages with which the most worked...")
            best = self._realized(self._planned(best_made)) or outcome
        kept = {repair.message for repair in best.change.solution.spec.repairs}
        return replace(best, tried=[message for message in self._tried if message not in kept])

    def _next_change(
        self, outcome: Outcome, faults: Mapping[Remedy, Finding], made: _Made
    ) -> tuple[Change | None, _Made]:
        """Take for each fault the first untried option that can be locked beside the others."""
        firsts = self._first_options(outcome, faults)
        # Locking a project can take minutes, so the first choices are tried together.
        if len({*firsts.values()}) > 1 and (together := self._accepted(outcome, made, firsts)):
            return together, {**made, **firsts}
        change, taken, refused = None, list[Option](), list[Option]()
        for need, first in firsts.items():
            for option in itertools.chain([first], iter(partial(self._next_option, need), None)):
                if same := _among(taken, option):
                    made = {**made, need: same}
                    break
                if _among(refused, option):
                    continue
                if planned := self._accepted(outcome, made, {need: option}):
                    change, made = planned, {**made, need: option}
                    taken.append(option)
                    break
                refused.append(option)
        return change, made

    def _first_options(self, outcome: Outcome, faults: Mapping[Remedy, Finding]) -> _Made:
        project = self.spec.project
        current = read_current(self.first.change.prefix, self.target.machine)
        self.solver.spare_scripts(_built_from_source(outcome, current))
        options = Options(
            Releases(current, self.index, self.solver),
            self.spec,
            project.root if project else None,
            may_move_framework=bool(project and not (self.spec.recipe or outcome.is_whole)),
        )
        firsts: dict[Remedy, Option] = {}
        for need, finding in faults.items():
            if need not in self._options:
                self.solver.progress.say(f"{finding.message} Looking for a repair...")
                self._options[need] = options.for_remedy(need)
            if option := self._next_option(need):
                firsts[need] = _among(firsts.values(), option) or option
        return firsts

    def _accepted(self, outcome: Outcome, made: _Made, new: _Made) -> Change | None:
        """Return the change for further repairs, if it can be had, is new and is worth its cost."""
        options = [*dict.fromkeys(new.values())]
        messages = [*map(described, options)]
        try:
            planned = self._planned({**made, **new})
        except EnvkitError:
            if len(options) == 1:
                self._tried.append(f"{messages[0]} That cannot be had with the other packages.")
            return None
        costs_too_much = outcome.is_whole and _departs_further(planned, outcome)
        if planned.solution.lock in self._seen or costs_too_much:
            return None
        for message in messages:
            self.solver.progress.say(f"Repair: {message}")
        self._tried += (repair.message for option in options for repair in option)
        return planned

    def _next_option(self, need: Remedy) -> Option | None:
        try:
            return next(self._options[need], None) if time.monotonic() < self._deadline else None
        except EnvkitError as error:
            self._tried.append(f"The index could not be searched. {error.message}")
            return None

    def _planned(self, made: _Made) -> Change:
        repairs = (repair for option in made.values() for repair in option)
        spec = with_repairs(self.spec, dict.fromkeys(repairs))
        current = read_current(self.first.change.prefix, self.target.machine)
        return plan_change(spec, None, current, self.target, "create", self.solver)

    def _realized(self, change: Change) -> Outcome | None:
        """Make a change and run every check again. Return None if it could not be made."""
        first = self.first
        failed = [build for build in first.builds if build.status == "failed"]
        if failed and not change.difference.is_new_python:  # they would only fail again, slowly
            change = change.without({build.package.key for build in failed})
        flow = Flow(change, self.target, self.solver, self.checks)
        try:
            outcome = make_change(flow, checks_imports=False)
        except EnvkitError as error:
            self._tried.append(error.message.partition("\n")[0])
            return None
        if outcome.was_taken_back:
            return None
        flow.check_imports(everything=True)
        flow.check_project()
        builds = {build.package.key: build for build in (*first.builds, *outcome.builds)}
        whole = replace(first.change, solution=outcome.change.solution)
        return replace(
            outcome,
            change=whole,
            builds=[*builds.values()],
            checked=outcome.checked or first.checked,
            kernel=first.kernel,
        )


def _faults(outcome: Outcome) -> dict[Remedy, Finding]:
    """Return the failures by their remedies. A mere warning waits until nothing else fails."""
    failures = (
        finding for finding in outcome.findings if finding.code in ("import-failed", "test-failed")
    )
    return {
        finding.remedy: finding
        for finding in failures
        if finding.remedy and (outcome.is_whole or finding.severity == "error")
    }


def _built_from_source(outcome: Outcome, current: Current) -> Iterator[PipPackage]:
    """Yield the index's sources, with the requirements that their builds have shown."""
    for package in outcome.change.solution.lock.pip:
        found = current.environment.packages.get(package.name)
        if found and package.source_only and not (package.url or package.build_need):
            yield replace(package, requires=tuple(map(str, found.requirements)))


def _among(options: Iterable[Option], wanted: Option) -> Option | None:
    """Return the one that asks for the same, since one repair often cures many failures."""
    asked = [repair.requirement for repair in wanted]
    return next((found for found in options if [part.requirement for part in found] == asked), None)


def _errors(outcome: Outcome) -> int:
    failures = (
        *outcome.project_imports.findings,
        *(outcome.test.findings[:1] if outcome.test else ()),
    )
    return len(outcome.imports.failed) + sum(finding.severity == "error" for finding in failures)


def _departs_further(planned: Change, outcome: Outcome) -> bool:
    """Return whether a change gives up a further pin, or moves Python or a framework."""
    lost = {pin.name for pin in outcome.change.solution.lost_pins}
    loses = any(pin.name not in lost for pin in planned.solution.lost_pins)
    return loses or planned.moves_release or planned.difference.is_new_python
