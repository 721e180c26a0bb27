"""The solution: all that goes into an environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from envkit._base.findings import Finding
from envkit._model.environment import Manifest, Plan
from envkit._model.hashes import NO_PINS, HashPins
from envkit._model.packages import Lock
from envkit._model.stack import Stack

if TYPE_CHECKING:
    from envkit._model.project import Project


@dataclass(frozen=True)
class LostPin:
    """A package that a project asked for, and that is at another version or is left out."""

    name: str
    requested: str
    version: str | None


@dataclass(frozen=True, kw_only=True)
class Solution:
    """All that goes into an environment. `create` builds one, and `export` writes one down."""

    plan: Plan
    lock: Lock
    manifest: Manifest
    caps: Mapping[PurePosixPath, bytes]
    changes: Sequence[Finding] = ()  # where it departs from the user's file
    lost_pins: Sequence[LostPin] = ()
    hash_pins: HashPins = NO_PINS
    hinted: Mapping[str, Path] = field(default_factory=dict)  # packages that no listing names
    project: "Project | None" = None  # the folder that it is for
    is_copy: bool = False  # it copies another environment, so its plan was read from its lock

    @property
    def stack(self) -> Stack:
        return self.plan.stack
