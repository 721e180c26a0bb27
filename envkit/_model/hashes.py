"""The hashes that a project's files pin, and the packages to which they apply."""

import functools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.versions import parse_version
from envkit._model.packages import PipPackage
from envkit._model.platforms import markers_for_minor

if TYPE_CHECKING:
    from envkit._model.project import Entry


class HashMismatch(EnvkitError):
    """No file of a package that suits the environment has a hash that the project pins."""

    def __init__(self, message: str) -> None:
        super().__init__(
            message,
            "The file may have been tampered with, so check your index first. If the pins are "
            "for another system, Python or index, lock the project again for this one.",
            "hash-mismatch",
        )


@dataclass(frozen=True)
class HashPins:
    """Entries that have hashes. A file must satisfy each of the project's files that pin it."""

    entries: tuple["Entry", ...] = ()

    def __bool__(self) -> bool:
        return bool(self.entries)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self._by_name)

    @property
    def algorithms(self) -> list[str]:
        return sorted({digest.partition(":")[0] for digest in self._all_hashes})

    @property
    def accepted(self) -> list[str]:
        """The hashes that are enough by themselves."""
        return sorted(digest for digest in self._all_hashes if self.accepts([digest]))

    def accepts(self, hashes: Collection[str]) -> bool:
        """Return whether a file is pinned, given its hash by each algorithm."""
        return not any(pinned.isdisjoint(hashes) for pinned in self._by_file.values())

    def on(self, platform: str, python: Version) -> "HashPins":
        """Return the pins that hold on a platform and a Python."""
        values = markers_for_minor(platform, python)
        holding = [pin for pin in self.entries if not pin.marker or pin.marker.evaluate(values)]
        # A lock has the files of every system, even of a package that it expects on only one.
        decided = {pin.name for pin in holding}
        spare = (
            replace(pin, is_constraint=True)
            for pin in self.entries
            if pin.origin == "lock" and pin.name not in decided
        )
        return HashPins((*holding, *spare))

    def covering(self, package: PipPackage) -> "HashPins":
        """Return the pins of this very package, and not of another version or build of it."""
        names = (package.name, "") if package.name else self._by_name
        pins = (pin for name in names for pin in self._by_name.get(name, ()))
        return HashPins(tuple(pin for pin in pins if _covers(pin, package)))

    def listed_files(self, package: PipPackage) -> list[str]:
        """Return the addresses of the package's files that are pinned, if its index is right."""
        return [url for url, digest in package.files.items() if self.accepts([f"sha256:{digest}"])]

    @property
    def _all_hashes(self) -> set[str]:
        return set[str]().union(*self._by_file.values())

    @functools.cached_property
    def _by_file(self) -> dict[Path, set[str]]:
        hashes = defaultdict[Path, set[str]](set)
        for pin in self.entries:
            hashes[pin.place.path].update(pin.hashes)
        return hashes

    @functools.cached_property
    def _by_name(self) -> dict[str, list["Entry"]]:
        pins = defaultdict[str, list["Entry"]](list)
        for pin in self.entries:
            pins[pin.name].append(pin)
        return pins


NO_PINS = HashPins()


def _covers(pin: "Entry", package: PipPackage) -> bool:
    if pin.url:
        return _location(pin.url) == _location(package.url or "")
    version = parse_version(package.version)
    if not (version and pin.specifier.contains(version, prereleases=True)):
        return False
    if not package.url:
        return True
    # This is a maker's build, which the project pins only if it names the build or the file.
    is_named = version.local and pin.version == version
    return bool(is_named) or not set(pin.hashes).isdisjoint(package.hashes)


def _location(url: str) -> tuple[str | None, str]:
    parts = urlsplit(url)
    return parts.hostname, unquote(parts.path)
