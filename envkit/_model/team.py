"""What a team keeps in Git: the project file's settings, and the lock of each machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePosixPath

import msgspec
from packaging.version import Version

from envkit._base.remedies import Repair
from envkit._model.cards import describe_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Machine
from envkit._model.packages import Extras, Lock
from envkit._model.platforms import DEFAULT_PLATFORM, has_cuda
from envkit._model.project import Entry, Optionals
from envkit._model.solution import LostPin

ANY_GPU = "any"
MACHINE_NAME = r"[A-Za-z0-9_-]+"  # rattler takes no dot in a platform's name


class MachineEntry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A machine in the words of a project file."""

    platform: str
    gpu: tuple[str, ...] = ()
    driver: str | None = None
    glibc: str | None = None

    def __str__(self) -> str:
        driver = self.driver and f"driver {self.driver}"
        gpus = ("any GPU" if gpu == ANY_GPU else gpu for gpu in self.gpu)
        return ", ".join(filter(None, (self.platform, *gpus, driver)))

    @property
    def machine(self) -> Machine:
        cards = [gpu for gpu in self.gpu if gpu != ANY_GPU]
        return describe_machine(self.platform, cards, self.driver, bundled_catalog().cards)

    @property
    def is_cpu(self) -> bool:
        """Whether it gets builds for the CPU. A Mac gets those for its own GPU."""
        return not self.gpu and has_cuda(self.platform)

    @property
    def usual_name(self) -> str:
        if not self.gpu:
            return "cpu" if self.platform == DEFAULT_PLATFORM else self.platform
        gpus = self.machine.gpus
        name = f"sm{gpus[0].capability.major}{gpus[0].capability.minor}" if gpus else "gpu"
        return name if self.platform == DEFAULT_PLATFORM else f"{self.platform}-{name}"


@dataclass(frozen=True, kw_only=True)
class ProjectTable:
    """The settings in `[tool.envkit]` or `envkit.toml`."""

    python: Version | None = None
    conda: tuple[Entry, ...] = ()
    as_of: date | None = None
    test: str | None = None
    compilers: bool = False
    optionals: Optionals = field(default_factory=Optionals)
    machines: Mapping[str, MachineEntry] = field(default_factory=dict)
    repairs: tuple[Repair, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LockedMachine:
    """One machine's solution, as a lock holds it."""

    entry: MachineEntry
    inputs: str  # the digest of all that the project asked for
    lock: Lock
    recipe: str | None
    cuda_source: str
    has_compilers: bool
    requested: Extras  # by name
    caps: Mapping[PurePosixPath, bytes]
    lost_pins: tuple[LostPin, ...]


@dataclass(frozen=True, kw_only=True)
class TeamLock:
    """The contents of `envkit.lock`."""

    python: str | None  # these two are as the project file had them
    as_of: date | None
    commits: Mapping[str, str]  # the address with its commit, for each from Git as it is listed
    machines: Mapping[str, LockedMachine]
