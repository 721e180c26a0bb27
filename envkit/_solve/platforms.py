"""The same environment for another platform, as nearly as that has the same packages."""

import re
from collections.abc import Iterable
from dataclasses import replace

from envkit._base.errors import UsageError
from envkit._model.catalog import Catalog
from envkit._model.package_names import COMPILERS
from envkit._model.packages import Extras, Lock, name_of
from envkit._model.releases import Recipe
from envkit._model.solution import Solution
from envkit._model.spec import Choice
from envkit._model.stack import Stack
from envkit._plan.packages import make_plan, resolved_environment
from envkit._plan.select import candidate_stacks
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver


def stack_for_platform(catalog: Catalog, stack: Stack, platform: str) -> Stack:
    """Return the same releases and Python, or the nearest patch that the platform has."""
    machine = replace(stack.machine, platform=platform, wsl=False)
    if not stack.recipes:
        return replace(stack, machine=machine)
    recipes = [_recipe_for_platform(catalog, recipe, platform) for recipe in stack.recipes]
    is_kept = all(stack.python in recipe.release.build.python for recipe in recipes)
    python = stack.python if is_kept else stack.request.python
    request = replace(stack.request, python=python, preferred_cuda=stack.release.build.cuda)
    return next(
        candidate_stacks(catalog, [Choice((recipe,)) for recipe in recipes], machine, request)
    )


def _recipe_for_platform(catalog: Catalog, recipe: Recipe, platform: str) -> Recipe:
    release = recipe.release
    same_minor = [
        patch.release
        for patch in catalog.patches(platform)
        if (patch.release.framework, patch.release.minor) == (release.framework, release.minor)
    ]
    if not same_minor:
        why = release.framework.without_gpu.get(platform)
        raise UsageError(
            f"{release} has no GPU build for {platform}{f': {why}' if why else ''}.",
            f"Leave out `--platform {platform}`.",
        )
    nearest = min(same_minor, key=lambda patch: abs(patch.version.micro - release.version.micro))
    return Recipe(recipe.name, nearest)


def solve_for_platform(original: Solution, stack: Stack, solver: Solver) -> Solution:
    """Solve the original's packages around another stack, at the same versions if possible."""
    platform, lock, extras = stack.machine.platform, original.lock, original.plan.extras
    plan = make_plan(stack, Extras()) if stack.recipes else None
    own = {name for release in stack.releases for name in release.framework.distributions}
    # A maker's own wheels are for one platform, so they are asked for again by name.
    makers = {
        name
        for release in original.stack.releases
        if release.vendor
        for name in release.vendor.packages
    }
    by_address = [wheel for wheel in lock.pip if wheel.url and wheel.name not in makers]
    again = [wheel.name for wheel in lock.pip if wheel.url and wheel.name in makers]

    def added(specs: Iterable[str]) -> list[str]:
        """Drop the stack's own packages, which a copy's plan lists and the new plan replaces."""
        is_stack = re.compile(
            "|".join(["nvidia-.*", "cuda.*", "cudnn", COMPILERS.pattern, *own])
        ).fullmatch
        return [
            spec for spec in specs if not (plan and original.is_copy and is_stack(name_of(spec)))
        ]

    base = Request.of(plan) if plan else Request(platform=platform, python=stack.python)
    request = replace(
        base,
        conda=Specs(
            required=base.conda.required or ["pip"],
            optional=added(extras.conda),
            preferred=[f"{package.name} =={package.version}" for package in lock.conda],
        ),
        pip=replace(
            base.pip,
            optional=[
                *base.pip.optional,
                *added(spec for spec in (*extras.pip, *again) if "@" not in spec),
            ],
            preferred=[
                f"{wheel.name}=={wheel.version.partition('+')[0]}"
                for wheel in lock.pip
                if wheel.version
            ],
        ),
    )
    solved = solver.solve(request)
    pip = {wheel.name: wheel for wheel in (*solved.pip, *by_address)}
    solved = replace(solved, pip=tuple(wheel for _, wheel in sorted(pip.items())))
    return resolved_environment(plan, solved) if plan else replace(original, lock=solved, caps={})


def differences(first: Lock, second: Lock) -> list[dict[str, str | None]]:
    """Return each package whose version differs, with None where it is absent."""
    ours, theirs = (
        {package.name: package.version for package in lock.conda}
        | {package.name: package.version for package in lock.pip}
        for lock in (first, second)
    )
    return [
        {"name": name, "version": ours.get(name), "there": theirs.get(name)}
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]
