"""What a package's name tells of it. Patterns match PyPI's spelling: lower case, with hyphens."""

import functools
import re

from envkit._model.catalog import bundled_catalog
from envkit._model.project import Entry

HOOKS_DISTRIBUTION = "conda-envkit-hooks"


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


# What `pip freeze` and `conda list` show of the distribution that they ran in.
SYSTEM_TOOLS = _any_of(
    """conda conda-(build|content-trust|env|libmamba-solver|package-.*|repo-cli|token|verify)
    anaconda(-.*)? navigator-updater menuinst (lib)?mamba(py)? clyent ruamel-yaml-conda pycosat
    mkl-(fft|random|service) pkg-resources python-apt distro-info ubuntu-.* unattended-upgrades
    command-not-found cloud-init systemd-python ufw"""
)
# What an export lists only because Python or another package was linked against it.
LINKED_LIBRARIES = _any_of(
    r"""-.* lib(?!rosa|clang|sass|cst|tmux|pysal|svm).* .*-impl-linux-64 python-abi numpy-base
    blas(-devel)? openblas mkl(-devel|-include)? (intel|llvm)-openmp tbb ca-certificates openssl
    sqlite tk tzdata xz(-.*)? zlib(-ng)? zstd bzip2 lz4-c ncurses readline expat icu jpeg
    freetype fontconfig fonts?-.* glib(-tools)? dbus pcre2? gst-plugins-base gstreamer hdf5 c-ares
    krb5 keyutils lcms2 lerc openjpeg giflib yaml zeromq xorg-.* pthread-stubs gettext snappy
    brotli-bin qt(-main)? cairo pixman harfbuzz graphite2 jasper gmp mpfr mpc nettle gnutls
    mysql-(common|libs) nspr nss ninja-base"""
)
# conda's programs and libraries whose namesakes on PyPI are something else.
_NOT_PYTHON = _any_of(
    """ffmpeg git graphviz make nccl nodejs openmpi mpich r-.* swig bazel gcc.* gxx.* flatbuffers
    libclang tzdata xxhash espeak-ng git-lfs openjdk poppler portaudio sox tesseract"""
)
# conda packages whose only job is to choose a build of the framework.
BUILD_SELECTORS = _any_of("-tflow-.*select -pytorch-select pytorch-mutex cpuonly torchtriton")
CUDA_VERSIONS = _any_of(r"cudatoolkit cuda cuda-(toolkit|version|runtime) pytorch-cuda cuda\d{2,3}")
CUDA_PARTS = _any_of(
    """cudatoolkit-dev cupti cuda-(?!python).* libcu(blas|dnn|fft|file|rand|solver|sparse)(-.*)?
    libnpp(-.*)? libnv(jitlink|jpeg|fatbin)(-.*)?"""
)
CUDA_WHEELS = _any_of(r"nvidia-(cu[a-z-]+|nccl|nvjitlink|nvtx)-cu\d+")
# conda's names for nvcc, which on their own would bring the newest CUDA's.
NVCC_PACKAGES = _any_of("cuda-nvcc(-impl|-linux-64)? cuda-compiler cudatoolkit-dev nvcc-linux-64")
COMPILERS = _any_of(f"{NVCC_PACKAGES.pattern} g(cc|xx)(-impl)?(-linux-64)? sysroot-linux-64")
# The parts of CUDA and the compilers that a stack may consist of, in either half of a lock.
STACK_PARTS = _any_of(
    rf"""cudatoolkit cudnn {CUDA_PARTS.pattern} {COMPILERS.pattern} nvidia-cuda-[a-z]+(-cu\d+)?
    nvidia-(cu(blas|dnn|fft|file|rand|solver|sparse(lt)?)|nccl|nv(jitlink|shmem|tx|vm))(-cu\d+)?"""
)
# They belong to the Python installation, so no cutoff date applies to them.
INSTALLERS = frozenset({"pip", "setuptools", "wheel"})
WITH_PKG_RESOURCES = "setuptools<82"

# Names that are not the package that was meant; their versions mean nothing.
MISTAKEN_NAMES = {"sklearn": "scikit-learn", "skimage": "scikit-image", "pil": "pillow"}

# Channels that repackage what conda-forge and PyPI have, under the same names.
_PUBLIC_CHANNEL = re.compile(
    r"(.*/)?(conda-forge|pkgs/\w+)(/label/\w+)?|(no)?defaults|main|free|anaconda|pytorch|nvidia.*"
)


def framework_of(entry: Entry) -> str | None:
    """Return the framework that an entry names, under any of its names."""
    return framework_named(entry.key)


@functools.cache
def framework_named(package: str) -> str | None:
    """Return the framework that a package is, or is a part of."""
    frameworks = bundled_catalog().frameworks.values()
    named = (framework.name for framework in frameworks if framework.is_named_by(package))
    return next(named, None)


def framework_required_by(entry: Entry) -> str | None:
    """Return the framework that an entry depends on, which conda would install with it."""
    frameworks, key = bundled_catalog().frameworks.values(), entry.key
    needed = (framework.name for framework in frameworks if framework.is_needed_by(key))
    return next(needed, None)


def is_not_python(entry: Entry) -> bool:
    return entry.source == "conda" and bool(_NOT_PYTHON.fullmatch(entry.name))


def is_public_channel(channel: str) -> bool:
    return bool(_PUBLIC_CHANNEL.fullmatch(channel.lower().rstrip("/")))
