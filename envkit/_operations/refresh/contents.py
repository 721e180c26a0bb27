"""What a wheel shows of how it was built, and the row values that follow from it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec.structs import asdict
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.versions import minor_of
from envkit._model.platforms import library_file
from envkit._model.releases import Kernels, PtxTarget, Release, Toolkit, component_of

NO_CUDA = {
    "cuda": None,
    "cudnn": None,
    "libraries": (),
    "machine_code": (),
    "ptx": (),
    "ptx_version": None,
    "elementwise": None,
}


@dataclass(frozen=True, kw_only=True)
class WheelContents:
    """What a wheel shows of how it was built. A value that it does not show is None."""

    python: tuple[Version, ...]
    is_cpu_only: bool = False
    cuda: Version | None = None
    cudnn: Version | None = None  # only the major, if the wheel shows no more
    library_names: frozenset[str] | None = None
    library_versions: Mapping[str, str] = field(default_factory=dict)
    machine_code: tuple[Version, ...] | None = None
    ptx: tuple[PtxTarget, ...] | None = None
    # Only the kernels themselves show this. If it is set, so is `elementwise` where there are any.
    ptx_version: Version | None = None
    elementwise: Kernels | None = None
    # The NVIDIA wheels that it asks for, and whether installing the release brings them.
    nvidia: tuple[Requirement, ...] = ()
    installs_nvidia: bool = False

    def with_kernels(self, kernels: Kernels | None) -> "WheelContents":
        """Add the targets of the wheel's main kernels, if those were found."""
        return replace(self, **asdict(kernels)) if kernels else self


def published_values(
    contents: WheelContents, nearest: Release, toolkits: Mapping[Version, Toolkit]
) -> dict[str, Any]:
    """Return the row values that a wheel shows, by the row's keys.

    If the wheel does not name its libraries, the names are those of the `nearest` release.
    """
    if contents.is_cpu_only:
        return {"python": contents.python, "wheels": (), **NO_CUDA}
    values: dict[str, Any] = {
        "python": contents.python,
        "cuda": contents.cuda,
        "cudnn": contents.cudnn,
        "machine_code": contents.machine_code,
        "ptx": contents.ptx,
    }
    if contents.cuda and contents.cuda in toolkits:
        values["libraries"] = _libraries(contents, nearest, toolkits[contents.cuda])
        values["wheels"] = _wheels(contents, nearest, toolkits[contents.cuda])
    values = {key: value for key, value in values.items() if value is not None}
    if contents.ptx_version:
        values |= {"ptx_version": contents.ptx_version, "elementwise": contents.elementwise}
    return values


def nvidia_wheels(requirements: Iterable[Requirement]) -> tuple[Requirement, ...]:
    """Return the requirements that name NVIDIA's wheels."""
    return tuple(wheel for wheel in requirements if wheel.name.lower().startswith("nvidia"))


def required_libraries(requirements: Iterable[Requirement]) -> frozenset[str]:
    """Return the names of the CUDA libraries that these requirements install."""
    names = set()
    for requirement in requirements:
        if canonicalize_name(requirement.name) == "cuda-toolkit":
            names |= requirement.extras
        names.add(_component(requirement).replace("cuda-runtime", "cudart"))
    return frozenset(names | ({"cublasLt"} if "cublas" in names else set()))


def oldest_cudnn(requirements: Iterable[Requirement]) -> Version | None:
    """Return the oldest minor version of cuDNN that these requirements accept."""
    floors = [
        minor_of(Version(clause.version.removesuffix(".*")))
        for requirement in requirements
        if _component(requirement) == "cudnn"
        for clause in requirement.specifier
        if clause.operator in ("==", ">=", "~=")
    ]
    return max(floors, default=None)


def _component(requirement: Requirement) -> str:
    return component_of(canonicalize_name(requirement.name))


def _libraries(
    contents: WheelContents, nearest: Release, toolkit: Toolkit
) -> tuple[str, ...] | None:
    if contents.cudnn is None:
        return None
    names = contents.library_names or {
        name for file in nearest.build.libraries for name in re.findall("cu[A-Za-z]+", file)
    }
    versions = {
        **toolkit.libraries,
        "cudnn": str(contents.cudnn.major),
        **contents.library_versions,
    }
    files = (
        library_file(name, versions[name], nearest.platform) for name in names & versions.keys()
    )
    return tuple(sorted(files))


def _wheels(contents: WheelContents, nearest: Release, toolkit: Toolkit) -> tuple[Requirement, ...]:
    """Return the requirements that the toolkit's own wheels would leave unmet."""
    if nearest.framework.pins_its_cuda or toolkit.cudatoolkit:
        return ()

    def is_unmet(requirement: Requirement) -> bool:
        component = _component(requirement)
        if component in toolkit.wheels:
            return toolkit.wheels[component] not in requirement.specifier
        return component != "cudnn" and not contents.installs_nvidia

    return tuple(sorted(filter(is_unmet, contents.nvidia), key=str))


def agrees(key: str, recorded: Any, published: Any) -> bool:
    """Return whether a row's value is consistent with the one that the wheel shows."""
    if key == "cudnn" and recorded and published:
        # A wheel that shows only the major contradicts no minor.
        return bool(recorded.release[: len(published.release)] == published.release)
    if isinstance(recorded, tuple):
        return set(recorded) == set(published)
    return bool(recorded == published)
