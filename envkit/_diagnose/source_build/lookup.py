"""A search for CUDA that follows TensorFlow's configure, from 1.14 to 2.17.

The folders and their order are those of its find_cuda_config.py.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from envkit._inspect import versions
from envkit._model import toolkit
from envkit._model.source_build import BuildRequirements

_DEFAULT_BASES = ("/usr/local/cuda-{version}", "/usr/local/cuda", "/usr", "/usr/local/cudnn")
_NVCC = ("", "bin", "local/cuda/bin")
_LIBDEVICE = (
    "nvvm/libdevice",
    "share/cuda",
    "lib/nvidia-cuda-toolkit/libdevice",
    "local/cuda/nvvm/libdevice",
)
_HEADERS = (
    "",
    "include",
    "include/cuda",
    "include/*-linux-gnu",
    "extras/CUPTI/include",
    "include/cuda/CUPTI",
    "local/cuda/extras/CUPTI/include",
)
_KNOWS_CONDA = Version("2.16")  # where conda-forge keeps the headers
_LIBRARIES = (
    "",
    "lib64",
    "lib",
    "lib/*-linux-gnu",
    "extras/CUPTI/*",
    "local/cuda/lib64",
    "local/cuda/extras/CUPTI/lib64",
)


@dataclass(frozen=True, kw_only=True)
class Lookup:
    """What configure would find on Linux. Paths are as it sees them, with links unresolved."""

    searched: Sequence[Path]
    cuda: Version | None
    nvcc: Path | None
    libdevice: Path | None
    missing: Sequence[str]
    newest_gcc: int | None


def look_up(
    variables: Mapping[str, str], more_trees: Sequence[Path], needs: BuildRequirements | None
) -> Lookup:
    """Return the parts of CUDA that configure would find, and those that it would miss."""
    knows_conda = not needs or needs.release.minor >= _KNOWS_CONDA
    headers = (*_HEADERS, "targets/x86_64-linux/include") if knows_conda else _HEADERS
    bases = _bases(variables, more_trees)
    core = _paths_in(variables, "CUDA_TOOLKIT_PATH") or bases
    asked = variables.get("TF_CUDA_VERSION", "").strip()
    includes = (header.parent for header in _find(core, headers, "cuda.h"))
    by_folder = ((folder, versions.cuda_version(folder)) for folder in includes)
    include, cuda = next(
        ((folder, cuda) for folder, cuda in by_folder if cuda and str(cuda).startswith(asked)),
        (None, None),
    )
    compilers = _find(core, _NVCC, "nvcc")
    nvcc = next((path for path in compilers if cuda in (None, versions.toolkit_of(path))), None)
    libdevice = next(_find(core, _LIBDEVICE, "libdevice*.10.bc"), None)

    files = {f"cuda.h {asked}": cuda, f"nvcc {cuda or ''}": nvcc, "libdevice": libdevice}
    missing = [name.strip() for name, found in files.items() if not found]
    places = dict.fromkeys(toolkit.PARTS, bases) | {toolkit.RUNTIME: core, toolkit.CUPTI: core}
    places[toolkit.CUDNN] = _legacy_paths_in(variables, "CUDNN_INSTALL_PATH") or bases
    del places[toolkit.TENSORRT]
    for part, trees in places.items():
        if part is not toolkit.RUNTIME and not any(_find(trees, headers, part.header)):
            missing.append(part.header)
        if not any(_find(trees, _LIBRARIES, f"lib{part.library}.so*")):
            missing.append(f"lib{part.library}.so")
    return Lookup(
        searched=[*dict.fromkeys([*core, *bases])],
        cuda=cuda,
        nvcc=nvcc,
        libdevice=libdevice,
        missing=missing,
        newest_gcc=versions.newest_gcc(include) if include else None,
    )


def has_tensorrt_headers(variables: Mapping[str, str], more_trees: Sequence[Path]) -> bool:
    trees = _legacy_paths_in(variables, "TENSORRT_INSTALL_PATH") or _bases(variables, more_trees)
    return any(_find(trees, _HEADERS, toolkit.TENSORRT.header))


def _bases(variables: Mapping[str, str], more_trees: Sequence[Path]) -> list[Path]:
    version = variables.get("TF_CUDA_VERSION", "").strip()
    usual = [Path(text.format(version=version)) for text in _DEFAULT_BASES]
    bases = _paths_in(variables, "TF_CUDA_PATHS") or [*more_trees, *usual]
    return [*filter(os.path.exists, bases)]


def _paths_in(variables: Mapping[str, str], name: str) -> list[Path]:
    return [Path(text) for text in variables.get(name, "").split(",") if text]


def _legacy_paths_in(variables: Mapping[str, str], name: str) -> list[Path]:
    """Return the paths in an older variable, where /usr/lib/x86_64-linux-gnu stands for /usr."""
    trees = _paths_in(variables, name)
    return [tree.parent.parent if tree.match("lib/*-linux-gnu") else tree for tree in trees]


def _find(trees: Sequence[Path], folders: Sequence[str], name: str) -> Iterator[Path]:
    for tree in trees:
        for folder in folders:
            yield from filter(os.path.exists, sorted(tree.glob(os.path.join(folder, name))))
