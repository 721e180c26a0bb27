"""Where things are inside an environment."""

import os
import re
from pathlib import Path

from envkit._errors import EnvkitError


def is_conda_environment(path: Path) -> bool:
    return (path / "conda-meta").is_dir()


def is_environment(path: Path) -> bool:
    return is_conda_environment(path) or (path / "pyvenv.cfg").is_file()


def bin_of(prefix: Path) -> Path:
    return prefix / ("Scripts" if os.name == "nt" else "bin")


def path_entries(prefix: Path) -> list[Path]:
    """What activation puts on PATH."""
    if os.name == "nt" and is_conda_environment(prefix):
        folders = ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
        return [prefix / folder for folder in folders]
    return [bin_of(prefix)]


def python_of(prefix: Path) -> Path:
    if os.name != "nt":
        return bin_of(prefix) / "python"
    return (prefix if is_conda_environment(prefix) else bin_of(prefix)) / "python.exe"


def site_packages_of(prefix: Path) -> Path:
    # An upgrade can leave an older Python's folder, and conda links python3.1 to python3.10.
    folders = [
        path for path in prefix.glob("lib/python*/site-packages") if not path.parent.is_symlink()
    ]
    if folders:
        return max(folders, key=lambda path: [*map(int, re.findall(r"\d+", path.parent.name))])
    if (windows := prefix / "Lib" / "site-packages").is_dir():
        return windows
    raise EnvkitError(f"There is no Python in {prefix}.", "Name an environment that has one.")
