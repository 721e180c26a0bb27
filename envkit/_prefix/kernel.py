"""Jupyter kernels. They start Python with no activation, and the shim does the rest."""

import contextlib
import itertools
import json
import os
import re
import sys
from pathlib import Path

import platformdirs

from envkit._disk import delete_tree, write_file
from envkit._prefix.paths import path_entries, python_of


def register_kernel(prefix: Path) -> str:
    """Return its name, which is the environment's unless another kernel has that."""
    stem = re.sub(r"[^a-z0-9._-]+", "-", prefix.name.lower()).strip(".-") or "envkit"
    names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
    folder = next(
        place
        for name in names
        if not (place := _kernels() / name).exists() or _runs_in(place, prefix)
    )
    kernel = {
        "argv": [str(python_of(prefix)), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"Python ({prefix.name})",
        "language": "python",
        # So that `!pip` in a notebook is this environment's.
        "env": {"PATH": os.pathsep.join([*map(str, path_entries(prefix)), "${PATH}"])},
    }
    write_file(folder / "kernel.json", json.dumps(kernel, indent=2) + "\n")
    return folder.name


def remove_kernels(prefix: Path) -> None:
    for folder in _kernels().glob("*"):
        if _runs_in(folder, prefix):
            with contextlib.suppress(OSError):
                delete_tree(folder)


def _runs_in(folder: Path, prefix: Path) -> bool:
    try:
        program = Path(json.loads((folder / "kernel.json").read_bytes())["argv"][0])
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return prefix in program.parents[:2]


def _kernels() -> Path:
    if chosen := os.getenv("JUPYTER_DATA_DIR"):
        return Path(chosen, "kernels")
    if sys.platform == "darwin":
        return Path.home() / "Library/Jupyter/kernels"
    return platformdirs.user_data_path("jupyter", appauthor=False, roaming=True) / "kernels"
