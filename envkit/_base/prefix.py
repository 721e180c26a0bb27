"""Where things are inside an environment."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from envkit._base.errors import EnvkitError

if TYPE_CHECKING:
    from packaging.version import Version

SCRIPTS = PurePosixPath("etc/envkit")
LAYOUT = PurePosixPath("share/envkit/cuda")

# In a variable's value, it stands for wherever the environment is when it is activated.
PREFIX = "{prefix}"

CUDA_HOME = LAYOUT / "home"  # nvcc, the headers and the libraries, as one toolkit
TOOLKIT_ROOT = PurePosixPath("share/envkit/toolkit")
NVIDIA_ARCHIVES = PurePosixPath("share/envkit/nvidia")
CHECKOUTS = PurePosixPath("share/envkit/src")  # of the packages that are editable from Git
CHECKOUT_STAMP = ".envkit-checkout"  # in each, with its address. A later file is the user's work
BUILD_LOGS = PurePosixPath("var/log/envkit")
FAILED_IMPORTS = BUILD_LOGS / "failed-imports.json"
NVCC = PurePosixPath("bin/nvcc")
# conda-forge's gcc 7 has only these long names.
GCC, GXX = (PurePosixPath(f"bin/x86_64-conda-linux-gnu-{name}") for name in ("gcc", "g++"))

NO_USER_SITE = "PYTHONNOUSERSITE"

UNFINISHED_MARKER = ".envkit-unfinished"
REPAIR_JOURNAL = ".envkit-undo"
KEPT_CHANGE = "change-"  # and a number: in the journal of repairs, that of a finished change
CHANGE_JOURNAL = ".envkit-change"  # which exists only until its change is finished


def hook_path(action: str, suffix: str, *, venv: bool = False) -> PurePosixPath:
    return (SCRIPTS if venv else PurePosixPath("etc/conda")) / f"{action}.d" / f"envkit.{suffix}"


CONSTRAINTS = SCRIPTS / "constraints.txt"
PINNED = PurePosixPath("conda-meta/pinned")
MANIFEST = SCRIPTS / "manifest.json"
REQUEST = SCRIPTS / "request.json"
PINNED_HASHES = "ENVKIT_HASHES"  # a file in the metadata of a package that had one of them


def is_unfinished(prefix: Path) -> bool:
    return (prefix / UNFINISHED_MARKER).exists()


def was_interrupted(prefix: Path) -> bool:
    return is_unfinished(prefix) or workspace_of(prefix).exists()


def require_built(prefix: Path) -> None:
    """Refuse a folder that `create` has begun to fill, or whose environment it has set aside."""
    if is_unfinished(prefix) or (was_interrupted(prefix) and not prefix.exists()):
        raise EnvkitError(
            f"{prefix} is still being built, or its build was killed.",
            "Wait for it, or run the same `envkit create` again.",
        )


def workspace_of(prefix: Path) -> Path:
    """Return the folder beside an environment in which its transaction keeps files."""
    return prefix.parent / f".{prefix.name}.envkit"


def is_conda_environment(path: Path) -> bool:
    return (path / "conda-meta").is_dir()


def is_environment(path: Path) -> bool:
    return is_conda_environment(path) or (path / "pyvenv.cfg").is_file()


def bin_of(prefix: Path) -> Path:
    return prefix / ("Scripts" if os.name == "nt" else "bin")


def path_folders(*, windows: bool, conda: bool) -> tuple[str, ...]:
    """Return the folders that activation puts on PATH, relative to the prefix."""
    if windows and conda:
        return "", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin"
    return ("Scripts" if windows else "bin",)


def path_entries(prefix: Path) -> list[Path]:
    folders = path_folders(windows=os.name == "nt", conda=is_conda_environment(prefix))
    return [prefix / folder for folder in folders]


def python_of(prefix: Path) -> Path:
    if os.name != "nt":
        return bin_of(prefix) / "python"
    return (prefix if is_conda_environment(prefix) else bin_of(prefix)) / "python.exe"


def python_folders(prefix: Path) -> "dict[Version, Path]":
    """Return each Python version's site-packages, since an upgrade can leave an older one."""
    from packaging.version import Version  # which `run` does not need

    return {
        Version(match[1]): path
        for path in sorted(prefix.glob("lib/python*/site-packages"))
        if (match := re.match(r"python(\d+\.\d+)", path.parent.name))
        and not path.parent.is_symlink()  # conda links python3.1 to python3.10
    }


def site_packages_of(prefix: Path) -> Path:
    if folders := python_folders(prefix):
        own = (version for version in folders if any(prefix.glob(f"conda-meta/python-{version}.*")))
        return folders[next(own, max(folders))]
    if (windows := prefix / "Lib" / "site-packages").is_dir():
        return windows
    raise EnvkitError(f"There is no Python in {prefix}.", "Name an environment that has one.")


def known_as(prefix: Path) -> str:
    """Return an environment's name. A project's `.venv` is better known by the project's."""
    is_hidden = prefix.name.startswith(".") and prefix.parent != Path.home()
    return (prefix.parent if is_hidden else prefix).name


def is_safe_name(name: str | None) -> bool:
    """Return whether a name from a project's file may be used for an environment."""
    return bool(re.fullmatch(r"(?i)(?!(base|root)$)\w[\w.+-]{0,99}", name or ""))
