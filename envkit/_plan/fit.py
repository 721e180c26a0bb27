"""Whether a release, on a given toolkit, can run on a machine."""

from typing import Literal

from packaging.version import Version

from envkit._findings import Finding
from envkit._machine.model import Gpu, Machine
from envkit._recipes.model import CudnnBuild, Release, Span, Toolkit
from envkit._versions import minor_of

Fit = Literal["native", "jit", "unsupported", "unknown"]


def runs_on(built_for: Span, capability: Version) -> bool:
    """Machine code also runs on later GPUs of the same major capability."""
    return built_for.first <= capability and capability.major <= built_for.last.major


def kernel_fit(release: Release, gpu: Gpu) -> Fit:
    capability = gpu.capability
    if any(code.major == capability.major and code <= capability for code in release.machine_code):
        return "native"
    return "jit" if any(code <= capability for code in release.ptx) else "unsupported"


def problems(
    release: Release, built: Toolkit, toolkit: Toolkit, cudnn: CudnnBuild | None, machine: Machine
) -> tuple[Finding, ...]:
    """`built` is the toolkit that the release was built against, and `toolkit` the one it gets."""
    found = [
        gpu_problem(release, toolkit, gpu) or _cudnn_problem(release, cudnn, gpu)
        for gpu in dict.fromkeys(machine.gpus)
    ]
    return tuple(filter(None, [*found, driver_problem(release, built, toolkit, machine)]))


def gpu_problem(release: Release, toolkit: Toolkit, gpu: Gpu) -> Finding | None:
    span = toolkit.capabilities
    if not runs_on(span, gpu.capability):
        return unsupported_gpu(
            f"{release} runs on CUDA {toolkit.version}, which supports capabilities "
            f"{span.first} to {span.last}",
            gpu,
        )
    if kernel_fit(release, gpu) == "unsupported":
        kernels = ", ".join(map(str, release.machine_code))
        return unsupported_gpu(f"{release} has kernels for capabilities {kernels}", gpu)
    return None


def _cudnn_problem(release: Release, cudnn: CudnnBuild | None, gpu: Gpu) -> Finding | None:
    if cudnn is None or runs_on(span := cudnn.capabilities, gpu.capability):
        return None
    return unsupported_gpu(
        f"{release} runs on cuDNN {minor_of(cudnn.version)}, which supports capabilities "
        f"{span.first} to {span.last}",
        gpu,
    )


def unsupported_gpu(limit: str, gpu: Gpu) -> Finding:
    return Finding(
        code="gpu-unsupported", message=f"{limit}, so it cannot use {gpu}.", evidence=str(gpu)
    )


def driver_problem(
    release: Release, built: Toolkit, toolkit: Toolkit, machine: Machine
) -> Finding | None:
    floors = {f"CUDA {toolkit.version}": toolkit.driver_floor}
    if any(kernel_fit(release, gpu) == "jit" for gpu in machine.gpus):
        # Minor-version compatibility covers machine code, but not PTX.
        floors = {f"Compiling the kernels of {release} for this GPU": built.driver, **floors}
    for need, by_platform in floors.items():
        floor = by_platform.get(machine.driver_platform)
        if machine.driver_is_below(floor):
            where = " in Windows, not inside WSL" if machine.wsl else ""
            return Finding(
                code="driver-too-old",
                message=f"{need} needs driver {floor} or later, and this is {machine.driver}.",
                evidence=f"driver {machine.driver}",
                fix=f"Upgrade the NVIDIA driver{where}.",
            )
    return None
