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


Remedy = Require | Backdate | AddCompilers | Rebuild | ProvideFiles | HideUserSite
