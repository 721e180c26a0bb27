"""What is installed in an environment, read from outside it."""

import json
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit._lock.model import PipPackage
from envkit._prefix.paths import site_packages_of


def installed_distributions(prefix: Path) -> dict[str, Distribution]:
    found = distributions(path=[str(site_packages_of(prefix))])
    return {canonicalize_name(name): each for each in found if (name := each.metadata["Name"])}


def installed_pip_packages(prefix: Path) -> list[PipPackage]:
    """The distributions that no conda package owns."""
    owned = {
        part
        for record in prefix.glob("conda-meta/*.json")
        for file in json.loads(record.read_bytes()).get("files", ())
        for part in file.split("/")
        if part.endswith((".dist-info", ".egg-info"))
    }
    owned_names = {canonicalize_name(folder.split("-")[0]) for folder in owned}
    return [
        PipPackage(name=name, version=each.version)
        for name, each in sorted(installed_distributions(prefix).items())
        if name not in owned_names
    ]
