"""Packages: their names in pip's and conda's words, pins, and exact locked builds."""

import functools
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.versions import parse_version

# What an extension's build needs in the environment: the framework alone, an nvcc if one can be
# had, or an nvcc in any case.
BuildNeed = Literal["framework", "nvcc-if-any", "nvcc"]

CONDA_KEY = "conda::"

# Where conda-forge's name for a package is not PyPI's.
_CONDA_NAMES = {
    "build": "python-build",
    "duckdb": "python-duckdb",
    "fastjsonschema": "python-fastjsonschema",
    "flatbuffers": "python-flatbuffers",
    "graphviz": "python-graphviz",
    "libclang": "python-clang",
    "ml-dtypes": "ml_dtypes",
    "msgpack": "msgpack-python",
    "opt-einsum": "opt_einsum",
    "tables": "pytables",
    "torch": "pytorch",
    "torch-cluster": "pytorch_cluster",
    "torch-scatter": "pytorch_scatter",
    "torch-sparse": "pytorch_sparse",
    "typing-extensions": "typing_extensions",
    "tzdata": "python-tzdata",
    "xxhash": "python-xxhash",
}
_PIP_NAMES = {conda: pip for pip, conda in _CONDA_NAMES.items()} | {
    "brotli-python": "brotli",
    "dask-core": "dask",
    "matplotlib-base": "matplotlib",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "pyg": "torch-geometric",
    "py-xgboost": "xgboost",
    "seaborn-base": "seaborn",
}


@dataclass(frozen=True)
class Pin:
    """A conda spec or a pip requirement that envkit chose."""

    spec: str
    reason: str

    @property
    def name(self) -> str:
        return name_of(self.spec)


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What the user asked for beside the framework."""

    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()

    @classmethod
    def of(cls, specs: Mapping[str, str]) -> "Extras":
        """Sort specs into the two halves by their keys, as `keys_of` gives them."""
        return cls(
            conda=tuple(spec for key, spec in specs.items() if key.startswith(CONDA_KEY)),
            pip=tuple(spec for key, spec in specs.items() if not key.startswith(CONDA_KEY)),
        )


def name_of(spec: str) -> str:
    """Return the normalised name in a conda spec or a pip requirement."""
    return canonicalize_name(re.split(r"[^\w.-]", spec, maxsplit=1)[0])


def is_bare_name(spec: str) -> bool:
    """Return whether a conda spec or a pip requirement takes any version, from the usual place."""
    return bool(re.fullmatch(r"[\w.-]+", spec))


def is_met_by(requirement: str, version: str | None) -> bool:
    """Return whether a version meets a pip requirement. One that cannot be compared does."""
    found = parse_version(version)
    return not found or Requirement(requirement).specifier.contains(found, prereleases=True)


def file_name(url: str) -> str:
    """Return the last part of an address, without any query, such as a signed link has."""
    return unquote(urlsplit(url).path.rpartition("/")[2])


def conda_key(spec: str) -> str:
    """Return a conda package's key, which tells it from pip's package of the same name."""
    return f"{CONDA_KEY}{re.split(r'[ =<>!~[]', spec, maxsplit=1)[0].lower()}"


PYTHON = conda_key("python")


def name_in(key: str) -> str:
    """Return the name by which pip would know the package with this key."""
    return pip_name(key.removeprefix(CONDA_KEY)) if key.startswith(CONDA_KEY) else key


def keys_of(extras: Extras) -> dict[str, str]:
    """Return the specs by their packages' keys. The key of a package of pip's is its name."""
    conda = {conda_key(spec): spec for spec in extras.conda}
    return conda | {name_of(spec): spec for spec in extras.pip}


@functools.cache
def pip_name(conda_name: str) -> str:
    return _PIP_NAMES.get(conda_name, canonicalize_name(conda_name))


def conda_spec(requirement: str) -> str:
    """Convert a pip requirement to a spec of conda-forge's package."""
    parsed = Requirement(requirement)
    name = canonicalize_name(parsed.name)
    clauses = ",".join(sorted(map(_clause, parsed.specifier), reverse=True))
    return f"{_CONDA_NAMES.get(name, name)} {clauses}".strip()


def _clause(specifier: Specifier) -> str:
    version = specifier.version.partition("+")[0]
    if specifier.operator in ("==", "==="):
        return version if version.endswith("*") else f"=={version}"
    return f"{specifier.operator}{version}"


@dataclass(frozen=True)
class CondaPackage:
    """One record in the form of a channel's repodata, with its `url`."""

    record: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.record["name"])

    @property
    def key(self) -> str:
        return conda_key(self.name)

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
    def spec(self) -> str:
        return f"{self.name}={self.version}={self.build}"

    @property
    def pin(self) -> str:
        """A spec that only this build meets."""
        return f"{self.name} =={self.version} {self.build}"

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
    """One locked package of pip's."""

    name: str
    version: str | None
    url: str | None = None  # only where it does not come from an index
    editable: bool = False  # then `url` is a folder's, or a Git repository's
    hashes: tuple[str, ...] = ()
    pinned_hashes: tuple[str, ...] = ()  # a project's, of which the installed file must have one
    # The address and hash of the file to install, where an installer might take an unpinned one.
    pinned_file: tuple[str, str] | None = None
    size: int = 0
    # What the index said when it was resolved.
    uploaded: date | None = field(default=None, compare=False)
    source_only: bool = field(default=False, compare=False)
    sdist: str | None = field(default=None, compare=False)  # the address of its source
    # The SHA-256 of each file that suits, by its address.
    files: Mapping[str, str | None] = field(default_factory=dict, compare=False, repr=False)
    # Only an extension has this. It is built last, against the environment's own framework.
    build_need: BuildNeed | None = None
    is_project: bool = False  # the one that the environment is for, which is installed last of all
    # Only an installed package has these, which spare the solver a visit to the index.
    requires: tuple[str, ...] | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        return self.name

    @property
    def pin(self) -> str:
        """A requirement for its version, from wherever that is to be had."""
        return f"{self.name}=={self.version}"

    @property
    def requirement(self) -> str:
        if self.is_checkout:
            return f"-e {self.url}{'&' if '#' in str(self.url) else '#'}egg={self.name}"
        if self.editable:
            return f"-e {self.url}"
        return f"{self.name} @ {self.url}" if self.url else self.pin

    @property
    def is_checkout(self) -> bool:
        """Whether it is editable, from a copy of its repository inside the environment."""
        return self.editable and str(self.url).startswith("git+")

    @property
    def filename(self) -> str:
        """The last part of its address, if it has one."""
        return file_name(self.url or "")

    @property
    def for_installer(self) -> "PipPackage":
        """The package as pip or uv must be told of it, so that they take only a pinned file."""
        if self.pinned_file and not self.url:
            return replace(self, url=self.pinned_file[0], hashes=self.pinned_file[1:])
        return replace(self, hashes=self.pinned_hashes or self.hashes)

    @property
    def hashed_requirement(self) -> str:
        return " \\\n    --hash=".join((self.requirement, *self.hashes))


@dataclass(frozen=True, kw_only=True)
class Lock:
    """The exact packages of an environment on one platform."""

    platform: str
    conda: tuple[CondaPackage, ...] = ()
    pip: tuple[PipPackage, ...] = ()
    # Requirements that only the environment's own pip can resolve, as uv has no Python below 3.6.
    left_to_pip: tuple[str, ...] = ()
    caps_for_pip: tuple[str, ...] = ()
    pinned_for_pip: tuple[PipPackage, ...] = ()  # with the hashes to enforce, should it take them

    @property
    def size(self) -> int:
        return sum(package.size for half in (self.conda, self.pip) for package in half)

    @property
    def by_key(self) -> dict[str, CondaPackage | PipPackage]:
        return {package.key: package for half in (self.conda, self.pip) for package in half}

    @property
    def conda_by_pip_name(self) -> dict[str, CondaPackage]:
        """The Python packages in the conda half, under pip's names."""
        for_python = (package for package in self.conda if package.is_python_package)
        return {pip_name(package.name): package for package in for_python}

    @property
    def extensions(self) -> list[PipPackage]:
        return [package for package in self.pip if package.build_need]

    @property
    def built_last(self) -> list[PipPackage]:
        """The extensions and checkouts, and then the project itself."""
        late = (
            package
            for package in self.pip
            if package.build_need or package.is_checkout or package.is_project
        )
        return sorted(late, key=lambda package: package.is_project)

    def without_extensions(self) -> "Lock":
        """Return the packages that can be installed as they are."""
        late = self.built_last
        return replace(self, pip=tuple(package for package in self.pip if package not in late))

    def only(self, keys: Container[str]) -> "Lock":
        """Return the lock with no packages but those that have these keys."""
        conda = tuple(package for package in self.conda if package.key in keys)
        pip = tuple(package for package in self.pip if package.key in keys)
        return replace(self, conda=conda, pip=pip)

    def excluding(self, keys: Iterable[str | None]) -> "Lock":
        return self.only(self.by_key.keys() - keys)

    def updated_by(self, other: "Lock") -> "Lock":
        """Return the lock with another's packages added, in place of any of the same names."""
        conda = {package.name: package for package in (*self.conda, *other.conda)}
        pip = {package.name: package for package in (*self.pip, *other.pip)}
        return replace(
            self,
            conda=tuple(conda[name] for name in sorted(conda)),
            pip=tuple(pip[name] for name in sorted(pip)),
        )

    def version_of(self, name: str) -> str | None:
        versions = {package.name: package.version for package in self.conda}
        return next((wheel.version for wheel in self.pip if wheel.name == name), versions.get(name))

    @property
    def python_packages(self) -> dict[str, Version]:
        """The versions of the Python packages in the conda half, under pip's names."""
        return {
            name: version
            for name, package in self.conda_by_pip_name.items()
            if (version := parse_version(package.version))
        }

    def with_wheels(self, wheels: Iterable[PipPackage]) -> "Lock":
        """Return the lock with those of these wheels that its conda half does not provide."""
        provided = self.python_packages
        missing = (
            wheel
            for wheel in wheels
            if wheel.url or provided.get(wheel.name) != Version(wheel.version or "0")
        )
        return replace(self, pip=tuple(missing))

    def without(self, installed: "Lock") -> "Lock":
        """Return the packages that differ from those that are installed."""
        stems = {package.stem for package in installed.conda}
        wheels = {(wheel.name, parse_version(wheel.version)) for wheel in installed.pip}
        return replace(
            self,
            conda=tuple(package for package in self.conda if package.stem not in stems),
            pip=tuple(
                wheel
                for wheel in self.pip
                if (wheel.name, parse_version(wheel.version)) not in wheels
            ),
        )
