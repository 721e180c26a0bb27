"""The plain values that describe an examined environment."""

import shlex
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from envkit._base.remedies import ProvideFiles
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage
from envkit._inspect.frameworks import InstalledFramework
from envkit._inspect.versions import CudaFile
from envkit._model.environment import Manifest
from envkit._model.machine import Machine
from envkit._model.target import SearchPaths


@dataclass(frozen=True)
class PathEntry:
    """One folder of a search path, and what put it there."""

    folder: str
    origin: str


@dataclass(frozen=True)
class Variable:
    value: str
    origin: str  # what set it


@dataclass(frozen=True, kw_only=True)
class Activation:
    """The variables and links that an environment has once it is active."""

    variables: Mapping[str, Variable]
    paths: Mapping[str, tuple[PathEntry, ...]]  # the variables that are lists of folders
    hooks: Literal["on", "disabled", "absent"]
    links: Mapping[Path, Path]  # the layout as the hooks will leave it: link and target
    added_flag: str  # what envkit's hook puts at the end of XLA_FLAGS
    failed_hook: Path | None

    def value(self, name: str) -> str:
        return self.variables[name].value if name in self.variables else ""


@dataclass(frozen=True)
class ImportContext:
    """An installed framework, and everything that decides which files it loads."""

    installed: InstalledFramework
    environment: InstalledEnvironment
    activation: Activation
    packages: Mapping[str, InstalledPackage]
    search: SearchPaths


@dataclass(frozen=True, kw_only=True)
class Library:
    """The result of the loader's search for one library."""

    name: str
    needed_by: str | None  # None where the framework itself asks
    file: CudaFile | None = None
    through: PathEntry | None = None
    actual_soname: str | None = None  # where the file is another version under this name
    is_stub: bool = False
    missing_versions: tuple[tuple[str, str], ...] = ()  # (symbol version, library that needs it)

    @property
    def is_usable(self) -> bool:
        return self.file is not None and not (self.actual_soname or self.is_stub)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """The result of XLA's search for libdevice or ptxas."""

    file: CudaFile | None
    through: PathEntry | None
    searched: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """The files that one framework would load, and the alternatives on the machine."""

    installed: InstalledFramework
    libraries: Mapping[str, Library]
    libdevice: Tool | None  # both None without XLA
    ptxas: Tool | None
    # By file name: what the layout would offer, and compatible files elsewhere on the machine.
    own: Mapping[str, CudaFile]
    on_machine: Mapping[str, CudaFile]
    other_toolkits: Mapping[Version, Path]

    @property
    def cudnn(self) -> Library | None:
        return self.library("cudnn")

    def copy_at_hand(self, name: str) -> CudaFile | None:
        """Return the environment's file of that name, or else the machine's."""
        return self.own.get(name) or self.on_machine.get(name)

    def own_copy_of(self, file: CudaFile) -> CudaFile | None:
        """Return the environment's own copy, unless it is a libdevice where XLA never looks."""
        own = self.own.get(file.path.name)
        is_loose = own and own.path.suffix == ".bc" and own.path.parent.name != "libdevice"
        return None if is_loose else own

    def library(self, stem: str) -> Library | None:
        names = (f"lib{stem}.so", f"{stem}64_")
        return next((lib for lib in self.libraries.values() if lib.name.startswith(names)), None)


@dataclass(frozen=True, kw_only=True)
class Examination:
    """Everything that the checks know about an environment and its machine."""

    environment: InstalledEnvironment
    machine: Machine
    is_local: bool  # the machine is this one, not one described by flags
    manifest: Manifest | None
    activation: Activation
    packages: Mapping[str, InstalledPackage]  # those that an import would find
    shadowed: Mapping[str, InstalledPackage]  # the environment's own, where another comes first
    orphaned: tuple[InstalledPackage, ...]  # frameworks left in the folder of an earlier Python
    runtimes: tuple[Runtime, ...]
    cpu_frameworks: tuple[InstalledFramework, ...]
    flags_file: str | None  # the text of the file that XLA_FLAGS names
    conda_lib_entries: Mapping[PathEntry, tuple[str, ...]]  # with the system libraries they replace
    search: SearchPaths

    @property
    def gpu_frameworks(self) -> list[InstalledFramework]:
        return [runtime.installed for runtime in self.runtimes]

    @property
    def frameworks(self) -> list[InstalledFramework]:
        """Return the GPU frameworks, or else the CPU ones, which are otherwise dependencies."""
        return self.gpu_frameworks or [*self.cpu_frameworks]


def needed(runtime: Runtime, names: Iterable[str]) -> ProvideFiles:
    """Return the remedy for files that a framework lacks."""
    return ProvideFiles(runtime.installed.package.name, tuple(names))


def fix_command(examination: Examination) -> str:
    """Return the `envkit fix` command line for the environment."""
    roots = [word for root in examination.search.cuda_roots for word in ("--cuda-root", root)]
    prefix = str(examination.environment.prefix)
    return _command_line(examination, "envkit", "fix", "-p", prefix, *roots)


def pip_command(examination: Examination, *words: str) -> str:
    """Return a command line that runs the environment's pip."""
    environment = examination.environment
    python = "bin/python"
    if environment.is_windows:
        python = "python.exe" if environment.is_conda else "Scripts/python.exe"
    return _command_line(examination, str(environment.prefix / python), "-m", "pip", *words)


def _command_line(examination: Examination, *words: str) -> str:
    is_windows = examination.environment.is_windows
    return subprocess.list2cmdline(words) if is_windows else shlex.join(words)
