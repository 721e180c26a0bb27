"""Identifying the stack that a lock holds, and how it fits a machine."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from packaging.version import Version

from envkit._base.prefix import CUDA_HOME, PREFIX
from envkit._base.versions import minor_of, parse_version
from envkit._model.catalog import Catalog, bundled_catalog, is_cpu_recipe
from envkit._model.environment import Manifest, Plan
from envkit._model.machine import Machine
from envkit._model.packages import Extras, Lock, PipPackage, name_of, pip_name
from envkit._model.releases import Build, Recipe, Release
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import OLDEST_PYTHON, Stack, StackRequest
from envkit._model.team import LockedMachine
from envkit._plan import fit
from envkit._plan.compilers import NVCC_PACKAGE, with_nvcc
from envkit._plan.packages import variables_of
from envkit._plan.sharing import conflict
from envkit._plan.stack import toolkit_at


def identify(
    catalog: Catalog,
    lock: Lock,
    machine: Machine,
    recipe: str | None,
    python: Version | None = None,
) -> Stack:
    """Return a lock's stack, which has no recipes unless the data describes one of its wheels.

    `python` is for a virtual environment, whose lock has none.
    """
    known_python = _locked(lock, "python") or python
    python = minor_of(known_python or OLDEST_PYTHON)
    request = StackRequest(python=python, cpu=is_cpu_recipe(recipe))
    stack = Stack(recipes=(), machine=machine, request=request, python=python)
    known = [*known_recipes(catalog, lock, recipe)]
    if stack.is_without_cuda:
        return replace(stack, recipes=tuple(known))
    if not (known and known[0].release.build.cuda and known_python):
        return stack
    main, built = known[0], catalog.toolkits[known[0].release.build.cuda]
    sharing = (guest for guest in known[1:] if _shares_the_gpu(catalog, guest, main, lock))
    stack = replace(stack, recipes=(main, *sharing), toolkit=built, source="wheel")
    if not main.release.pins_its_cuda:
        major = built.version.major
        from_conda = toolkit_at(catalog, _locked(lock, "cudatoolkit"))
        from_wheel = toolkit_at(catalog, _locked(lock, built.wheel_name("cuda-runtime")))
        usable = [kit for kit in (from_conda, from_wheel) if kit and kit.version.major == major]
        cudnn = _locked(lock, "cudnn", built.wheel_name("cudnn"))
        nvcc = built.wheel_name("cuda-nvcc") if major > 11 else "nvidia-cuda-nvcc-cu11"
        stack = replace(
            stack,
            toolkit=next(iter(usable), built),
            source="conda" if usable and usable[0] is from_conda else "wheel",
            cudnn=catalog.nearest_cudnn(cudnn) if cudnn else None,
            ptxas=toolkit_at(catalog, _locked(lock, nvcc)),
        )
    return fit.with_problems(catalog, stack)


def copy_of(
    spec: Spec,
    lock: Lock,
    manifest: Manifest,
    caps: Mapping[PurePosixPath, bytes],
    machine: Machine,
) -> Solution:
    """Return the solution of packages that were locked elsewhere, as it fits a machine."""
    stack = identify(bundled_catalog(), lock, machine, manifest.recipe)
    nvcc = _locked(lock, NVCC_PACKAGE)
    if stack.recipes and manifest.has_compilers and nvcc:
        stack = replace(stack, compilers=with_nvcc(bundled_catalog(), stack, minor_of(nvcc)))
    plan = Plan(stack=stack, extras=Extras(conda=tuple(package.name for package in lock.conda)))
    return Solution(spec=spec, plan=plan, lock=lock, manifest=manifest, caps=caps, is_copy=True)


def locked_copy(spec: Spec, locked: LockedMachine, machine: Machine) -> Solution:
    """Return the solution that a project's lock has. It sets no variable but envkit's own."""
    variables = {"CUDA_HOME": f"{PREFIX}/{CUDA_HOME}"} if locked.has_compilers else {}
    manifest = Manifest(recipe=locked.recipe, cuda_source=locked.cuda_source, variables=variables)
    copy = copy_of(spec, locked.lock, manifest, locked.caps, machine)
    stack = replace(copy.stack, request=replace(copy.stack.request, cpu=locked.entry.is_cpu))
    return replace(
        copy,
        plan=replace(copy.plan, stack=stack),
        manifest=manifest.with_variables(variables_of(stack)),
        lost_pins=locked.lost_pins,
    )


def known_recipes(catalog: Catalog, lock: Lock, recipe: str | None) -> Iterator[Recipe]:
    """Yield the lock's frameworks that the data describes, each with the build that it has."""
    wheels = {package.name: package for package in lock.pip}
    versions = {name: parse_version(wheel.version) for name, wheel in wheels.items()}
    conda = {pip_name(package.name): package for package in lock.conda}

    def is_locked(release: Release) -> bool:
        build = release.build
        if release.is_from_conda:
            package, tag = conda.get(build.dist), release.conda_build
            return bool(
                package and package.version == str(release.version) and tag in package.build
            )
        wheel = wheels.get(build.dist)
        if build.plain_version and not (wheel and _is_makers(wheel, build)):
            return False
        # Of the further requirements, only a local version tells one build from another.
        specs = [
            release.requirement,
            *(spec for spec in release.further_requirements if "+" in spec),
        ]
        if build.accelerator == "metal" and not {*map(name_of, build.requires)} <= wheels.keys():
            return False
        return all(
            versions.get(name_of(spec)) == Version(spec.partition("==")[2]) for spec in specs
        )

    def lacks_its_cuda(release: Release) -> bool:
        toolkit = catalog.toolkits[release.build.cuda] if release.build.cuda else None
        if toolkit and "cudatoolkit" in conda:
            return Version(conda["cudatoolkit"].version).major != toolkit.version.major
        return not (toolkit and toolkit.wheel_name("cuda-runtime") in wheels)

    def unlikeliness(release: Release) -> tuple[bool, bool]:
        return not release.build.plain_version, lacks_its_cuda(release)

    for framework, _ in catalog.find_frameworks({*wheels, *conda}, recipe):
        for patch in catalog.patches(lock.platform, framework.name):
            builds: Iterable[Build] = patch.release.builds
            if is_cpu_recipe(recipe):
                builds = catalog.cpu_builds.of(patch.release, lock.platform)
            locked = filter(is_locked, map(patch.release.with_build, builds))
            if release := min(locked, key=unlikeliness, default=None):
                yield patch.with_build(release.build)
                break


def _is_makers(wheel: PipPackage, build: Build) -> bool:
    """Return whether a wheel with a plain version is that build, as only its address shows."""
    if not wheel.url or "manylinux" in wheel.filename:
        return False
    folder = re.search(r"/(cu\d+|cpu)/", wheel.url)
    return not folder or folder[1] == build.local


def _shares_the_gpu(catalog: Catalog, other: Recipe, main: Recipe, lock: Lock) -> bool:
    """Return whether a further framework is there for the GPU, and not only as a dependency."""
    build = other.release.build
    if conflict(catalog, [main.release, other.release]) or not build.cuda:
        return False
    # The code for the GPU that an extra adds is in a package of its own.
    parts = filter(other.release.framework.has_part, (package.name for package in lock.pip))
    return not build.extra or any("cuda" in name for name in parts)


def _locked(lock: Lock, *names: str) -> Version | None:
    return parse_version(next(filter(None, map(lock.version_of, names)), None))
