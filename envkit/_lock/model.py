"""Exact packages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from envkit._plan.packages import name_of


@dataclass(frozen=True)
class CondaPackage:
    """One record in the form of a channel's repodata, with its `url`."""

    record: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.record["name"])

    @property
    def version(self) -> str:
        return str(self.record["version"])

    @property
    def build(self) -> str:
        return str(self.record["build"])

    @property
    def stem(self) -> str:
        """What its folder in a cache and its record in `conda-meta` are named after."""
        return f"{self.name}-{self.version}-{self.build}"

    @property
    def url(self) -> str:
        return str(self.record["url"])

    @property
    def size(self) -> int:
        return int(self.record.get("size") or 0)

    @property
    def is_python_package(self) -> bool:
        return "python" in map(name_of, self.record.get("depends", ()))

    @property
    def explicit_line(self) -> str:
        """Its line in an @EXPLICIT file, from which conda verifies the hash."""
        digest = self.record.get("sha256") or self.record.get("md5")
        return f"{self.url}#{digest}" if digest else self.url


@dataclass(frozen=True, kw_only=True)
class PipPackage:
    name: str
    version: str | None
    url: str | None = None  # only where it does not come from an index
    editable: bool = False  # then `url` is a folder's
    hashes: tuple[str, ...] = ()
    size: int = 0
    # What the index said when it was resolved.
    uploaded: date | None = field(default=None, compare=False)
    source_only: bool = field(default=False, compare=False)

    @property
    def requirement(self) -> str:
        if self.editable:
            return f"-e {self.url}"
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def hashed_requirement(self) -> str:
        return " \\\n    --hash=".join((self.requirement, *self.hashes))


@dataclass(frozen=True, kw_only=True)
class Lock:
    platform: str
    conda: tuple[CondaPackage, ...] = ()
    pip: tuple[PipPackage, ...] = ()
    # Requirements that only the environment's own pip can resolve, as uv has no Python 3.5.
    left_to_pip: tuple[str, ...] = ()
    caps_for_pip: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return sum(package.size for package in self.conda) + sum(each.size for each in self.pip)

    def version_of(self, name: str) -> str | None:
        versions = {package.name: package.version for package in self.conda}
        return next((each.version for each in self.pip if each.name == name), versions.get(name))
