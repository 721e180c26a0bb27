"""Reading from each framework's wheels how a release was built."""

import itertools
import re
from collections.abc import Callable, Mapping
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.versions import cuda_from_number, cudnn_from_number, minor_of
from envkit._inspect import kernels
from envkit._model.releases import Kernels, PtxTarget
from envkit._operations.refresh.contents import (
    WheelContents,
    nvidia_wheels,
    oldest_cudnn,
    required_libraries,
)
from envkit._operations.refresh.publications import Publication
from envkit._solve.index.pages import Index, pythons
from envkit._solve.index.wheel import Wheel, open_wheel

_DEFINE = re.compile(r"^#define +TF_(\w+) +(.*)", re.MULTILINE)
_MATH_LIBRARIES = ("cublas", "cufft", "curand", "cusolver", "cusparse")
# The kernels are in the first of these that a wheel has.
_TENSORFLOW_BINARIES = (r"/libtensorflow_cc\.so\.\d+", r"/_pywrap_tensorflow_internal\.(so|pyd)")
# This is x86-64's `mov $number, %edi` before the call or jump that makes a Python int of it.
_RETURNED_NUMBER = re.compile(rb"\xbf(...\0)[\xe8\xe9]", re.DOTALL)
# torch.cuda.get_arch_list() returns this text.
_TORCH_ARCHITECTURES = re.compile(rb"sm_\d+[a-z]?(?: (?:sm|compute)_\d+[a-z]?)+")


def _read_tensorflow(index: Index, publication: Publication) -> WheelContents:
    python = pythons(publication.links)
    with open_wheel(index.client, publication.links[-1]) as wheel:
        info = wheel.constants(r"/python/platform/build_info\.py")
        info |= info.get("build_info", {})
        requirements = wheel.requirements(publication.platform, "and-cuda")
        # Some Windows wheels hold nothing but a requirement on a CPU build.
        is_stub = not info and any(need.name.startswith("tensorflow-") for need in requirements)
        if info.get("is_cuda_build") is False or (is_stub and publication.dist == "tensorflow"):
            return WheelContents(python=python, is_cpu_only=True)
        header = wheel.read(r"/cuda/cuda_config\.h").decode()
        defines = {name: value.strip('" \r') for name, value in _DEFINE.findall(header)}
        nvidia = nvidia_wheels(requirements) if publication.platform == "linux-64" else ()
        machine_code, ptx = _tensorflow_architectures(defines, info)
        # The kernels are a download of 300 MB or more, and a published wheel never changes.
        is_rechecked = publication.is_last_gpu_build and publication.nearest.build.ptx_version
        main, elementwise = (
            _tensorflow_kernels(wheel) if publication.is_new or is_rechecked else (None, None)
        )
        return WheelContents(
            python=python,
            cuda=_tensorflow_cuda(defines, info),
            cudnn=oldest_cudnn(nvidia) or _tensorflow_cudnn(defines, info),
            library_versions=_tensorflow_libraries(defines),
            machine_code=machine_code,
            ptx=main.ptx if main else ptx,
            ptx_version=main.ptx_version if main else None,
            elementwise=elementwise,
            nvidia=nvidia,
        )


def _tensorflow_cuda(defines: dict[str, str], info: dict[str, Any]) -> Version | None:
    # The header comes first, because build_info.py says "10" for both 10.0 and 10.1.
    for text in (defines.get("CUDA_VERSION"), *_build_info_versions(info, "cuda")):
        dotted = re.sub(r"^64_(\d+)(\d)$", r"\1.\2", text or "")
        if "." in dotted:
            return minor_of(Version(dotted))
    return None


def _tensorflow_cudnn(defines: dict[str, str], info: dict[str, Any]) -> Version | None:
    for text in (defines.get("CUDNN_VERSION"), *_build_info_versions(info, "cudnn")):
        if text:
            return Version(text.removeprefix("64_").partition(".")[0])
    return None


def _build_info_versions(info: dict[str, Any], name: str) -> list[str]:
    return [str(info[key]) for key in (f"{name}_version", f"{name}_version_number") if key in info]


def _tensorflow_libraries(defines: dict[str, str]) -> dict[str, str]:
    def first_of(*names: str) -> str:
        texts = (defines.get(f"{name.upper()}_VERSION") for name in names)
        return next(filter(None, texts), "").removeprefix("64_")

    versions = {name: first_of(name, "cuda_lib", "cuda") for name in _MATH_LIBRARIES}
    versions |= {"cublasLt": versions["cublas"], "cudart": first_of("cudart", "cuda")}
    return {name: version for name, version in versions.items() if version}


def _tensorflow_architectures(
    defines: dict[str, str], info: dict[str, Any]
) -> tuple[tuple[Version, ...] | None, tuple[PtxTarget, ...] | None]:
    """Return the cubin and PTX targets. The header does not say which entries carry PTX."""
    if names := info.get("cuda_compute_capabilities"):
        # To TensorFlow's build, `compute_` means machine code as well.
        return kernels.capabilities(names), kernels.parse_targets(names).ptx
    listed = defines.get("CUDA_COMPUTE_CAPABILITIES") or defines.get("CUDA_CAPABILITIES", "")
    return kernels.capabilities(re.findall(r"\d[\d.]*", listed)) or None, None


def _tensorflow_kernels(wheel: Wheel) -> tuple[Kernels | None, Kernels | None]:
    """Return the main kernels, which are the largest, and the many small element-wise ones."""
    libraries = (kernels.embedded(wheel.chunks(pattern)) for pattern in _TENSORFLOW_BINARIES)
    if not (groups := next(filter(None, libraries), None)):
        return None, None
    # NCCL adds one linked binary, and its parts as PTX that is never loaded.
    others = [group for group in groups[1:] if group.count > 1 and group.kernels.machine_code]
    generated = max(others, key=lambda group: group.count, default=None)
    return groups[0].kernels, generated.kernels if generated else None


def _read_jax(index: Index, publication: Publication) -> WheelContents | None:
    """Read the CUDA plugin that a release installs. Return None if none is published yet."""
    extra = publication.nearest.build.extra or ""
    with open_wheel(index.client, publication.links[-1]) as wheel:
        requirements = wheel.requirements(publication.platform, extra)
    wanted = f"jax-{extra}-plugin"
    plugin = next((need for need in requirements if canonicalize_name(need.name) == wanted), None)
    if plugin is None:
        # The extra has gone or changed, which must surface as a release that cannot be described.
        return WheelContents(python=())
    published = index.releases(plugin.name, publication.platform)
    # A release of jax alone accepts the plugin of the release before it.
    version = max(plugin.specifier.filter(published), default=None)
    if version is None:
        return None
    with open_wheel(index.client, published[version][-1]) as wheel:
        for name in plugin.extras:
            requirements += wheel.requirements(publication.platform, name)
        cuda, cudnn = _jax_versions(wheel.read(r"/_versions\.so"))
        groups = kernels.embedded(wheel.chunks(r"/_prng\.so"))
    return WheelContents(
        python=pythons(published[version]),
        cuda=cuda,
        cudnn=cudnn,
        library_names=required_libraries(requirements),
        nvidia=nvidia_wheels(requirements),
        installs_nvidia=True,
    ).with_kernels(groups[0].kernels if groups else None)


def _jax_versions(binary: bytes) -> tuple[Version | None, Version | None]:
    """Return CUDART_VERSION and CUDNN_VERSION, which adjacent functions of the module return."""
    numbers = (int.from_bytes(number, "little") for number in _RETURNED_NUMBER.findall(binary))
    for cuda, cudnn in itertools.pairwise(number for number in numbers if number >= 8000):
        if 12000 <= cuda < 20000 and cuda % 10 == 0 and (cudnn < 9000 or 90000 <= cudnn < 120000):
            return cuda_from_number(cuda), minor_of(cudnn_from_number(cudnn))
    return None, None


def _read_torch(index: Index, publication: Publication) -> WheelContents:
    python = pythons(publication.links)
    with open_wheel(index.client, publication.links[-1]) as wheel:
        constants = wheel.constants(r"^torch/version\.py")
        if not constants.get("cuda"):
            return WheelContents(python=python, is_cpu_only="cuda" in constants)
        requirements = wheel.requirements(publication.platform)
        listed = _TORCH_ARCHITECTURES.search(wheel.read(r"^torch/lib/libtorch_python\.so"))
        return WheelContents(
            python=python,
            cuda=minor_of(Version(constants["cuda"])),
            cudnn=oldest_cudnn(requirements),
            library_names=required_libraries(requirements),
        ).with_kernels(kernels.parse_targets(listed[0].decode().split()) if listed else None)


def _read_onnxruntime(index: Index, publication: Publication) -> WheelContents:
    with open_wheel(index.client, publication.links[-1]) as wheel:
        cuda = wheel.constants(r"/build_and_package_info\.py").get("cuda_version")
        cudnn = oldest_cudnn(wheel.requirements(publication.platform, "cudnn"))
        # As for TensorFlow, the kernels are too large a download to read in every release.
        is_read = publication.is_new or publication.is_last_gpu_build
        main = _onnxruntime_kernels(wheel) if is_read else None
        return WheelContents(
            python=pythons(publication.links),
            cuda=minor_of(Version(cuda)) if cuda else None,
            cudnn=Version(str(cudnn.major)) if cudnn else None,
        ).with_kernels(main)


def _onnxruntime_kernels(wheel: Wheel) -> Kernels | None:
    """Return the kernels of the ordinary operators, the most numerous with several targets.

    Those for attention are larger, and leave out old GPUs. Those for Hopper alone can be more
    numerous, even in a wheel whose operators do not run there.
    """

    def rank(group: kernels.KernelGroup) -> tuple[bool, int]:
        return len(group.kernels.machine_code) + len(group.kernels.ptx) > 1, group.count

    groups = kernels.embedded(wheel.chunks(r"onnxruntime_providers_cuda\.(so|dll)"))
    main = max(groups, key=rank, default=None)
    return main.kernels if main else None


READERS: Mapping[str, Callable[[Index, Publication], WheelContents | None]] = {
    "jax": _read_jax,
    "onnxruntime": _read_onnxruntime,
    "tensorflow": _read_tensorflow,
    "torch": _read_torch,
}
