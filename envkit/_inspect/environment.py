"""What is installed in an environment, read from outside it."""

import contextlib
import csv
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.host import host_platform
from envkit._base.prefix import LAYOUT, is_conda_environment, python_folders
from envkit._base.text import stored_json, text_or_empty
from envkit._base.versions import parse_version, with_latest_patch
from envkit._model.environment import Manifest, read_manifest
from envkit._model.packages import CondaPackage, pip_name
from envkit._model.platforms import marker_values, platforms

SiteKind = Literal["environment", "user", "PYTHONPATH", "system"]
# pip's leftovers start with a tilde.
_METADATA_NAME = re.compile(r"([^~].*?)(?:-(\d[^-]*)(?:-.*)?)?\.(?:dist|egg)-info")
_OWN_METADATA = re.compile(r"site-packages[/\\]([^/\\]+-info)")  # not that of a vendored package
_LETTERED = re.compile(r"(?<=[>=]20\d\d)[c-z]\b")  # as in `pytz>=2011k`, which is no longer valid


@dataclass(frozen=True, kw_only=True)
class CondaRecord:
    """An installed conda package. Its file in `conda-meta` is read only when it is needed."""

    version: str
    build: str
    path: Path

    @cached_property
    def fields(self) -> dict[str, Any]:
        with stored_json(self.path, if_damaged="Reinstall that package with conda.") as record:
            return {**record, "files": list(record["files"]), "paths_data": None}

    @property
    def package(self) -> CondaPackage:
        return CondaPackage({**self.fields, "files": None})

    @property
    def files(self) -> list[Path]:
        return [self.path.parents[1] / name for name in self.fields["files"]]


@dataclass(frozen=True, kw_only=True)
class InstalledPackage:
    """An installed Python distribution. Its metadata is read only when it is needed."""

    name: str
    version: Version  # 0 if it has none that can be compared
    metadata: Path  # its .dist-info or .egg-info
    site: SiteKind
    from_conda: bool

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def is_replaceable(self) -> bool:
        """Whether a copy that is installed in the environment would take its place."""
        return self.site in ("environment", "system")

    @property
    def stated_version(self) -> str | None:
        """The version as its metadata spells it, or None if only an empty folder is left."""
        return next(iter(_header_values(self.metadata, "Version")), None)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """The requirements that it declares, whatever their markers."""
        requirements, texts = [], _header_values(self.metadata, "Requires-Dist")
        if not texts and (self.metadata / "requires.txt").exists():  # as from `setup.py install`
            from importlib.metadata import PathDistribution  # slow to import

            texts = PathDistribution(self.metadata).requires or []
        for text in texts:
            with contextlib.suppress(InvalidRequirement):
                requirements.append(requirement := Requirement(_LETTERED.sub("", text)))
                requirement.name = canonicalize_name(requirement.name)
        return requirements

    @cached_property
    def scripts(self) -> dict[str, str]:
        """The function that each of its commands runs."""
        from importlib.metadata import PathDistribution  # slow to import

        points = PathDistribution(self.metadata).entry_points.select(group="console_scripts")
        return {point.name: point.value for point in points}

    @property
    def listed_files(self) -> list[str]:
        """The files that its installer recorded, relative to site-packages. Some record none."""
        rows = csv.reader(text_or_empty(self.metadata / "RECORD").splitlines())
        if listed := [row[0] for row in rows if row]:
            return listed
        lines = text_or_empty(self.metadata / "installed-files.txt").splitlines()
        return [f"{self.metadata.name}/{line}" for line in lines]

    @property
    def libraries(self) -> list[Path]:
        """The shared objects among its `listed_files`."""
        return [self.metadata.parent / name for name in self.listed_files if name.endswith(".so")]


@dataclass(frozen=True, kw_only=True)
class InstalledEnvironment:
    """A conda or virtual environment as it is on disk. `inspect` makes one."""

    prefix: Path
    real_prefix: Path
    platform: str
    python: Version | None
    site_packages: Path | None
    is_conda: bool
    conda: Mapping[str, CondaRecord]
    system_sites: tuple[Path, ...] | None  # None for a virtual environment that is isolated

    @cached_property
    def manifest(self) -> Manifest | None:
        return read_manifest(self.prefix)

    @cached_property
    def packages(self) -> dict[str, InstalledPackage]:
        """The Python packages in its own site-packages, whoever installed them."""
        return self.packages_in(self.site_packages) if self.site_packages else {}

    @property
    def pip_packages(self) -> list[InstalledPackage]:
        """Its Python packages that no conda package owns, in order of name."""
        return [
            package
            for _, package in sorted(self.packages.items())
            if package.metadata.name not in self.conda_owners and package.stated_version
        ]

    @cached_property
    def conda_owners(self) -> dict[str, str]:
        """The name of the conda package that installed each .dist-info or .egg-info."""
        return {
            match[1]: name
            for name, record in self.conda.items()
            for file in record.fields["files"]
            if "-info" in file and (match := _OWN_METADATA.search(file))
        }

    def packages_in(
        self, folder: Path, site: SiteKind = "environment"
    ) -> dict[str, InstalledPackage]:
        """Return the Python packages in a folder, going by the names of their metadata."""
        conda = {pip_name(name): record.version for name, record in self.conda.items()}
        packages: dict[str, InstalledPackage] = {}
        for match in filter(None, map(_METADATA_NAME.fullmatch, names_in(folder))):
            name, metadata = canonicalize_name(match[1]), folder / match[0]
            text = match[2] or next(iter(_header_values(metadata, "Version")), "")
            version = parse_version(text.replace("_", "+", 1)) or Version("0")
            # conda and pip can each leave their metadata; the later one wrote the files.
            earlier = packages.get(name)
            if not earlier or metadata.lstat().st_mtime >= earlier.metadata.lstat().st_mtime:
                packages[name] = InstalledPackage(
                    name=name,
                    version=version,
                    metadata=metadata,
                    site=site,
                    from_conda=site == "environment" and conda.get(name) == version.base_version,
                )
        return packages

    def files_of(self, package: InstalledPackage) -> list[Path]:
        """Return every file that would have to go if a package were replaced."""
        metadata = package.metadata
        if package.from_conda and not (metadata / "RECORD").is_file():
            name = next(name for name in self.conda if pip_name(name) == package.name)
            listed = self.conda[name].files
        elif not (listed := [metadata.parent / name for name in package.listed_files]):
            raise EnvkitError(
                f"{package} has to be replaced, but {metadata} does not list its files.",
                "Remove it with the tool that installed it, and run the command again.",
            )
        return [Path(os.path.normpath(path)) for path in (*listed, *metadata.rglob("*"))]

    def is_intact(self, package: InstalledPackage) -> bool:
        """Return whether all of a package's files exist, apart from bytecode."""
        return all(path.exists() or path.suffix == ".pyc" for path in self.files_of(package))

    def applies(self, requirement: Requirement) -> bool:
        """Return whether a requirement's marker holds here, with no extra asked for."""
        values = marker_values(
            self.platform, str(with_latest_patch(self.python)) if self.python else None
        )
        try:
            return requirement.marker is None or requirement.marker.evaluate(values)
        except ValueError:
            return False

    def holds(self, path: Path) -> bool:
        """Return whether a path is inside the environment."""
        return path.is_relative_to(self.prefix) or path.is_relative_to(self.real_prefix)

    @property
    def is_windows(self) -> bool:
        return _is_windows(self.platform)

    @property
    def layout(self) -> Path:
        """The folder in which envkit links the CUDA libraries and tools."""
        return self.prefix / LAYOUT

    @property
    def layout_libraries(self) -> Path:
        return self.layout / ("bin" if self.is_windows else "lib")

    @property
    def library_variable(self) -> str:
        return "PATH" if self.is_windows else "LD_LIBRARY_PATH"


def inspect(prefix: Path) -> InstalledEnvironment:
    """Read an environment. This takes only its file names, so it is quick at any size."""
    is_conda = is_conda_environment(prefix)
    conda = {}
    for path in prefix.glob("conda-meta/*-*-*.json"):
        name, version, build = path.stem.rsplit("-", 2)
        conda[name] = CondaRecord(version=version, build=build, path=path)
    settings = {} if is_conda else _venv_settings(prefix)

    folders = python_folders(prefix)
    stated = conda["python"].version if "python" in conda else settings.get("version_info")
    match = re.match(r"\d+\.\d+", stated or settings.get("version", ""))
    python = Version(match[0]) if match else max(folders, default=None)
    site_packages = folders.get(python) if python else None
    is_windows = not folders and (prefix / "Lib" / "site-packages").is_dir()

    system_sites: tuple[Path, ...] | None = () if is_conda else None
    if settings.get("include-system-site-packages", "").lower() == "true":
        system_sites = _system_sites(Path(settings.get("home", "")), python)
    return InstalledEnvironment(
        prefix=prefix,
        real_prefix=prefix.resolve(),
        platform=next(filter(_is_windows, platforms())) if is_windows else host_platform(),
        python=python,
        site_packages=prefix / "Lib" / "site-packages" if is_windows else site_packages,
        is_conda=is_conda,
        conda=conda,
        system_sites=system_sites,
    )


def _is_windows(platform: str) -> bool:
    return marker_values(platform).get("os_name") == "nt"


def _venv_settings(prefix: Path) -> dict[str, str]:
    lines = (line.partition("=") for line in text_or_empty(prefix / "pyvenv.cfg").splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def _system_sites(home: Path, python: Version | None) -> tuple[Path, ...]:
    places = (
        home / "Lib/site-packages",
        home.parent / f"lib/python{python}/site-packages",
        home.parent / f"local/lib/python{python}/dist-packages",
        home.parent / "lib/python3/dist-packages",
    )
    return tuple(filter(Path.is_dir, places))


def _header_values(metadata: Path, field: str) -> list[str]:
    """Return one field of a package's metadata, without reading the long description."""
    values, start = [], f"{field}:".encode()
    for path in filter(os.path.isfile, (metadata / "METADATA", metadata / "PKG-INFO", metadata)):
        with contextlib.suppress(OSError), open(path, "rb") as lines:
            for line in lines:
                if not line.strip(b"\r\n"):
                    break
                if line.startswith(start):
                    values.append(line[len(start) :].decode(errors="replace").strip())
        break
    return values


def names_in(folder: Path) -> list[str]:
    """Return the sorted names in a folder, or none if it cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
