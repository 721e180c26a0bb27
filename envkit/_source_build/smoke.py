"""The check at the end of making a build environment: do its tools work together?"""

import re
import tempfile
from pathlib import Path

from envkit import _child
from envkit._errors import UsageError
from envkit._prefix.launch import activated_command, activation_variables
from envkit._source_build.packages import ROOT
from envkit._source_build.stack import BuildStack
from envkit._verify.smoke import Incomplete

_CUDA_PROGRAM = """\
#include <cublas_v2.h>
#include <cudnn.h>
__global__ void halve(float *x) { *x /= 2; }
int main() { cublasHandle_t blas; return cublasCreate(&blas) + cudnnGetVersion(); }
"""
_PLAIN_PROGRAM = "#include <string>\nint main() { return std::to_string(0).size(); }\n"


def check_place(prefix: Path) -> None:
    """configure splits paths at commas and reads them as ASCII, and Bazel does not quote them."""
    if match := re.search(r"[^\w/.+@=~-]", str(prefix), re.ASCII):
        raise UsageError(
            f"TensorFlow cannot be built from under a path with {match[0]!r} in it: {prefix}",
            "Choose another folder with `-p PREFIX`.",
        )


def smoke_test_tools(prefix: Path, stack: BuildStack) -> list[str]:
    """What was shown to work. Anything that does not is an error."""
    with tempfile.TemporaryDirectory() as folder:

        def show(fault: str, *command: str | Path) -> None:
            variables = activation_variables(prefix) | {"ENVKIT_DISABLE": "0"}
            done = _child.run(activated_command(prefix, command), env=variables, cwd=Path(folder))
            if done.status:
                raise Incomplete(f"{fault}:\n{done.complaint}")

        show("its Bazel does not run", "bazel", "--version" if stack.bazel.major else "version")
        if stack.needs.hermetic:
            Path(folder, "check.cc").write_text(_PLAIN_PROGRAM)
            show("its Clang cannot build a program", "clang++", "-fuse-ld=lld", "check.cc")
            return ["Bazel runs", "Clang compiles and links"]
        Path(folder, "check.cu").write_text(_CUDA_PROGRAM)
        target = "-arch=sm_{}{}".format(*stack.capabilities[-1].release)
        nvcc = prefix / ROOT / "bin" / "nvcc"
        show("its nvcc cannot build a program", nvcc, target, "check.cu", "-lcublas", "-lcudnn")
        return ["Bazel runs", "nvcc compiles and links against cuBLAS and cuDNN"]
