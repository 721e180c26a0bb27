"""What a toolkit is made of, and where each layout keeps it.

Sources: the files of Debian's 11.8, conda-forge's 12.2 and NVIDIA's 13.0. What TensorFlow needs is
from its find_cuda_config.py and cuda_configure.bzl.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from envkit._base.findings import Finding

# Folders inside a tree such as /usr, /usr/local/cuda or a conda prefix, best first.
# Debian's /usr/bin/nvcc is a script that starts the real one with a profile of its own.
TOOL_FOLDERS = ("lib/nvidia-cuda-toolkit/bin", "bin", "nvvm/bin")
LIBDEVICE_FOLDERS = ("nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice", "share/cuda")
HEADER_FOLDERS = (
    "targets/x86_64-linux/include",
    "include",
    "include/x86_64-linux-gnu",
    "include/cuda",
    "extras/CUPTI/include",
)
LIBRARY_FOLDERS = (
    "targets/x86_64-linux/lib",
    "lib64",
    "lib",
    "lib/x86_64-linux-gnu",
    "extras/CUPTI/lib64",
)

# Debian's gcc and g++ here are scripts that pick a version that its nvcc accepts.
HOST_COMPILERS = ("lib/nvidia-cuda-toolkit/bin/gcc", "lib/nvidia-cuda-toolkit/bin/g++")


@dataclass(frozen=True)
class Packages:
    """The names of the Debian and conda-forge packages that provide something."""

    debian: str
    conda: str


_NVCC = Packages("nvidia-cuda-toolkit", "cuda-nvcc-impl")
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
# By path in the root: what nvcc cannot do without, and then what else a build looks for.
NVCC_FILES = (_LIBDEVICE, "nvvm/bin/cicc", "bin/cudafe++", "bin/ptxas", "bin/fatbinary")
NEEDED_FILES = {
    **dict.fromkeys(NVCC_FILES, _NVCC),
    "bin/nvlink": _NVCC,
    "bin/crt/link.stub": _NVCC,
    "bin/bin2c": _NVCC,
    "bin/nvprune": Packages("nvidia-cuda-toolkit", "cuda-nvprune"),
    "include/nvml.h": Packages("libnvidia-ml-dev", "cuda-nvml-dev"),
    "lib64/libcudart_static.a": Packages("nvidia-cuda-dev", "cuda-cudart-static"),
    "lib64/stubs/libcuda.so": Packages("nvidia-cuda-dev", "cuda-driver-dev"),
}
TOOLS = (
    *(path for path in NEEDED_FILES if "bin/" in path),
    "bin/nvcc",
    "bin/__nvcc_device_query",
    "bin/crt/prelink.stub",
    "bin/cu++filt",
    "bin/cuobjdump",
    "bin/nvdisasm",
)


@dataclass(frozen=True, kw_only=True)
class Part:
    """A library with its headers. Files are named, as /usr/include is not CUDA's alone."""

    title: str
    library: str
    header: str
    headers: tuple[str, ...]
    companions: tuple[str, ...] = ()  # further libraries, of the same major version
    version_macros: tuple[str, ...] = ()
    # "toolkit": it is released with nvcc. The others are downloads of their own.
    comes: Literal["toolkit", "apart", "optionally"] = "toolkit"
    packages: Packages


_RUNTIME_HEADERS = (
    "builtin_types.h cccl channel_descriptor.h common_functions.h cooperative_groups* crt cub "
    "cuComplex.h cuda* cufile.h device_*.h* driver_*.h fat[bB]inary*.h host_config.h "
    "host_defines.h library_types.h math_constants.h math_functions*.h* mma.h npp* nv nv_decode.h "
    "nvFatbin.h nvfunctional nvJitLink.h nvjpeg.h nvml.h nvPTXCompiler.h nvrtc.h nvToolsExt* nvtx3 "
    "nvvm.h sm_[0-9]* surface_*.h* texture_*.h* thrust vector_*.h*"
)
_RUNTIME_LIBRARIES = "cudadevrt culibos npp* nvfatbin nvJitLink nvjpeg nvptxcompiler nvrtc*"

RUNTIME = Part(
    title="the CUDA runtime",
    library="cudart",
    header="cuda.h",
    headers=tuple(_RUNTIME_HEADERS.split()),
    companions=tuple(_RUNTIME_LIBRARIES.split()),
    packages=Packages("nvidia-cuda-dev", "cuda-cudart-dev"),
)
CUPTI = Part(
    title="CUPTI",
    library="cupti",
    header="cupti.h",
    headers=("cupti*", "generated_*_meta.h", "nvperf_*", "Openacc", "Openmp"),
    packages=Packages("libcupti-dev", "cuda-cupti-dev"),
)
CUDNN = Part(
    title="cuDNN",
    library="cudnn",
    header="cudnn.h",
    headers=("cudnn*",),
    companions=("cudnn_*",),
    version_macros=("CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"),
    comes="apart",
    packages=Packages("nvidia-cudnn", "cudnn"),
)
TENSORRT = Part(
    title="TensorRT",
    library="nvinfer",
    header="NvInferVersion.h",
    headers=("Nv*.h",),
    companions=("nvinfer_*", "nvonnxparser", "nvparsers"),
    version_macros=("NV_TENSORRT_MAJOR", "NV_TENSORRT_MINOR", "NV_TENSORRT_PATCH"),
    comes="optionally",
    packages=Packages("", ""),
)


def _math_library(title: str, header: str, *companions: str, macros: tuple[str, ...] = ()) -> Part:
    name = title.lower()
    return Part(
        title=title,
        library=name,
        header=header,
        headers=(f"{name}*",),
        companions=companions,
        version_macros=macros,
        packages=Packages("nvidia-cuda-dev", f"lib{name}-dev"),
    )


_CUBLAS_MACROS = ("CUBLAS_VER_MAJOR", "CUBLAS_VER_MINOR", "CUBLAS_VER_PATCH")
CUBLAS = _math_library("cuBLAS", "cublas_api.h", "cublasLt", macros=_CUBLAS_MACROS)
PARTS = (
    RUNTIME,
    CUBLAS,
    _math_library("cuFFT", "cufft.h", "cufftw"),
    _math_library("cuRAND", "curand.h"),
    _math_library("cuSOLVER", "cusolver_common.h", "cusolverMg"),
    _math_library("cuSPARSE", "cusparse.h"),
    CUPTI,
    CUDNN,
    TENSORRT,
)
# An environment has its own cuDNN, which is the one that is loaded at run time.
PARTS_BUT_CUDNN = tuple(part for part in PARTS if part is not CUDNN)


@dataclass(frozen=True, kw_only=True)
class Compiler:
    """One nvcc, with the tools beside it."""

    tree: Path
    version: Version
    files: Mapping[str, Path]

    def __str__(self) -> str:
        return f"CUDA {self.version} in {self.tree}"


@dataclass(frozen=True, kw_only=True)
class InstalledPart:
    """One part's headers and library, from one tree."""

    part: Part
    tree: Path
    library: Path
    abi: str  # the version in the library's soname
    version: Version | None  # of the headers
    file_version: Version | None  # of the library, where its real name says more than its soname
    cuda: Version | None  # the toolkit that it came with or was built for
    imports: tuple[str, ...]
    files: Mapping[str, Path]


@dataclass(frozen=True)
class ToolkitInventory:
    """The compilers and the copies of libraries that were found on a machine."""

    compilers: Sequence[Compiler]
    copies: Sequence[InstalledPart]


@dataclass(frozen=True, kw_only=True)
class MissingPart:
    """A file or library that a toolkit root lacks."""

    what: str
    packages: Packages
    stops_nvcc: bool
    passed_over: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ToolkitRootPlan:
    """A planned toolkit root: its nvcc, the copy of each part, its links and what it lacks."""

    compiler: Compiler
    copies: Mapping[Part, InstalledPart]
    links: Mapping[str, Path]
    gaps: Sequence[MissingPart]

    @property
    def can_compile(self) -> bool:
        return not any(gap.stops_nvcc for gap in self.gaps)

    @property
    def trees(self) -> tuple[Path, ...]:
        """The tree of its nvcc, and then those with the rest."""
        return self.compiler.tree, *(copy.tree for copy in self.copies.values())

    @property
    def findings(self) -> list[Finding]:
        kinds: dict[tuple[bool, bool], list[MissingPart]] = {}
        for gap in self.gaps:
            kinds.setdefault((gap.stops_nvcc, bool(gap.passed_over)), []).append(gap)
        return [_finding(gaps, self.compiler) for gaps in kinds.values()]


def _finding(gaps: Sequence[MissingPart], compiler: Compiler) -> Finding:
    """Return one finding for gaps of one kind."""
    stops_nvcc, passed_over = gaps[0].stops_nvcc, gaps[0].passed_over
    debian = " ".join(dict.fromkeys(gap.packages.debian for gap in gaps))
    conda = " ".join(dict.fromkeys(gap.packages.conda for gap in gaps))
    return Finding(
        code="cuda-mismatch" if passed_over else "toolkit-incomplete",
        severity="error" if stops_nvcc else "warning",
        message=f"{compiler} lacks what {'nvcc' if stops_nvcc else 'a build of TensorFlow'} "
        f"needs: {', '.join(gap.what for gap in gaps)}.",
        evidence="\n".join(line for gap in gaps for line in gap.passed_over),
        fix=f"Install that for CUDA {compiler.version}, from NVIDIA, Debian ({debian}) or "
        f"conda-forge ({conda}).",
    )
