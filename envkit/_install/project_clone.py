"""One clone of a project, and whether it is up to date. `run` needs this, so it imports little."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from envkit import __version__
from envkit._base.files import write_file
from envkit._base.prefix import REQUEST, is_environment, is_unfinished
from envkit._formats.team.find import ENVIRONMENT

HOLDER = "ENVKIT_CHANGING_PROJECT"  # for the commands that a build or a test runs
_MAY_LIST_PACKAGES = re.compile(
    r"(?i)requirement|env.*\.(ya?ml|toml|lock)|conda\w|setup\.|p\w+file|pyproj|python-v"
    r"|pixi\.toml|runtime\.txt"
)
_SIGNS_OF_CHANGE = (str(REQUEST), "conda-meta", "lib/python*/site-packages", "Lib/site-packages")


class Local(NamedTuple):
    """What holds for this clone alone."""

    machine: str | None = None
    is_named: bool = False  # the user chose that machine
    warning: str | None = None  # about the choice, for every command to repeat
    inputs: Sequence[str] = ()
    stamp: str | None = None


class ProjectClone:
    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def prefix(self) -> Path:
        path = self.root / ENVIRONMENT
        return path.resolve() if path.is_symlink() else path

    @property
    def has_environment(self) -> bool:
        return is_environment(self.prefix) and not is_unfinished(self.prefix)

    @property
    def is_nested(self) -> bool:
        """Whether this process was started by a command that is changing the project."""
        return os.getenv(HOLDER) == str(self.root)

    @property
    def local(self) -> Local:
        with contextlib.suppress(OSError, TypeError, ValueError):  # all of it can be found again
            local = Local(**json.loads((self._folder / "local.json").read_bytes()))
            if all(isinstance(text, str) for text in (local.machine or "", *local.inputs)):
                return local
        return Local()

    def save(self, local: Local) -> None:
        write_file(self._folder / "local.json", json.dumps(local._asdict()))

    def stamp(self, inputs: Iterable[str], gpus: str) -> str:
        """Return what changes with any of these files, the environment's packages or the GPUs."""
        names = sorted(filter(_MAY_LIST_PACKAGES.search, os.listdir(self.root)))
        paths = [self.root / name for name in inputs]
        paths += (path for sign in _SIGNS_OF_CHANGE for path in sorted(self.prefix.glob(sign)))
        return repr((__version__, str(self.root), gpus, names, [*map(_signature, paths)]))

    def is_up_to_date(self, gpus: str) -> bool:
        local = self.local
        return not self._pending.exists() and local.stamp == self.stamp(local.inputs, gpus)

    @property
    def _folder(self) -> Path:
        return self.root / ".envkit"

    @property
    def _pending(self) -> Path:
        return self._folder / "pending.json"


def _signature(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino
