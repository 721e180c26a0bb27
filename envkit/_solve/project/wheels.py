"""Resolving a project's pip half: without compiling old releases, and as of a day."""

import bisect
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timezone

from packaging.version import Version

from envkit._base.versions import with_latest_patch
from envkit._model.dates import DatedFramework
from envkit._model.environment import Plan
from envkit._model.package_names import INSTALLERS
from envkit._model.packages import Extras, PipPackage, name_of
from envkit._model.project import Entry
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, Policy, SetupScriptError
from envkit._solve.project.scratch import ScratchPythons
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver


@dataclass(frozen=True)
class WheelRequest:
    """The pip half of a plan, with the limits that the project and conda put on it."""

    plan: Plan
    constraints: Sequence[str]
    from_conda: frozenset[str]  # these need no wheel
    # These give way to any pin, so the search for the pins that can be kept goes without them.
    recommended: tuple[str, ...] = ()
    dated: tuple[DatedFramework, ...] = ()


@dataclass(frozen=True)
class Resolution:
    """Resolved pip packages, and the policy under which uv gives them."""

    packages: Sequence[PipPackage]
    policy: Policy


class Answers:
    """Asks the solver for pip packages alone, and remembers its answers and its errors."""

    def __init__(self, solver: Solver, base: Request) -> None:
        self._solver, self._base = solver, base
        self.platform, self.hash_pins = base.platform, solver.hash_pins
        self.ask = functools.cache(self._ask)

    def _ask(self, request: Request) -> list[PipPackage] | Unsolvable | SetupScriptError:
        base = self._base
        request = replace(
            request,
            vendor_builds=base.vendor_builds,
            wheel_stack=base.wheel_stack,
            preferences=base.preferences,
        )
        try:
            return [*self._solver.solve(request).pip]
        except (Unsolvable, SetupScriptError) as error:
            return error


class Wheels:
    """Resolves pip packages for one Python. Only `sources` are compiled for want of a wheel."""

    def __init__(
        self, answers: Answers, scratch: ScratchPythons, python: Version, sources: frozenset[str]
    ) -> None:
        self._ask, self._scratch, self._sources = answers.ask, scratch, sources
        self._python = with_latest_patch(python)
        self._blank = Request(platform=answers.platform, python=self._python)
        self._pins = answers.hash_pins.on(answers.platform, python)
        self._interpreter: str | None = None
        self._unbuildable: set[str] = set()  # those of which some release's script has failed
        self.without_wheels: set[str] = set()  # those that were kept from being compiled

    def resolve(self, request: WheelRequest, policy: Policy) -> Resolution:
        """Resolve a request, allowing source distributions unless they are unlikely to build."""
        plan = request.plan
        limits = (*(cap.spec for cap in plan.limits), *request.constraints)
        specs = Specs(
            required=tuple(plan.pip_requirements), optional=request.recommended, constraints=limits
        )
        question = replace(self._blank, pip=specs, excluded=plan.excluded, dated=request.dated)
        while True:
            policy = replace(policy, interpreter=self._interpreter)
            answer = self._ask(replace(question, policy=policy))
            if isinstance(answer, Unsolvable):
                raise answer
            if isinstance(answer, SetupScriptError):
                if self._switch_interpreter():
                    continue
                need_wheels = {name_of(answer.package)} if answer.package else set()
                if need_wheels <= policy.wheels_only | policy.sources_only:
                    raise answer
                self._unbuildable |= need_wheels
            else:
                decided = request.from_conda | policy.sources_only
                sources = [wheel for wheel in answer if wheel.name not in decided]
                if pinned := {wheel.name for wheel in sources if self._is_pinned_as_source(wheel)}:
                    policy = replace(policy, sources_only=policy.sources_only | pinned)
                    continue
                need_wheels = {wheel.name for wheel in sources if self._is_unlikely_to_build(wheel)}
                if not need_wheels:
                    return Resolution(answer, policy)
                self.without_wheels |= need_wheels
            policy = replace(policy, wheels_only=policy.wheels_only | need_wheels)

    def attempt(self, request: WheelRequest, policy: Policy) -> Resolution | None:
        try:
            return self.resolve(request, policy)
        except Unsolvable:
            return None

    def resolve_at_cutoff(self, request: WheelRequest, day: date | None) -> Resolution:
        """Return the resolution on that day."""
        return self.resolve(request, self._policy_on(day, request) if day else Policy())

    def as_of(self, request: WheelRequest, day: date, pins: Sequence[Entry]) -> Resolution:
        """Return the resolution on that day, or on the first later day that has one."""
        present = self.resolve(request, Policy())
        today = datetime.now(timezone.utc).date()
        exact = {(pin.key, pin.version) for pin in pins}
        published = [
            wheel.uploaded
            for wheel in present.packages
            if wheel.uploaded and wheel.version and (wheel.name, Version(wheel.version)) in exact
        ]
        first = max([day, *published])
        if found := self.attempt(request, self._policy_on(first, request)):
            return found

        from_index = [wheel for wheel in present.packages if not wheel.url]
        if not any(wheel.uploaded for wheel in from_index):
            return present
        undated = {wheel.name for wheel in from_index if not self._is_dated(wheel)}

        def on(ordinal: int) -> Resolution | None:
            policy = self._policy_on(date.fromordinal(ordinal), request)
            exempt, wheels = policy.exempt | undated, frozenset(self._unbuildable)
            return self.attempt(request, replace(policy, exempt=exempt, wheels_only=wheels))

        days = range(first.toordinal(), today.toordinal() + 1)
        if undated and (found := on(days.start)):
            return found
        index = bisect.bisect_left(days, True, key=lambda ordinal: on(ordinal) is not None)
        return (on(days[index]) if index < len(days) else None) or present

    def _policy_on(self, day: date, request: WheelRequest) -> Policy:
        """Return the policy for a day. Only what they need follows frameworks that are newer."""
        plan = request.plan
        policy = Policy(exclude_newer=day, exempt=cutoff_exemptions(plan))
        released = max((release.released for release in plan.stack.releases), default=day)
        if released <= day:
            return policy
        policy = replace(policy, later_day=released)
        tied = {pin.name for pin in plan.companions}.intersection(map(name_of, plan.extras.pip))
        stack = replace(plan, extras=Extras(pip=(*plan.recommended, *sorted(tied))))
        # Without its project's limits, this is the same question in every attempt.
        alone = WheelRequest(stack, (), request.from_conda)
        found = self.attempt(alone, replace(policy, exclude_newer=released))
        found = found or self.attempt(alone, Policy())
        needed = (package.name for package in (found.packages if found else ()))
        names = (*needed, *map(name_of, stack.pip_requirements))
        return replace(policy, later=frozenset([*names, *(pin.name for pin in plan.companions)]))

    def has_pinned_files(self, request: WheelRequest) -> bool:
        """Return False if the index lists no file for this Python with a hash that is pinned."""
        if not (self._pins and (resolution := self.attempt(request, Policy()))):
            return True
        covered = ((package, self._pins.covering(package)) for package in resolution.packages)
        return all(
            pins.listed_files(package)
            for package, pins in covered
            if package.files and pins.algorithms == ["sha256"]
        )

    def _is_pinned_as_source(self, package: PipPackage) -> bool:
        """Return whether a package has wheels, and the project pins only its source."""
        pins = self._pins.covering(package)
        return (
            bool(pins) and not package.source_only and pins.listed_files(package) == [package.sdist]
        )

    def _switch_interpreter(self) -> bool:
        if self._interpreter:
            return False
        self._interpreter = self._scratch.interpreter(self._python)
        return self._interpreter is not None

    def _is_unlikely_to_build(self, package: PipPackage) -> bool:
        """Return whether only older Pythons have wheels, a sign of outdated compiled code."""
        minors = range(OLDEST_UV_PYTHON.minor, self._python.minor)
        if not package.source_only or package.build_need:
            return False
        if package.name in self._sources:
            return not self._scratch.can_build(package, self._python)
        pythons = (with_latest_patch(Version(f"3.{minor}")) for minor in reversed(minors))
        wheel = Policy(wheels_only=frozenset([package.name]))
        return any(self._exists(package.requirement, python, wheel) for python in pythons)

    def _is_dated(self, package: PipPackage) -> bool:
        """Return whether the index gives upload times, which a local copy in front of it lacks."""
        any_date = Policy(exclude_newer=date(9000, 1, 1))
        return bool(package.uploaded) or self._exists(package.name, self._python, any_date)

    def _exists(self, requirement: str, python: Version, policy: Policy) -> bool:
        alone = replace(self._blank, python=python, pip=Specs(required=(requirement,)))
        return isinstance(self._ask(replace(alone, policy=replace(policy, no_deps=True))), list)


def cutoff_exemptions(plan: Plan) -> frozenset[str]:
    """Return the packages that envkit chose or has locked, which may be newer than the project."""
    chosen = {pin.name for pin in plan.pip} - {main.build.dist for main in plan.stack.releases[:1]}
    chosen.update(cap.name for cap in plan.caps if "==" in cap.spec)
    return INSTALLERS | chosen | plan.preferences.names
