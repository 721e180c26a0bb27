"""`list` and `show`: what the data offers for a machine."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from envkit._model.catalog import bundled_catalog, is_build_recipe
from envkit._model.machine import Machine
from envkit._model.stack import Stack, StackRequest
from envkit._model.target import Target
from envkit._plan import select


@dataclass(frozen=True)
class RecipeList:
    """The stacks built against the versions asked for, or failing that those that load them."""

    stacks: list[Stack]
    is_exact: bool


@dataclass(frozen=True)
class ShownStack:
    """A stack, and what the user can do instead if it cannot work."""

    stack: Stack
    alternatives: list[str]


def list_recipes(
    machine: Machine, cuda: Version | None, cudnn: Version | None, *, cpu: bool
) -> RecipeList:
    """List the recipes that fit a machine, and optionally a CUDA or cuDNN."""
    catalog = bundled_catalog()
    built = [*select.built_against(catalog.recipes(machine.platform), cuda, cudnn)]
    if exact := select.fitting_stacks(catalog, machine, built, cpu=cpu):
        return RecipeList(exact, is_exact=True)
    fitting = select.fitting_stacks(catalog, machine, cpu=cpu)
    loading = [stack for stack in fitting if select.can_load(catalog, stack.release, cuda, cudnn)]
    return RecipeList(loading, is_exact=False)


def show(arguments: Sequence[str], request: StackRequest, target: Target) -> ShownStack:
    """Choose the stack for a recipe and any further recipes or packages, without solving it."""
    catalog, machine, recipe = bundled_catalog(), target.machine, arguments[0]
    if is_build_recipe(recipe):
        # These are slow to import.
        from envkit._model.spec import Spec
        from envkit._solve.source_build import source_build_stack

        return ShownStack(source_build_stack(Spec(stack=request, recipe=recipe), target), [])
    if arguments[1:] or not (catalog.is_recipe_name(recipe) and recipe.endswith("-gpu")):
        from envkit._model.spec import Spec
        from envkit._plan.edit import with_arguments

        spec = with_arguments(Spec(stack=request), arguments, machine.platform)
        stack = next(select.candidate_stacks(catalog, spec.frameworks, machine, spec.stack))
    else:
        stack = select.select_stack(catalog, recipe, machine, request)
    return ShownStack(stack, select.next_steps(catalog, stack) if stack.problems else [])
