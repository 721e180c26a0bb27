"""The versions of CUDA's files, which their names mostly hide."""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from envkit._doctor.model import File, Package
from envkit._machine.libraries import stem_of

_CUDNN_HEADERS = ("cudnn_version.h", "cudnn.h")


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
        with contextlib.suppress(OSError):
            text = (library.parent.parent / "include" / name).read_text(errors="replace")
            parts = re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) +(\d+)", text)
            if major and parts[:1] == [major[1]]:
                return Version(".".join(parts))
    return None


@functools.cache
def _ptxas_version(path: Path) -> Version | None:
    try:
        said = subprocess.run(
            [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r"\bV(\d+\.\d+\.\d+)", said) or re.search(r"release (\d+\.\d+)", said)
    return Version(match[1]) if match else None
