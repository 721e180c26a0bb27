"""An environment's kind, Python and conda packages, from file names alone."""

import re
from pathlib import Path

from packaging.version import Version

from envkit._doctor.model import CondaRecord, Environment
from envkit._machine.model import host_platform
from envkit._prefix.paths import is_conda_environment, python_folders
from envkit._text import read_text


def read_environment(prefix: Path) -> Environment:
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
    return Environment(
        prefix=prefix,
        real_prefix=prefix.resolve(),
        platform="win-64" if is_windows else host_platform(),
        python=python,
        site_packages=prefix / "Lib" / "site-packages" if is_windows else site_packages,
        is_conda=is_conda,
        conda=conda,
        system_sites=system_sites,
    )


def _venv_settings(prefix: Path) -> dict[str, str]:
    lines = (line.partition("=") for line in read_text(prefix / "pyvenv.cfg").splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def _system_sites(home: Path, python: Version | None) -> tuple[Path, ...]:
    places = (
        home / "Lib/site-packages",
        home.parent / f"lib/python{python}/site-packages",
        home.parent / f"local/lib/python{python}/dist-packages",
        home.parent / "lib/python3/dist-packages",
    )
    return tuple(filter(Path.is_dir, places))
