"""Choosing the stack of a project, by its files and by what the index adds to them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from textwrap import indent

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.findings import root_cause_first
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Plan
from envkit._model.machine import Machine
from envkit._model.packages import name_of
from envkit._model.platforms import DEFAULT_PLATFORM, has_cuda
from envkit._model.releases import Release
from envkit._model.spec import Spec
from envkit._model.stack import Choice, Stack
from envkit._model.target import Target
from envkit._plan.compilers import NoCompilers, choose_compilers
from envkit._plan.project.extensions import is_known_extension, leave_out_extensions
from envkit._plan.project.review import Review, review
from envkit._plan.project.rewrite import Rewrite
from envkit._plan.repairs import repaired_plan
from envkit._plan.select import can_be_forced, candidate_stacks
from envkit._solve.solver import Solver
from envkit._solve.stack import checked_plan


def decided(spec: Spec, target: Target, solver: Solver, confirm: Callable[[str], bool]) -> Spec:
    """Add what the index tells of an open release, or if `confirm` agrees, the nearest one."""
    catalog, machine = bundled_catalog(), target.machine
    first = review(catalog, spec, machine)
    is_open = first.is_open or any(choice.recipes[1:] for choice in first.choices)
    if first.framework is None or (is_open and not first.obstacles):
        from envkit._solve.project.survey import surveyed  # slow to import

        with solver.settings.cache.in_use():
            spec = surveyed(spec, first, machine.platform, solver)
        first = review(catalog, spec, machine)
    if not spec.history.as_of:
        spec = replace(spec, history=replace(spec.history, written_for=_written_for(spec, target)))
    if not first.nearest or _is_overruled(spec, first):
        return spec
    causes = " ".join(dict.fromkeys(obstacle.message for obstacle in first.obstacles))
    releases = (str(recipe.release) for recipe in (first.nearest, *first.nearest_others))
    if not confirm(f"{causes}\nBuild with {' and '.join(releases)} instead?"):
        return spec
    named = {choice.framework for choice in spec.frameworks}
    moved = (
        Choice((recipe,))
        for recipe in first.nearest_others
        if recipe.release.framework not in named
    )
    spec = replace(spec, frameworks=(*spec.frameworks, *moved))
    if first.stack and first.nearest == first.stack.recipe:
        return spec
    why = "it is the nearest release that works on this machine"
    return replace(spec, recipe=first.nearest.release.recipe, why_recipe=why)


def _written_for(spec: Spec, target: Target) -> Release | None:
    """Return the release that the project would get on a machine that runs them all."""
    alone = Spec(project=spec.project, history=spec.history)
    platform = target.machine.platform
    anywhere = Machine(platform=platform if has_cuda(platform) else DEFAULT_PLATFORM)
    own = review(bundled_catalog(), alone, anywhere, is_trial=True)
    # Where the files leave it open, a recipe on the command line is the best clue.
    is_known = own.framework and not (own.is_open and spec.recipe)
    return own.stack.release if own.stack and is_known else None


def project_stacks(spec: Spec, target: Target) -> Iterator[Stack]:
    """Yield the project's stack, and then those with other releases of further frameworks."""
    result = review(bundled_catalog(), spec, target.machine)
    yield (best := _accepted(spec, result))
    request = replace(best.request, python=spec.stack.python)
    for stack in candidate_stacks(bundled_catalog(), result.choices, best.machine, request):
        if stack.name != best.name and not stack.problems:
            yield stack


def project_plan(
    spec: Spec, target: Target, stack: Stack, python: Version | None
) -> tuple[Review, Plan]:
    """Return the review and the plan for a stack's releases, on one Python."""
    spec = replace(
        spec,
        frameworks=tuple(Choice((recipe,)) for recipe in stack.recipes),
        stack=replace(spec.stack, companions=stack.request.companions),
    )
    result = review(bundled_catalog(), spec, target.machine, python=python, is_complete=True)
    stack = _accepted(spec, result)
    # A package on the command line takes the place of the file's.
    named = {*map(name_of, (*spec.packages.conda, *spec.packages.pip))}
    rewrite = Rewrite([entry for entry in result.entries if entry.key not in named])
    if rewrite.where(is_known_extension):
        try:
            choose_compilers(bundled_catalog(), stack, lambda: toolkits_on_machine(target.search))
        except NoCompilers as error:
            leave_out_extensions(rewrite, stack, error)
    result = replace(
        result,
        requested=[entry for entry in result.requested if entry.key not in named],
        entries=rewrite.entries,
        left_out=[*result.left_out, *rewrite.left_out],
        changes=[*result.changes, *rewrite.findings],
    )
    return result, repaired_plan(checked_plan(stack, spec.packages, spec, target), spec.repairs)


def _accepted(spec: Spec, result: Review) -> Stack:
    """Return a review's stack, or refuse it with the obstacles that it has found."""
    if result.stack and (not result.obstacles or _is_overruled(spec, result)):
        return result.stack
    obstacles = root_cause_first(result.obstacles)
    causes = [f"{found.headline}\n{indent(found.evidence, '  ')}".rstrip() for found in obstacles]
    steps = [*dict.fromkeys(step for found in obstacles for step in found.fix.splitlines())]
    if result.nearest:
        steps.append(
            f"`-y` takes the nearest {'releases' if result.nearest_others else 'release'}."
        )
    if _can_be_forced(result):
        steps.append("`--allow-unsupported` builds it anyway, for the CPU.")
    raise EnvkitError("\n".join(causes), "\n".join(steps), obstacles[0].code)


def _is_overruled(spec: Spec, result: Review) -> bool:
    return spec.allow_unsupported and _can_be_forced(result)


def _can_be_forced(result: Review) -> bool:
    return result.stack is not None and can_be_forced(bundled_catalog(), result.stack)
