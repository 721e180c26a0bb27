"""Selecting stacks by recipes' names or by filters, and refusing those that cannot run."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.settings.vendor import SWITCH
from envkit._base.versions import agree, minor_of
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.releases import Framework, Recipe, Release
from envkit._model.stack import PYTHON_2, Choice, Stack, StackRequest
from envkit._plan.fit import toolkit_warnings
from envkit._plan.sharing import accepts_cudnn, conflict, same_library_names
from envkit._plan.stack import choose_stack, shared_stack

_CREATE = "envkit create"


def choice_within(
    catalog: Catalog, framework: Framework, specifier: SpecifierSet, platform: str
) -> Choice:
    """Return the releases within a range, newest first, less the patches that add no build."""
    distinct: dict[object, Recipe] = {}
    best = {recipe.release.version: recipe for recipe in catalog.recipes(platform, framework.name)}
    for recipe in reversed(catalog.patches(platform, framework.name)):
        release = recipe.release
        if release.version in specifier:
            builds = [(build.source, build.cuda, build.cudnn) for build in release.builds]
            key = (release.minor, PYTHON_2 in release.build.python, *builds)
            distinct.setdefault(key, best.get(release.version, recipe))
    return Choice(tuple(distinct.values()))


def select_stack(catalog: Catalog, name: str, machine: Machine, request: StackRequest) -> Stack:
    """Return the named recipe's stack, or for a name with no version, the newest that works."""
    main = Choice(tuple(catalog.candidates(name, machine.platform, request.python)))
    return next(candidate_stacks(catalog, [main], machine, request))


def candidate_stacks(
    catalog: Catalog, choices: Sequence[Choice], machine: Machine, request: StackRequest
) -> Iterator[Stack]:
    """Yield the stacks that work, the best first, or if there is none, one that says why."""
    required = [choice for choice in choices if not choice.is_optional]
    optional = [choice for choice in choices if choice.is_optional]
    # As few as possible are left on the CPU, and the last ones first.
    pools = (
        [choice for choice in choices if not any(choice is omitted for omitted in left_out)]
        for count in range(len(optional) + 1)
        for left_out in itertools.combinations(reversed(optional), count)
    )
    stacks = itertools.chain(*(_working_stacks(catalog, pool, machine, request) for pool in pools))
    yield next(stacks, None) or _failing_stack(catalog, required, machine, request)
    yield from stacks


def can_share(
    catalog: Catalog, choices: Sequence[Choice], machine: Machine, request: StackRequest
) -> bool:
    """Return whether every one of these frameworks, optional or not, can have the GPU."""
    return any(_working_stacks(catalog, choices, machine, request))


def _working_stacks(
    catalog: Catalog, choices: Sequence[Choice], machine: Machine, request: StackRequest
) -> Iterator[Stack]:
    for main in choices[0].recipes if choices else ():
        # Where a further framework's version is open, builds on the usual index beat newer ones.
        postponed = []
        for others in itertools.product(*(choice.recipes for choice in choices[1:])):
            try:
                stack = shared_stack(catalog, [main, *others], machine, request)
            except UsageError:
                continue  # it lacks that Python or CUDA, or cannot go in a virtual environment
            if stack and not stack.problems:
                if all(release.build.source == "index" for release in stack.releases):
                    yield stack
                else:
                    postponed.append(stack)
        yield from postponed


def _failing_stack(
    catalog: Catalog, choices: Sequence[Choice], machine: Machine, request: StackRequest
) -> Stack:
    recipes = [choice.recipes[0] for choice in choices]
    if stack := shared_stack(catalog, recipes, machine, request):
        return stack
    stacks = [choose_stack(catalog, recipe, machine, request) for recipe in recipes]
    problem = conflict(catalog, [stack.release for stack in stacks])
    assert problem
    if len(choices[-1].recipes) > 1:
        others = f"No other {choices[-1].framework.title} that is allowed can, on this machine."
        problem = replace(problem, message=f"{problem.message} {others}")
    chosen = tuple(single.recipe for single in stacks)
    stack = replace(stacks[0], recipes=chosen, problems=(problem,))
    is_kept = request.python or not stack.pythons or stack.python in stack.pythons
    return stack if is_kept else replace(stack, python=stack.pythons[-1])


def can_be_forced(catalog: Catalog, stack: Stack) -> bool:
    """Return whether an unsupported stack could still be built, for the CPU."""
    if stack.is_without_cuda:
        return False
    needs_vendor = any(release.vendor for release in stack.releases)
    is_forbidden = needs_vendor and not stack.request.vendor_indexes
    # A build that carries its CUDA inside writes over no other's.
    exposed = [release for release in stack.releases if release.build.libraries]
    return bool(stack.pythons) and not (is_forbidden or conflict(catalog, exposed))


def refusal(catalog: Catalog, stack: Stack, command: str = _CREATE) -> EnvkitError:
    """Return the error that says why a stack is not built, and what to do instead."""
    steps = next_steps(catalog, stack, command)
    if can_be_forced(catalog, stack):
        steps.append("`--allow-unsupported` builds it anyway, for the CPU.")
    headlines = "\n".join(problem.headline for problem in stack.problems)
    return EnvkitError(headlines, "\n".join(steps), stack.problems[0].code)


def next_steps(catalog: Catalog, stack: Stack, command: str = _CREATE) -> list[str]:
    """Return the steps that the user can take when a stack is unsupported."""
    steps = [*dict.fromkeys(problem.fix for problem in stack.problems if problem.fix)]
    if nearest := nearest_working(catalog, stack):
        what = "recipes that work together" if nearest[1:] else "recipe that works"
        names = " ".join(recipe.name for recipe in nearest)
        steps.insert(0, f"The nearest {what}: {command} {names}")
    steps += other_builds_advice(catalog, stack)
    if len({gpu.capability for gpu in stack.machine.gpus}) > 1:
        steps.append(
            "To build for only some of the GPUs, set CUDA_VISIBLE_DEVICES or give `--gpu`."
        )
    if len(stack.recipes) > 1:
        return steps or ["No releases of these frameworks work together on this machine."]
    return steps or [f"No {stack.release.framework.title} release works on this machine."]


def other_builds_advice(catalog: Catalog, stack: Stack) -> list[str]:
    """Say so if the same releases have builds that work, and that the request rules out."""
    request, platform = stack.request, stack.machine.platform
    whole = [
        Recipe(name, catalog.nearest_release(release.framework.name, release.version, platform))
        for name, release in ((recipe.name, recipe.release) for recipe in stack.recipes)
    ]
    wider = {
        "Leave out `--python`": replace(request, python=None),
        "Leave out `--cuda`": replace(request, cuda=None),
        "Leave out `--venv`": replace(request, venv=False),
        f"Unset {SWITCH}": replace(request, vendor_indexes=True),
    }
    names_the_switch = any(SWITCH in problem.fix for problem in stack.problems)
    for step, allowing in wider.items():
        with contextlib.suppress(UsageError):
            found = allowing != request and shared_stack(catalog, whole, stack.machine, allowing)
            if found and not found.problems and not names_the_switch:
                return [f"{step}, to get a build that works here, {_with_what(found)}."]
    return []


def _with_what(stack: Stack) -> str:
    return f"with CUDA {stack.cuda}" if stack.cuda else f"for {stack.release.built_for}"


def nearest_working(
    catalog: Catalog, stack: Stack, *, without_warnings: bool = False
) -> tuple[Recipe, ...]:
    """Return the nearest recipes that work here, and if asked have no toolkit warning."""
    machine, python = stack.machine, stack.request.python
    choices = [
        Choice(tuple(catalog.candidates(f"{release.framework.recipe}-gpu", machine.platform)))
        for release in stack.releases
    ]

    def rank(candidate: Stack) -> tuple[bool, bool, list[int]]:
        distances = []
        for choice, *pair in zip(choices, stack.releases, candidate.releases, strict=True):
            minors = [recipe.release.minor for recipe in choice.recipes]
            wanted, found = (minors.index(release.minor) for release in pair)
            distances.append(abs(found - wanted))
        return (
            candidate.source == "elsewhere",  # the user must have its toolkit
            python is not None
            and any(minor_of(python) not in release.build.python for release in candidate.releases),
            distances,  # so the main framework is the last to move
        )

    request = StackRequest(
        cpu=stack.request.cpu,
        venv=stack.request.venv,
        companions=stack.request.companions,
        vendor_indexes=stack.request.vendor_indexes,
    )
    working = [
        candidate
        for candidate in _working_stacks(catalog, choices, machine, request)
        if not (
            without_warnings and candidate.toolkit and toolkit_warnings(candidate.toolkit, machine)
        )
    ]
    return min(working, key=rank).recipes if working else ()


def fitting_stacks(
    catalog: Catalog,
    machine: Machine,
    recipes: Sequence[Recipe] | None = None,
    *,
    cpu: bool = False,
) -> list[Stack]:
    """Return the stack of each recipe that works on a machine, by default of every recipe."""
    choice = Choice(tuple(catalog.recipes(machine.platform) if recipes is None else recipes))
    return [*_working_stacks(catalog, [choice], machine, StackRequest(cpu=cpu))]


def built_against(
    recipes: Sequence[Recipe], cuda: Version | None, cudnn: Version | None
) -> Iterator[Recipe]:
    """Yield the recipes that have builds for this CUDA and cuDNN, with those builds alone."""
    for recipe in recipes:
        builds = recipe.release.builds
        kept = [build for build in builds if agree(cuda, build.cuda) and agree(cudnn, build.cudnn)]
        if kept:
            yield Recipe(recipe.name, recipe.release.with_builds(kept))


def can_load(
    catalog: Catalog, release: Release, cuda: Version | None, cudnn: Version | None
) -> bool:
    """Return whether a release accepts these versions, which may be later than its own."""
    if release.build.cuda is None or (cudnn and not accepts_cudnn(release, cudnn)):
        return False
    if cuda is None:
        return True
    known = catalog.toolkit_up_to(minor_of(cuda))
    if not known or known.version < release.build.cuda or known.version.major != cuda.major:
        return False
    if cuda.major < 11 and known.version != minor_of(cuda):
        return False  # until then, each minor had names of its own
    return same_library_names(catalog.toolkits[release.build.cuda], known)
