"""The packages of a build environment, and the variables that answer configure's questions."""

from pathlib import PurePosixPath

from envkit._hooks.files import PREFIX
from envkit._plan.packages import Extras, Pin, Plan
from envkit._source_build import reasons
from envkit._source_build.needs import source_builds
from envkit._source_build.stack import OLDEST_GCC, BuildStack
from envkit._toolkit.assemble import root_variables
from envkit._versions import minor_of

ROOT = PurePosixPath("share/envkit/toolkit")
# conda-forge's gcc 7 has only these long names.
GCC, GXX = (PurePosixPath(f"bin/x86_64-conda-linux-gnu-{name}") for name in ("gcc", "g++"))


def make_build_plan(stack: BuildStack, extras: Extras) -> Plan:
    release, era = stack.release, stack.needs.era
    assert era
    conda = [
        Pin(f"python {stack.runtime.python}.*", f"{release} supports it"),
        Pin("pip", ""),
        Pin(f"bazel {stack.bazel}.*", reasons.bazel_reason(stack)),
        Pin("patchelf", ""),
        Pin("binutils", ""),
        *(_clang(stack) if stack.needs.hermetic else [*_gcc(stack), *_cuda(stack)]),
    ]
    return Plan(
        stack=stack.runtime,
        conda=tuple(conda),
        pip=tuple(Pin(name, "") for name in era.python_packages),
        caps=tuple(Pin(cap.spec, cap.reason) for cap in release.caps),
        extras=extras,
        variables=build_variables(stack),
        external_libraries=(),
    )


def _clang(stack: BuildStack) -> list[Pin]:
    major, reason = stack.needs.tested_major("Clang"), reasons.compiler_reason(stack)
    return [Pin(f"{name} {major}.*", reason) for name in ("clang", "clangxx", "lld")]


def _gcc(stack: BuildStack) -> list[Pin]:
    spec = f"gxx {stack.gcc}.*" if stack.gcc > OLDEST_GCC else "gxx_impl_linux-64 7.5.*"
    return [
        Pin(spec, reasons.compiler_reason(stack)),
        Pin("sysroot_linux-64 2.17.*", "an old nvcc cannot read the headers of a later glibc"),
    ]


def _cuda(stack: BuildStack) -> list[Pin]:
    cudnn = Pin(f"cudnn {stack.cudnn}.*", reasons.cudnn_reason(stack))
    if stack.nvcc_tree:
        return [cudnn, Pin(f"cudatoolkit {stack.cuda}.*", "cuDNN needs it, and nvcc must match it")]
    version = Pin(f"cuda-version {stack.cuda}.*", reasons.cuda_reason(stack))
    return [cudnn, version, *(Pin(name, "") for name in source_builds().cuda_packages)]


def build_variables(stack: BuildStack) -> dict[str, str]:
    python = minor_of(stack.runtime.python)
    capabilities = ",".join(map(str, stack.capabilities))
    variables = {
        **source_builds().answers,
        "PYTHON_BIN_PATH": f"{PREFIX}/bin/python",
        "PYTHON_LIB_PATH": f"{PREFIX}/lib/python{python}/site-packages",
        "TF_PYTHON_VERSION": str(python),
    }
    if hermetic := stack.needs.hermetic:
        return variables | {
            "HERMETIC_CUDA_VERSION": str(hermetic["cuda"]),
            "HERMETIC_CUDNN_VERSION": str(hermetic["cudnn"]),
            "HERMETIC_CUDA_COMPUTE_CAPABILITIES": capabilities,
            "HERMETIC_PYTHON_VERSION": str(python),
            "TF_CUDA_CLANG": "1",
            "CLANG_CUDA_COMPILER_PATH": f"{PREFIX}/bin/clang",
        }
    if stack.takes_cuda_from_conda:
        # conda's own nvcc does not search the folder that has cuDNN's headers.
        variables["NVCC_APPEND_FLAGS"] = f"-I{PREFIX}/{ROOT}/include"
    return variables | {
        **root_variables(f"{PREFIX}/{ROOT}", stack.cuda, stack.cudnn),
        "TF_CUDA_COMPUTE_CAPABILITIES": capabilities,
        "TF_CUDA_CLANG": "0",
        "GCC_HOST_COMPILER_PATH": f"{PREFIX}/{GCC}",
        "GCC_HOST_COMPILER_PREFIX": f"{PREFIX}/bin",
    }
