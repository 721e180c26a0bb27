"""Remedies: what would cure a finding. Each states a need, and leaves the versions to `lock`."""

from dataclasses import dataclass
from datetime import date
from typing import Literal


@dataclass(frozen=True)
class Require:
    """A package must be installed, or moved to a version that meets this spec."""

    spec: str
    reason: str
    source: Literal["conda", "pip"] = "pip"
    replaces: str | None = None  # a distribution with the same files, which has to go


@dataclass(frozen=True)
class Backdate:
    """A framework's own dependencies must be those of an earlier day."""

    framework: str
    day: date


@dataclass(frozen=True)
class AddCompilers:
    """The environment needs an nvcc and a gcc that suit its framework."""


@dataclass(frozen=True)
class Rebuild:
    """An extension must be compiled again, against what is installed now."""

    package: str
    reason: str


@dataclass(frozen=True)
class ProvideFiles:
    """A framework needs these libraries or tools, from the machine or from packages."""

    framework: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class HideUserSite:
    """Python must not import from the user's own site-packages."""


@dataclass(frozen=True)
class ProvideName:
    """A module, or a name in one, must exist. It is given in full, as `PIL.Image.ANTIALIAS`."""

    name: str
    used_in: str | None = None  # the file that uses it, if that is below site-packages
    # Where it exists, but refuses a call: the keyword, or the number of positional arguments.
    keyword: str | None = None
    positional: int | None = None

    def __str__(self) -> str:
        if self.positional:
            return f"{self.name} with {self.positional} positional arguments"
        return f"{self.name}({self.keyword}=)" if self.keyword else self.name


@dataclass(frozen=True)
class Load:
    """A module must import, and a package's file is in its way."""

    module: str
    path: str  # below site-packages
    python: str | None = None  # the nearest that would take the file's code

    @property
    def is_binary(self) -> bool:
        return not self.path.endswith(".py")


@dataclass(frozen=True)
class NewerPython:
    """The project's own code needs at least this Python."""

    version: str
    reason: str


@dataclass(frozen=True)
class OneOf:
    """A failure has several possible causes, each with a remedy. The likeliest is first."""

    remedies: "tuple[Remedy, ...]"


Remedy = (
    Require
    | Backdate
    | AddCompilers
    | Rebuild
    | ProvideFiles
    | HideUserSite
    | ProvideName
    | Load
    | NewerPython
    | OneOf
)


@dataclass(frozen=True, kw_only=True)
class Repair:
    """A change to a spec that was made to cure a failure."""

    code: str
    message: str
    source: Literal["conda", "pip", "python", "framework"]
    requirement: str  # or for Python, its version
    written: str = ""  # what the project said of that package, for as long as which this stands
