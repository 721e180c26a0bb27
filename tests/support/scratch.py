"""Environments made by hand in a scratch tree, from real ELF and PE files of a few kB."""

import functools
import json
import os
import struct
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from support.packages import CUDA_11
from support.tools import tool

TF_2_9 = [*CUDA_11, "libcudnn.so.8"]
PYTHON = "{}.{}".format(*sys.version_info)

# Like TensorFlow, it opens its libraries from native code, whose RUNPATH therefore applies.
_OPENER = """
void *dlopen(const char *, int);
int open_library(const char *name) { return dlopen(name, 2) != 0; }
"""
_REPORT_LOADED = """
import ctypes, json, os, sys
import tensorflow
framework = ctypes.CDLL(os.path.join(tensorflow.__path__[0], "libtensorflow_framework.so.2"))
opened = [name for name in sys.argv[1:] if framework.open_library(name.encode())]
mapped = {line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")}
print(json.dumps({
    name: next(path for path in mapped if "/%s." % name.split(".")[0] in path)
    for name in opened
}))
"""


@functools.cache
def elf(soname, needs=(), *flags, source="int answer = 42;", versions=None):
    """`versions` is a linker version script. `needs` are names, or (name, content) pairs."""
    with tempfile.TemporaryDirectory() as folder:
        files = dict((each, elf(each)) if isinstance(each, str) else each for each in needs)
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        if versions:
            Path(folder, "versions").write_text(versions)
            flags += ("-Wl,--version-script=versions",)
        command = [tool("gcc"), "-shared", "-fPIC", "-nostdlib", "-o", "out", *flags]
        command += [f"-Wl,-soname,{soname},--no-as-needed", *files, "-xc", "-"]
        subprocess.run(command, input=source.encode(), cwd=folder, check=True)
        return Path(folder, "out").read_bytes()


def dll(name, needs=()):
    """A 64-bit DLL of one section, which imports one function from each of `needs`."""
    base, imports_size = 0x1000, 20 * (len(needs) + 1)
    tail = bytearray()

    def place(data):
        address = base + 40 + imports_size + len(tail)
        tail.extend(data.ljust(len(data) // 8 * 8 + 8, b"\0"))
        return address

    exports = struct.pack("<12xI24x", place(name.encode()))
    imports = b""
    for needed in needs:
        thunks = place(struct.pack("<Q", place(b"\0\0function")))
        imports += struct.pack("<I8xII", thunks, place(needed.encode()), thunks)
    section = (exports + imports.ljust(imports_size, b"\0") + tail).ljust(0x1000, b"\0")
    header = b"MZ".ljust(60, b"\0") + struct.pack("<I4sHH12xHH", 64, b"PE", 0x8664, 1, 240, 0x2022)
    header += struct.pack(
        "<H22xQIIH6xH6xII4xH38xI", 0x20B, 2**32, base, 512, 6, 6, 2 * base, 512, 3, 16
    )
    header += struct.pack("<4I112x", base, base, base + 40, imports_size)
    header += struct.pack("<8s4I12xI", b".rdata", base, base, base, 512, 0xC0000040)
    return header.ljust(512, b"\0") + section


def ptxas(version):
    return f"#!/bin/sh\necho 'Cuda compilation tools, release {version[:4]}, V{version}'\n".encode()


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o755)
    return root


def put_libraries(folder, names, full_version=None):
    """With `full_version`, as NVIDIA installs them: the name is a link to a longer one."""
    for name in names:
        real = f"{name.partition('.so')[0]}.so.{full_version}" if full_version else name
        write(folder, {real: elf(name)})
        if real != name:
            (folder / name).symlink_to(real)
    return folder


def put_tools(root, version):
    return write(root, {"bin/ptxas": ptxas(version), "nvvm/libdevice/libdevice.10.bc": b"BC"})


def snapshot(root):
    """Every name, link, mode and content. Bytecode is left out, as imports write it."""
    return {
        str(path.relative_to(root)): (
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in root.rglob("*")
        if "__pycache__" not in path.parts
    }


class Scratch:
    """A real virtual environment. With conda's records, it stands for a conda one."""

    def __init__(self, prefix, kind="venv"):
        self.prefix = prefix
        if kind == "windows":
            self.site = prefix / "Lib/site-packages"
            self.site.mkdir(parents=True)
        else:
            venv.create(prefix, symlinks=True)
            self.site = prefix / f"lib/python{PYTHON}/site-packages"
        if kind != "venv":
            write(prefix, {"conda-meta/history": ""})
            self.add_conda("python", f"{PYTHON}.0")

    def add(self, name, version, files=None, requires=(), site=None):
        stem = f"{name.replace('-', '_')}-{version}.dist-info"
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requires]
        files = files or {f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}"}
        files = files | {f"{stem}/METADATA": "\n".join(lines) + "\n"}
        record = "".join(f"{path},,\n" for path in (*files, f"{stem}/RECORD"))
        write(site or self.site, files | {f"{stem}/RECORD": record})
        return self

    def add_conda(self, name, version, files=None, build="0", depends=()):
        record = {"name": name, "version": version, "build": build, "build_number": 0}
        record |= {"depends": list(depends), "files": list(files or ())}
        path = f"conda-meta/{name}-{version}-{build}.json"
        write(self.prefix, (files or {}) | {path: json.dumps(record)})
        return self

    def add_tensorflow(self, version="2.9.3", *flags, name="tensorflow", info=None, **options):
        """`flags` are the linker's. By default it has a RUNPATH, as the wheels do."""
        flags = flags or ("-Wl,--enable-new-dtags,-rpath,$ORIGIN",)
        framework = elf("libtensorflow_framework.so.2", (), *flags, source=_OPENER)
        files = {"tensorflow/__init__.py": "", "tensorflow/libtensorflow_framework.so.2": framework}
        if info:
            files["tensorflow/python/platform/build_info.py"] = f"build_info = {info!r}"
        return self.add(name, version, files, **options)

    def add_cuda_wheels(self, names=TF_2_9, cuda="11.8.89", cudnn="8.9.6.50"):
        components = {}
        for name in names:
            stem = name[3:].partition(".")[0].removesuffix("Lt")
            components.setdefault(stem.replace("cudart", "cuda_runtime"), []).append(name)
        for component, held in components.items():
            files = {f"nvidia/{component}/lib/{name}": elf(name) for name in held}
            self.add(
                f"nvidia-{component}-cu{cuda[:2]}", cudnn if component == "cudnn" else cuda, files
            )
        tools = {"bin/ptxas": ptxas(cuda), "nvvm/libdevice/libdevice.10.bc": b"BC"}
        tools = {f"nvidia/cuda_nvcc/{path}": content for path, content in tools.items()}
        return self.add(f"nvidia-cuda-nvcc-cu{cuda[:2]}", cuda, tools)

    def add_hook(self, name, text):
        write(self.prefix, {f"etc/conda/activate.d/{name}": text})
        return self.prefix / "etc/conda/activate.d" / name

    def really_loaded(self, names):
        """What the real loader gives the framework once the environment is active."""
        script = '. "$1/bin/activate" && shift && exec python "$@"'
        command = ["bash", "-c", script, "-", self.prefix, "-c", _REPORT_LOADED, *names]
        loaded = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return {name: Path(path) for name, path in loaded.items()}
