"""The Python packages that an environment can import."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envkit._doctor.model import Activation, Environment, Package, SiteKind
from envkit._lock.conda_syntax import pip_name
from envkit._platforms import marker_values
from envkit._versions import late_patch

_METADATA = re.compile(r"(.+?)-(\d[^-]*)(-.*)?\.(dist|egg)-info")


def importable_packages(environment: Environment, activation: Activation) -> dict[str, Package]:
    packages: dict[str, Package] = {}
    for kind, folder in _sys_path(environment, activation):
        packages = packages_in(folder, kind, environment) | packages
    return packages


def own_packages(environment: Environment) -> dict[str, Package]:
    folder = environment.site_packages
    return packages_in(folder, "environment", environment) if folder else {}


def packages_in(folder: Path, kind: SiteKind, environment: Environment) -> dict[str, Package]:
    """By the names of their metadata folders, since reading thousands of those would be slow."""
    conda = {pip_name(name): record.version for name, record in environment.conda.items()}
    packages: dict[str, Package] = {}
    for entry in _names_in(folder):
        if not (match := _METADATA.fullmatch(entry)) or entry.startswith("~"):  # pip's leftovers
            continue
        with contextlib.suppress(InvalidVersion):
            name, version = canonicalize_name(match[1]), Version(match[2].replace("_", "+", 1))
            package = Package(
                name=name,
                version=version,
                metadata=folder / entry,
                site=kind,
                from_conda=kind == "environment" and conda.get(name) == version.base_version,
            )
            # conda and pip can each leave their metadata; the later one wrote the files.
            if name not in packages or _written(package) >= _written(packages[name]):
                packages[name] = package
    return packages


def _written(package: Package) -> float:
    return package.metadata.lstat().st_mtime


def requirements_of(package: Package) -> list[Requirement]:
    """All that it declares, whatever the markers."""
    requirements = []
    with contextlib.suppress(OSError), (package.metadata / "METADATA").open("rb") as lines:
        for line in lines:
            if not line.strip(b"\r\n"):
                break  # the description follows
            if line.startswith(b"Requires-Dist:"):
                with contextlib.suppress(InvalidRequirement):
                    requirement = Requirement(line[14:].decode(errors="replace").strip())
                    requirement.name = canonicalize_name(requirement.name)
                    requirements.append(requirement)
    return requirements


def applies(requirement: Requirement, environment: Environment) -> bool:
    """Whether it holds in that environment, with no extra asked for."""
    python = str(late_patch(environment.python)) if environment.python else None
    values = marker_values(environment.platform, python)
    try:
        return requirement.marker is None or requirement.marker.evaluate(values)
    except ValueError:
        return False


def _sys_path(environment: Environment, activation: Activation) -> Iterator[tuple[SiteKind, Path]]:
    own = environment.site_packages
    for entry in activation.paths["PYTHONPATH"]:
        if os.path.isabs(entry.folder):
            yield "environment" if Path(entry.folder) == own else "PYTHONPATH", Path(entry.folder)
    # A virtual environment comes before the user's folder, and a conda environment after it.
    if own and not environment.is_conda:
        yield "environment", own
    if environment.system_sites is not None and not activation.value("PYTHONNOUSERSITE"):
        yield "user", _user_site(environment, activation)
    if own and environment.is_conda:
        yield "environment", own
    for folder in environment.system_sites or ():
        yield "system", folder


def _user_site(environment: Environment, activation: Activation) -> Path:
    base, python = activation.value("PYTHONUSERBASE"), str(environment.python)
    if environment.is_windows:
        root = Path(base or Path(os.getenv("APPDATA") or Path.home(), "Python"))
        return root / f"Python{python.replace('.', '')}" / "site-packages"
    return Path(base or Path.home() / ".local", "lib", f"python{python}", "site-packages")


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
