"""Files outside the search paths that could stand in for what a build lacks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from envkit._doctor.compiler import LIBDEVICE, ptxas_name
from envkit._doctor.loader import LIBSTDCXX, ZLIBS
from envkit._doctor.model import Build, Environment, File, Library, Package
from envkit._doctor.versions import describe
from envkit._elf import read_elf
from envkit._machine.libraries import (
    find_libraries,
    folders_for,
    is_cuda_library,
    stem_of,
    toolkits_in,
)
from envkit._plan.stack import accepts_cudnn


def is_too_old(build: Build, cudnn: File | None) -> bool:
    """A cuDNN of unknown version gets the benefit of the doubt. PyTorch links the one it needs."""
    if not (cudnn and cudnn.version and build.opens):
        return False
    return not accepts_cudnn(build.release, cudnn.version)


def find_spares(
    build: Build,
    environment: Environment,
    loaded: Mapping[str, Library],
    folders: Sequence[Path],
    packages: Mapping[str, Package],
) -> dict[str, File]:
    assert build.cuda

    def suits(path: Path) -> bool:
        return stem_of(path.name) != "cudnn" or not is_too_old(build, describe(path, packages))

    wanted = [name for name in loaded if is_cuda_library(name) or name in ZLIBS]
    lacking = [
        name
        for name in wanted
        if not ((file := loaded[name].file) and loaded[name].is_usable and suits(file.path))
    ]
    found: dict[str, Path] = {}
    if lacking:
        # A library goes with those that it needs: one version's cuBLAS with its own cuBLASLt.
        lacking[:0] = filter(None, (loaded[name].needed_by for name in lacking))
        own = environment.prefix / ("Library/bin" if environment.is_windows else "lib")
        found |= find_libraries([name for name in lacking if name in ZLIBS], [own]).found
        found = find_libraries(lacking, folders_for(build.cuda, folders), suits).found | found

    runtimes = [each.file.path for each in loaded.values() if each.file and each.is_usable]
    for path in (*found.values(), *runtimes):
        if stem_of(path.name) == "cudart" and not environment.holds(path):
            found = _tools_beside(path, environment) | found
    if (cxx := loaded.get(LIBSTDCXX)) and cxx.lacks:
        newer = read_elf(path := environment.prefix / "lib" / LIBSTDCXX)
        if newer and newer.defines >= {version for version, _ in cxx.lacks}:
            found[LIBSTDCXX] = path
    return {name: describe(path, packages) for name, path in found.items()}


def _tools_beside(runtime: Path, environment: Environment) -> dict[str, Path]:
    """From the toolkit that holds this libcudart, in `lib64` or `targets/x86_64-linux/lib`."""
    for root in Path(os.path.realpath(runtime)).parents[1:4]:
        if (root / LIBDEVICE).is_file():
            tools = (root / LIBDEVICE, root / "bin" / ptxas_name(environment))
            return {path.name: path for path in tools if path.is_file()}
    return {}


def toolkits_among(folders: Sequence[Path]) -> dict[Version, Path]:
    return {version: folder for folder in reversed(folders) for version in toolkits_in(folder)}
