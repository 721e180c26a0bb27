"""Locking one spec for several machines, so that they agree and little moves."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._model.package_names import framework_named
from envkit._model.packages import name_in
from envkit._model.preferences import Preferences
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import Stack
from envkit._model.target import SearchPaths, Target
from envkit._model.team import MachineEntry
from envkit._plan.machines import compared_versions, disagreements, python_versions
from envkit._plan.stack import is_from_conda
from envkit._solve.engines.workers import channels_read_once
from envkit._solve.lock import first_stack, lock, within_reach
from envkit._solve.project.stacks import decided
from envkit._solve.solver import Solver


@dataclass(frozen=True, kw_only=True)
class Moves:
    """What a command wants moved, besides all that the spec no longer allows."""

    newest: frozenset[str] = frozenset()
    everything: bool = False  # but for the frameworks and Python
    # An environment that is known to work, and the machine for which it does.
    example: tuple[str, Solution] | None = None

    def __bool__(self) -> bool:
        return bool(self.newest or self.everything or self.example)


@dataclass(frozen=True, kw_only=True)
class MachineLocker:
    """Locks each machine near its own previous solution, and near the other machines'."""

    spec: Spec
    machines: Mapping[str, MachineEntry]
    previous: Mapping[str, Solution]
    moves: Moves
    search: SearchPaths
    solver: Solver

    @channels_read_once()
    def lock(self, names: Collection[str]) -> dict[str, Solution]:
        """Return a new solution for each of these machines."""
        solved: dict[str, Solution] = {}
        specs = self.specs(names)
        for name, spec in specs.items():
            solved[name] = self._lock(name, spec, self.preferences(name, solved), solved)
        # A machine that could not follow the earlier ones may have versions that they can take.
        wanted = {
            package: [*versions.values()][-1]
            for package, versions in disagreements(solved).items()
            if package not in self._old_disagreements and not framework_named(package)
        }
        for name in [*solved][:-1]:
            if lacking := _unmet(wanted, solved[name]):
                solved[name] = self._following(name, specs[name], solved[name], lacking)
                for package in _unmet(wanted, solved[name]):  # they cannot agree either way
                    del wanted[package]
        return solved

    def specs(self, names: Collection[str]) -> dict[str, Spec]:
        """Return each machine's spec, with one release of each framework where they all have it.

        They are in the order in which to solve: a channel has fewer versions than an index.
        """
        specs = {name: self._decided(name) for name in names}
        stacks = self._stacks(specs)
        for _ in names:
            if (lowest := self._with_lowest_releases(specs, stacks)) == specs:
                break
            specs, stacks = lowest, self._stacks(lowest)
        releases = [release for stack in stacks.values() for release in stack.releases]
        if (
            reachable := within_reach(self.spec, releases, self.solver_for(min(names)))
        ) is not self.spec:
            return replace(self, spec=reachable).specs(names)
        order = sorted(
            names,
            key=lambda name: (
                name not in self._known,
                not is_from_conda(stacks[name].releases),
                name,
            ),
        )
        python = _common_python([stacks[name] for name in order])
        return {name: _suggesting(specs[name], python) for name in order}

    def target_of(self, name: str) -> Target:
        return Target(self.machines[name].machine, self.search, "envkit install")

    def solver_for(self, name: str) -> Solver:
        return self.solver.for_system(self.machines[name].glibc)

    def preferences(self, name: str, solved: Mapping[str, Solution]) -> Preferences:
        """Prefer what has just changed on others, then the machine's own, then the others' rest."""
        moves, platform = self.moves, self.machines[name].platform
        old = {} if moves.everything else self.previous
        preferences = Preferences()
        for known in (*reversed([*old.values()]), *filter(None, [old.get(name)])):
            preferences = preferences.with_versions(_versions(known, platform))
        if name in old:
            preferences = preferences.with_builds_of(old[name].lock)
        preferences = preferences.updating(moves.newest)
        recent = [*filter(None, [moves.example]), *solved.items()]
        for other, solution in reversed(recent):
            before = old.get(other) or old.get(name)
            kept = _versions(before, platform) if before else {}
            changed = {
                key: version
                for key, version in _versions(solution, platform).items()
                if (kept.get(key) != version if other in old else key not in kept)
            }
            preferences = preferences.with_versions(changed)
        for solution in (*(solution for _, solution in recent), *old.values()):
            if solution.lock.platform == platform and not moves.newest:
                preferences = preferences.with_builds_of(solution.lock)
        return preferences

    @functools.cached_property
    def _known(self) -> dict[str, Solution]:
        return {**self.previous, **dict(filter(None, [self.moves.example]))}

    @functools.cached_property
    def _old_disagreements(self) -> Collection[str]:
        return (
            () if self.moves.everything else disagreements(self.previous).keys() - self.moves.newest
        )

    def _decided(self, name: str) -> Spec:
        spec, entry, own = self.spec, self.machines[name], self._known.get(name)
        assert spec.project
        model = own or next(iter(self._known.values()), None)
        stack = replace(
            spec.stack, cpu=entry.is_cpu, compilers=spec.stack.compilers and bool(entry.gpu)
        )
        if own and is_from_conda(own.stack.releases) and not self.moves.everything:
            stack = replace(stack, vendor_indexes=False)  # so that it keeps that build
        project = replace(
            spec.project,
            suggested_python=spec.project.suggested_python
            or (model.stack.python if model else None),
            suggested_cuda=own.stack.release.build.cuda if own and own.stack.recipes else None,
        )
        history = replace(spec.history, preferred=self._held_releases(model))
        with self._about(name):
            solver = self.solver_for(name)
            # A system's library may be a package on one platform, and a part of another.
            channels = solver.channels(entry.platform, Version("3.12"))
            repairs = tuple(
                repair
                for repair in spec.repairs
                if repair.source != "conda" or channels.records(repair.requirement)
            )
            spec = replace(spec, stack=stack, project=project, history=history, repairs=repairs)
            return decided(spec, self.target_of(name), solver, lambda question: True)

    def _held_releases(self, solution: Solution | None) -> dict[str, Version]:
        return {
            release.framework.name: release.version
            for release in (solution.stack.releases if solution else ())
            if release.framework.name not in map(framework_named, self.moves.newest)
        }

    def _stacks(self, specs: Mapping[str, Spec]) -> dict[str, Stack]:
        stacks = {}
        for name, spec in specs.items():
            with self._about(name):
                stacks[name] = first_stack(spec, self.target_of(name))
        return stacks

    def _with_lowest_releases(
        self, specs: Mapping[str, Spec], stacks: Mapping[str, Stack]
    ) -> dict[str, Spec]:
        """Prefer the lowest: what holds a machine back is an old driver or a lack of builds."""
        releases = [release for stack in stacks.values() for release in stack.releases]
        releases.sort(key=lambda release: release.version, reverse=True)
        lowest = {release.framework.name: release.version for release in releases}

        def preferring(name: str, spec: Spec) -> Spec:
            chosen = {release.framework.name: release.version for release in stacks[name].releases}
            staying = self._held_releases(self._known.get(name)).items() & chosen.items()
            if chosen.items() - staying <= lowest.items():
                return spec
            return replace(spec, history=replace(spec.history, preferred=lowest | dict(staying)))

        return {name: preferring(name, spec) for name, spec in specs.items()}

    def _lock(
        self, name: str, spec: Spec, preferences: Preferences, solved: Mapping[str, Solution]
    ) -> Solution:
        first, own = next(iter(solved), None), self._known.get(name)
        before = self.previous.get(first or "")
        if first and (not own or (before and before.stack.python != solved[first].stack.python)):
            spec = _suggesting(spec, solved[first].stack.python, overrules=True)
        solver = self.solver_for(name)
        with self._about(name), solver.progress.working(f"Locking {name}"):
            solution = lock(replace(spec, preferences=preferences), self.target_of(name), solver)
            if solution.lock.left_to_pip:
                raise UsageError(
                    f"Only its own pip can choose versions for Python {solution.stack.python}.",
                    "Set a later `python`, or build the project with `envkit create -f`.",
                )
        return solution

    def _following(
        self, name: str, spec: Spec, first: Solution, versions: Mapping[str, str]
    ) -> Solution:
        """Solve a machine again with another's versions, unless that costs it a pin."""
        python = Version(versions.get("python", str(first.stack.python)))
        own = _versions(first, first.lock.platform)
        keys = {name_in(key): key for key in own if name_in(key) != "python"}
        preferences = Preferences(versions=own, builds=first.lock.conda).with_versions(
            {key: versions[package] for package, key in keys.items() if package in versions}
        )
        with contextlib.suppress(EnvkitError):
            again = self._lock(name, _suggesting(spec, python, overrules=True), preferences, {})
            if len(again.lost_pins) <= len(first.lost_pins):
                return again
        return first

    @contextlib.contextmanager
    def _about(self, name: str) -> Iterator[None]:
        try:
            yield
        except EnvkitError as error:
            error.message = f"For the machine {name} ({self.machines[name]}): {error.message}"
            raise


def _unmet(versions: Mapping[str, str], solution: Solution) -> dict[str, str]:
    own = compared_versions(solution)
    return {
        name: version for name, version in versions.items() if own.get(name, version) != version
    }


def _common_python(stacks: list[Stack]) -> Version | None:
    """Return the Python nearest to the first machine's for which every one has its framework."""
    shared = {*stacks[0].pythons}.intersection(*(stack.pythons for stack in stacks))
    earlier = (python for python in shared if python <= stacks[0].python)
    return max(earlier, default=min(shared, default=None))


def _suggesting(spec: Spec, python: Version | None, *, overrules: bool = False) -> Spec:
    assert spec.project
    if spec.project.suggested_python and not overrules:
        return spec
    return replace(spec, project=replace(spec.project, suggested_python=python))


def _versions(solution: Solution, platform: str) -> dict[str, str]:
    """Return the versions to share by their keys. Libraries are shared only within a platform."""
    lock, asked = solution.lock, {*solution.spec.packages.conda}
    libraries = {
        package.key: package.version
        for package in lock.conda
        if not package.is_python_package and (lock.platform == platform or package.name in asked)
    }
    return libraries | python_versions(lock)
