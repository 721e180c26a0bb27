"""The spec: what an environment is asked to hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from packaging.version import Version

from envkit._model.releases import Framework, Recipe, Release


@dataclass(frozen=True)
class Choice:
    """The releases of one framework that would do, the best first."""

    recipes: tuple[Recipe, ...]
    is_optional: bool = False  # if none can use the GPU, it stays a plain package for the CPU

    @property
    def framework(self) -> Framework:
        return self.recipes[0].release.framework


@dataclass(frozen=True)
class Cutoff:
    """The day after which uploads are ignored, and why it was chosen."""

    day: date
    reason: str
    fallback: "Cutoff | None" = None  # a later day, for pins that cannot be met on this one


@dataclass(frozen=True, kw_only=True)
class History:
    """What the command line, Git and the index tell of a project's time."""

    as_of: date | None = None
    last_commit: date | None = None
    newest_pin: date | None = None
    written_for: Release | None = None  # which the machine or the user may have moved it from
    # The newest release of each framework that the project's other packages allowed at that time.
    allowed_by_others: Mapping[str, Version] = field(default_factory=dict)

    @property
    def known_time(self) -> Cutoff | None:
        if self.as_of:
            return Cutoff(self.as_of, "from `--as-of`")
        return Cutoff(self.last_commit, "its files' last commit") if self.last_commit else None
