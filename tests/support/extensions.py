"""Miniature compilers, and a PyTorch whose `cpp_extension` builds real libraries with gcc."""

import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from envkit._base.prefix import GCC, GXX
from envkit._model.extensions import extension_data
from support.packages import Channel, Index
from support.stacks import add_cuda_wheels, build_of
from support.toolkits import as_conda, lay_out, publish_redist, toolkit
from support.tools import tool

# Like the real one, it needs an nvcc of its own CUDA, and puts in code for each architecture. The
# library needs a symbol that only this release has.
CPP_EXTENSION = b"""
import os, struct, subprocess, tempfile, setuptools, torch.version

def CUDAExtension(name, sources):
    said = subprocess.check_output([os.environ["CUDA_HOME"] + "/bin/nvcc"], text=True)
    assert "release " + torch.version.cuda.split(".")[0] in said
    listed = os.environ["TORCH_CUDA_ARCH_LIST"].replace("+PTX", "").replace(".", "").split(";")
    entries = b"".join(struct.pack("<H2xIQ8xHHI8xQ", 2, 48, 0, 0, 1, int(n), 0) for n in listed)
    fatbin = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    path = os.path.join(tempfile.mkdtemp(), "kernels.c")
    with open(path, "w") as file:
        print('__attribute__((section(".nv_fatbin"))) const char code[] =', file=file)
        print("{%s};" % ",".join(map(str, fatbin)), file=file)
        print("extern int {0}; int *need = &{0};".format(torch.version.symbol), file=file)
    print("[1/2] MAX_JOBS=" + os.environ.get("MAX_JOBS", ""))
    folder = os.path.join(torch.__path__[0], "lib")
    return setuptools.Extension(name, [path, *sources], libraries=["c10"], library_dirs=[folder])
"""
SETUP = """
open(__import__("os").path.expanduser("~/scripts-run"), "a")
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(name={name!r}, version={version!r}, packages=[{module!r}], install_requires={requires},
      ext_modules=[CUDAExtension("{module}._C", ["module.c"])])
"""
# For a build in isolation, this runs a setup script as setuptools would.
BACKEND = b"""
class __legacy__:
    def get_requires_for_build_wheel(config_settings=None):
        exec(open("setup.py").read())
"""
LOAD = "import ctypes, glob; ctypes.CDLL(*glob.glob(__path__[0] + '/_C*.so'))"


def write_extension(
    folder, name="splat", requires="[]", code="int answer;", script=SETUP, version="1.0"
):
    module = name.replace("-", "_")
    files = {
        "setup.py": script.format(name=name, module=module, requires=requires, version=version),
        "module.c": code,
        f"{module}/__init__.py": LOAD,
    }
    return lay_out(folder, {path: text.encode() for path, text in files.items()})


def add_sdist(index, name, more=None, **options):
    (folder := index.root / name).mkdir(parents=True, exist_ok=True)
    path = folder / f"{name.replace('-', '_')}-{options.get('version', '1.0')}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(path, "w:gz") as archive:
        source = lay_out(write_extension(Path(scratch), name, **options), more or {})
        archive.add(source, path.name.removesuffix(".tar.gz"))
    link = f"{path.name}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}"
    dated = 'data-upload-time="2020-01-01T00:00:00Z"'
    with (folder / "index.html").open("a") as page:
        page.write(f'<a href="{link}" {dated}>{path.name}</a>')


def _torch_files(version, cuda):
    symbol = f"_ZN3c105v{version.replace('.', '').ljust(4, '0')}E"
    with tempfile.TemporaryDirectory() as folder:
        command = [tool("gcc"), "-shared", "-nostdlib", "-Wl,-soname,libc10.so", "-xc", "-"]
        subprocess.run(command, input=f"int {symbol} = 1;".encode(), cwd=folder, check=True)
        library = Path(folder, "a.out").read_bytes()
    return {
        "torch/__init__.py": b"import ctypes; ctypes.CDLL(__path__[0] + '/lib/libc10.so')",
        "torch/version.py": f"cuda = '{cuda}'\nsymbol = '{symbol}'".encode(),
        "torch/lib/libc10.so": library,
        "torch/utils/cpp_extension.py": CPP_EXTENSION,
    }


def publish_compilers(miniatures, root):
    """Add to a copy of the miniature mirror. NVIDIA's archives are under `redist`."""
    shutil.copytree(miniatures, root, symlinks=True)
    index = Index(root / "simple")
    for version, cuda in [
        ("1.12.1", "10.2"),
        ("2.0.1", "11.7"),
        ("2.4.1", "12.1"),
        ("2.5.1", "12.4"),
    ]:
        build, suffix = build_of(f"torch{version}-gpu"), f"-cu{cuda[:2]}"
        pins = add_cuda_wheels(index, build.libraries, suffix, {"any": cuda, "cudnn": build.cudnn})
        index.add("torch", version, _torch_files(version, cuda), pins)
    index.add("torch", "9.0")  # which no setup script may fetch
    index.add("ninja", "1.11", {"ninja-1.11.data/scripts/ninja": b"#!/bin/sh\necho 1.11\n"})
    index.add("setuptools", "69.0")
    for version in ("81.0", "99.0"):  # an older project is built with the last before 82
        index.add("setuptools", version, {"setuptools/build_meta.py": BACKEND})
    index.add("wheel", "0.48.0")
    index.add("einops", "0.8")
    index.add("wants-scatter", "1.0", requires=["torch-scatter"])
    add_sdist(index, "torch-scatter")
    add_sdist(index, "unheard-of", requires="['einops'] if True else []")
    pyproject = b'[build-system]\nrequires = ["setuptools", "torch"]\n'
    add_sdist(index, "declares-torch", {"pyproject.toml": pyproject})

    channel = Channel(root / "compilers")
    gcc = f'#!/bin/sh\nPATH=/usr/bin:/bin exec {tool("gcc")} "$@"\n'.encode()
    for major in (9, 10, 11, 12, 13, 14):
        channel.add("gxx", f"{major}.1.0", {str(GCC): gcc, str(GXX): gcc})
    channel.add("sysroot_linux-64", "2.17")
    channel.add("setuptools", "69.0", depends=["python"])
    torch = {
        f"lib/python3.10/site-packages/{k}": v for k, v in _torch_files("2.1.2", "11.8").items()
    }
    channel.add("pytorch", "2.1.2", torch, ["python", "cudatoolkit 11.8.*"], build="cuda118_0")
    for build in ("cpu_0", "cuda118_0"):
        channel.add("pytorch_scatter", "0.9", depends=["python", "pytorch 2.1.*"], build=build)
    for cuda in ("12.1", "12.6", "13.0"):
        files = {
            path: data for path, data in as_conda(toolkit(cuda)).items() if isinstance(data, bytes)
        }
        channel.add("cuda-version", cuda)
        for name in extension_data().conda_packages:
            channel.add(
                name, f"{cuda}.1", files if "nvcc" in name else None, [f"cuda-version {cuda}.*"]
            )

    whole = lay_out(root / "trees/whole", toolkit("11.8"))
    trees = {
        name: lay_out(root / "trees" / name, {"LICENSE": b""})
        for name in extension_data().redist.components
    }
    publish_redist(root / "redist", trees | {"cuda_nvcc": whole})
