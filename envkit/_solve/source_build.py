"""The stack of a source build, with a Bazel and a CUDA that the channels have."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._model import toolkit
from envkit._model.catalog import Catalog, build_recipe, bundled_catalog
from envkit._model.source_build import format_specifier
from envkit._model.spec import Spec
from envkit._model.stack import Stack
from envkit._model.target import Target
from envkit._plan.source_build import (
    check_buildable,
    choose_build_stack,
    needs_local_nvcc,
    with_cuda,
)
from envkit._plan.toolkit import plan_roots
from envkit._solve.compilers import nearest_version
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.solver import Solver


def source_build_stack(spec: Spec, target: Target) -> Stack:
    """Choose the stack for a recipe such as `tf2.15-build`, with a local nvcc if it needs one."""
    machine, request = target.machine, spec.stack
    if machine.platform != "linux-64":
        raise UsageError(
            f"Build recipes are for linux-64, not {machine.platform}.",
            "Use WSL2, or install the compiler and CUDA yourself: `envkit doctor --build` checks "
            "them.",
        )
    if request.cuda:
        raise UsageError(
            "`--cuda` chooses among a release's published builds.",
            "Leave it out. `--cuda-root` names a toolkit to build with.",
        )
    if request.venv:
        raise UsageError(
            "A virtual environment cannot hold Bazel and a compiler.", "Leave out `--venv`."
        )
    catalog, on_machine = bundled_catalog(), []
    recipe = build_recipe(catalog, str(spec.recipe), machine.platform)
    check_buildable(recipe)
    if needs_local_nvcc(recipe.release):
        on_machine = plan_roots(
            catalog, toolkits_on_machine(target.search), toolkit.PARTS_BUT_CUDNN
        )
    return choose_build_stack(catalog, recipe, machine, request, on_machine)


def nearest_available(catalog: Catalog, stack: Stack, solver: Solver) -> Stack:
    """Return the stack with the nearest Bazel and CUDA that the channels have."""

    def nearest(name: str, wanted: Version, accepted: SpecifierSet | None) -> Version:
        assert accepted
        if found := nearest_version(solver, stack, name, wanted, accepted):
            return found
        raise Unsolvable(
            f"Building {stack.release} needs {name} {format_specifier(accepted)}, "
            "which the channels lack.",
            "Check that your mirror of conda-forge is complete, or add one with `--channel`.",
        )

    compilers, cuda = stack.source_build, stack.cuda
    assert compilers
    assert cuda
    bazel = nearest("bazel", compilers.bazel, compilers.requirements.bazel)
    if compilers.takes_cuda_from_conda:
        cuda = nearest("cuda-nvcc-impl", cuda, SpecifierSet(f">={cuda},<{cuda.major + 1}"))
    return with_cuda(catalog, replace(stack, compilers=replace(compilers, bazel=bazel)), cuda)
