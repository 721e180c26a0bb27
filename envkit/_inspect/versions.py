"""The versions of CUDA's headers, tools and libraries, which their names mostly hide."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from envkit._base import processes
from envkit._base.errors import EnvkitError
from envkit._base.text import text_or_empty
from envkit._base.versions import cuda_from_number, minor_of
from envkit._inspect.environment import InstalledPackage
from envkit._model.releases import stem_of
from envkit._model.toolkit import CUDNN

_TIMEOUT_SECONDS = 60
_ASK_CUDNN = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudnnGetCudartVersion())"
_CUDNN_HEADERS = ("cudnn_version.h", "cudnn.h")


@dataclass(frozen=True, kw_only=True)
class CudaFile:
    """A library, ptxas or libdevice."""

    path: Path
    real: Path  # with links followed
    version: Version | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.version})" if self.version else str(self.path)


def find_version(pattern: str, text: str) -> Version | None:
    """Return the version that a pattern's first group captures, if the text has one."""
    return Version(match[1]) if (match := re.search(pattern, text)) else None


def macro_version(headers: Iterable[Path], macros: Sequence[str]) -> Version | None:
    """Return the version whose parts these macros define in the headers."""
    text = "\n".join(map(text_or_empty, headers)) if macros else ""
    found = [re.search(rf"^\s*#\s*define\s+{name}\s+(\d+)", text, re.MULTILINE) for name in macros]
    numbers = [match[1] for match in found if match]
    return Version(".".join(numbers)) if found and found[0] else None


def cuda_version(include: Path) -> Version | None:
    """Return the version of the toolkit whose headers are in this folder."""
    number = macro_version([include / "cuda.h"], ["CUDA_VERSION"])
    return cuda_from_number(number.major) if number else None


def newest_gcc(include: Path) -> int | None:
    """Return the last major version of gcc that this toolkit's nvcc accepts."""
    text = text_or_empty(include / "crt" / "host_config.h")
    match = re.search(r"#\s*if __GNUC__ > (\d+)\s*#\s*error", text)
    return int(match[1]) if match else None


def tool_version(tool: Path) -> Version | None:
    """Return the version of nvcc or ptxas, with its patch."""
    output = output_of(tool, "--version")
    with_patch = find_version(r"\bV(\d+\.\d+\.\d+)", output)
    return with_patch or find_version(r"release (\d+\.\d+)", output)


def toolkit_of(tool: Path) -> Version | None:
    """Return the CUDA version that an nvcc or ptxas belongs to."""
    version = tool_version(tool)
    return version and minor_of(version)


def cudnn_built_for(library: Path) -> Version | None:
    """Ask a cuDNN which CUDA it was built for, since its file names do not say."""
    answer = output_of(sys.executable, "-I", "-S", "-c", _ASK_CUDNN, library).strip()
    return cuda_from_number(int(answer)) if answer.isdecimal() else None


def output_of(*command: str | Path) -> str:
    """Return a command's output, or an empty string if it fails."""
    # It starts outside any project, whose files could change its answer.
    with (
        contextlib.suppress(EnvkitError),
        processes.started(command, env={"LC_ALL": "C"}, cwd=Path(os.sep)) as child,
    ):
        if child.ends_within(_TIMEOUT_SECONDS) and not (result := child.wait()).status:
            return result.stdout
    return ""


_ptxas_version = functools.cache(tool_version)


def cuda_file(path: Path, packages: Mapping[str, InstalledPackage]) -> CudaFile:
    """Describe a library, ptxas or libdevice, with its version if that can be told."""
    real = Path(os.path.realpath(path))
    version = _wheel_version(real, packages) or _file_version(path, real)
    return CudaFile(path=path, real=real, version=version)


def _file_version(path: Path, real: Path) -> Version | None:
    if path.suffix == ".bc":
        is_in_toolkit = path.parent.name == "libdevice"
        return _ptxas_version(path.parents[2] / "bin" / "ptxas") if is_in_toolkit else None
    if path.stem == "ptxas":
        return _ptxas_version(real)
    if match := re.search(r"\.so\.(\d+(\.\d+){2,})$", real.name):
        return Version(match[1])
    return _cudnn_header_version(real) if stem_of(path.name) == "cudnn" else None


def _wheel_version(path: Path, packages: Mapping[str, InstalledPackage]) -> Version | None:
    """Return the version of the one wheel that can have written nvidia/COMPONENT."""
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
