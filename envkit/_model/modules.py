"""The data in `recipes/modules.yaml`: whose each module is, and the names that were removed."""

import functools
import itertools
from fnmatch import fnmatchcase

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.files import RECIPES
from envkit._model.documents import Record, read_data


class Removal(Record, frozen=True, kw_only=True):
    """Names that a package had up to one version."""

    last: Version
    names: tuple[str, ...]
    framework: Requirement | None = None  # the releases that bring such a version with them
    instead: str = ""

    @property
    def specifier(self) -> str:
        """The versions that have the names, with any patches of the last."""
        *stem, final = self.last.release
        return "<" + ".".join(map(str, (*stem, final + 1)))


class StandardRemoval(Record, frozen=True, kw_only=True):
    """Modules and names that Python had up to one version."""

    last: Version
    names: tuple[str, ...]
    backport: str | None = None  # a distribution that brings them back


class Misdeclared(Record, frozen=True, kw_only=True):
    """Releases whose requirements are written in a way that is no longer allowed."""

    name: str
    versions: tuple[str, ...]
    requires: tuple[str, ...]


class SystemPackage(Record, frozen=True, kw_only=True):
    """The conda-forge package that provides some of a system's libraries or programs."""

    conda: str
    title: str
    debian: tuple[str, ...] = ()  # which may have wildcards
    libraries: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()


class Modules(Record, frozen=True, kw_only=True, dict=True):
    """The contents of the file."""

    removed: dict[str, tuple[Removal, ...]]
    namesakes: frozenset[str]  # distributions whose module has their own name
    discontinued: frozenset[str]  # distributions that do not work with what came after them
    distributions: dict[str, tuple[str, ...]]  # by module, the usual one first
    misdeclared: tuple[Misdeclared, ...]
    standard: tuple[StandardRemoval, ...]
    system: tuple[SystemPackage, ...]

    def standard_removal_of(self, name: str) -> StandardRemoval | None:
        """Return the removal from Python of a name, or of the module that holds it."""
        spellings = {*itertools.accumulate(name.split("."), "{}.{}".format)}
        return next((removal for removal in self.standard if spellings & {*removal.names}), None)

    def for_debian(self, name: str) -> SystemPackage | None:
        """Return what stands in for one of Debian's or Ubuntu's packages."""
        for package in self.system:
            if any(fnmatchcase(name, known) for known in package.debian):
                return package
        return None

    def providers_of(self, module: str) -> tuple[str, ...]:
        """Return the distributions that are known to hold a module. No name is ever guessed."""
        parts = module.split(".")
        for length in range(len(parts), 0, -1):
            if (name := ".".join(parts[:length])) in self.distributions:
                return self.distributions[name]
        name = parts[0].replace("_", "-")
        return (name,) if name in self.namesakes else ()

    def removal_in_code(self, name: str) -> tuple[str, Removal] | None:
        """Return the removal that a name in working code proves, as `removal_of` does for a log."""
        return self._certain_removals.get(name)

    @functools.cached_property
    def _certain_removals(self) -> dict[str, tuple[str, Removal]]:
        # A wildcard in the last part also matches names that stayed, as `assert_*` does.
        return {
            name.replace("*.", "."): (package, removal)
            for package, removals in self.removed.items()
            for removal in removals
            for name in removal.names
        }

    def removal_of(self, name: str) -> tuple[str, Removal] | None:
        """Return the package that removed a module or a name, which is given in full."""
        for package, removals in self.removed.items():
            for removal in removals:
                if any(fnmatchcase(name, known) for known in removal.names):
                    return package, removal
        return None


@functools.cache
def known_modules() -> Modules:
    """Return the data, which is read only when a log or a project names a module."""
    return read_data(RECIPES / "modules.yaml", Modules)
