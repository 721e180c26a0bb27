"""From a reviewed project to a lock, on the Python that keeps the most of it."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from packaging.version import Version

from envkit._engines.engine import Unsolvable
from envkit._engines.uv import OLDEST_UV_PYTHON
from envkit._lock.model import Lock
from envkit._plan.packages import Plan
from envkit._plan.stack import Stack
from envkit._project.era import Moment
from envkit._project.model import Project
from envkit._project.review import Review
from envkit._project.solving.account import lost
from envkit._project.solving.attempt import Attempt, Outcome, Tools
from envkit._project.solving.scratch_python import scratch_python
from envkit._versions import late_patch, minor_of, parse_version

# The review and the plan for one Python, or for None, for the default.
Planner = Callable[[Version | None], tuple[Review, Plan]]


@dataclass(frozen=True)
class Revival:
    review: Review
    outcome: Outcome


def revive(project: Project, planner: Planner, moment: Moment | None, tools: Tools) -> Revival:
    def attempt(python: Version | None) -> tuple[Attempt, Revival]:
        review, plan = planner(python)
        day = moment.day if moment else None
        with scratch_python(plan, tools.engine) as own_python:
            solver = Attempt(plan, project, review.entries, day, tools, own_python)
            return solver, Revival(review, solver.run())

    solver, best = attempt(None)
    if python := _better_python(solver, best):
        with contextlib.suppress(Unsolvable):
            best = min(best, attempt(python)[1], key=lambda each: len(lost(each.outcome)))
    outcome = best.outcome
    plan = replace(outcome.plan, stack=_as_locked(outcome.plan.stack, outcome.lock))
    return replace(best, outcome=replace(outcome, plan=plan))


def _better_python(solver: Attempt, revival: Revival) -> Version | None:
    """The one with wheels for the most of the pins that had none."""
    stack = revival.outcome.plan.stack
    tried = (rung for ladder in lost(revival.outcome) for rung in ladder.faults)
    pins = [rung for rung in tried if rung.source == "pip" and rung.specifier]
    if stack.choices.venv:
        return None  # its Python has to be on the machine

    def merit(python: Version) -> tuple[int, bool, Version]:
        wheels = sum(
            solver.wheels.has_wheel(str(pin), pin.name, late_patch(python)) for pin in pins
        )
        return wheels, python == stack.python, python

    pythons = [each for each in revival.review.other_pythons if each >= OLDEST_UV_PYTHON]
    best = max(pythons, key=merit, default=None) if pins else None
    return None if best == stack.python else best


def _as_locked(stack: Stack, lock: Lock) -> Stack:
    """With the project's own CUDA and cuDNN, where those were kept."""
    planned = stack
    toolkit = parse_version(lock.version_of("cudatoolkit"))
    if stack.toolkit and toolkit and stack.source == "conda":
        stack = replace(stack, toolkit=replace(stack.toolkit, version=minor_of(toolkit)))
    if stack.toolkit and stack.cudnn:
        wheel = stack.toolkit.wheel_name("cudnn")
        name = "cudnn" if stack.cudnn.source == "conda" else wheel
        if cudnn := parse_version(lock.version_of(name)):
            stack = replace(stack, cudnn=replace(stack.cudnn, version=cudnn))
    differs = {
        "CUDA": stack.toolkit != planned.toolkit,
        "cuDNN": stack.cudnn_version != planned.cudnn_version,
    }
    return replace(stack, users_own=frozenset(filter(differs.get, differs)))
