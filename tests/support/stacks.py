"""Miniatures of several frameworks and their companions, and of the makers' own indexes."""

import io
import re
import shutil
import tarfile

from envkit._model.catalog import bundled_catalog
from envkit._model.releases import component_with
from support.packages import PTXAS, Channel, Index, shared_library
from support.scratch import elf

CP310 = "cp310-cp310-linux_x86_64"


def build_of(recipe, local=None):
    release = bundled_catalog().candidates(recipe, "linux-64")[0].release
    return next(build for build in release.builds if build.local == local)


def add_cuda_wheels(index, libraries, suffix, versions):
    """Publish a wheel for each component of these libraries, and return the exact requirements."""
    components = {}
    for name in libraries:
        components.setdefault(component_with(name), []).append(name)
    pins = []
    for component, names in components.items():
        folder = f"nvidia/{component.replace('-', '_')}/lib"
        version = str(versions.get(component, versions.get("any")))
        wheel = f"nvidia-{component}{suffix or '-cu13' * (component == 'cudnn')}"
        if not any((index.root / wheel).glob(f"*-{version}-*")):
            index.add(wheel, version, {f"{folder}/{name}": elf(name) for name in names})
        pins.append(f"{wheel}=={version}")
    return pins


def add_nvcc(index, version):
    files = {"bin/ptxas": PTXAS, "nvvm/libdevice/libdevice.10.bc": b"BC"}
    index.add(
        "nvidia-cuda-nvcc-cu12", version, {f"nvidia/cuda_nvcc/{k}": v for k, v in files.items()}
    )


def torch_files(cuda):
    """Like the real one, it has a library that asks for an executable stack."""
    return {
        "torch/__init__.py": b"import ctypes; ctypes.CDLL(__path__[0] + '/lib/libtorch_cpu.so')",
        "torch/version.py": f"cuda = '{cuda}'".encode(),
        "torch/lib/libtorch_cpu.so": elf("libtorch_cpu.so", (), "-Wl,-z,execstack"),
    }


def loading(*names):
    return f"import ctypes; [ctypes.CDLL(name) for name in {names!r}]".encode()


def publish_stacks(miniatures, root):
    """Add to a copy of the miniature mirror. The makers' are under `torch`, `jax` and `nvidia`."""
    shutil.copytree(miniatures, root, symlinks=True)
    index = Index(root / "simple")
    for version, cuda, suffix in [
        ("2.0.1", "11.7", "-cu11"),
        ("2.5.1", "12.4", "-cu12"),
        ("2.7.1", "12.6", "-cu12"),
        ("2.10.0", "12.8", "-cu12"),
        ("2.11.0", "13.0", ""),
    ]:
        build = build_of(f"torch{version}-gpu")
        pins = add_cuda_wheels(index, build.libraries, suffix, {"any": cuda, "cudnn": build.cudnn})
        index.add("torch", version, torch_files(cuda), pins)
    index.add("torchvision", "0.20.1", requires=["torch==2.5.1"])
    index.add("torchvision", "0.22.1", requires=["torch==2.7.1"])
    index.add("lightning", "2.0", requires=["torch"])
    index.add("old-lightning", "1.0", requires=["torch<2.8"])
    index.add("new-lightning", "3.0", requires=["torch>=2.11"])
    index.add("wants-tensorflow", "1.0", requires=["tensorflow"])
    index.add("wants-cuda13", "1.0", requires=["nvidia-cublas"])

    toolkits = {str(version): kit for version, kit in bundled_catalog().toolkits.items()}
    for cuda, cudnn, recipe in [
        ("12.5", "9.20.0.48", "tf2.18-gpu"),
        ("12.1", "8.9.7.29", "torch2.1-gpu"),
    ]:
        parts = ["libcupti.so.12", "libnvrtc.so.12", "libnvJitLink.so.12", "libcurand.so.10"]
        versions = {**toolkits[cuda].wheels, "cudnn": cudnn}
        add_cuda_wheels(index, {*build_of(recipe).libraries, *parts}, "-cu12", versions)
    for cuda in ("12.1", "12.5", "12.6", "12.8"):
        add_nvcc(index, str(toolkits[cuda].wheels["cuda-nvcc"]))
    index.add("nvidia-nccl-cu12", "2.21.5")
    index.add("tensorflow", "2.18.1", {"tensorflow/__init__.py": loading("libcudnn.so.9")})

    for version in ("0.17.0", "0.25.0"):
        index.add("tensorflow-probability", version)
    for name, runtime in (
        ("cupy-cuda11x", "libcudart.so.11.0"),
        ("cupy-cuda12x", "libcudart.so.12"),
    ):
        index.add(name, "13.0", {"cupy/__init__.py": loading(runtime)})
    for version, cublas in (("3.24.0", "libcublas.so.11"), ("4.9.4", "libcublas.so.12")):
        index.add("ctranslate2", version, {"ctranslate2/__init__.py": loading(cublas)})
    index.add("faster-whisper", "1.0", requires=["ctranslate2", "onnxruntime"])
    index.add("onnxruntime", "1.18.1", {"onnxruntime/__init__.py": b""})
    index.add("onnxruntime-gpu", "1.18.1", {"onnxruntime/__init__.py": loading("libcudnn.so.8")})
    for version in ("0.3.25", "0.4.30"):
        index.add("jax", version)
    for version in ("0.4.30", "0.4.38"):
        index.add("jaxlib", version)
        index.add("jax-cuda12-plugin", version)

    _publish_makers(root, index)
    _publish_conda_torch(root)


def _publish_makers(root, index):
    torch = Index(root / "torch/cu118")
    libraries = build_of("torch2.5-gpu", "cu118").libraries
    pins = add_cuda_wheels(index, libraries, "-cu11", {"any": "11.8", "cudnn": "9.1.0.70"})
    for tag in (CP310, "cp310-cp310-win_amd64", "cp39-cp39-linux_x86_64"):
        torch.add("torch", "2.5.1+cu118", torch_files("11.8"), [*pins, "numpy"], None, tag)
        torch.add("torchvision", "0.20.1+cu118", None, ["torch==2.5.1"], None, tag)
    for_cpu = Index(root / "torch/cpu")
    for_cpu.add("torch", "2.5.1+cpu", {"torch/__init__.py": b""}, [], None, CP310)
    for_cpu.add("torchvision", "0.20.1+cpu", None, ["torch==2.5.1"], None, CP310)
    # Neither by its own page nor by a link on another's may this displace the index's.
    stray = torch.add("numpy", "99.0")
    with (root / "torch/cu118/torch/index.html").open("a") as page:
        page.write(f'<a href="../numpy/{stray.name}">numpy</a>')

    jaxlib = Index(root / "jax").add("jaxlib", "0.3.25+cuda11.cudnn805", tag=CP310)
    (root / "jax/releases.html").write_text(f'<a href="jaxlib/{jaxlib.name}">no hash</a>')

    nvidia = Index(root / "nvidia")
    requires = ["numpy>=1.22,<1.24", "nvidia-dali-nvtf-plugin==1.23.0+nv23.03", "tensorrt~=8.5"]
    requires += ["nvidia-cusparse-cu12~=12.0", "nvidia-cudnn-cu12", "nvidia-nccl-cu12"]
    files, tag = {"tensorflow/__init__.py": b""}, "7472065-cp38-cp38-linux_x86_64"
    nvidia.add("nvidia-tensorflow", "1.15.5+nv23.03", files, requires, tag=tag)
    nvidia.add("nvidia-dali-nvtf-plugin", "1.23.0+nv23.03", None, ["nvidia-dali-cuda110==1.23.0"])
    nvidia.add("nvidia-dali-cuda110", "1.23.0")
    for version, cuda in (("8.5.3.1", 11), ("8.6.0", 12)):
        requires = [f"nvidia-{part}-cu{cuda}" for part in ("cuda-runtime", "cudnn", "cublas")]
        index.add("tensorrt", version, None, requires, tag="cp38-none-manylinux_2_17_x86_64")
    for place in (index, nvidia):
        _add_installer_script(place, "tensorrt", "8.6.1.post1")
    for page in (*root.glob("torch/*/*/index.html"), *root.glob("nvidia/*/index.html")):
        quote_links(page)


def quote_links(page):
    """The makers' pages write a local version's plus sign as %2B."""
    page.write_text(re.sub(r'(href="[^"]*)\+', r"\1%2B", page.read_text()))


def _add_installer_script(index, name, version):
    """A source that declares no requirements, and whose build runs pip."""
    script = (
        "import subprocess, sys\n"
        f"subprocess.check_call([sys.executable, '-m', 'pip', 'install', '{name}_libs'])\n"
    )
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    (folder := index.root / name).mkdir(exist_ok=True)
    with tarfile.open(path := folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for file, text in {"setup.py": script, "PKG-INFO": metadata}.items():
            member = tarfile.TarInfo(f"{name}-{version}/{file}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with (folder / "index.html").open("a") as page:
        page.write(f'<a href="{path.name}" data-upload-time="2020-01-01T00:00:00Z">source</a>\n')


def _publish_conda_torch(root):
    """A further channel, with conda-forge's kind of PyTorch and a Python that is only solved."""
    channel = Channel(root / "more")
    site = "lib/python3.10/site-packages"
    files = {
        f"{site}/torch/__init__.py": b"",
        "lib/libtorch_cpu.so": shared_library("libtorch_cpu.so"),
    }
    channel.add("pytorch", "2.1.2", files, ["python", "cudatoolkit 11.8.*"], build="cuda118_0")
    channel.add("pytorch", "2.1.2", files, ["python"], build="cpu_9")
    channel.add("torchvision", "0.16.2", depends=["python", "pytorch 2.1.*"])
    channel.add("python", "3.8.20")
    channel.add("pip", "23.0")
    channel.add(
        "cudatoolkit",
        "11.1.1",
        {
            f"lib/{name}": elf(name)
            for name in build_of("jax0.3-gpu", "cuda11.cudnn805").libraries
            if "cudnn" not in name
        }
        | {"lib/libdevice.10.bc": b"BC"},
    )
    Index(root / "simple").add("torchvision", "0.16.2", requires=["torch==2.1.2"])
    Index(root / "simple").add("timm", "1.0", requires=["torch", "torchvision"])
