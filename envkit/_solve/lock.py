"""`lock`: from a spec to a solution. Nothing outside this package solves in any other way."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from envkit._base.errors import EnvkitError
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Plan
from envkit._model.packages import Extras, keys_of, name_of
from envkit._model.releases import Release
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import Choice, Stack
from envkit._model.target import Target
from envkit._plan import arrivals
from envkit._plan.packages import solution_of
from envkit._plan.prebuilt import choice_notes, weighed_choices
from envkit._plan.repairs import repaired_plan, requirements_in
from envkit._plan.select import candidate_stacks
from envkit._plan.source_build import make_build_plan
from envkit._plan.stack import is_from_conda, other_pythons
from envkit._solve.additions import with_requirements
from envkit._solve.compilers import ready_to_compile
from envkit._solve.copies import for_another_platform, from_vendor_mirrors, ready_to_export
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.workers import channels_read_once
from envkit._solve.nearest import NearestSolver
from envkit._solve.request import Request
from envkit._solve.solver import Solver, with_caps_explained
from envkit._solve.source_build import nearest_available, source_build_stack
from envkit._solve.stack import checked_plan, cited_frameworks, where_to_get_cuda


@channels_read_once()
def lock(spec: Spec, target: Target, solver: Solver, previous: Solution | None = None) -> Solution:
    """Return the exact packages for a spec on a machine, as near as can be to the previous ones.

    A spec that only adds requirements or compilers to the previous one leaves all else alone.
    """
    solver = solver.with_hash_pins(spec.hash_pins)
    if previous and previous.lock.platform != target.machine.platform:
        return for_another_platform(previous, target, solver)
    if _builds_a_framework(spec):
        stack = nearest_available(bundled_catalog(), first_stack(spec, target), solver)
        return _solve_plan(spec, make_build_plan(stack, spec.packages), solver)
    if previous and _without_additions(spec) == _without_additions(previous.spec):
        solution = _with_additions(previous, spec, target, solver)
    else:
        solution = _StackSearch(spec, target, solver, previous).run()
        if spec.repairs and not previous:  # so that a later change keeps to them
            asked = keys_of(solution.spec.packages) | keys_of(requirements_in(spec.repairs))
            solution = replace(solution, spec=replace(solution.spec, packages=Extras.of(asked)))
        solution = with_requirements(solution, spec.additions, solver, cutoff=solution.plan.cutoff)
        solution = ready_to_compile(solution, target, solver)  # which only a lock can call for
    if not spec.hash_pins:
        return solution
    from envkit._solve.hashes import with_pinned_hashes  # slow to import

    return with_pinned_hashes(solution, solver.settings)


def first_stack(spec: Spec, target: Target) -> Stack:
    """Return the stack that `lock` tries first, or refuse the spec before any download."""
    if spec.project:
        from envkit._solve.project.stacks import project_plan, project_stacks  # slow to import

        return project_plan(spec, target, next(project_stacks(spec, target)), None)[1].stack
    if not _builds_a_framework(spec):
        stacks = candidate_stacks(
            bundled_catalog(), weighed_choices(spec), target.machine, spec.stack
        )
        return checked_plan(next(stacks), spec.packages, spec, target).stack
    stack = source_build_stack(spec, target)
    if stack.problems and not spec.allow_unsupported:
        raise EnvkitError(
            "\n".join(problem.headline for problem in stack.problems),
            "Build another release, or name the GPU to build for with `--gpu`. "
            "`--allow-unsupported` makes the environment anyway.",
            stack.problems[0].code,
        )
    return stack


def within_reach(spec: Spec, releases: Iterable[Release], solver: Solver) -> Spec:
    """Return the spec without the makers' indexes, if one that these builds need cannot be read."""
    for release in releases:
        if release.vendor and spec.stack.vendor_indexes:
            try:
                solver.vendor_links(release)
            except EnvkitError as error:
                solver.progress.say(f"{error.message}\nLooking for another build...")
                return replace(spec, stack=replace(spec.stack, vendor_indexes=False))
    return spec


def _builds_a_framework(spec: Spec) -> bool:
    return bool(spec.recipe and not spec.project)


def _without_additions(spec: Spec) -> Spec:
    return replace(spec, additions=(), stack=replace(spec.stack, compilers=False))


def _with_additions(previous: Solution, spec: Spec, target: Target, solver: Solver) -> Solution:
    needs = [need for need in spec.additions if need not in previous.spec.additions]
    solution = with_requirements(previous, needs, solver, cutoff=previous.plan.cutoff)
    solution = replace(solution, spec=spec)
    if previous.is_copy and previous.is_installed:
        return ready_to_export(solution, solver)
    if previous.is_copy:
        return ready_to_compile(from_vendor_mirrors(solution, solver), target, solver)
    wants_compilers = spec.stack.compilers and not previous.spec.stack.compilers
    return ready_to_compile(solution, target, solver) if wants_compilers else solution


def _solve_plan(spec: Spec, plan: Plan, solver: Solver) -> Solution:
    try:
        return solution_of(spec, plan, solver.solve(Request.of(plan)))
    except Unsolvable as error:
        raise with_caps_explained(error, plan) from error


@dataclass(frozen=True)
class _StackSearch:
    """Solves until the stack accounts for every framework and companion that is in the lock."""

    spec: Spec
    target: Target
    solver: Solver
    previous: Solution | None

    def run(self) -> Solution:
        """Solve the best stack that can be solved, and again for what its dependencies bring."""
        catalog, errors = bundled_catalog(), []
        for stack in self._stacks():
            if self._takes_any_build(stack) and not self._holds_its_stack:
                spec = within_reach(self.spec, stack.releases, self.solver)
                if spec is not self.spec:
                    return replace(self, spec=spec).run()
            try:
                solution = self._solve(stack)
            except Unsolvable as error:
                if cited := self._unconsidered(cited_frameworks(stack, error)):
                    return self._again(cited)
                if self._holds_its_stack or not _blames_a_further_framework(stack, error):
                    raise
                errors.append((stack, error))
                continue
            new = solution.lock
            if self.previous and self._holds_its_stack:
                new = new.excluding(self.previous.graph.owners)
            frameworks = self._unconsidered([*arrivals.arrived_frameworks(catalog, stack, new)])
            companions = arrivals.arrived_companions(catalog, stack, new)
            companions -= self.spec.stack.companions
            if frameworks or companions:
                return self._again(frameworks, companions)
            arrivals.require_one_cuda(solution.stack, new)
            if self.spec.project or self._holds_its_stack:
                return solution
            named = {*map(name_of, self.spec.packages.pip)}
            notes = [] if self.previous else choice_notes(self.spec, stack)
            notes += arrivals.left_on_the_cpu(catalog, stack, new, named)
            return replace(solution, changes=notes)
        best, first = errors[0]
        raise Unsolvable(
            first.message,
            "The frameworks must share one CUDA, and no releases that can do so suit these "
            "packages. Loosen or leave out the package that conflicts.\n"
            f"These recipes work together: envkit create {best.name}",
            "cuda-mismatch",
        )

    def _takes_any_build(self, stack: Stack) -> bool:
        """A build for the CPU is the same from anywhere, and an image's CUDA is only a hint."""
        settings = self.spec.project.settings if self.spec.project else ()
        hinted = {setting.text for setting in settings if setting.kind == "cuda"}
        return stack.request.cpu or (
            str(stack.request.preferred_cuda) in hinted and not stack.request.cuda
        )

    @property
    def _holds_its_stack(self) -> bool:
        return bool(self.previous and not self.spec.moves_stack)

    @functools.cached_property
    def _nearest(self) -> NearestSolver | None:
        return NearestSolver(self.spec, self.previous, self.solver) if self.previous else None

    def _unconsidered(self, choices: Sequence[Choice]) -> list[Choice]:
        """Return the frameworks that the spec lacks. None can join one that the data lacks."""
        if self.previous and self.previous.graph.frameworks and not self.spec.frameworks:
            return []
        considered = {choice.framework for choice in self.spec.frameworks}
        return [choice for choice in choices if choice.framework not in considered]

    def _again(
        self, frameworks: Sequence[Choice], companions: frozenset[str] = frozenset()
    ) -> Solution:
        spec = replace(
            self.spec,
            frameworks=(*self.spec.frameworks, *frameworks),
            stack=replace(self.spec.stack, companions=self.spec.stack.companions | companions),
            moves_stack=self.spec.moves_stack or bool(frameworks),
        )
        return replace(self, spec=spec).run()

    def _stacks(self) -> Iterator[Stack]:
        spec, machine = self.spec, self.target.machine
        if spec.project:
            from envkit._solve.project.stacks import project_stacks  # slow to import

            return project_stacks(spec, self.target)
        if self._nearest:
            return self._nearest.stacks(machine)
        return candidate_stacks(bundled_catalog(), weighed_choices(spec), machine, spec.stack)

    def _solve(self, stack: Stack) -> Solution:
        if self.spec.project:
            from envkit._solve.project.pythons import solve_project  # slow to import

            return solve_project(self.spec, self.target, stack, self.solver)
        try:
            return self._solve_on_its_python(stack)
        except Unsolvable as error:
            if stack.source == "elsewhere" and {"cudatoolkit", "cudnn"} & {*error.packages}:
                raise Unsolvable(error.message, where_to_get_cuda(stack)) from error
            # A framework often has builds for a new Python before the packages around it do.
            may_help = error.lacks_wheel_for_python or is_from_conda(stack.releases)
            if stack.request.python or not may_help:
                raise
            older = (python for python in stack.pythons if python < stack.python)
            for python in other_pythons(stack, older):
                with contextlib.suppress(Unsolvable):
                    return self._solve_on_its_python(replace(stack, python=python))
            raise

    def _solve_on_its_python(self, stack: Stack) -> Solution:
        if self._nearest:
            return self._nearest.solve(stack, self.target)
        plan = checked_plan(stack, self.spec.packages, self.spec, self.target)
        plan = repaired_plan(plan, self.spec.repairs)
        if len(stack.recipes) > 1:  # most fail in uv, which answers far sooner than conda
            wheels_alone = replace(plan, conda=(), extras=Extras(pip=self.spec.packages.pip))
            _solve_plan(self.spec, wheels_alone, self.solver)
        return _solve_plan(self.spec, plan, self.solver)


def _blames_a_further_framework(stack: Stack, error: Unsolvable) -> bool:
    """Return whether another release of a further framework might avoid the conflict."""
    frameworks = [release.framework for release in stack.releases[1:]]
    return any(framework.is_named_by(name) for framework in frameworks for name in error.packages)
