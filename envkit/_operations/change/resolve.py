"""Resolving an edit into an environment: on the stack that is there, or else on a new one."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.prefix import CONSTRAINTS
from envkit._base.versions import minor_of
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Manifest, Plan
from envkit._model.machine import Machine
from envkit._model.packages import Extras, Lock, Pin, name_of
from envkit._model.releases import Recipe
from envkit._model.solution import Solution
from envkit._model.spec import Choice
from envkit._model.stack import Stack, StackRequest
from envkit._operations.change.caps import standing, stored_caps
from envkit._operations.change.current import PYTHON, Current, name_in
from envkit._operations.change.edit import Edit
from envkit._operations.change.solve import NearestSolver
from envkit._operations.request import EnvironmentRequest, checked_plan
from envkit._plan.arrivals import (
    arrived_companions,
    arrived_frameworks,
    left_on_the_cpu,
    require_one_cuda,
)
from envkit._plan.packages import make_plan, resolved_environment
from envkit._plan.select import candidate_stacks
from envkit._plan.stack import shared_stack
from envkit._solve.compilers import ready_to_compile
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON
from envkit._solve.solver import Solver
from envkit._solve.stack import Wanted, cited_frameworks, solve_stack

_HELD = "it is part of the GPU stack, which `envkit update RECIPE` moves as a whole"


def resolve_edit(
    current: Current, edit: Edit, request: EnvironmentRequest, solver: Solver
) -> Solution:
    """Return the environment that an edit leads to. It has `caps` only if its stack is new."""
    nearest = NearestSolver(current, edit, solver)
    arrivals: Sequence[Choice] = ()
    if not (edit.frameworks or edit.python or edit.removed & current.stack_keys):
        _require_uv(current.stack.python)
        named = _companions_among(edit.packages)
        try:
            resolved = _on_the_same_stack(nearest, named)
        except Unsolvable as error:
            if not (current.stack.recipes and (arrivals := cited_frameworks(current.stack, error))):
                raise
        else:
            added = resolved.lock.without(current.lock)
            if not (arrivals := _arrivals(current, added)):
                require_one_cuda(current.stack, added)
                has_nvcc = resolved.manifest.has_compilers or not current.stack.recipes
                wants_nvcc = added.extensions and not has_nvcc
                return _with_compilers(resolved, request, solver) if wants_nvcc else resolved
    return _with_compilers(_on_a_new_stack(nearest, arrivals, request), request, solver)


def _require_uv(python: Version) -> None:
    if python < OLDEST_UV_PYTHON:
        raise EnvkitError(
            f"envkit cannot solve a change for Python {python}, which uv does not know.",
            "Use the environment's own pip, which keeps to the caps, or `envkit update --python`.",
        )


def _arrivals(current: Current, added: Lock) -> list[Choice]:
    """Return the frameworks that came as dependencies, and that need a share of the GPU."""
    new = replace(
        added, pip=tuple(wheel for wheel in added.pip if wheel.name not in current.graph.owners)
    )
    if not current.stack.recipes:
        return []
    return [*arrived_frameworks(bundled_catalog(), current.stack, new)]


def _companions_among(extras: Extras) -> frozenset[str]:
    names = (name_of(spec) for spec in extras.pip if not Requirement(spec).url)
    return frozenset(filter(bundled_catalog().companion_named, names))


def _with_compilers(resolved: Solution, request: EnvironmentRequest, solver: Solver) -> Solution:
    search = functools.cache(functools.partial(toolkits_on_machine, request.search))
    return ready_to_compile(bundled_catalog(), resolved, search, solver, is_asked=False)


def _on_the_same_stack(nearest: NearestSolver, companions: frozenset[str]) -> Solution:
    current = nearest.current
    plan = _with_companions(_held_plan(current, nearest.extras), companions, current)
    if not nearest.edit.refreshed:
        plan = replace(plan, cutoff=current.requested.cutoff)
    lock = nearest.solve(plan, is_new_stack=False)
    if current.stack.recipes:
        added = lock.without(current.lock)
        if more := arrived_companions(bundled_catalog(), current.stack, added) - companions:
            return _on_the_same_stack(nearest, companions | more)
    source = "conda" if lock.version_of("cudatoolkit") else "wheel"
    manifest = current.environment.manifest or Manifest(cuda_source=source)
    return Solution(plan=plan, lock=lock, manifest=manifest, caps={})


def _held_plan(current: Current, extras: Extras) -> Plan:
    """Return the plan that asks for the stack exactly as it is installed."""
    lock, held = current.lock, current.stack_keys
    conda = [
        Pin(f"python {current.stack.python}.*", "")
        if package.key == PYTHON
        else Pin(f"{package.name} =={package.version} {package.build}", _HELD)
        for package in lock.conda
        if package.key in held
    ]
    pip = [Pin(package.pin, _HELD) for package in lock.pip if package.key in held]
    caps = standing(current, stored_caps(current, CONSTRAINTS))
    frameworks = bundled_catalog().find_frameworks(current.graph.owners)
    return Plan(
        stack=current.stack,
        conda=tuple(conda),
        pip=tuple(pip),
        caps=(*(cap for cap in caps if cap.name not in held), *pip),
        extras=extras,
        # The other builds of a framework would overwrite the files of the one that is there.
        excluded=tuple(name for framework, _ in frameworks for name in framework.distributions),
    )


def _with_companions(plan: Plan, companions: frozenset[str], current: Current) -> Plan:
    """Add the limits on the stack's companions, and whatever these further ones need."""
    catalog, request = bundled_catalog(), replace(current.stack.request, vendor_indexes=True)
    if not plan.stack.recipes:
        return plan
    machine = Machine(platform=current.lock.platform)
    asked = replace(request, companions=companions)
    try:
        stack = shared_stack(catalog, plan.stack.recipes, machine, asked)
    except UsageError:  # the data would not build the stack as it is
        return plan
    if stack is None:
        return plan
    for problem in stack.problems:
        if problem.code == "companion-mismatch":
            raise EnvkitError(problem.headline, problem.fix or "Leave it out.", problem.code)
    fresh = make_plan(stack, plan.extras)
    bare = make_plan(replace(stack, request=request), Extras())
    installed = {*map(name_in, current.graph.needs)}

    def more(pins: Sequence[Pin], without: Sequence[Pin]) -> Iterator[Pin]:
        return (pin for pin in pins if pin not in without and pin.name not in installed)

    return replace(
        plan,
        conda=(*plan.conda, *more(fresh.conda, bare.conda)),
        pip=(*plan.pip, *more(fresh.pip, bare.pip)),
        companions=tuple(standing(current, [*fresh.companions])),
        extras=fresh.extras,
        excluded=(*plan.excluded, *fresh.excluded),
    )


def _on_a_new_stack(
    nearest: NearestSolver, arrivals: Sequence[Choice], request: EnvironmentRequest
) -> Solution:
    current, edit, catalog = nearest.current, nearest.edit, bundled_catalog()
    main, *further = [*_choices(current, edit), *arrivals]
    extras = replace(nearest.extras, pip=tuple(map(_for_any_cuda, nearest.extras.pip)))
    manifest = current.environment.manifest
    base = StackRequest(
        venv=current.stack.request.venv,
        preferred_cuda=current.stack.release.build.cuda if current.stack.recipes else None,
        compilers=bool(manifest and manifest.has_compilers),
    )

    def stacks_for(wanted: Wanted) -> Iterator[Stack]:
        choices, asked = [main, *wanted.frameworks], replace(base, companions=wanted.companions)
        python = edit.python or current.stack.python
        same = candidate_stacks(catalog, choices, request.machine, replace(asked, python=python))
        if edit.python or base.venv:
            return _with_python_explained(same, current)
        # Python changes only where no release that would do has wheels for it.
        with contextlib.suppress(UsageError):
            if not (best := next(same)).problems:
                return (stack for stacks in ([best], same) for stack in stacks)
        return candidate_stacks(catalog, choices, request.machine, asked)

    def solve_one(stack: Stack) -> Solution:
        _require_uv(stack.python)
        if base.venv and minor_of(stack.python) != current.stack.python:
            raise _fixed_python(f"This would change Python to {stack.python}.")
        plan = checked_plan(stack, extras, request, nearest.solver.settings)
        return resolved_environment(plan, nearest.solve(plan, is_new_stack=True))

    solved = solve_stack(catalog, Wanted(further, _companions_among(extras)), stacks_for, solve_one)
    named = {*map(name_of, edit.packages.pip)}
    return replace(solved, changes=left_on_the_cpu(catalog, solved.stack, solved.lock, named))


def _with_python_explained(stacks: Iterator[Stack], current: Current) -> Iterator[Stack]:
    try:
        yield from stacks
    except UsageError as error:
        if current.environment.is_conda:
            raise
        raise _fixed_python(error.message) from error


def _fixed_python(problem: str) -> EnvkitError:
    return UsageError(
        problem, "A virtual environment keeps its Python. Build another with `envkit create`."
    )


def _choices(current: Current, edit: Edit) -> list[Choice]:
    """Return the frameworks of the new stack, in the order of the old one and then of the edit."""
    catalog, named = bundled_catalog(), {choice.framework: choice for choice in edit.frameworks}
    installed = {recipe.release.framework: recipe for recipe in current.stack.recipes}
    is_moving = not named.keys().isdisjoint(current.frameworks)
    choices = []
    for framework in current.frameworks:
        if any(framework.is_named_by(name_in(key)) for key in edit.removed):
            continue
        if framework in named:
            choices.append(named.pop(framework))
        elif recipe := installed.get(framework):
            # Beside a framework that moves, another may have to move too.
            others = catalog.candidates(f"{framework.recipe}-gpu", current.lock.platform)
            kept = Recipe(recipe.release.recipe, recipe.release)
            choices.append(Choice((kept, *(others if is_moving else ()))))
        else:
            raise EnvkitError(
                f"envkit's data does not describe the {framework.title} that is installed, so it "
                "cannot choose a stack around it.",
                f"Name a recipe for it too, such as {framework.recipe}-gpu.",
            )
    if not (choices or named):
        raise UsageError("This environment has no framework.", "Name a recipe too.")
    return [*choices, *named.values()]


def _for_any_cuda(spec: str) -> str:
    """Turn a build for one CUDA, such as cupy-cuda11x, into the name that suits any."""
    companion = bundled_catalog().companion_named(spec)
    return companion.name if companion and spec in companion.distributions.values() else spec
