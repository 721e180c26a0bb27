"""The same environment for another platform, as nearly as that has the same packages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from envkit._engines.engine import Engine, Unsolvable
from envkit._engines.uv import Uv
from envkit._errors import UsageError
from envkit._lock.conda_syntax import pip_name
from envkit._lock.model import Lock
from envkit._plan.packages import Extras, Plan, make_plan, name_of
from envkit._plan.stack import Stack, choose_stack
from envkit._prefix.blueprint import Blueprint
from envkit._recipes.catalog import Catalog

_T = TypeVar("_T")


def stack_elsewhere(catalog: Catalog, stack: Stack, platform: str) -> Stack:
    """The same release and Python, or the nearest patch that the platform has."""
    release = stack.release
    same_minor = [
        recipe
        for recipe in catalog.patches(platform)
        if (recipe.release.framework, recipe.release.minor) == (release.framework, release.minor)
    ]
    if not same_minor:
        raise UsageError(
            f"{release} has no GPU build for {platform}.", f"Leave out `--platform {platform}`."
        )
    recipe = min(
        same_minor, key=lambda each: abs(each.release.version.micro - release.version.micro)
    )
    python = stack.python if stack.python in recipe.release.python else stack.choices.python
    return choose_stack(
        catalog,
        replace(recipe, name=stack.recipe.name),
        replace(stack.machine, platform=platform, wsl=False),
        replace(stack.choices, python=python),
    )


def solve_elsewhere(
    original: Blueprint, stack: Stack | None, platform: str, engine: Engine, uv: Uv
) -> Blueprint:
    plan = make_plan(stack, Extras()) if stack else None
    conda_needs, pip_needs = (plan.conda_specs, plan.pip_requirements) if plan else (["pip"], [])
    caps = [cap.spec for cap in plan.caps] if plan else []
    conda_wishes, pip_wishes = _wishes(original, plan)

    conda = _as_near_as_can_be(
        lambda wishes, pins: engine.solve([*conda_needs, *wishes], pins, platform),
        conda_wishes,
        [f"{each.name} =={each.version}" for each in original.lock.conda],
    )
    lock = Lock(platform=platform, conda=tuple(sorted(conda, key=lambda each: each.name)))
    from_conda = {(pip_name(each.name), each.version) for each in conda if each.is_python_package}
    versions = dict(from_conda) | {each.name: each.version for each in original.lock.pip}
    wheels = _as_near_as_can_be(
        lambda wishes, pins: uv.resolve(
            [*pip_needs, *wishes],
            constraints=[*caps, *pins],
            excluded=plan.rival_distributions if plan else (),
            python=Version(lock.version_of("python") or "3"),
            platform=platform,
        ),
        pip_wishes,
        [f"{name}=={version}" for name, version in versions.items() if version],
    )
    direct = {each.name: each for each in original.lock.pip if each.url}
    pip = {each.name: each for each in wheels if (each.name, each.version) not in from_conda}
    lock = replace(lock, pip=tuple(package for _, package in sorted((pip | direct).items())))
    return Blueprint.of(plan, lock) if plan else replace(original, lock=lock, caps={})


def _wishes(original: Blueprint, plan: Plan | None) -> tuple[list[str], list[str]]:
    """What the user added, by name. The stack itself comes from the other platform's plan."""
    if original.plan:
        extras = original.plan.extras
        return [*extras.conda], [each for each in extras.pip if "@" not in each]

    def is_stack(name: str) -> bool:
        is_cuda = name.startswith(("nvidia-", "cuda")) or name == "cudnn"
        return bool(plan and (is_cuda or name in plan.stack.release.framework.distributions))

    conda = [name for name in original.specs if not is_stack(name)]
    pip = [each.name for each in original.lock.pip if not (each.url or is_stack(each.name))]
    return conda, pip


def _as_near_as_can_be(
    solve: Callable[[Sequence[str], Sequence[str]], _T], wishes: Sequence[str], pins: Sequence[str]
) -> _T:
    """Give up the pins that the solver complains of, and only then the wishes."""
    while True:
        try:
            return solve(wishes, pins)
        except Unsolvable as error:
            blamed = set(map(name_of, re.findall(r"\w[\w.-]*\w", error.message)))
            fewer_pins = [pin for pin in pins if name_of(pin) not in blamed]
            fewer_wishes = [wish for wish in wishes if name_of(wish) not in blamed]
            if len(fewer_pins) < len(pins):
                pins = fewer_pins
            elif len(fewer_wishes) < len(wishes):
                wishes = fewer_wishes
            else:
                raise


def differences(first: Lock, second: Lock) -> list[dict[str, str | None]]:
    """Each package whose version differs. None means that it is absent."""
    ours, theirs = (
        {each.name: each.version for each in lock.conda}
        | {each.name: each.version for each in lock.pip}
        for lock in (first, second)
    )
    return [
        {"name": name, "version": ours.get(name), "there": theirs.get(name)}
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]
