"""What an examination found, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._hooks.files import LAYOUT
from envkit._machine.model import Machine
from envkit._prefix.manifest import Manifest
from envkit._recipes.model import Release, Toolkit

SiteKind = Literal["environment", "user", "PYTHONPATH", "system"]


@dataclass(frozen=True, kw_only=True)
class CondaRecord:
    version: str
    build: str
    path: Path


@dataclass(frozen=True, kw_only=True)
class Environment:
    prefix: Path
    real_prefix: Path
    platform: str
    python: Version | None
    site_packages: Path | None
    is_conda: bool
    conda: Mapping[str, CondaRecord]
    system_sites: tuple[Path, ...] | None  # None for a virtual environment that is isolated

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.prefix) or path.is_relative_to(self.real_prefix)

    @property
    def is_windows(self) -> bool:
        return self.platform == "win-64"

    @property
    def layout(self) -> Path:
        return self.prefix / LAYOUT

    @property
    def layout_libraries(self) -> Path:
        return self.layout / ("bin" if self.is_windows else "lib")

    @property
    def library_variable(self) -> str:
        return "PATH" if self.is_windows else "LD_LIBRARY_PATH"


@dataclass(frozen=True, kw_only=True)
class Package:
    name: str
    version: Version
    metadata: Path  # its .dist-info or .egg-info
    site: SiteKind
    from_conda: bool

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class Entry:
    """One folder of a search path, and what put it there."""

    folder: str
    origin: str


@dataclass(frozen=True)
class Setting:
    value: str
    origin: str


@dataclass(frozen=True, kw_only=True)
class Activation:
    variables: Mapping[str, Setting]
    paths: Mapping[str, tuple[Entry, ...]]  # the variables that are lists of folders
    hooks: Literal["on", "disabled", "absent"]
    links: Mapping[Path, Path]  # the layout as the hooks will leave it: link and target
    added_flag: str  # what envkit's hook puts at the end of XLA_FLAGS
    failed_hook: Path | None

    def value(self, name: str) -> str:
        return self.variables[name].value if name in self.variables else ""


@dataclass(frozen=True, kw_only=True)
class Build:
    """An installed framework. `release` is the data's nearest, corrected by the build's files."""

    package: Package
    release: Release
    cuda: Version | None  # None for a CPU build
    toolkit: Toolkit | None  # None also for a CUDA that the data lacks
    requires: tuple[Requirement, ...]
    gpu_requires: tuple[Requirement, ...]  # NVIDIA's wheels, under any extra
    binaries: tuple[Path, ...]  # in the order of loading; the last opens `opens`
    opens: tuple[str, ...]
    preloads_wheels: bool  # it loads NVIDIA's wheels by path, ahead of any search


@dataclass(frozen=True, kw_only=True)
class File:
    """A library, ptxas or libdevice."""

    path: Path
    real: Path  # with links followed
    version: Version | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.version})" if self.version else str(self.path)


@dataclass(frozen=True, kw_only=True)
class Library:
    """The outcome of one search by the loader."""

    name: str
    needed_by: str | None  # None where the framework itself asks
    file: File | None = None
    through: Entry | None = None
    true_name: str | None = None  # where the file is another version under this name
    is_stub: bool = False
    lacks: tuple[tuple[str, str], ...] = ()  # symbol versions, each with a library that needs it

    @property
    def is_usable(self) -> bool:
        return self.file is not None and not (self.true_name or self.is_stub)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """The outcome of XLA's search for libdevice or ptxas."""

    file: File | None
    through: Entry | None
    searched: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """What one framework would get once the environment is active, and what else there is."""

    build: Build
    libraries: Mapping[str, Library]
    libdevice: Tool | None  # both None without XLA
    ptxas: Tool | None
    # By file name: what the layout would offer, and what suits the build elsewhere on the machine.
    own: Mapping[str, File]
    on_machine: Mapping[str, File]
    other_toolkits: Mapping[Version, Path]

    @property
    def cudnn(self) -> Library | None:
        return self.library("cudnn")

    def rival_of(self, file: File) -> File | None:
        """The environment's own copy. A libdevice among the libraries was never in the running."""
        own = self.own.get(file.path.name)
        is_loose = own and own.path.suffix == ".bc" and own.path.parent.name != "libdevice"
        return None if is_loose else own

    def library(self, stem: str) -> Library | None:
        names = (f"lib{stem}.so", f"{stem}64_")
        return next((each for each in self.libraries.values() if each.name.startswith(names)), None)


@dataclass(frozen=True, kw_only=True)
class Examination:
    environment: Environment
    machine: Machine
    is_local: bool  # the machine is this one, not one described by flags
    manifest: Manifest | None
    activation: Activation
    packages: Mapping[str, Package]  # those that an import would find
    shadowed: Mapping[str, Package]  # the environment's own, where another comes first
    stranded: tuple[Package, ...]  # frameworks left in the folder of an earlier Python
    runtimes: tuple[Runtime, ...]
    cpu_builds: tuple[Build, ...]
    flags_file: str | None  # the text of the file that XLA_FLAGS names
    whole_lib_folders: Mapping[Entry, tuple[str, ...]]  # with the system libraries they replace
    cuda_roots: tuple[str, ...]

    @property
    def builds(self) -> list[Build]:
        """Those that the environment is for. Beside a GPU build, a CPU one is a dependency."""
        return [runtime.build for runtime in self.runtimes] or [*self.cpu_builds]
