"""What the data says of frameworks, their releases and builds, and CUDA's toolkits."""

import functools
import re
from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, Literal

from msgspec import field
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.versions import minor_of
from envkit._model.documents import Record

if TYPE_CHECKING:
    from packaging.requirements import Requirement


BuildSource = Literal["index", "vendor", "conda-forge"]
_LIBRARY = re.compile(r"lib(?P<stem>[\w+-]+)\.so[\d.]*|(?P<dll>[\w-]+?)(64_[\d_]+)?\.dll", re.I)
# NVIDIA's wheel for a file, where that is not the file's own stem.
_COMPONENTS = {
    "cublaslt": "cublas",
    "cudart": "cuda-runtime",
    "cupti": "cuda-cupti",
    "libdevice.10.bc": "cuda-nvcc",
    "nvrtc": "cuda-nvrtc",
    "nvtoolsext": "nvtx",
    "ptxas": "cuda-nvcc",
    "ptxas.exe": "cuda-nvcc",
}


def component_of(wheel: str) -> str:
    """Return the CUDA component that a wheel holds: `cublas`, for `nvidia-cublas-cu12`."""
    return re.sub(r"^nvidia-|-cu\d+$", "", wheel)


def stem_of(name: str) -> str:
    """Return a library's bare name: `cublaslt` for libcublasLt.so.11 or cublasLt64_11.dll."""
    match = _LIBRARY.fullmatch(name)
    return (match["stem"] or match["dll"] if match else name).lower()


def component_with(file: str) -> str:
    """Return the CUDA component that holds a library or tool: `cuda-runtime`, for libcudart."""
    stem = stem_of(file).partition("_")[0]
    return _COMPONENTS.get(stem, stem)


def capability_from(text: str) -> Version:
    """Parse a compute capability such as `8.6`, `86`, `sm_86`, `compute_90a` or `8 minor: 6`."""
    major, minor = divmod(int(re.sub(r"\D", "", text)), 10)
    return Version(f"{major}.{minor}")


class Span(Record, frozen=True, array_like=True):
    """An inclusive range of versions."""

    first: Version
    last: Version

    def __contains__(self, version: Version) -> bool:
        return self.first <= version <= self.last


@functools.total_ordering
class PtxTarget:
    """The architecture that some PTX is written for, such as 9.0, or 9.0a for `sm_90a`."""

    def __init__(self, text: str) -> None:
        if not (match := re.fullmatch(r"(\d+\.\d)([af]?)", text)):
            raise ValueError(f"expected a target such as 9.0 or 9.0a, found {text!r}")
        self.capability, self.suffix = Version(match[1]), match[2]

    def __repr__(self) -> str:
        return f"{self.capability}{self.suffix}"

    def __hash__(self) -> int:
        return hash(str(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PtxTarget) and str(self) == str(other)

    def __lt__(self, other: "PtxTarget") -> bool:
        return (self.capability, self.suffix) < (other.capability, other.suffix)

    def compiles_for(self, capability: Version) -> bool:
        """Return whether a GPU takes it: any later one, or with `f` its major's, `a` its own."""
        if self.suffix == "a":
            return capability == self.capability
        is_in_family = self.suffix != "f" or capability.major == self.capability.major
        return is_in_family and capability >= self.capability


class Kernels(Record, frozen=True, kw_only=True):
    """A group of kernels that were compiled for the same targets."""

    machine_code: tuple[Version, ...] = ()
    ptx: tuple[PtxTarget, ...] = ()
    ptx_version: Version | None = None

    def __str__(self) -> str:
        machine_code, ptx = (" ".join(map(str, found)) for found in (self.machine_code, self.ptx))
        described = f"machine code for {machine_code or 'none'}"
        return f"{described} and PTX {self.ptx_version} for {ptx}" if ptx else described


class GpuFault(Record, frozen=True, kw_only=True):
    """A known failure on some GPUs, which the targets of the kernels do not show."""

    capabilities: Span
    reason: str


class Cap(Record, frozen=True, kw_only=True):
    """A limit on a dependency that broke some releases after they were published."""

    spec: str = field(name="requirement")
    releases: SpecifierSet
    reason: str

    def __post_init__(self) -> None:
        _check_requirement(self.spec)

    @property
    def requirement(self) -> "Requirement":
        return _requirement(self.spec)


class VendorIndex(Record, frozen=True, kw_only=True):
    """A maker's own index, and the only packages that may be taken from it."""

    title: str
    variable: str  # names a mirror
    address: str
    page: str = ""  # a package's page under the address, which is itself the page by default
    packages: tuple[str, ...]


class Framework(Record, frozen=True, kw_only=True):
    """A framework, and the names that packages and projects know it by."""

    name: str = field(name="framework")  # which is also what Python imports
    title: str
    recipe: str
    distributions: tuple[str, ...]  # these overwrite each other; the first installed has the code
    cpu_distributions: tuple[str, ...] = ()
    # Regular expressions for the names of other packages.
    parts: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    dependants: tuple[str, ...] = ()
    # Dotted names in a project's code. One that starts with a dot is a method of any object.
    training: tuple[str, ...] = ()
    computing: tuple[str, ...] = ()  # short of training, as models and their arithmetic do
    loading: tuple[str, ...] = ()  # these only move data, which needs no GPU
    recommends: tuple[str, ...] = ()  # installed with it, wherever they can be had
    python2_requires: tuple[str, ...] = ()  # which it imports there without declaring them
    python2_caps: tuple[str, ...] = ()  # against later releases that its pip takes and cannot use
    # By minor release, the last Python of its own libraries, where they stop before it does.
    libraries_python: dict[Version, Version] = field(default_factory=dict)
    incompatible_from: Version | None = None  # code for earlier releases has to be ported
    incidental: bool = False  # it often comes along for the CPU, as another's dependency
    auxiliary: bool = False  # beside another framework it is never the main one
    pins_its_cuda: bool = False
    accepts_earlier_cuda: bool = False  # it runs on an earlier minor than it was built against
    xla: SpecifierSet | None = None
    same_cudnn_minor: SpecifierSet | None = None
    imports_the_driver: SpecifierSet | None = None  # so fail to import without one
    windows_advice: str | None = None
    without_gpu: dict[str, str] = field(default_factory=dict)  # why, by platform
    executable_stack: tuple[str, ...] = ()
    vendor: VendorIndex | None = None
    caps: tuple[Cap, ...] = ()

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def modules(self) -> frozenset[str]:
        """The top-level modules by which code uses it."""
        names = (self.name, *self.training, *self.computing, *self.loading)
        return frozenset(filter(None, (name.partition(".")[0] for name in names)))

    def has_part(self, package: str) -> bool:
        """Return whether a package holds some of the framework's code, as jaxlib does of JAX's."""
        return _is_any_of(self.parts, package)

    def is_named_by(self, package: str) -> bool:
        """Return whether a project that lists this package means the framework."""
        return package in self.distributions or _is_any_of((*self.parts, *self.aliases), package)

    def is_needed_by(self, package: str) -> bool:
        """Return whether a package is of no use without the framework."""
        return _is_any_of(self.dependants, package)

    def needs_porting(self, first: Version, second: Version) -> bool:
        """Return whether code for one of these releases may not run on the other."""
        border = self.incompatible_from
        return bool(border and (first < border) != (second < border))


class Build(Record, frozen=True, kw_only=True):
    """One way in which a release was built: where it is to be had, its CUDA and its kernels."""

    accelerator: Literal["cuda", "cpu", "metal"] = "cuda"  # Metal is for Apple's GPUs
    source: BuildSource = "index"
    dist: str
    extra: str | None = None
    local: str | None = None  # the local version of a maker's own wheels, such as cu118
    plain_version: bool = False  # its wheels' versions lack `local`, which only their folder shows
    requires: tuple[str, ...] = ()
    uncapped: tuple[str, ...] = ()
    python: tuple[Version, ...]
    cuda: Version | None = None  # None where the platform's usual build lacks it
    cudnn: Version | None = None
    libraries: tuple[str, ...] = ()
    machine_code: tuple[Version, ...] = ()
    ptx: tuple[PtxTarget, ...] = ()
    ptx_version: Version | None = None
    elementwise: Kernels | None = None
    unsupported: tuple[GpuFault, ...] = ()
    omits_xla: bool = False
    wheel_specs: tuple[str, ...] = field(name="wheels", default=())

    def __post_init__(self) -> None:
        for spec in self.wheel_specs:
            _check_requirement(spec)

    @property
    def wheels(self) -> tuple["Requirement", ...]:
        """Its requirements on NVIDIA's wheels that its toolkit's own do not meet."""
        return tuple(map(_requirement, self.wheel_specs))

    @property
    def kernels(self) -> Kernels:
        """Its main kernels: all but the `elementwise` ones, which another compiler generates."""
        return Kernels(machine_code=self.machine_code, ptx=self.ptx, ptx_version=self.ptx_version)


class Release(Record, frozen=True, kw_only=True):
    """One published version on one platform, with its builds in order of preference."""

    framework: Framework
    platform: str
    version: Version
    released: date
    builds: tuple[Build, ...]
    compiler: str | None = None
    bazel: str | None = None
    avoid: str | None = None

    def __str__(self) -> str:
        return f"{self.framework.title} {self.version}"

    @property
    def build(self) -> Build:
        """The preferred build, which is the chosen one once `with_build` has chosen."""
        return self.builds[0]

    def with_build(self, build: Build) -> "Release":
        """Return the release with that build alone."""
        return replace(self, builds=(build,))

    def with_builds(self, builds: Iterable[Build]) -> "Release":
        return replace(self, builds=tuple(builds))

    @property
    def requirement(self) -> str:
        """What to ask pip for, such as `jax[cuda12]==0.6.2` or `torch==2.5.1+cu118`."""
        build = self.build
        extra = f"[{build.extra}]" if build.extra else ""
        is_makers = self.vendor and build.dist in self.vendor.packages
        local = f"+{build.local}" if is_makers and not build.plain_version else ""
        return f"{build.dist}{extra}=={self.version}{local}"

    @property
    def further_requirements(self) -> list[str]:
        """What the build needs and its own metadata does not ask for, such as its jaxlib."""
        values = {"version": self.version, "local": self.build.local}
        return [spec.format_map(values) for spec in self.build.requires]

    @property
    def vendor(self) -> VendorIndex | None:
        """The maker's index, if the build is from there."""
        return self.framework.vendor if self.build.source == "vendor" else None

    @property
    def libraries_python(self) -> Version | None:
        """The last Python of the framework's own libraries, if the release has later ones."""
        return self.framework.libraries_python.get(minor_of(self.version))

    @property
    def is_from_conda(self) -> bool:
        return self.build.source == "conda-forge"

    @property
    def pins_its_cuda(self) -> bool:
        """Whether the build's wheels carry its CUDA libraries, or require exact versions."""
        return self.framework.pins_its_cuda and not (self.is_from_conda or self.is_without_cuda)

    @property
    def is_without_cuda(self) -> bool:
        """Whether the build is one for the CPU or for Apple's GPU."""
        return self.build.accelerator != "cuda"

    @property
    def built_for(self) -> str:
        """What the build runs on, as messages name it."""
        others = {"cpu": "the CPU", "metal": "Apple's GPU"}
        return others.get(self.build.accelerator, f"CUDA {self.build.cuda}")

    @property
    def conda_build(self) -> str:
        """How the build string of conda-forge's package begins."""
        return "cpu" if self.is_without_cuda else f"cuda{self.build.cuda}".replace(".", "")

    @property
    def minor(self) -> Version:
        return minor_of(self.version)

    @property
    def recipe(self) -> str:
        """The name of its minor version's recipe."""
        return f"{self.framework.recipe}{self.minor}-gpu"

    @property
    def has_xla(self) -> bool:
        """Whether this platform's wheel has XLA's GPU compiler."""
        return self._is_in(self.framework.xla) and not self.build.omits_xla

    @property
    def needs_same_cudnn_minor(self) -> bool:
        return self._is_in(self.framework.same_cudnn_minor)

    @property
    def caps(self) -> tuple[Cap, ...]:
        caps = (cap for cap in self.framework.caps if self._is_in(cap.releases))
        return tuple(cap for cap in caps if not cap.spec.startswith(self.build.uncapped))

    def _is_in(self, releases: SpecifierSet | None) -> bool:
        return releases is not None and self.version in releases


class Recipe(Record, frozen=True):
    """A release under the name that asks for it."""

    name: str
    release: Release

    def with_build(self, build: Build) -> "Recipe":
        """Return the recipe with that build alone, under the name that asks for it."""
        name = self.name.replace("-gpu", "-cpu") if build.accelerator == "cpu" else self.name
        return Recipe(name, self.release.with_build(build))


class Toolkit(Record, frozen=True, kw_only=True):
    """One version of CUDA: the drivers and GPUs that it suits, and where it can be had."""

    version: Version
    driver: dict[str, str] = field(default_factory=dict)
    driver_floor: dict[str, str] = field(default_factory=dict)
    capabilities: Span
    gcc: int
    libraries: dict[str, str]
    cudatoolkit: bool = False
    wheels: dict[str, Version] = field(default_factory=dict)
    ptxas: Version | None = None
    warnings: tuple[GpuFault, ...] = ()

    def wheel_name(self, component: str) -> str:
        """Return the name of NVIDIA's wheel for one of its components."""
        # From CUDA 13, only the libraries that are released apart from it say which it is.
        is_marked = self.version.major < 13 or component in ("cudnn", "nccl")
        suffix = f"-cu{self.version.major}" if is_marked else ""
        return f"nvidia-{component}{suffix}"

    def at(self, version: Version) -> "Toolkit":
        """Describe a toolkit that the data lacks by this one."""
        return replace(self, version=minor_of(version))


class CudnnBuild(Record, frozen=True, kw_only=True):
    """One cuDNN package, with the toolkits and GPUs that it suits."""

    version: Version
    source: Literal["conda", "wheel"]
    toolkits: Span
    capabilities: Span

    def at(self, version: Version) -> "CudnnBuild":
        """Describe a cuDNN that the data lacks by this one."""
        return replace(self, version=version)


def _requirement(spec: str) -> "Requirement":
    from packaging.requirements import Requirement  # slow to import, and `list` needs none

    return Requirement(spec)


def _check_requirement(spec: str) -> None:
    if not (match := re.fullmatch(r"\w[\w.-]*([<>=!~].*)?", spec)):
        raise ValueError(f"expected a package and its versions, found {spec!r}")
    SpecifierSet(match[1] or "")


def _is_any_of(patterns: tuple[str, ...], name: str) -> bool:
    return bool(patterns and _either(patterns).fullmatch(name))


@functools.cache
def _either(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(patterns))
