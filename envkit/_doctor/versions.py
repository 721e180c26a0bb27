"""The versions of CUDA's files, which their names mostly hide."""

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from envkit._doctor.model import File, Package
from envkit._machine.libraries import stem_of
from envkit._toolkit.parts import CUDNN
from envkit._toolkit.versions import macro_version, tool_version

_CUDNN_HEADERS = ("cudnn_version.h", "cudnn.h")
_ptxas_version = functools.cache(tool_version)


def describe(path: Path, packages: Mapping[str, Package]) -> File:
    """A library, ptxas or libdevice, with its version if that can be told."""
    real = Path(os.path.realpath(path))
    version = _wheel_version(real, packages)
    if not version and path.suffix == ".bc":
        ptxas = path.parents[2] / "bin" / "ptxas" if path.parent.name == "libdevice" else None
        version = _ptxas_version(ptxas) if ptxas else None
    elif not version and path.stem == "ptxas":
        version = _ptxas_version(real)
    elif not version and (match := re.search(r"\.so\.(\d+(\.\d+){2,})$", real.name)):
        version = Version(match[1])
    elif not version and stem_of(path.name) == "cudnn":
        version = _cudnn_header_version(real)
    return File(path=path, real=real, version=version)


def _wheel_version(path: Path, packages: Mapping[str, Package]) -> Version | None:
    """Where one wheel alone can have written site-packages/nvidia/COMPONENT."""
    if "nvidia" not in path.parts[:-2]:
        return None
    component = path.parts[len(path.parts) - path.parts[::-1].index("nvidia")]
    name = re.compile(rf"nvidia-{re.escape(component.replace('_', '-'))}(-cu\d+)?")
    owners = [
        package
        for package in packages.values()
        if name.fullmatch(package.name) and path.is_relative_to(package.metadata.parent.resolve())
    ]
    return owners[0].version if len(owners) == 1 else None


def _cudnn_header_version(library: Path) -> Version | None:
    major = re.search(r"(?:\.so\.|64_)(\d+)", library.name)
    for name in _CUDNN_HEADERS:
        version = macro_version([library.parent.parent / "include" / name], CUDNN.version_macros)
        if version and major and version.major == int(major[1]):
            return version
    return None
