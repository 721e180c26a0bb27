"""The spec: what an environment is asked to hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING

from packaging.version import Version

from envkit._model.hashes import NO_PINS, HashPins
from envkit._model.packages import Extras
from envkit._model.preferences import Preferences
from envkit._model.releases import Release
from envkit._model.stack import Choice, StackRequest

if TYPE_CHECKING:
    from envkit._base.remedies import Repair, Require
    from envkit._model.project import Project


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
    told: Cutoff | None = None  # by the record of a run, or else by its code or its Python
    newest_pin: date | None = None
    is_current: bool = False  # it is being worked on, so it gets today's packages
    # The release of each framework that is locked already, or that other machines have.
    preferred: Mapping[str, Version] = field(default_factory=dict)
    written_for: Release | None = None  # which the machine or the user may have moved it from
    # The newest release of each framework that the project's other packages allowed at that time.
    allowed_by_others: Mapping[str, Version] = field(default_factory=dict)

    @property
    def known_time(self) -> Cutoff | None:
        if self.as_of:
            return Cutoff(self.as_of, "from `--as-of`")
        times = [self.told] if self.told else []
        if self.last_commit:
            times.append(Cutoff(self.last_commit, "the day of the files' last commit"))
        return min(times, key=lambda time: time.day, default=None)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The intent as it was written. Every command edits one, and `lock` solves it."""

    name: str | None = None  # for the environment, unless the user gives one
    # The main one is first, unless `recipe` or a project's files decide that. There may be none.
    frameworks: tuple[Choice, ...] = ()
    recipe: str | None = None  # one that overrules a project's files, or a build recipe
    why_recipe: str = "the command line asks for it"
    stack: StackRequest = field(default_factory=StackRequest)
    packages: Extras = field(default_factory=Extras)
    project: "Project | None" = None  # its requirements know their origin, and may give way
    history: History = field(default_factory=History)
    channels: tuple[str, ...] = ()  # that the user named, which no file can
    allow_unsupported: bool = False
    preferences: Preferences = field(default_factory=Preferences)
    lock_digest: str | None = None  # of the project's lock that the environment was made to match

    # What remedies have added.
    additions: "tuple[Require, ...]" = ()  # to a finished lock, of which little else may move
    repairs: "tuple[Repair, ...]" = ()  # which are stored, and outrank a project's pins
    dates: Mapping[str, date] = field(
        default_factory=dict
    )  # for frameworks, in place of the data's

    # What is to become of an installed environment. Packages are known by their keys.
    moves_stack: bool = False
    kept: frozenset[str] = frozenset()  # these stay, although nobody has asked for them
    foreign: frozenset[str] = frozenset()  # these came from plain pip or conda
    unlocked: frozenset[str] = frozenset()  # these need not keep their versions
    newest: frozenset[str] = frozenset()  # those of them for which the others must make way
    editable: frozenset[str] = frozenset()  # these are to be installed from their folders in place
    limits: Extras = field(default_factory=Extras)  # the user's own caps

    @property
    def hash_pins(self) -> HashPins:
        return self.project.hash_pins if self.project else NO_PINS
