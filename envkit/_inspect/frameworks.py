"""Which frameworks are installed, and what each was built against.

The build's own files outrank the data, which does not know every build of every release.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.text import text_or_empty
from envkit._base.versions import minor_of
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage
from envkit._inspect.libraries import read_library
from envkit._inspect.versions import find_version
from envkit._model.catalog import Catalog
from envkit._model.platforms import DEFAULT_PLATFORM, library_file, platforms
from envkit._model.releases import Build, PtxTarget, Release, Toolkit, stem_of


@dataclass(frozen=True, kw_only=True)
class InstalledFramework:
    """An installed framework. `release` is the data's nearest, corrected by the build's files."""

    package: InstalledPackage
    release: Release
    cuda: Version | None  # None for a CPU build
    toolkit: Toolkit | None  # None also for a CUDA that the data lacks
    requires: tuple[Requirement, ...]
    gpu_requires: tuple[Requirement, ...]  # NVIDIA's wheels, under any extra
    binaries: tuple[Path, ...]  # in the order of loading; the last opens `opens`
    opens: tuple[str, ...]
    preloads_wheels: bool  # it loads NVIDIA's wheels by path, ahead of any search


@dataclass(frozen=True, kw_only=True)
class _BuildInfo:
    """What a build's own files say. A field is None or empty where they are silent."""

    package: InstalledPackage | None = None  # where another package holds the compiled code
    is_gpu: bool | None = None
    cuda: Version | None = None
    cudnn: Version | None = None
    machine_code: tuple[Version, ...] = ()
    ptx: tuple[PtxTarget, ...] = ()
    binaries: tuple[Path, ...] = ()
    plugins: tuple[InstalledPackage, ...] = ()
    links_its_libraries: bool = False
    preloads_wheels: bool = False


def installed_frameworks(
    catalog: Catalog, environment: InstalledEnvironment, packages: Mapping[str, InstalledPackage]
) -> list[InstalledFramework]:
    """Return the frameworks among these packages, in the catalog's order."""
    found = {framework.name: name for framework, name in catalog.find_frameworks(packages)}
    return [
        _describe(catalog, environment, framework, packages[found[framework]], packages)
        for framework in catalog.frameworks
        if framework in found
    ]


def toolkit_for(catalog: Catalog, cuda: Version) -> Toolkit | None:
    """Return the data's toolkit with the same library names. Before 11, each minor had its own."""
    return (
        catalog.toolkits.get(minor_of(cuda)) if cuda.major < 11 else catalog.nearest_toolkit(cuda)
    )


def _describe(
    catalog: Catalog,
    environment: InstalledEnvironment,
    framework: str,
    package: InstalledPackage,
    packages: Mapping[str, InstalledPackage],
) -> InstalledFramework:
    info = _ADAPTERS[framework](package, packages) if framework in _ADAPTERS else _BuildInfo()
    package = info.package or package
    nearest = catalog.nearest_release(framework, package.version, environment.platform)
    declared = [spec for source in (package, *info.plugins) for spec in source.requirements]
    cuda = info.cuda or _conda_cuda(environment, package)
    known = _likeliest_build(nearest, package, cuda)
    if not cuda or (known.cuda and cuda.release == (known.cuda.major,)):
        cuda = known.cuda
    is_gpu = info.is_gpu
    if is_gpu is None:
        is_gpu = package.name == known.dist or package.name.endswith("-gpu")
    is_gpu = is_gpu and not environment.platform.startswith("osx")

    release = replace(nearest.with_build(known), version=Version(package.version.base_version))
    toolkit = toolkit_for(catalog, cuda) if cuda else None
    if is_gpu and cuda:
        cudnn = info.cudnn or _conda_cudnn(environment, package) or known.cudnn
        is_default = cuda == known.cuda and _is_from(package, known)
        if is_default and cudnn and known.cudnn and cudnn.major == known.cudnn.major:
            cudnn = max(cudnn, known.cudnn)  # the files give only the major
        # A platform that the data lacks, such as Arm, names its files as Linux does.
        platform = environment.platform if environment.platform in platforms() else DEFAULT_PLATFORM
        build = replace(
            known,
            cuda=toolkit.version if toolkit else cuda,
            cudnn=cudnn,
            libraries=_libraries(known, cuda, cudnn, toolkit, platform),
        )
        # Other targets mean a build from source, of which the data knows nothing.
        is_listed = is_default and nearest.minor == release.minor
        if not is_listed or {*info.machine_code} not in (set(), {*known.machine_code}):
            build = replace(
                build,
                machine_code=info.machine_code,
                ptx=info.ptx,
                ptx_version=None,
                elementwise=None,
                unsupported=(),
            )
        release = replace(release.with_build(build), platform=platform)
    return InstalledFramework(
        package=package,
        release=release,
        cuda=cuda if is_gpu else None,
        toolkit=toolkit,
        requires=tuple(filter(environment.applies, declared)),
        gpu_requires=tuple(spec for spec in declared if spec.name.startswith("nvidia-")),
        binaries=info.binaries,
        opens=() if info.links_its_libraries else release.build.libraries,
        preloads_wheels=info.preloads_wheels,
    )


def _likeliest_build(release: Release, package: InstalledPackage, cuda: Version | None) -> Build:
    def mismatch(build: Build) -> tuple[bool, ...]:
        same_major = cuda and build.cuda and build.cuda.major == cuda.major
        is_named = _is_from(package, build) and build.source != "index" and not build.plain_version
        return (
            not (same_major or (is_named and not cuda)),
            not _is_from(package, build),
            build.dist != package.name,
        )

    return min(release.builds, key=mismatch)


def _is_from(package: InstalledPackage, build: Build) -> bool:
    """Return whether a package came from where that build does."""
    has_local = build.source == "vendor" and not build.plain_version
    local = Version(f"0+{build.local}").local if has_local else None
    return package.from_conda == (build.source == "conda-forge") and package.version.local == local


def _libraries(
    known: Build, cuda: Version, cudnn: Version | None, toolkit: Toolkit | None, platform: str
) -> tuple[str, ...]:
    """Return the libraries of a build in the data, under the names that this CUDA gives them."""
    guess = str(cuda.major) if cuda.major >= 11 else str(minor_of(cuda))
    versions = dict(toolkit.libraries) if toolkit else {"cudart": guess, "cublas": guess}
    versions |= {"cudnn": str(cudnn.major)} if cudnn else {}
    stems = {*map(stem_of, known.libraries)}
    return tuple(
        library_file(name, version, platform)
        for name, version in sorted(versions.items())
        if name.lower() in stems or not stems
    )


def _conda_cuda(environment: InstalledEnvironment, package: InstalledPackage) -> Version | None:
    record = environment.conda.get(package.name) if package.from_conda else None
    match = record and re.search(r"cuda(\d+)(\d)", record.build)
    return Version(f"{match[1]}.{match[2]}") if match else None


def _conda_cudnn(environment: InstalledEnvironment, package: InstalledPackage) -> Version | None:
    """Return the major of conda's cuDNN, whose minor conda's solver has already matched."""
    record = environment.conda.get("libcudnn") or environment.conda.get("cudnn")
    return find_version(r"(\d+)", record.version) if record and package.from_conda else None


def _tensorflow(package: InstalledPackage, packages: Mapping[str, InstalledPackage]) -> _BuildInfo:
    site = package.metadata.parent
    root = site / ("tensorflow_core" if (site / "tensorflow_core").is_dir() else "tensorflow")
    info = text_or_empty(root / "python/platform/build_info.py")
    header = text_or_empty(root / "include/external/local_config_cuda/cuda/cuda/cuda_config.h")
    # The header comes first, because build_info.py says "10" for both 10.0 and 10.1.
    both = re.sub(r"(?i)(cuda_version\w*\W+)64_(\d+)(\d)", r"\1\2.\3", header + info)
    is_cuda = re.search(r"is_cuda_build\W+(True|False)", info)
    kernels = re.findall(r"\b(sm|compute)_(\d+)(\d)", info)
    if not kernels and (listed := re.search(r"TF_CUDA_COMPUTE_CAPABILITIES +([\d, ]+)", header)):
        # The header does not say which entry carries PTX; the last does by convention.
        numbers = re.findall(r"(\d+)(\d)", listed[1])
        kernels = [("compute" if number == numbers[-1] else "sm", *number) for number in numbers]
    return _BuildInfo(
        is_gpu=is_cuda[1] == "True" if is_cuda else None,
        cuda=find_version(r"(?i)cuda_version\w*\W+(\d+\.\d+)", both)
        or find_version(r'TF_CUDA_VERSION "(\d+)"', header),
        cudnn=find_version(r"(?i)cudnn_version\w*\W+(?:64_)?(\d+)", both),
        machine_code=tuple(Version(f"{major}.{minor}") for _, major, minor in kernels),
        ptx=tuple(PtxTarget(".".join(number)) for kind, *number in kernels if kind == "compute"),
        binaries=_existing(
            root,
            "python/_pywrap_tensorflow_internal.so",
            "libtensorflow_framework.so*",
            "python/_pywrap_tensorflow_internal.pyd",
        ),
    )


def _jax(package: InstalledPackage, packages: Mapping[str, InstalledPackage]) -> _BuildInfo:
    package = packages.get("jaxlib", package)
    site = package.metadata.parent
    plugins = [plugin for name, plugin in packages.items() if re.match(r"jax-cuda\d+-", name)]
    sites = dict.fromkeys([site, *(plugin.metadata.parent for plugin in plugins)])
    folders = [path for folder in sites for path in sorted(folder.glob("jax_plugins/xla_cuda*"))]
    local = package.version.local or ""  # such as cuda11.cudnn86, before there were plugins
    names = " ".join([*(path.name for path in folders), *(dist.name for dist in plugins), local])
    root = folders[0] if folders else site / "jaxlib"
    return _BuildInfo(
        package=package,
        is_gpu="cuda" in names or any(site.glob("jaxlib/cuda/_*.so")),
        cuda=None if package.from_conda else find_version(r"cuda(\d\d)", names),
        cudnn=find_version(r"cudnn(\d)", local),
        binaries=_existing(root, "xla_cuda_plugin.so", "xla_extension.so"),
        plugins=tuple(plugins),
        preloads_wheels="_load_nvidia_libraries" in text_or_empty(root / "__init__.py"),
    )


def _torch(package: InstalledPackage, packages: Mapping[str, InstalledPackage]) -> _BuildInfo:
    root = package.metadata.parent / "torch"
    info = text_or_empty(root / "version.py")
    cuda = find_version(r"(?m)^cuda\b.*=\s*['\"](\d+\.\d+)", info)
    binaries = _existing(root, "lib/libtorch_global_deps.so", "lib/*torch_cuda.[sd][ol]*")
    # Before 1.5 the code for CUDA had no library of its own.
    binaries = binaries or _existing(root, "lib/*c10_cuda.[sd][ol]*", "lib/*caffe2_gpu.[sd][ol]*")
    return _BuildInfo(
        is_gpu=bool(cuda) if re.search(r"(?m)^cuda\b", info) else None,
        cuda=cuda,
        binaries=binaries,
        links_its_libraries=bool(binaries),
    )


def _onnxruntime(package: InstalledPackage, packages: Mapping[str, InstalledPackage]) -> _BuildInfo:
    root = package.metadata.parent / "onnxruntime" / "capi"
    info = text_or_empty(root / "build_and_package_info.py")
    binaries = _existing(root, "*onnxruntime_providers_cuda.[sd][ol]*")
    provider = read_library(binaries[0]) if binaries else None
    return _BuildInfo(
        is_gpu=True if binaries else None,
        cuda=find_version(r"cuda_version\W+(\d+\.\d+)", info),
        binaries=binaries,
        links_its_libraries=bool(provider and "cudnn" in map(stem_of, provider.needed)),
    )


# Without an adapter, a framework is taken to be as the data describes it.
_ADAPTERS = {"tensorflow": _tensorflow, "jax": _jax, "torch": _torch, "onnxruntime": _onnxruntime}


def _existing(root: Path, *patterns: str) -> tuple[Path, ...]:
    return tuple(min(paths) for pattern in patterns if (paths := [*root.glob(pattern)]))
