"""The plan of a stack, and the refusal of one that cannot run or whose CUDA cannot be had."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envkit._base.errors import EnvkitError
from envkit._base.host import host_platform
from envkit._inspect.libraries import find_libraries, library_folders
from envkit._model.catalog import bundled_catalog
from envkit._model.dates import DatedFramework
from envkit._model.environment import Plan
from envkit._model.packages import Extras
from envkit._model.spec import Spec
from envkit._model.stack import Choice, Stack
from envkit._model.target import Target
from envkit._plan.packages import make_plan
from envkit._plan.select import can_be_forced, choice_within, refusal
from envkit._solve.engines.engine import Unsolvable


def require_supported(stack: Stack, spec: Spec, target: Target) -> None:
    """Refuse a stack that cannot use the GPU, unless the spec allows that."""
    catalog = bundled_catalog()
    if stack.problems and not (spec.allow_unsupported and can_be_forced(catalog, stack)):
        raise refusal(catalog, stack, target.command)


def checked_plan(stack: Stack, extras: Extras, spec: Spec, target: Target) -> Plan:
    """Return the plan of a stack with these packages, or refuse it."""
    require_supported(stack, spec, target)
    plan = make_plan(stack, extras, _external_libraries(stack, spec, target))
    known = bundled_catalog().dates
    dated = (
        DatedFramework.of(release, spec.dates.get(release.framework.name) or known.of(release))
        for release in stack.releases
    )
    return replace(plan, dated=tuple(dated), preferences=spec.preferences)


def _external_libraries(stack: Stack, spec: Spec, target: Target) -> list[str]:
    """Return the machine's own CUDA libraries, for a stack that can get them nowhere else."""
    if stack.source != "elsewhere" or (spec.channels and not target.search.cuda_roots):
        return []
    build, folders = stack.release.build, library_folders(target.search)
    is_local = stack.machine.platform == host_platform()
    libraries = find_libraries(build.libraries, folders if is_local else [])
    if libraries.missing:
        raise EnvkitError(
            f"{stack.release} needs CUDA {build.cuda} and cuDNN {build.cudnn}. conda-forge does "
            f"not have them, and this machine lacks {', '.join(libraries.missing)}.",
            where_to_get_cuda(stack),
        )
    return [*map(str, libraries.found.values())]


def where_to_get_cuda(stack: Stack) -> str:
    """Return the advice for a CUDA that conda-forge does not have."""
    build = stack.release.build
    return (
        f"Name a channel that has `cudatoolkit {build.cuda}` and `cudnn {build.cudnn}` with "
        "`--channel`, or install them from NVIDIA's archive and name the folder with `--cuda-root`."
    )


def cited_frameworks(stack: Stack, error: Unsolvable) -> list[Choice]:
    """Return the frameworks outside the stack whose own pins of CUDA collide with the stack's."""
    catalog, cited = bundled_catalog(), {*error.packages}
    if not any(name.startswith("nvidia-") for name in cited):
        return []
    cited -= {release.framework.name for release in stack.releases}
    choices = (
        choice_within(catalog, framework, SpecifierSet(), stack.machine.platform)
        for framework in catalog.frameworks.values()
        if framework.pins_its_cuda and framework.name in cited
    )
    return [choice for choice in choices if choice.recipes]
