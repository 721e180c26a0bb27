"""Choosing the builds of some releases, and the Python, CUDA, cuDNN and ptxas to go with them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.findings import Finding
from envkit._base.settings.vendor import SWITCH
from envkit._base.versions import agree, minor_of
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.releases import CudnnBuild, Recipe, Release, Span, Toolkit
from envkit._model.stack import (
    OLDEST_PYTHON,
    PYTHON_2,
    CudaSource,
    Stack,
    StackRequest,
    common_pythons,
    is_buildable,
)
from envkit._plan import fit
from envkit._plan.sharing import (
    accepts_cudnn,
    companion_problems,
    conflict,
    provider_among,
    same_library_names,
)

# Other packages take about a year to publish wheels for a new Python.
NEWEST_DEFAULT_PYTHON = Version("3.13")
# With no GPU in sight, as on a cluster's login node, keep the V100 working.
_ASSUMED_CAPABILITY = Version("7.0")
# From this CUDA, what one minor version's nvcc compiles runs beside another's libraries.
FIRST_WITH_STABLE_MINORS = 11


def choose_stack(
    catalog: Catalog, recipe: Recipe, machine: Machine, request: StackRequest
) -> Stack:
    """Return the stack of the release's best build for a machine, which may have `problems`."""
    stack = shared_stack(catalog, [recipe], machine, request)
    assert stack
    return stack


def shared_stack(
    catalog: Catalog, recipes: Sequence[Recipe], machine: Machine, request: StackRequest
) -> Stack | None:
    """Return the best stack of builds that can share a CUDA, or None if no builds can."""
    best, errors = None, []
    for chosen in itertools.product(*(_builds(catalog, recipe, request) for recipe in recipes)):
        if len(chosen) > 1 and conflict(catalog, [recipe.release for recipe in chosen]):
            continue
        try:
            stack = _stack_of_builds(catalog, chosen, machine, request)
        except UsageError as error:  # they lack that Python, or cannot go in a venv
            errors.append(error)
            continue
        if not any(_drawbacks(stack)):
            return stack
        best = min(best or stack, stack, key=_drawbacks)
    if errors and not best:
        raise errors[0]
    return best


def _drawbacks(stack: Stack) -> tuple[bool, ...]:
    """Return what speaks against a stack, the worst first. The data's order breaks ties."""
    if stack.problems or not stack.toolkit:
        return (bool(stack.problems),) * 6
    wanted, built = stack.request.preferred_cuda, stack.release.build.cuda
    return (
        False,
        # An nvcc for an earlier CUDA is rarely to be had.
        stack.request.compilers and stack.toolkit.version.major < FIRST_WITH_STABLE_MINORS,
        bool(wanted and built and wanted.major != built.major),
        not agree(wanted, built),
        stack.needs_jit,
        bool(fit.toolkit_warnings(stack.toolkit, stack.machine)),
    )


def _builds(catalog: Catalog, recipe: Recipe, request: StackRequest) -> list[Recipe]:
    """Return the recipe with each of the builds that the request allows."""
    release = recipe.release
    if request.cpu or release.is_without_cuda:
        builds = release.builds
        if not release.is_without_cuda:
            builds = (*catalog.cpu_builds.of(release, release.platform),) or builds
        for_cpu = (build for build in builds if request.cpu and build.accelerator == "cpu")
        release = release.with_builds([*for_cpu] or builds)
    variants = [*map(release.with_build, release.builds)] if release.builds[1:] else [release]
    if request.cuda:
        exact = [variant for variant in variants if agree(request.cuda, variant.build.cuda)]
        usable = (variant for variant in variants if _usable_toolkits(catalog, [variant], request))
        variants = exact or [*usable]
    if not variants:
        offered = sorted(set(filter(None, (build.cuda for build in release.builds))))
        raise UsageError(
            f"{release} has no build for CUDA {request.cuda}.",
            f"Give `--cuda` one of {', '.join(map(str, offered))}, or leave it out.",
        )
    # Only uv can resolve a maker's own build, and it does not know Python 2.
    takes_vendor = request.vendor_indexes and not (request.python and request.python.major == 2)
    allowed = [variant for variant in variants if takes_vendor or not variant.vendor]
    return [recipe.with_build(variant.build) for variant in allowed or variants[:1]]


def _stack_of_builds(
    catalog: Catalog, recipes: Sequence[Recipe], machine: Machine, request: StackRequest
) -> Stack:
    releases = [recipe.release for recipe in recipes]
    python = _choose_python(releases, request)
    if minor_of(python) == PYTHON_2:
        _check_python_2(machine, request)
    stack = Stack(recipes=tuple(recipes), machine=machine, request=request, python=python)
    if not recipes:
        return stack
    if stack.is_without_cuda:
        return replace(stack, problems=(*_problems_without_cuda(catalog, stack),))
    for recipe in recipes:
        if recipe.release.build.cuda is None:
            problem = Finding(
                code="windows-gpu-unsupported",
                message=f"{recipe.release} has no GPU build for native Windows.",
                fix=_wsl_advice(catalog, recipe, machine),
            )
            return replace(stack, problems=(problem,))

    stack = fit.with_problems(catalog, _with_cuda(catalog, stack))
    if more := [*_forbidden_indexes(stack), *companion_problems(catalog, stack)]:
        return replace(stack, problems=(*stack.problems, *more))
    return stack


def _with_cuda(catalog: Catalog, stack: Stack) -> Stack:
    """Return the stack with its toolkit, cuDNN and ptxas."""
    releases, request = stack.releases, stack.request
    source: CudaSource = "framework"
    cudnn = None
    if provider := provider_among(releases):
        toolkit = _built_toolkit(catalog, provider)
    else:
        loading = [release for release in releases if not release.pins_its_cuda]
        toolkit = _choose_toolkit(catalog, loading, stack.machine, request)
        source = _source_of(toolkit, request)
        cudnn = _choose_cudnn(catalog, toolkit, source, stack)
    has_xla = any(release.has_xla for release in releases)
    takes_ptxas = has_xla and stack.python.major > 2  # its wheel is for Python 3 alone
    ptxas = _choose_ptxas(catalog, toolkit, source, stack.machine) if takes_ptxas else None
    return replace(stack, toolkit=toolkit, source=source, cudnn=cudnn, ptxas=ptxas)


def _problems_without_cuda(catalog: Catalog, stack: Stack) -> Iterator[Finding]:
    for release in stack.releases:
        if not release.is_without_cuda:
            message = f"envkit knows no build of {release} for the CPU alone."
            yield Finding(code="package-unavailable", message=message)
    yield from _forbidden_indexes(stack)
    yield from companion_problems(catalog, stack)


def _forbidden_indexes(stack: Stack) -> Iterator[Finding]:
    for release in stack.releases:
        if release.vendor and not stack.request.vendor_indexes:
            yield Finding(
                code="package-unavailable",
                message=f"{release} for {release.built_for} is to be had only from "
                f"{release.vendor.title}, which {SWITCH}=0 rules out.",
                fix=f"Unset {SWITCH}. {release.vendor.variable} can name a mirror.",
            )


def _wsl_advice(catalog: Catalog, recipe: Recipe, machine: Machine) -> str:
    """Suggest the same recipe under WSL2 if it would work there, or the nearest that would."""
    wsl, wanted = replace(machine, platform="linux-64", wsl=True), recipe.release
    nearest = catalog.candidates(f"{wanted.framework.recipe}-gpu", wsl.platform)
    nearest.sort(key=lambda candidate: abs(candidate.release.released - wanted.released))
    for candidate in [*catalog.candidates(recipe.name, wsl.platform), *nearest]:
        if not choose_stack(catalog, candidate, wsl, StackRequest()).problems:
            return f"Run `envkit create {candidate.name}` inside WSL2."
    return ""


def other_pythons(stack: Stack, offered: Iterable[Version]) -> list[Version]:
    """Return the Pythons to fall back on: the older and then the newer, the nearest first."""
    pythons = [*offered]
    if stack.request.venv:  # whose Python has to be on the machine
        pythons = [python for python in pythons if python in stack.request.installed_pythons]
    older = [python for python in reversed(pythons) if python < stack.python]
    return [*older, *(python for python in pythons if python > stack.python)]


def _choose_python(releases: Sequence[Release], request: StackRequest) -> Version:
    buildable, wanted = common_pythons(releases), request.python
    if wanted is None:
        pool = [python for python in buildable if python in request.installed_pythons] or buildable
        limits = (release.libraries_python for release in releases)
        newest = min([NEWEST_DEFAULT_PYTHON, *filter(None, limits)])
        return max((python for python in pool if python <= newest), default=pool[0])
    lacking = [release for release in releases if minor_of(wanted) not in release.build.python]
    if is_buildable(wanted) and not lacking:
        return wanted
    fault = (
        f"{lacking[-1]} has no wheel for Python {wanted}."
        if lacking
        else f"Python {wanted} is listed only: envkit builds for {PYTHON_2}, and for "
        f"{OLDEST_PYTHON} and later."
    )
    raise UsageError(fault, f"Give `--python` one of {', '.join(map(str, buildable))}.")


def _check_python_2(machine: Machine, request: StackRequest) -> None:
    if request.venv:
        raise _not_for_venv(f"envkit takes Python {PYTHON_2} only from conda-forge")
    if not machine.platform.startswith("linux"):
        raise UsageError(
            f"envkit builds for Python {PYTHON_2} only on Linux.",
            f"Give `--python` {OLDEST_PYTHON} or later, or use WSL2 or a Linux container.",
        )


def is_from_conda(releases: Sequence[Release]) -> bool:
    return any(release.is_from_conda for release in releases)


def _source_of(toolkit: Toolkit, request: StackRequest) -> CudaSource:
    if toolkit.cudatoolkit and not request.venv:
        return "conda"
    return "wheel" if toolkit.wheels else "elsewhere"


def _built_toolkit(catalog: Catalog, release: Release) -> Toolkit:
    assert release.build.cuda
    return catalog.toolkits[release.build.cuda]


def toolkit_with_wheels(catalog: Catalog, toolkit: Toolkit) -> Toolkit | None:
    """Return the first toolkit that is published as wheels and can stand in for this one."""
    later = (kit for kit in catalog.toolkits.values() if kit.version >= toolkit.version)
    return next((kit for kit in later if kit.wheels and same_library_names(toolkit, kit)), None)


def toolkit_at(catalog: Catalog, version: Version | None) -> Toolkit | None:
    """Return the toolkit of that version, as the nearest row of the data describes it."""
    nearest = catalog.nearest_toolkit(version) if version else None
    return nearest.at(version) if nearest and version else None


def _usable_toolkits(
    catalog: Catalog, releases: Sequence[Release], request: StackRequest
) -> list[Toolkit]:
    """Return the toolkits that can be installed, and that all these builds can load."""
    if any(release.pins_its_cuda or not release.build.cuda for release in releases):
        return []
    built = [_built_toolkit(catalog, release) for release in releases]
    newest, runtime = max(own.version for own in built), built[0].libraries.get("cudart")
    return [
        toolkit
        for toolkit in catalog.toolkits.values()
        if toolkit.libraries.get("cudart") == runtime  # which rules out most, and is quick
        and toolkit.version >= newest
        and all(same_library_names(own, toolkit) for own in built)
        and _source_of(toolkit, request) != "elsewhere"
        and agree(request.cuda, toolkit.version)
    ]


def needs_conda(release: Release) -> UsageError:
    return _not_for_venv(f"That build of {release} is conda-forge's")


def _not_for_venv(why: str) -> UsageError:
    return UsageError(
        f"{why}, so it cannot go in a virtual environment.",
        "Leave out `--venv`; the result needs no conda to run.",
    )


def _choose_toolkit(
    catalog: Catalog, releases: Sequence[Release], machine: Machine, request: StackRequest
) -> Toolkit:
    newest = max(releases, key=lambda release: _built_toolkit(catalog, release).version)
    usable = _usable_toolkits(catalog, releases, request)
    if request.cuda and not usable:  # it names the build, whose own toolkit is not to be had
        usable = _usable_toolkits(catalog, releases, replace(request, cuda=None))
    if request.venv and is_from_conda(releases):
        raise needs_conda(newest)
    if request.venv and not usable:
        raise _not_for_venv(
            f"{newest} needs the libraries of CUDA {newest.build.cuda}, which are not published as "
            "wheels"
        )

    def rank(toolkit: Toolkit) -> tuple[object, ...]:
        # With no GPU in sight, the toolkit that is installed is the best sign of what is needed.
        is_other = not machine.gpus and toolkit.version != request.installed_cuda
        return (
            _unsuited_gpus(toolkit.capabilities, machine, request.tested),
            is_other,
            toolkit.version,
        )

    return min(usable, key=rank, default=_built_toolkit(catalog, newest))


def _unsuited_gpus(span: Span, machine: Machine, lenient: bool) -> tuple[int, int]:
    """Count the GPUs that a library cannot run on, and those that it was not made for."""
    capabilities = [gpu.capability for gpu in machine.gpus] or [_ASSUMED_CAPABILITY]
    return (
        sum(not fit.runs_on(span, capability) for capability in capabilities),
        0 if lenient else sum(capability not in span for capability in capabilities),
    )


def _choose_cudnn(
    catalog: Catalog, toolkit: Toolkit, source: CudaSource, stack: Stack
) -> CudnnBuild | None:
    def rank(build: CudnnBuild) -> tuple[object, ...]:
        foreign, tested = build.source != source, stack.request.tested
        preference = (build.version.minor, foreign) if tested else (foreign, -build.version.minor)
        return _unsuited_gpus(build.capabilities, stack.machine, tested), preference

    if source not in ("conda", "wheel"):
        return None
    sources = ("conda",) if is_from_conda(stack.releases) else (source, "wheel")
    first, *others = stack.releases
    builds = usable_cudnn(catalog, first, toolkit, sources)
    for release in others:
        builds = [build for build in builds if accepts_cudnn(release, build.version)]
    return min(builds, key=rank, default=None)


def usable_cudnn(
    catalog: Catalog, release: Release, toolkit: Toolkit, sources: tuple[str, ...]
) -> list[CudnnBuild]:
    """Return the cuDNN packages from these sources that suit both a release and a toolkit."""
    return [
        build
        for build in catalog.cudnn
        if build.source in sources
        and toolkit.version in build.toolkits
        and accepts_cudnn(release, build.version)
    ]


def _choose_ptxas(
    catalog: Catalog, toolkit: Toolkit, source: CudaSource, machine: Machine
) -> Toolkit | None:
    if source == "wheel" or not toolkit.ptxas:
        return toolkit_with_wheels(catalog, toolkit)
    provider = catalog.toolkits[toolkit.ptxas]
    too_new = machine.driver_is_below(provider.driver_floor.get(machine.driver_platform))
    return None if too_new else provider
