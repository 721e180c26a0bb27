"""Finding the project that a folder belongs to. `run` needs this, so it imports little."""

import os
import re
import stat
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.text import text_or_empty

OWN_FILE, PYPROJECT, LOCK_FILE = "envkit.toml", "pyproject.toml", "envkit.lock"
ENVIRONMENT = ".conda"  # where VS Code looks for a workspace's conda environment
_HEADING = re.compile(r"""(?m)^\s*\[+\s*tool\s*\.\s*["']?envkit\b""")


def find_project_file(start: Path) -> Path | None:
    """Return the project file of a folder, or of the nearest one above it that has any."""
    found = filter(None, map(project_file_in, (start, *start.parents)))
    return next((file for file in found if not _may_be_a_strangers(file)), None)


def project_file_in(folder: Path) -> Path | None:
    own, pyproject = folder / OWN_FILE, folder / PYPROJECT
    has_table = _has_table(text_or_empty(pyproject))
    if has_table and os.path.isfile(own):
        raise UsageError(
            f"{folder} has both {OWN_FILE} and a [tool.envkit] table in {PYPROJECT}.",
            "Keep the settings in one of them, and delete the other.",
        )
    return pyproject if has_table else own if os.path.isfile(own) else None


def _has_table(text: str) -> bool:
    """A file with the heading counts even if it is faulty, so that its fault is reported."""
    if _HEADING.search(text):
        return True
    if "envkit" not in text:
        return False
    from envkit._base import toml  # slow to import

    try:
        return "envkit" in toml.loads(text).get("tool", {})
    except (ValueError, TypeError, RecursionError):
        return False


def _may_be_a_strangers(file: Path) -> bool:
    """Anyone can leave a project file in /tmp, and so choose what is installed below it."""
    if os.name == "nt":
        return False
    return bool(file.parent.stat().st_mode & stat.S_IWOTH) and file.stat().st_uid != os.geteuid()
