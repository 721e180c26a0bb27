"""Solving for a change: all that an environment is to hold, as near as can be to what it holds."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.versions import minor_of, parse_version
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Plan
from envkit._model.extensions import extension_data
from envkit._model.machine import Machine
from envkit._model.packages import (
    CONDA_KEY,
    PYTHON,
    Extras,
    Lock,
    Pin,
    PipPackage,
    conda_key,
    conda_spec,
    is_met_by,
    keys_of,
    name_in,
    name_of,
)
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import Stack
from envkit._model.target import Target
from envkit._plan.arguments import companions_among
from envkit._plan.packages import make_plan, solution_of
from envkit._plan.select import candidate_stacks
from envkit._plan.stack import shared_stack
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, Policy, SetupScriptError
from envkit._solve.request import Request, Specs, makers_packages
from envkit._solve.solver import Solver, with_caps_explained
from envkit._solve.stack import checked_plan

_HELD = "it is part of the GPU stack, which `envkit update RECIPE` moves as a whole"
_FIXED_PYTHON = "A virtual environment keeps its Python. Build another with `envkit create`."


@dataclass(frozen=True)
class NearestSolver:
    """Solves an installed environment's spec, keeping each package unless it is in the way."""

    spec: Spec
    previous: Solution
    solver: Solver

    def stacks(self, machine: Machine) -> Iterator[Stack]:
        """Return the installed stack, or if that is to move, those that could take its place."""
        catalog, spec, old = bundled_catalog(), self.spec, self.previous.stack
        if not spec.moves_stack:
            return iter([old])
        request = replace(
            spec.stack,
            preferred_cuda=old.release.build.cuda if old.recipes else None,
            installed_cuda=old.cuda,
            companions=spec.stack.companions | companions_among(catalog, self._extras),
            compilers=self.previous.manifest.has_compilers and not spec.stack.cpu,
        )
        python = request.python or old.python
        same = candidate_stacks(catalog, spec.frameworks, machine, replace(request, python=python))
        try:
            # Python changes only where no release that would do has wheels for it.
            if not (best := next(same)).problems or request.python or request.venv:
                return itertools.chain([best], same)
        except UsageError as error:
            if request.venv:
                raise UsageError(error.message, _FIXED_PYTHON) from error
            if request.python:
                raise
        return candidate_stacks(catalog, spec.frameworks, machine, request)

    def solve(self, stack: Stack, target: Target) -> Solution:
        """Return the whole solution on one of those stacks."""
        spec, previous = self.spec, self.previous
        if stack.python < OLDEST_UV_PYTHON:
            raise EnvkitError(
                f"envkit cannot solve a change for Python {stack.python}, which uv does not know.",
                "Use the environment's own pip, or move to a later Python with "
                "`envkit update --python`.",
            )
        if not spec.moves_stack:
            plan = self._with_companions(self._held_plan())
            return replace(previous, spec=spec, plan=plan, lock=self._lock(plan))
        if spec.stack.venv and minor_of(stack.python) != previous.stack.python:
            raise UsageError(f"This would change Python to {stack.python}.", _FIXED_PYTHON)
        plan = checked_plan(stack, self._extras, spec, target)
        # What a staying framework recommends is kept already, unless the user has removed it.
        arriving = {release.framework for release in stack.releases} - {*previous.graph.frameworks}
        recommended = (name for framework in arriving for name in framework.recommends)
        plan = replace(plan, recommended=tuple(sorted(recommended)))
        return solution_of(spec, plan, self._lock(plan))

    @cached_property
    def _extras(self) -> Extras:
        """The packages to ask for beside the stack: the user's, and those that are to stay."""
        spec = self.spec
        specs = {key: key.removeprefix(CONDA_KEY) for key in sorted(spec.kept)}
        for key, text in keys_of(spec.packages).items():
            if "@" not in text or key in spec.unlocked:  # or else the copy that is there will do
                specs[key] = text
        extras = Extras.of(specs)
        return (
            replace(extras, pip=tuple(map(_for_any_cuda, extras.pip)))
            if spec.moves_stack
            else extras
        )

    def _held_plan(self) -> Plan:
        """Return the plan that asks for the stack exactly as it is installed."""
        plan, held = self.previous.plan, self.previous.graph.stack_keys
        lock = self.previous.lock.only(held)
        conda = [
            Pin(f"python {plan.stack.python}.*", "")
            if package.key == PYTHON
            else Pin(package.pin, _HELD)
            for package in lock.conda
        ]
        pip = [Pin(package.pin, _HELD) for package in lock.pip]
        return replace(
            plan,
            conda=tuple(conda),
            pip=tuple(pip),
            caps=(*(cap for cap in self._standing(plan.caps) if cap.name not in held), *pip),
            extras=self._extras,
            cutoff=None if self.spec.newest else self.spec.history.as_of,
        )

    def _with_companions(self, plan: Plan) -> Plan:
        """Add the limits on the stack's companions, and whatever the further ones need."""
        request = replace(plan.stack.request, vendor_indexes=True)
        machine = Machine(platform=self.previous.lock.platform)
        asked = replace(request, companions=self.spec.stack.companions)
        try:
            stack = shared_stack(bundled_catalog(), plan.stack.recipes, machine, asked)
        except UsageError:  # the data would not build the stack as it is
            return plan
        if not (stack and stack.recipes):
            return plan
        for problem in stack.problems:
            if problem.code == "companion-mismatch":
                raise EnvkitError(problem.headline, problem.fix or "Leave it out.", problem.code)
        fresh = make_plan(stack, plan.extras)
        bare = make_plan(replace(stack, request=request), Extras())
        installed = {*map(name_in, self.previous.graph.needs)}

        def more(pins: Sequence[Pin], without: Sequence[Pin]) -> Iterator[Pin]:
            return (pin for pin in pins if pin not in without and pin.name not in installed)

        return replace(
            plan,
            conda=(*plan.conda, *more(fresh.conda, bare.conda)),
            pip=(*plan.pip, *more(fresh.pip, bare.pip)),
            companions=self._standing(fresh.companions),
            extras=fresh.extras,
            excluded=(*plan.excluded, *fresh.excluded),
        )

    def _standing(self, caps: Iterable[Pin]) -> tuple[Pin, ...]:
        """Return the caps, less any that the user has already overruled."""
        return tuple(cap for cap in caps if not self._is_overruled(cap.spec))

    def _is_overruled(self, requirement: str) -> bool:
        found = self._distributions.get(name_of(requirement))
        return bool(found and not is_met_by(requirement, found.version))

    @cached_property
    def _distributions(self) -> dict[str, PipPackage]:
        return self.previous.distributions

    def _lock(self, plan: Plan) -> Lock:
        request, graph = self._request(plan), self.previous.graph
        try:
            lock = self._newest_of_named(request) or self._solve(request)
        except Unsolvable as error:
            held = (pin for pin in plan.conda if pin.reason == _HELD and pin.spec in error.message)
            advice = "Check their names, or loosen the versions that you asked for."
            if error.lacks_wheel_for_python and not self.spec.stack.venv:
                advice = (
                    "Ask for other versions, or first move to a Python that they have wheels for, "
                    "with `envkit update --python X.Y`."
                )
            cited = replace(plan, caps=(*plan.caps, *held))
            raise with_caps_explained(Unsolvable(error.message, advice), cited) from error
        # conda's own distributions were offered to uv too, and are no packages of pip's.
        keys = lock.by_key.keys()
        offered = {
            package.name
            for package in lock.pip
            if package is graph.from_conda.get(package.name) and graph.owners[package.name] in keys
        }
        staying = self._unreadable & {*self.spec.kept, *graph.closure(keys)}
        return lock.only(keys - offered).updated_by(self.previous.lock.only(staying))

    def _solve(self, request: Request) -> Lock:
        """A maker's index is read only if one of its packages has to come from there."""
        theirs = {*makers_packages(request.vendor_builds)}
        if theirs and request.has_vendor_builds:
            with contextlib.suppress(Unsolvable):
                lock = self.solver.solve(replace(request, vendor_builds=()))
                if theirs.isdisjoint(wheel.name for wheel in lock.without(self.previous.lock).pip):
                    return lock
        return self.solver.solve(request)

    def _newest_of_named(self, request: Request) -> Lock | None:
        """Take the newest of the installed packages that the spec moves, and let the others follow.

        Left to itself, uv would go back through their releases to keep the others as they are.
        """
        overruled = {name_of(spec) for spec in self.spec.packages.pip if self._is_overruled(spec)}
        named = self.spec.newest | overruled
        specs = [spec for spec in request.pip.required if name_of(spec) in named]
        specs += [key for key in named - {*map(name_of, specs)} if name_in(key) == key]
        if not specs or self.spec.moves_stack or not request.installed:
            return None
        limits = [*request.pip.constraints, *filter(_is_range, request.pip.required)]
        held = [wheel for wheel in request.installed.pip if wheel.pin in request.pip.constraints]
        alone = replace(
            request,
            conda=Specs(),
            pip=Specs(required=specs, constraints=limits),
            installed=Lock(platform=request.platform, pip=tuple(held)),
            from_conda=(),
            policy=Policy(),
        )
        # An update must not take the others back, but a new limit may.
        floors = [
            f"{package.name}>={version.public}"
            for package in request.installed.pip
            if (version := parse_version(package.version)) and not overruled
        ]
        with contextlib.suppress(Unsolvable, SetupScriptError):
            newest = self._solve(alone).pip
            pins = [wheel.pin for wheel in newest if wheel.name in named and not wheel.url]
            constraints = [*request.pip.constraints, *floors, *pins]
            return self._solve(replace(request, pip=replace(request.pip, constraints=constraints)))
        return None

    def _request(self, plan: Plan) -> Request:
        spec, graph, request = self.spec, self.previous.graph, Request.of(plan)
        conda = tuple(
            package for package in self.previous.lock.conda if package.key not in spec.unlocked
        )
        pip = [*self._reusable(plan)]
        # A name that is excluded only because conda provides it must be seen by what needs it.
        excluded = [
            name for name in request.excluded if spec.moves_stack or name not in graph.owners
        ]
        excluded += sorted(self._unreadable)
        planned = {conda_key(pin.spec) for pin in plan.conda}
        own = spec.limits if spec.moves_stack else Extras()  # or else the plan has them
        conda_limits = (*request.conda.constraints, *own.conda)
        preferred = [] if spec.moves_stack else [package.pin for package in conda]
        # A further conda package may bring wheels' twins.
        if {*spec.packages.conda} - {*self.previous.spec.packages.conda}:
            preferred += [
                conda_spec(wheel.pin) for wheel in pip if wheel.name not in graph.from_conda
            ]
        held = [
            package.pin
            for package in pip
            if package.url
            or (graph.owners[package.name] in graph.stack_keys and not spec.moves_stack)
        ]
        return replace(
            request,
            conda=Specs(
                required=request.conda.required,
                constraints=[limit for limit in conda_limits if conda_key(limit) not in planned],
                preferred=preferred,
            ),
            pip=Specs(
                required=[
                    _in_place(text) if name_of(text) in spec.editable else text
                    for text in request.pip.required
                    if name_of(text) not in excluded
                ],
                optional=request.pip.optional,
                constraints=[*request.pip.constraints, *filter(_is_range, own.pip), *held],
            ),
            excluded=excluded,
            has_vendor_builds=not spec.moves_stack,
            exclude_newer=plan.cutoff,
            upgraded=frozenset(map(name_in, spec.unlocked)),
            installed=Lock(platform=request.platform, conda=conda, pip=tuple(pip)),
        )

    @property
    def _unreadable(self) -> set[str]:
        """The packages with no metadata to solve with, as after `setup.py develop`."""
        return {package.name for package in self.previous.lock.pip if package.requires is None}

    def _reusable(self, plan: Plan) -> Iterator[PipPackage]:
        """Yield the installed distributions to prefer. Those with `requires` need no index."""
        previous, graph = self.previous, self.previous.graph
        is_new_python = minor_of(plan.stack.python) != previous.stack.python
        makers = makers_packages(graph.frameworks)
        asked = keys_of(self.spec.packages)
        for package in (*previous.lock.pip, *graph.from_conda.values()):
            owner = graph.owners[package.name]
            if package.requires is None or self.spec.unlocked & {owner, package.name}:
                continue
            text = asked.get(owner, owner)
            if package.url and "@" not in text and extension_data().is_prebuilt(package):
                # Another stack, or another limit, needs another of its makers' wheels.
                if not (self.spec.moves_stack or self._is_overruled(text)):
                    yield package
            elif not self.spec.moves_stack:
                yield package
            elif owner in graph.stack_keys or package.name in makers:
                continue  # the new stack chooses these afresh
            elif owner != package.name:
                if not is_new_python:
                    yield package
            elif (marked := graph.compiled.get(package.name, package)).url:
                yield replace(marked, requires=package.requires)
            else:
                is_stale = is_new_python or marked.build_need
                yield replace(marked, requires=None, build_need=None) if is_stale else package


def _for_any_cuda(spec: str) -> str:
    """Turn a build for one CUDA, such as cupy-cuda11x, into the name that suits any."""
    companion = bundled_catalog().companion_named(spec)
    return companion.name if companion and spec in companion.distributions.values() else spec


def _in_place(spec: str) -> str:
    """Turn the requirement for a folder into that for its editable installation."""
    wanted = Requirement(spec)
    return f"-e {wanted.url}[{','.join(sorted(wanted.extras))}]".removesuffix("[]")


def _is_range(spec: str) -> bool:
    """Return whether a requirement can serve as a constraint, which has no extras or address."""
    return not {"[", "@"}.intersection(spec) and not spec.startswith("-")
