"""Solving a project's stack on the Python that keeps the most of the project."""

import functools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Plan
from envkit._model.hashes import HashMismatch
from envkit._model.project import Project
from envkit._model.solution import Solution
from envkit._model.spec import Cutoff, Spec
from envkit._model.stack import Stack
from envkit._model.target import Target
from envkit._plan.project import code
from envkit._plan.project.cutoff import project_cutoff
from envkit._plan.project.review import Review
from envkit._plan.stack import other_pythons
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, SetupScriptError
from envkit._solve.project.attempt import Attempt, NoBetter
from envkit._solve.project.changes import project_solution
from envkit._solve.project.scratch import ScratchPythons
from envkit._solve.project.stacks import project_plan
from envkit._solve.project.wheels import Answers, Wheels
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver

# Returns the review and the plan for one Python. None means the default one.
Planner = Callable[[Version | None], tuple[Review, Plan]]


def solve_project(spec: Spec, target: Target, stack: Stack, solver: Solver) -> Solution:
    """Solve a project. Before a pin is moved, try every Python, and then a build from source."""
    project, planner = spec.project, functools.partial(project_plan, spec, target, stack)
    assert project
    cutoff = project_cutoff(bundled_catalog(), next(iter(stack.releases), None), spec.history)
    default = planner(None)
    stack, request = default[1].stack, Request.of(default[1])
    solver.anticipate(request)
    frameworks = [release.framework.name for release in stack.releases]
    additions = code.additions(project.code, frameworks) if project.is_to_run else []
    plans: Iterable[tuple[Review, Plan]] = _plans(default, planner, default[0].other_pythons)
    wanted = {
        entry.key for entry in (*default[0].entries, *(addition.entry for addition in additions))
    }
    if from_conda := wanted.intersection(request.from_conda):
        plans = _plans_with_most_of(from_conda, default, planner, solver)
    with tempfile.TemporaryDirectory() as folder:
        scratch = ScratchPythons(solver, stack, Path(folder))
        search = _Search(project, cutoff, solver, Answers(solver, request), scratch)
        search.try_each(plans)
        review, attempt = search.best()
        if buildable := attempt.sources_to_try():
            search.consider(review, attempt.plan, buildable)
            review, attempt = search.best()
        return project_solution(spec, review, attempt.run(additions), cutoff)


@dataclass
class _Search:
    """The attempts at a project so far, and the one that loses the fewest pins."""

    project: Project
    cutoff: Cutoff | None
    solver: Solver
    answers: Answers
    scratch: ScratchPythons
    _best: tuple[Review, Attempt] | None = None
    _error: EnvkitError | None = None

    def try_each(self, plans: Iterable[tuple[Review, Plan]]) -> None:
        """Stop at the first that keeps every pin. Those that lack a wheel wait until last."""
        postponed = []
        for review, plan in plans:
            releases = " and ".join(map(str, plan.stack.releases)) or "the packages"
            self.solver.progress.say(f"Trying {releases} on Python {plan.stack.python}...")
            if self._attempt(review, plan).suits_its_python():
                self.consider(review, plan)
            else:
                postponed.append((review, plan))
            if self._keeps_every_pin:
                return
        for review, plan in postponed:
            self.solver.progress.say(
                f"Finding the pins that Python {plan.stack.python} can keep..."
            )
            self.consider(review, plan)
            if self._keeps_every_pin:
                return

    @property
    def _keeps_every_pin(self) -> bool:
        return bool(self._best and not self._best[1].lost)

    def _attempt(
        self, review: Review, plan: Plan, sources: frozenset[str] = frozenset()
    ) -> Attempt:
        wheels = Wheels(self.answers, self.scratch, plan.stack.python, sources)
        return Attempt(plan, self.project, review.entries, self.cutoff, self.solver, wheels)

    def consider(self, review: Review, plan: Plan, sources: frozenset[str] = frozenset()) -> None:
        """Try a plan, in which these packages may be built from source."""
        attempt = self._attempt(review, plan, sources)
        try:
            attempt.keep_pins(to_beat=self._best[1].lost if self._best else None)
        except (Unsolvable, SetupScriptError) as error:
            self._error = self._error or error
        except HashMismatch as mismatch:  # of a source, for which another Python may have a wheel
            self._error = mismatch
        except NoBetter:
            pass
        else:
            self._best = review, attempt

    def best(self) -> tuple[Review, Attempt]:
        # A pin is never given up to get round a file that is not the pinned one.
        if not self._best or (self._best[1].lost and isinstance(self._error, HashMismatch)):
            raise self._error or AssertionError
        return self._best


def _plans_with_most_of(
    names: set[str], default: tuple[Review, Plan], planner: Planner, solver: Solver
) -> Iterable[tuple[Review, Plan]]:
    """Return the plans in which conda can give the most of these packages of a framework's maker.

    No other source suits conda's build of the framework, so they outrank the project's Python.
    """

    def can_have(plan: Plan, name: str) -> bool:
        try:
            solver.solve(replace(Request.of(plan).taking_from_conda([name]), pip=Specs()))
        except Unsolvable:
            return False
        return True

    def count(plan: Plan) -> int:
        if (python := plan.stack.python) not in known:
            known[python] = sum(can_have(plan, name) for name in names)
        return known[python]

    known: dict[Version, int] = {}
    solver.progress.say(f"Finding the Pythons for which conda has {', '.join(sorted(names))}...")
    if count(default[1]) == len(names):  # so the others are asked about only if it fails
        allowed_plans = _plans(default, planner, default[0].other_pythons)
        return (planned for planned in allowed_plans if count(planned[1]) == len(names))
    plans = [*_plans(default, planner, default[1].stack.pythons)]
    most = max((count(plan) for _, plan in plans), default=0)
    best = [planned for planned in plans if count(planned[1]) == most]
    allowed = (default[1].stack.python, *default[0].other_pythons)
    return [(review, plan) for review, plan in best if plan.stack.python in allowed] or best


def _plans(
    default: tuple[Review, Plan], planner: Planner, pythons: Iterable[Version]
) -> Iterator[tuple[Review, Plan]]:
    """Yield the default review and plan, and then those for each Python with the same releases."""
    yield default
    stack = default[1].stack
    if stack.python.major == 2:  # whose code would run on no other
        return
    for python in other_pythons(
        stack, (python for python in pythons if python >= OLDEST_UV_PYTHON)
    ):
        try:
            review, plan = planner(python)
        except EnvkitError:
            continue
        if plan.stack.name == stack.name and plan.stack.python != stack.python:
            yield review, plan
