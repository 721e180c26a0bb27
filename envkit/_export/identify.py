"""The stack that a lock amounts to, and how it fits a machine."""

import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from envkit._lock.model import Lock
from envkit._machine.model import Machine
from envkit._plan import fit
from envkit._plan.stack import Choices, Stack
from envkit._recipes.catalog import Catalog, Recipe
from envkit._recipes.model import CudnnBuild, Toolkit, minor_of


def identify(catalog: Catalog, lock: Lock, machine: Machine, recipe: str | None) -> Stack | None:
    """None unless it has a wheel that the data describes. `recipe` decides between frameworks."""
    wheels = {(package.name, package.version) for package in lock.pip}
    known = [
        each
        for each in catalog.patches(lock.platform)
        if (each.release.dist, str(each.release.version)) in wheels
    ]
    chosen = min(known, key=lambda each: _rank(each, recipe or ""), default=None)
    python = _locked(lock, "python")
    if not (chosen and chosen.release.cuda and python):
        return None

    release, built = chosen.release, catalog.toolkits[chosen.release.cuda]
    major = built.version.major
    from_conda = _toolkit(catalog, _locked(lock, "cudatoolkit"))
    from_wheel = _toolkit(catalog, _locked(lock, built.wheel_name("cuda-runtime")))
    toolkit, cudnn, ptxas = built, None, None
    if not release.framework.pins_its_cuda:
        usable = [each for each in (from_conda, from_wheel) if each and each.version.major == major]
        toolkit = next(iter(usable), built)
        cudnn = _cudnn(catalog, _locked(lock, "cudnn", f"nvidia-cudnn-cu{major}"))
        ptxas = _toolkit(catalog, _locked(lock, f"nvidia-cuda-nvcc-cu{max(major, 11)}"))
    return Stack(
        recipe=chosen,
        machine=machine,
        choices=Choices(python=minor_of(python)),
        python=minor_of(python),
        toolkit=toolkit,
        source="conda" if toolkit is from_conda else "wheel",
        cudnn=cudnn,
        ptxas=ptxas,
        problems=fit.problems(release, built, toolkit, cudnn, machine),
    )


def _rank(candidate: Recipe, recipe: str) -> tuple[bool, bool]:
    framework = candidate.release.framework
    # TensorFlow 2.12 pulls in a JAX that it does not run on the GPU.
    return not re.match(rf"{framework.recipe}[\d-]", recipe), framework.name == "jax"


def _locked(lock: Lock, *names: str) -> Version | None:
    try:
        return next(map(Version, filter(None, map(lock.version_of, names))), None)
    except InvalidVersion:
        return None


def _nearest(known: Iterable[Version], version: Version) -> Version | None:
    """The last of the same major that is no later."""
    earlier = [
        each for each in known if each.major == version.major and each.minor <= version.minor
    ]
    return max(earlier, default=None)


def _toolkit(catalog: Catalog, version: Version | None) -> Toolkit | None:
    if version and (nearest := _nearest(catalog.toolkits, version)):
        return replace(catalog.toolkits[nearest], version=minor_of(version))
    return None


def _cudnn(catalog: Catalog, version: Version | None) -> CudnnBuild | None:
    builds = {build.version: build for build in catalog.cudnn}
    if version and (nearest := _nearest(builds, version)):
        return replace(builds[nearest], version=version)
    return None
