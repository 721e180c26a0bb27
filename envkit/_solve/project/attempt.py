"""Solving a project for one Python, giving up as little of it as the solvers allow."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from envkit._base.findings import Code
from envkit._base.versions import with_latest_patch
from envkit._model import package_names
from envkit._model.environment import Plan
from envkit._model.hashes import HashMismatch
from envkit._model.packages import CondaPackage, Extras, Lock, Pin, PipPackage, name_of, pip_name
from envkit._model.project import Entry, Project
from envkit._model.spec import Cutoff
from envkit._plan.project.code import Addition
from envkit._plan.project.cuda import PINNED_BY_PLAN
from envkit._plan.project.cutoff import installer_limits
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, Policy, SetupScriptError
from envkit._solve.project.candidates import (
    Candidates,
    Rejection,
    conda_candidates,
    conda_forms,
    pip_candidates,
    venv_candidates,
)
from envkit._solve.project.clashes import avoid_clashes, matching_pins
from envkit._solve.project.wheels import Resolution, WheelRequest, Wheels, cutoff_exemptions
from envkit._solve.relax import Choice, Selection, relax
from envkit._solve.request import Request, Specs, makers_packages_from_conda
from envkit._solve.solver import CONDA_BUDGET, PIP_BUDGET, Solver, with_caps_explained
from envkit._solve.stack import cited_frameworks

_PATIENCE_WITH_CONDA = 2  # failed solves


@dataclass(frozen=True, kw_only=True)
class RelaxedProject:
    """A project's lock, with the option that was taken for each requirement."""

    plan: Plan
    lock: Lock
    candidates: Sequence[Candidates]
    day: date | None  # None where the packages are today's
    undated: Sequence[str]  # the packages for which the index gives no upload times


class NoBetter(Exception):
    """An attempt loses as many pins as an earlier one."""


class Attempt:
    """The search for a lock of a project on one Python."""

    def __init__(
        self,
        base: Plan,
        project: Project,
        entries: Sequence[Entry],
        cutoff: Cutoff | None,
        solver: Solver,
        wheels: Wheels,
    ) -> None:
        self.plan, self._solver = base, solver
        self._day = cutoff.day if cutoff else None
        self._later_days = [cutoff.fallback.day] if cutoff and cutoff.fallback else []
        self._tries_conda_alone = not makers_packages_from_conda(base)
        self._conda_failures = 0
        self._matching_pins: set[str] | None = None
        stack = base.stack
        python = with_latest_patch(stack.python)
        self._has_uv = python >= OLDEST_UV_PYTHON
        self._wheels = wheels
        self._channels = solver.channels(stack.machine.platform, python)
        if base.conda:
            conda = [entry for entry in entries if entry.source == "conda"]
            self._channels.look_up(str(form) for entry in conda for form in conda_forms(entry))
        self._candidates = [self._candidates_for(entry, project) for entry in entries]

    @property
    def lost(self) -> set[str]:
        """The packages whose pins are given up so far. A mere suggestion does not count."""
        lost = (choice.entry for choice in self._candidates if choice.is_lost)
        return {
            entry.key
            for entry in lost
            if not entry.is_hint or (entry.is_pinned and not entry.is_constraint)
        }

    def suits_its_python(self) -> bool:
        """Return False if the first obstacle to the pins is one that another Python may lack."""
        try:
            if self._has_uv:
                if not self._wheels.has_pinned_files(self._request()):
                    return False
                self._wheels.resolve_at_cutoff(self._request(), self._day)
        except Unsolvable as error:
            return not error.may_suit_another_python
        except (SetupScriptError, HashMismatch):
            return False
        return True

    def keep_pins(self, to_beat: set[str] | None) -> None:
        """Relax pip's pins until they can be met, or until another attempt is seen to be better."""
        if self._has_uv and not self._resolve_at_cutoff():
            self._relax_pip_pins(to_beat)
        if to_beat is not None and len(self.lost) >= len(to_beat):
            raise NoBetter

    def sources_to_try(self) -> frozenset[str]:
        """Return the packages for whose want of a wheel a pin was lost."""
        lost = (choice for choice in self._candidates if choice.entry.key in self.lost)
        named = {
            name
            for choice in lost
            for rejection in choice.rejections.values()
            for name in rejection.packages
        }
        return frozenset(named & self._wheels.without_wheels)

    def run(self, additions: Sequence[Addition]) -> RelaxedProject:
        """Relax pins until there is a lock, pip's first, since uv answers far sooner than conda."""
        while True:
            resolution = self._resolve_pip()
            if self._match_versions(resolution.packages):
                continue
            request, policy = self._request(), resolution.policy
            is_all_pip = self._has_uv and not request.plan.extras.conda
            if is_all_pip and self._add_missing(additions, resolution.packages):
                continue
            try:
                lock = self._solve(request, resolution)
            except Unsolvable as error:
                self._relax_conda_pins(error, resolution)
                continue
            if not (
                avoid_clashes(self._candidates, self.plan, lock)
                or self._add_missing(additions, (*lock.conda, *lock.pip))
            ):
                return RelaxedProject(
                    plan=_dated(request.plan, policy),
                    lock=lock,
                    candidates=self._candidates,
                    day=policy.exclude_newer,
                    undated=sorted(policy.exempt - cutoff_exemptions(request.plan)),
                )

    def _match_versions(self, packages: Sequence[PipPackage]) -> bool:
        """Try once to give one module's packages one version. Return whether that can be done."""
        if self._matching_pins is None and (pins := matching_pins(self._candidates, packages)):
            self._matching_pins = pins
            if self._resolve_at_cutoff() or self._wheels.attempt(self._request(), Policy()):
                return True
            self._matching_pins = set()
        return False

    def _add_missing(
        self, additions: Sequence[Addition], packages: Iterable[CondaPackage | PipPackage]
    ) -> bool:
        """Add what the code imports and nothing has brought. Return whether there was any."""
        known = {pip_name(package.name) for package in packages}
        known |= {choice.entry.key for choice in self._candidates if not choice.entry.is_constraint}
        missing = [addition.entry for addition in additions if known.isdisjoint(addition.providers)]
        self._candidates += map(pip_candidates, missing)
        return bool(missing)

    def _solve(self, wanted: WheelRequest, resolution: Resolution) -> Lock:
        request = replace(
            Request.of(wanted.plan, wanted.constraints),
            # conda does not tell which of its packages the frameworks need.
            exclude_newer=resolution.policy.frameworks_day or self._day,
            policy=resolution.policy,
        ).with_frameworks_in(resolution.packages)
        lacking = {*wanted.plan.recommended} - {wheel.name for wheel in resolution.packages}
        if self._has_uv and (request.held or lacking):
            wanted = replace(wanted, recommended=wanted.plan.recommended, dated=request.dated)
            resolution = self._wheels.resolve(wanted, resolution.policy)
        if resolution.packages and self._tries_conda_alone:
            try:
                return self._around_wheels(request, wanted, resolution)
            except Unsolvable:
                self._tries_conda_alone = False  # what stops it once is likely to stop it again
        return self._solver.solve(request)

    def _around_wheels(self, request: Request, wanted: WheelRequest, found: Resolution) -> Lock:
        """Solve the conda half to suit the wheels. Only the installers follow conda's versions."""
        wheels = [wheel for wheel in found.packages if wheel.name not in package_names.INSTALLERS]
        cutoff = request.exclude_newer if wanted.plan.extras.conda else None
        conda_alone = replace(request.pinning_conda_to(wheels), pip=Specs(), exclude_newer=cutoff)
        lock = self._solver.solve(conda_alone)
        provided = lock.python_packages
        if twice := [
            wheel.name for wheel in lock.with_wheels(found.packages).pip if wheel.name in provided
        ]:
            pins = [*wanted.constraints, *(f"{name}=={provided[name]}" for name in twice)]
            found = self._wheels.resolve(replace(wanted, constraints=pins), found.policy)
        return lock.with_wheels(found.packages)

    def _candidates_for(self, entry: Entry, project: Project) -> Candidates:
        if entry.source == "pip":
            return pip_candidates(entry)
        if not self.plan.conda:
            return venv_candidates(entry, project)
        python = self.plan.stack.python
        choice = conda_candidates(entry, project, self._channels, python, self._day)
        if entry.key in ("python", *PINNED_BY_PLAN):  # where no pin is left, the plan's own applies
            choice.options = [form for form in choice.options if form is None or form.is_pinned]
        return choice

    def _request(self) -> WheelRequest:
        # Both solvers favour what comes first, and the order of a file's lines must decide nothing.
        chosen = sorted((choice.current for choice in self._candidates if choice.current), key=str)
        narrowest_last = sorted(chosen, key=lambda entry: (entry.is_exact, entry.is_pinned))
        narrowest = {entry.name: entry for entry in narrowest_last if entry.source == "conda"}
        conda = dict(sorted(narrowest.items()))
        pip = [entry for entry in chosen if entry.source == "pip"]
        shared = [
            entry.for_pip()
            for entry in conda.values()
            if self._channels.usable(str(entry))[-1].is_python_package
        ]
        pins = [
            Pin(str(conda.pop(pin.name)), "the project pins it")
            if pin.reason and pin.name in conda
            else pin
            for pin in self.plan.conda
        ]
        extras = Extras(
            conda=(*self.plan.extras.conda, *map(str, conda.values())),
            pip=(*self.plan.extras.pip, *(str(entry) for entry in pip if not entry.is_constraint)),
        )
        limits = [*shared, *(entry for entry in pip if entry.is_constraint)]
        # A pin of the project's own outranks what the data says of that companion.
        own = {entry.key for entry in chosen if entry.is_pinned or entry.url}
        tied = (*self.plan.companions, *installer_limits(self._day))
        companions = tuple(pin for pin in tied if pin.name not in own)
        constraints = [f"{entry.name}{entry.specifier}" for entry in limits if entry.specifier]
        return WheelRequest(
            replace(self.plan, conda=tuple(pins), companions=companions, extras=extras),
            [*constraints, *sorted(self._matching_pins or ())],
            frozenset(entry.name for entry in shared),
        )

    def _resolve_pip(self) -> Resolution:
        if not self._has_uv:
            return Resolution((), Policy())
        if not (found := self._resolve_at_cutoff()):
            self._relax_pip_pins(None)
        if self._day is None:
            return self._wheels.resolve(self._request(), Policy())
        pins = [choice.current for choice in self._candidates if choice.current]
        return found or self._wheels.as_of(self._request(), self._day, pins)

    def _resolve_at_cutoff(self) -> Resolution | None:
        """Most projects can be had just as they were, and today's packages then do not matter."""
        for day in (self._day, *self._later_days):
            try:
                return self._wheels.resolve_at_cutoff(self._request(), day)
            except SetupScriptError:
                break
            except Unsolvable as error:
                if not error.is_too_early:
                    break
        return None

    def _relax_pip_pins(self, to_beat: set[str] | None) -> None:
        """Give up the least with which uv finds a solution."""

        def solve() -> None:
            # A pin or two may yet be restored, but not if the same ones are lost again.
            if to_beat and (self.lost >= to_beat or len(self.lost) > len(to_beat) + 2):
                raise NoBetter
            self._wheels.resolve(self._request(), Policy())

        self._relax(self._candidates, solve, PIP_BUDGET, _pip_rejection)

    def _relax(
        self,
        among: Sequence[Candidates],
        solve: Callable[[], object],
        budget: int,
        rejection: Callable[[Unsolvable], Rejection],
    ) -> None:
        """Move these requirements on to the cheapest options with which `solve` succeeds."""
        movable = {candidates.choice(): candidates for candidates in among}
        starts = {choice: candidates.index for choice, candidates in movable.items()}

        def select(selection: Selection) -> None:
            for choice, steps in selection.items():
                movable[choice].index = starts[choice] + steps

        def attempt(selection: Selection) -> None:
            select(selection)
            solve()

        def suspects(error: Unsolvable) -> list[Choice]:
            named = [] if cited_frameworks(self.plan.stack, error) else self._named_in(error)
            return [choice for choice, candidates in movable.items() if candidates in named]

        try:
            relaxation = relax(movable, attempt, suspects, budget)
        except Unsolvable as error:
            raise with_caps_explained(error, self.plan) from None
        select(dict.fromkeys(movable, 0))
        for choice, errors in relaxation.reasons.items():
            for reason in errors:
                movable[choice].advance(rejection(reason))

    def _relax_conda_pins(self, error: Unsolvable, resolution: Resolution) -> None:
        # Beside conda-forge's build of a framework, its maker's packages are conda's too.
        makers = makers_packages_from_conda(self.plan)
        among = [
            choice
            for choice in self._candidates
            if choice.is_from_conda or choice.entry.key in makers
        ]
        if not (blamed := [choice for choice in self._named_in(error) if choice in among]):
            raise with_caps_explained(error, self.plan)
        self._conda_failures += 1
        if self._conda_failures == _PATIENCE_WITH_CONDA and self._prefer_pypi():
            return
        # Each solve takes seconds, so take together all the steps that lose no version.
        for choice in (harmless := [*filter(_next_keeps_version, blamed)]):
            self._solver.progress.say(f"conda cannot give `{choice.current}`. Trying without it...")
            choice.reject(_conda_rejection(error))
        if not harmless:
            self._solver.progress.say("Finding the pins that conda can keep...")
            self._relax(
                among,
                lambda: self._solve(self._request(), resolution),
                CONDA_BUDGET,
                _conda_rejection,
            )

    def _prefer_pypi(self) -> bool:
        """Take from PyPI every version that it may have. Return whether there was any.

        An old export rarely solves on another channel, and conda names one conflict at a time.
        """
        moved = False
        for choice in (choice for choice in self._candidates if choice.is_from_conda):
            assert choice.current
            if (same := choice.current.for_pip()) in choice.remaining:
                reason = "conda: it could not solve for them together."
                choice.rejections[choice.current] = Rejection("pin-conflict", reason)
                choice.options.remove(same)
                choice.options.insert(choice.index, same)
                moved = True
        if moved:
            self._solver.progress.say("conda cannot solve for these pins. Trying them from PyPI...")
            self._tries_conda_alone = not makers_packages_from_conda(self.plan)
        return moved

    def _named_in(self, error: Unsolvable) -> list[Candidates]:
        named = {*error.packages}
        return [
            choice
            for choice in self._candidates
            if choice.remaining and named & {choice.entry.key, name_of(choice.entry.name)}
        ]


def _dated(plan: Plan, policy: Policy) -> Plan:
    """Return the plan with its cutoff, and with the days that applied to its frameworks."""
    if not (day := policy.frameworks_day):
        return plan
    dated = (replace(framework, day=min(framework.day or day, day)) for framework in plan.dated)
    return replace(plan, dated=tuple(dated), cutoff=policy.exclude_newer)


def _pip_rejection(error: Unsolvable) -> Rejection:
    code: Code = "package-unavailable" if error.is_absence else "pin-conflict"
    return Rejection(code, error.summary, tuple(error.packages))


def _conda_rejection(error: Unsolvable) -> Rejection:
    return Rejection("pin-conflict", f"conda: {error.summary}")


def _next_keeps_version(choice: Candidates) -> bool:
    current, following = choice.current, choice.remaining[0]
    if not (current and following):
        return False
    return (following.specifier, following.is_pinned) == (current.specifier, current.is_pinned)
