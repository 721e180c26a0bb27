"""A miniature conda-forge and PyPI: real archives and ELF files, a few kB each, and real Python."""

import base64
import bz2
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import zstandard
from packaging.version import Version

from envkit._model.catalog import bundled_catalog
from support.tools import PYTHONS, fetched, tool

CUDA_11 = [
    "libcublas.so.11",
    "libcublasLt.so.11",
    "libcudart.so.11.0",
    "libcufft.so.10",
    "libcurand.so.10",
    "libcusolver.so.11",
    "libcusparse.so.11",
]
CUDA_9 = [f"lib{name}.so.9.0" for name in ("cublas", "cudart", "cufft", "curand", "cusolver")]
PTXAS = b"#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'\n"


def shared_library(soname, needs=()):
    """A real ELF library that imports the libraries named in `needs`."""
    with tempfile.TemporaryDirectory() as folder:
        for name in needs:
            Path(folder, name).write_bytes(shared_library(name))
        command = [tool("gcc"), "-shared", "-nostdlib", f"-Wl,-soname,{soname},--no-as-needed"]
        command += ["-o", "out", *needs, "-xc", "-"]
        subprocess.run(command, input=b"int answer = 42;", cwd=folder, check=True)
        return Path(folder, "out").read_bytes()


def libraries(folder, names):
    return {f"{folder}/{name}": shared_library(name) for name in names}


def _tar(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for path, data in members.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(data), 0o755
            tar.addfile(member, io.BytesIO(data))
    return content.getvalue()


def _dot_conda(stem, members, style):
    """The style is "plain", "zip64", or "streamed", which gives each size after its data."""
    info = {path: data for path, data in members.items() if path.startswith("info/")}
    parts = {
        "metadata.json": b'{"conda_pkg_format_version": 2}',
        f"pkg-{stem}.tar.zst": zstandard.compress(
            _tar({path: data for path, data in members.items() if path not in info})
        ),
        f"info-{stem}.tar.zst": zstandard.compress(_tar(info)),
    }
    content = io.BytesIO()
    unseekable = SimpleNamespace(write=content.write, flush=content.flush)
    with zipfile.ZipFile(unseekable if style == "streamed" else content, "w") as archive:
        for name, data in parts.items():
            with archive.open(name, "w", force_zip64=style == "zip64") as part:
                part.write(data)
    return content.getvalue()


class Channel:
    def __init__(self, root):
        self.root = root
        self.records = []

    def add_real_pythons(self):
        for record in json.loads((fetched(PYTHONS) / "records.json").read_text()):
            (self.root / record["subdir"]).mkdir(parents=True, exist_ok=True)
            (self.root / record["subdir"] / record["fn"]).symlink_to(PYTHONS / record["fn"])
            self.records.append(record)
        self._index()

    def add(
        self, name, version, files=None, depends=(), subdir="linux-64", zip_style=None, build="0"
    ):
        """With a `zip_style` it is a .conda, and otherwise a .tar.bz2."""
        files = files or {f"share/{name}.txt": version.encode()}
        record = {"name": name, "version": version, "build": build, "build_number": 0}
        record |= {"depends": list(depends), "subdir": subdir}
        if subdir == "noarch" and "python" in depends:
            record["noarch"] = "python"
        paths = [
            {"_path": path, "path_type": "hardlink", "sha256": _sha256(data)}
            | {"size_in_bytes": len(data)}
            for path, data in files.items()
        ]
        members = files | {
            "info/index.json": json.dumps(record).encode(),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}).encode(),
            "info/files": "\n".join(files).encode(),
        }
        stem = f"{name}-{version}-{build}"
        archive = self.root / subdir / f"{stem}.{'conda' if zip_style else 'tar.bz2'}"
        archive.parent.mkdir(parents=True, exist_ok=True)
        data = _dot_conda(stem, members, zip_style) if zip_style else bz2.compress(_tar(members))
        archive.write_bytes(data)
        digests = {"sha256": _sha256(data), "md5": hashlib.md5(data).hexdigest()}
        self.records.append(record | digests | {"fn": archive.name, "size": len(data)})
        self._index()

    def _index(self):
        for subdir in {"linux-64", "noarch", *(each["subdir"] for each in self.records)}:
            index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
            for record in self.records:
                if record["subdir"] == subdir:
                    key = "packages.conda" if record["fn"].endswith(".conda") else "packages"
                    index[key][record["fn"]] = record
            (self.root / subdir).mkdir(exist_ok=True)
            (self.root / subdir / "repodata.json").write_text(json.dumps(index))


class Index:
    def __init__(self, root):
        self.root = root

    def add(
        self, name, version, files=None, requires=(), uploaded="2020-01-01", tag="py3-none-any"
    ):
        stem = f"{name.replace('-', '_')}-{version}"
        fields = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
        fields += [f"Requires-Dist: {requirement}" for requirement in requires]
        module = {f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}".encode()}
        members = (files or module) | {
            f"{stem}.dist-info/METADATA": "\n".join(fields).encode() + b"\n",
            f"{stem}.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
            b"Tag: py3-none-any\n",
        }
        record = [f"{path},sha256={_b64(data)},{len(data)}" for path, data in members.items()]
        record_path = f"{stem}.dist-info/RECORD"
        members[record_path] = "\n".join([*record, f"{record_path},,"]).encode()

        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{stem}-{tag}.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            for member, data in members.items():
                info = zipfile.ZipInfo(member)
                info.external_attr = 0o100755 << 16
                wheel.writestr(info, data)
        dated = f' data-upload-time="{uploaded}T00:00:00Z"' if uploaded else ""
        with (folder / "index.html").open("a") as page:
            link = f"{path.name}#sha256={_sha256(path.read_bytes())}"
            page.write(f'<a href="{link}"{dated}>{path.name}</a>\n')
        return path


def publish_miniatures(root):
    """Enough for tf2.9-gpu, and for tf1.12-gpu but for its CUDA."""
    channel = Channel(root / "conda-forge")
    channel.add_real_pythons()
    toolkit = libraries("lib", [*CUDA_11, "libcuda.so.1", "libcups.so.2", "libnvblas.so.11"])
    toolkit["lib/libdevice.10.bc"] = b"BC"
    for version in ("11.2.2", "11.8.0"):
        channel.add("cudatoolkit", version, toolkit, zip_style="plain")
    cudnn = libraries("lib", ["libcudnn.so.8", "libcudnn_ops_infer.so.8"])
    for version in ("8.1.0.77", "8.9.7.29"):
        channel.add("cudnn", version, cudnn, ["cudatoolkit 11.*"])
    channel.add("nccl", "2.20", libraries("lib", ["libnccl.so.2"]))
    channel.add("broken", "1", {"bin/.broken-post-link.sh": b"exit 7\n"})
    # Holds a build open while the file named by HOLD_FILE exists.
    hold = b'[ -z "$HOLD_FILE" ] || touch "$HOLD_FILE.reached"\n'
    hold += b'while [ -e "$HOLD_FILE" ]; do sleep 0.05; done\n'
    channel.add("slow", "1", {"bin/.slow-post-link.sh": hold})

    index = Index(root / "simple")
    requires = ["numpy>=1.20", "protobuf<3.20,>=3.9", "setuptools", "packaging"]
    index.add("tensorflow", "2.9.3", requires=requires, uploaded="2022-11-16")
    index.add("tensorflow-gpu", "1.12.0", {"tensorflow/__init__.py": b""}, ["protobuf"])
    compiler = {"bin/ptxas": PTXAS, "nvvm/libdevice/libdevice.10.bc": b"BC"}
    wheels = {**bundled_catalog().toolkits[Version("11.8")].wheels, "cudnn": "8.9.4.25"}
    for part, version in wheels.items():
        stem = "libcudart" if part == "cuda-runtime" else f"lib{part}"
        files = {path: data for path, data in (toolkit | cudnn).items() if stem in path}
        files = compiler if part == "cuda-nvcc" else files or {"README": b""}
        files = {f"nvidia/{part.replace('-', '_')}/{path}": data for path, data in files.items()}
        index.add(f"nvidia-{part}-cu11", str(version), files)
    sources = [each for each in metadata.files("pip") if each.parts[0] == "pip" and each.hash]
    index.add("pip", metadata.version("pip"), {str(each): each.read_binary() for each in sources})
    for name, version, numpy, uploaded in [
        ("numpy", "1.23.5", None, "2022-11-20"),
        ("numpy", "1.26.4", None, "2024-02-05"),
        ("numpy", "2.2.0", None, "2024-12-08"),
        ("pandas", "1.5.2", "numpy>=1.21", "2022-11-22"),
        ("pandas", "2.3.0", "numpy>=1.22", "2025-06-05"),
        ("pandas", "3.0.0", "numpy>=2", "2026-01-21"),
    ]:
        index.add(name, version, requires=[numpy] if numpy else [], uploaded=uploaded)
        depends = ["python", *([numpy.replace(">", " >")] if numpy else [])]
        channel.add(name, version, depends=depends)
    for version in ("3.19.6", "3.20.3", "5.29.0"):
        index.add("protobuf", version)
    index.add("packaging", "20.9")
    index.add("ipykernel", "6.0.0")
    index.add("tensorflow-cpu", "2.9.3", {"tensorflow/__init__.py": b"__version__ = 'cpu'"})
    index.add("wants-cpu", "1.0", requires=["tensorflow-cpu"])
    for record in channel.records:
        if record["name"] in ("setuptools", "packaging") and record["subdir"] == "noarch":
            index.add(record["name"], record["version"])


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def _b64(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
