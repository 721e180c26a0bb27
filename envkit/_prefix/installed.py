"""What is installed in an environment, read from outside it."""

import os
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from envkit._lock.model import CondaPackage, PipPackage
from envkit._prefix.paths import site_packages_of
from envkit._stored import stored_json

_METADATA = (".dist-info", ".egg-info")


def read_conda_record(path: Path) -> dict[str, Any]:
    with stored_json(path, if_damaged="Reinstall that package with conda.") as record:
        return {**record, "files": list(record["files"])}


def installed_conda_packages(prefix: Path) -> list[CondaPackage]:
    packages = []
    for record in map(read_conda_record, prefix.glob("conda-meta/*.json")):
        # Of the long lists of files, only those that name its Python distributions.
        files = [file for file in record["files"] if "-info" in file]
        packages.append(CondaPackage({**record, "files": files, "paths_data": None}))
    return sorted(packages, key=lambda package: package.name)


def installed_distributions(
    prefix: Path, but_those_of: list[CondaPackage] | None = None
) -> dict[str, Distribution]:
    owned = {
        part
        for package in but_those_of or ()
        for file in package.record["files"]
        for part in file.replace("\\", "/").split("/")
    }
    latest = {
        canonicalize_name(name): path
        for path in _metadata_paths(site_packages_of(prefix))
        if (name := _name_of(PathDistribution(path)))
    }
    return {
        name: PathDistribution(path)
        for name, path in sorted(latest.items())
        if path.name not in owned
    }


def installed_pip_packages(prefix: Path) -> list[PipPackage]:
    """The distributions that no conda package owns."""
    found = installed_distributions(prefix, but_those_of=installed_conda_packages(prefix))
    return [PipPackage(name=name, version=each.version) for name, each in found.items()]


def _metadata_paths(site_packages: Path) -> list[Path]:
    """Oldest first: conda overwrites a package of pip's, and leaves its metadata behind."""
    paths = [path for path in site_packages.iterdir() if path.name.endswith(_METADATA)]
    return sorted(paths, key=lambda path: os.lstat(path).st_mtime)


def _name_of(distribution: Distribution) -> str | None:
    is_whole = any(map(distribution.read_text, ("METADATA", "PKG-INFO", "")))
    return distribution.metadata["Name"] if is_whole else None
