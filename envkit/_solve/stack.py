"""Solving until the stack accounts for every framework and companion that ends up in the lock."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from envkit._model.catalog import Catalog, bundled_catalog
from envkit._model.solution import Solution
from envkit._model.spec import Choice
from envkit._model.stack import Stack
from envkit._plan.arrivals import arrived_companions, arrived_frameworks, require_one_cuda
from envkit._plan.select import choice_within
from envkit._solve.engines.engine import Unsolvable


@dataclass(frozen=True)
class Wanted:
    """What a stack must hold beside its main framework."""

    frameworks: Sequence[Choice] = ()
    companions: frozenset[str] = frozenset()


def solve_stack(
    catalog: Catalog,
    wanted: Wanted,
    stacks_for: Callable[[Wanted], Iterable[Stack]],
    solve: Callable[[Stack], Solution],
) -> Solution:
    """Solve the best stack that can be solved, and again for whatever its dependencies bring.

    `stacks_for` yields the stacks that hold what is wanted, the best first, or refuses.
    """
    again = functools.partial(solve_stack, catalog, stacks_for=stacks_for, solve=solve)
    considered = {choice.framework.name for choice in wanted.frameworks}
    errors = []
    for stack in stacks_for(wanted):
        try:
            solved = solve(stack)
        except Unsolvable as error:
            errors.append((stack, error))
            cited = cited_frameworks(stack, error)
            if cited and considered.isdisjoint(choice.framework.name for choice in cited):
                return again(replace(wanted, frameworks=[*wanted.frameworks, *cited]))
            if _blames_a_further_framework(stack, error):
                continue
            raise
        arrived = arrived_frameworks(catalog, stack, solved.lock)
        frameworks = [choice for choice in arrived if choice.framework.name not in considered]
        companions = arrived_companions(catalog, stack, solved.lock) - wanted.companions
        if frameworks or companions:
            return again(Wanted([*wanted.frameworks, *frameworks], wanted.companions | companions))
        require_one_cuda(solved.stack, solved.lock)
        return solved
    best, first = errors[0]
    raise Unsolvable(
        first.message,
        "The frameworks must share one CUDA, and no releases that can do so suit these packages. "
        "Loosen or leave out the package that conflicts.\n"
        f"These recipes work together: envkit create {best.name}",
        "cuda-mismatch",
    )


def cited_frameworks(stack: Stack, error: Unsolvable) -> list[Choice]:
    """Return the frameworks outside the stack whose own pins of CUDA collide with the stack's."""
    catalog, cited = bundled_catalog(), {*error.packages}
    if not any(name.startswith("nvidia-") for name in cited):
        return []
    cited -= {release.framework.name for release in stack.releases}
    choices = (
        choice_within(catalog, framework, SpecifierSet(), stack.release.platform)
        for framework in catalog.frameworks.values()
        if framework.pins_its_cuda and framework.name in cited
    )
    return [choice for choice in choices if choice.recipes]


def _blames_a_further_framework(stack: Stack, error: Unsolvable) -> bool:
    """Return whether another release of a further framework might avoid the conflict."""
    frameworks = [release.framework for release in stack.releases[1:]]
    return any(framework.is_named_by(name) for framework in frameworks for name in error.packages)
