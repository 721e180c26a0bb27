"""A real extension, compiled by real nvcc against real PyTorch, by a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.debian import unpack_debian
from support.server import serve
from support.toolkits import DEBIAN_PRIVATE, publish_redist
from support.tools import ROOT, tool
from support.user import User, simulated

from envkit._inspect.extensions import ExtensionBinary

NOBODY = 65534
LAUNCH = "torch.ops.halving.halve(torch.ones(4).cuda())"
AT_RUN_TIME = """
import torch, torch.utils.cpp_extension
sources = ["project/halving/operator.cpp", "project/halving/kernel.cu"]
torch.utils.cpp_extension.load("halving", sources, is_python_module=False)
"""


class Nobody(User):
    """A user who can write only at home, and sees a simulated GPU and no system toolkit."""

    def __init__(self, home):
        super().__init__(home, home / "cache")
        shutil.copytree(ROOT / "tests/cases/extension", home / "project")
        self.env = {name: value for name, value in self.env.items() if "COVERAGE" not in name}
        self.becoming = ()
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
            # Reading stays allowed, as this checkout and its Python may be in root's home.
            may_read = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
            identity = (f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
            self.becoming = (tool("setpriv"), *identity, *may_read)

    def run(self, *command, **options):
        gpu = simulated("--runtime", "--cc", "8.6")
        return super().run(*gpu, *self.becoming, *command, **options)

    def launches(self, *command):
        """How many kernels a command launches."""
        log = self.home / "launches"
        self.run("sh", "-c", ': > "$0"', log)
        self.run(*command, env={"GPUSIM_LOG": str(log)})
        return log.read_text().count("launch")


@pytest.fixture
def nobody():
    with tempfile.TemporaryDirectory() as folder:
        yield Nobody(Path(folder).resolve())


@pytest.fixture
def archives(tmp_path):
    """NVIDIA's archives of CUDA 11.8, made of Debian's nvcc and the headers of NVIDIA's wheels."""
    debian = unpack_debian(tmp_path / "debian", "bookworm", "nvidia-cuda-toolkit", "non-free")
    parts = {"nvcc": "nvcc", "cudart": "runtime", "cccl": "cccl", "profiler_api": "profiler_api"}
    wheels = [f"nvidia-cuda-{name}-cu11==11.8.*" for name in parts.values()]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, f"--target={tmp_path}", *wheels], check=True)
    trees = {f"cuda_{part}": tmp_path / f"nvidia/cuda_{name}" for part, name in parts.items()}

    nvcc, private = trees["cuda_nvcc"], debian / DEBIAN_PRIVATE
    shutil.copytree(private / "bin/crt", nvcc / "bin/crt")
    (nvcc / "nvvm/bin").mkdir(parents=True)
    shutil.copy(private / "bin/cicc", nvcc / "nvvm/bin")
    shutil.copy(private / "bin/nvcc", nvcc / "bin")
    for name in ("bin2c", "cudafe++", "fatbinary", "nvlink", "ptxas"):
        shutil.copy(debian / "usr/bin" / name, nvcc / "bin")
    with serve(publish_redist(tmp_path / "redist", trees)) as server:
        yield server.url


def builds_loads_and_launches(user, torch, nvcc):
    (user.home / "project/requirements.txt").write_text(f"torch=={torch}\n./halving\n")
    create = ("create", "-f", "project", "--python", "3.10", "--gpu", "RTX 3090")
    built = user.envkit_json(*create, "-p", "env")
    assert built["stack"]["nvcc"] == nvcc
    assert [each["status"] for each in built["extensions"]] == ["built"]
    assert built["imports"] == {"checked": 2, "failed": []}

    library = user.home / "env/lib/python3.10/site-packages/halving/_C.so"
    [kernels] = ExtensionBinary(library, ()).kernels
    assert [str(each) for each in kernels.machine_code] == ["8.6"]
    assert [str(each.capability) for each in kernels.ptx] == ["8.6"]
    assert user.launches("env/bin/python", "-c", f"import torch, halving; {LAUNCH}") == 1
    assert user.launches("env/bin/python", "-c", AT_RUN_TIME + LAUNCH) == 1
    assert user.envkit_json("doctor", "-p", "env")["findings"] == []
    [finding] = user.envkit_json("doctor", "-p", "env", "--gpu", "T4", status=1)["findings"]
    assert finding["code"] == "extension-abi-mismatch"

    # The wheel must not depend on the environment that it was built in.
    user.envkit("remove", "-p", "env", "-y")
    again = user.envkit_json(*create, "-p", "second", "--no-verify")
    assert [each["status"] for each in again["extensions"]] == ["cached"]
    assert user.launches("second/bin/python", "-c", f"import torch, halving; {LAUNCH}") == 1


@pytest.mark.slow
@pytest.mark.gpu_stack(cuda=12)
def test_cuda_12_from_conda_forge(nobody):
    builds_loads_and_launches(nobody, "2.4.1", "12.1")


@pytest.mark.slow
@pytest.mark.gpu_stack
def test_cuda_11_from_nvidias_archives(nobody, archives):
    nobody.env |= {"ENVKIT_VENDOR_INDEXES": "1", "ENVKIT_NVIDIA_REDIST": archives}
    builds_loads_and_launches(nobody, "2.0.1", "11.8")
