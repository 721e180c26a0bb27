"""The packages that make up a stack, with those that the user adds."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._model.catalog import Catalog, bundled_catalog
from envkit._model.companions import Companion, Suitable
from envkit._model.environment import Manifest, Plan
from envkit._model.packages import Extras, Lock, Pin, conda_spec, name_of
from envkit._model.releases import Release, Toolkit, component_of, component_with
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import Stack
from envkit._plan import reasons
from envkit._plan.caps import cap_files
from envkit._plan.sharing import companions_of, provider_among, what_it_follows
from envkit._plan.stack import is_from_conda, needs_conda, toolkit_with_wheels

_JIT_CACHE = {"CUDA_CACHE_MAXSIZE": str(4 * 2**30)}  # the most that the driver accepts
# From CUDA 13, nvcc's wheel takes the other two at any version, and they must be its own.
_COMPILER_COMPONENTS = ("cuda-nvcc", "cuda-crt", "nvvm")
_NEEDS_PYTHON_3 = "later releases need Python 3"
_OWN_BUILD = "the CUDA libraries suit this release"


def make_plan(stack: Stack, extras: Extras, external_libraries: Iterable[str] = ()) -> Plan:
    """Return a stack's packages. Any `external_libraries` replace conda-forge's toolkit."""
    catalog, external = bundled_catalog(), tuple(external_libraries)
    if stack.request.venv and extras.conda:
        raise UsageError(
            f"A virtual environment cannot hold the conda package {extras.conda[0]}.",
            "Leave out `--venv`, or that package.",
        )
    if stack.request.venv and is_from_conda(stack.releases):
        raise needs_conda(stack.release)
    why = f"{stack.release} has a wheel for it" if stack.recipes else "the packages are for it"
    conda = [Pin(f"python {stack.python}.*", why), Pin("pip", "")]
    pip, caps = [], [Pin(cap.spec, cap.reason) for cap in stack.caps]
    for release in stack.releases:
        reason = f"this build is for {release.built_for}" if release.is_without_cuda else _OWN_BUILD
        if release.is_from_conda:
            conda.append(_conda_build(release, reason))
        else:
            pip.append(Pin(release.requirement, reason))
        pip += [Pin(spec, reason if "==" in spec else "") for spec in release.further_requirements]
        if stack.python.major == 2:
            pip += [Pin(name, "") for name in release.framework.python2_requires]
            caps += [Pin(spec, _NEEDS_PYTHON_3) for spec in release.framework.python2_caps]
    if stack.request.venv:
        pip.append(Pin("pip", ""))
    if stack.toolkit:
        conda += [] if external else _conda_cuda(catalog, stack, stack.toolkit)
        pip += _pip_cuda(catalog, stack, stack.toolkit)
    plan = Plan(
        stack=stack,
        conda=() if stack.request.venv else tuple(conda),
        pip=tuple(pip),
        caps=tuple(caps),
        extras=extras,
        variables=variables_of(stack),
        external_libraries=external,
        excluded=_rival_distributions(catalog, stack, extras),
        recommended=tuple(
            name for release in stack.releases for name in release.framework.recommends
        ),
    )
    if stack.is_without_cuda:
        asked = {*map(name_of, extras.pip)}
        useless = (name for name in catalog.cpu_builds.needs_cuda if name not in asked)
        plan = replace(plan, excluded=(*plan.excluded, *useless))
    for companion, suitable in companions_of(catalog, stack):
        plan = _with_companion(plan, companion, suitable) if suitable else plan
    return plan


def variables_of(stack: Stack) -> dict[str, str]:
    return _JIT_CACHE if stack.fit == "jit" else {}


def _conda_build(release: Release, reason: str) -> Pin:
    return Pin(f"{conda_spec(release.requirement)} {release.conda_build}*", reason)


def _rival_distributions(catalog: Catalog, stack: Stack, extras: Extras) -> tuple[str, ...]:
    """Return the other builds of each framework, which would overwrite the chosen one's files."""
    chosen: dict[str, str | None] = {
        framework.name: name
        for framework in catalog.frameworks.values()
        for name in map(name_of, extras.pip)
        if name in framework.distributions
    }
    for release in stack.releases:
        chosen[release.framework.name] = None if release.is_from_conda else release.build.dist
    return tuple(
        name
        for framework, kept in chosen.items()
        for name in catalog.frameworks[framework].distributions
        if name != kept
    )


def _with_companion(plan: Plan, companion: Companion, suitable: Suitable) -> Plan:
    """Limit a companion to the versions that suit the stack, and add what it needs if asked for."""
    reason = f"it must suit {what_it_follows(companion, plan.stack)}"
    specs = [Requirement(spec) for spec in plan.extras.pip if name_of(spec) == companion.name]
    is_overruled = any(
        spec.url or (spec.specifier and companion.severity == "warning") for spec in specs
    )
    if suitable.specifier and not is_overruled:
        plan = replace(plan, companions=(*plan.companions, Pin(suitable.requirement, reason)))
    if is_overruled or plan.stack.request.companions.isdisjoint(companion.names):
        return plan
    added = [Pin(spec, "") for spec in suitable.needs]
    if suitable.dist != companion.name:
        limits = SpecifierSet(",".join(str(spec.specifier) for spec in specs))
        added.append(Pin(f"{suitable.dist}{limits}", reason))
        kept = tuple(spec for spec in plan.extras.pip if name_of(spec) != companion.name)
        rivals = (name for name in companion.names if name != suitable.dist)
        extras = replace(plan.extras, pip=kept)
        plan = replace(plan, extras=extras, excluded=(*plan.excluded, *rivals))
    return replace(plan, pip=(*plan.pip, *added))


def _unprovided_components(catalog: Catalog, stack: Stack) -> set[str]:
    """Return the parts of CUDA that others load, and that the pinning framework does not bring."""
    files = [name for release in stack.releases for name in release.build.libraries]
    for name in stack.request.companions:
        files += companion.libraries if (companion := catalog.companion_named(name)) else ()
    provider = provider_among(stack.releases)
    brought = [*provider.build.libraries, "nvrtc"] if provider and provider.build.libraries else []
    return {*map(component_with, files)} - {*map(component_with, brought)}


def _borrows_cudatoolkit(catalog: Catalog, stack: Stack, toolkit: Toolkit) -> bool:
    """Return whether companions need a toolkit beside a framework that hides its own."""
    is_exposed = any(release.build.libraries for release in stack.releases)
    is_hidden = stack.source == "framework" and not is_exposed
    is_usable = is_hidden and toolkit.cudatoolkit and not stack.request.venv
    return is_usable and bool(_unprovided_components(catalog, stack))


def _conda_cuda(catalog: Catalog, stack: Stack, toolkit: Toolkit) -> list[Pin]:
    if _borrows_cudatoolkit(catalog, stack, toolkit):
        return [Pin(f"cudatoolkit {toolkit.version}.*", _companions_reason(stack))]
    if stack.source not in ("conda", "elsewhere"):
        return []
    pins = [Pin(f"cudatoolkit {toolkit.version}.*", reasons.toolkit_reason(stack))]
    if stack.cudnn is None and (built := stack.cudnn_version):
        same_minor = stack.release.needs_same_cudnn_minor
        end = f"{built.major}.{built.minor + 1}" if same_minor else built.major + 1
        pins.append(Pin(f"cudnn >={built},<{end}", reasons.cudnn_reason(stack)))
    elif stack.cudnn and stack.cudnn.source == "conda":
        pins.append(Pin(f"cudnn {stack.cudnn.version}.*", reasons.cudnn_reason(stack)))
    return pins


def _pip_cuda(catalog: Catalog, stack: Stack, toolkit: Toolkit) -> list[Pin]:
    pins = []
    if stack.source == "wheel":
        reason = f"CUDA {toolkit.version}: {reasons.toolkit_reason(stack)}"
        libraries = (part for part in toolkit.wheels if part not in _COMPILER_COMPONENTS)
        pins += _wheels(toolkit, libraries, reason)
    elif stack.source == "framework":
        pins += _supplements(catalog, stack, toolkit)
    if stack.cudnn and stack.cudnn.source == "wheel":
        spec = f"{toolkit.wheel_name('cudnn')}=={stack.cudnn.version}"
        pins.append(Pin(spec, reasons.cudnn_reason(stack)))
    if stack.ptxas:
        pins += _wheels(stack.ptxas, _COMPILER_COMPONENTS, f"ptxas: {reasons.PTXAS_REASON}")
    asked = [
        Pin(str(requirement), f"{release} asks for it")
        for release in stack.releases
        for requirement in release.build.wheels
        # Where others bring the libraries, their versions stand.
        if stack.source == "wheel" or component_of(requirement.name) in _COMPILER_COMPONENTS
    ]
    return [*{pin.name: pin for pin in (*pins, *asked)}.values()]


def _supplements(catalog: Catalog, stack: Stack, toolkit: Toolkit) -> list[Pin]:
    """Return the wheels that others need, beyond those that the pinning framework brings."""
    lacking, reason = _unprovided_components(catalog, stack), _companions_reason(stack)
    pins = []
    supplier = toolkit_with_wheels(catalog, toolkit)
    if supplier and not _borrows_cudatoolkit(catalog, stack, toolkit):
        pins += _wheels(supplier, sorted(lacking), reason)
    if "cudnn" in lacking and stack.cudnn_version and toolkit.version >= Version("11"):
        pins.append(Pin(f"{toolkit.wheel_name('cudnn')}=={stack.cudnn_version.major}.*", reason))
    return pins


def _companions_reason(stack: Stack) -> str:
    return f"other packages load it, and {provider_among(stack.releases)} does not provide it"


def _wheels(toolkit: Toolkit, components: Iterable[str], reason: str) -> list[Pin]:
    return [
        Pin(f"{toolkit.wheel_name(component)}=={toolkit.wheels[component]}", reason)
        for component in components
        if component in toolkit.wheels
    ]


def solution_of(spec: Spec, plan: Plan, lock: Lock) -> Solution:
    """Return the solution that a new stack's plan and its lock make."""
    manifest = Manifest(
        recipe=plan.stack.recipe.name if plan.stack.recipes else None,
        cuda_source="wheel" if plan.stack.source in ("wheel", "framework") else "conda",
        variables=plan.variables,
        external_libraries=plan.external_libraries,
    )
    return Solution(spec=spec, plan=plan, lock=lock, manifest=manifest, caps=cap_files(plan, ()))
