"""The Python on which a project is tried first."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.stack import OLDEST_PYTHON, PYTHON_2, Choice, Stack, StackRequest
from envkit._plan.select import candidate_stacks


def first_stack(
    catalog: Catalog,
    choices: Sequence[Choice],
    machine: Machine,
    request: StackRequest,
    allowed: Sequence[Version],
) -> Stack:
    """Return the best stack. It is on Python 2 if the project allows no other, and that works."""
    usual = next(candidate_stacks(catalog, choices, machine, request))
    if [*allowed] == [PYTHON_2] and not request.python:
        with contextlib.suppress(UsageError):  # it has no build for Python 2
            request = replace(request, python=PYTHON_2)
            stack = next(candidate_stacks(catalog, choices, machine, request))
            return stack if usual.problems or not stack.problems else usual
    return usual


def first_python(
    stack: Stack, allowed: Sequence[Version], wishes: Iterable[Version | None], day: date | None
) -> Version:
    """Return the first wish that the project and the stack allow, or else the Python of the day."""
    buildable = stack.pythons
    fitting = [python for python in buildable if python in allowed]
    if not fitting:
        return buildable[0] if max(allowed) < buildable[0] else stack.python
    if stack.request.venv:  # whose Python has to be on the machine
        return stack.python if stack.python in fitting else fitting[-1]
    wished = (python for python in wishes if python and python in fitting)
    usual = [python for python in fitting if OLDEST_PYTHON < python <= stack.python]
    return next(wished, None) or python_of_the_time(usual or fitting, day)


def python_of_the_time(pythons: Sequence[Version], day: date | None) -> Version:
    """Return the newest of these Pythons that most packages had wheels for on that day."""
    # Python 3.N comes out in October of the year 2011 + N, and wheels follow within a year.
    settled = [python for python in pythons if not day or date(2012 + python.minor, 10, 1) <= day]
    return max(settled, default=min(pythons))
