"""What `remove` and `--force` must never delete, and what cannot be changed."""

import os
import re
import sys
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.prefix import SCRIPTS, is_environment
from envkit._base.progress import some_of
from envkit._base.settings.conda import CondaSettings
from envkit._inspect.environment import inspect
from envkit._inspect.ownership import Ownership

_ACTIVE = re.compile(r"CONDA_PREFIX(_\d+)?|VIRTUAL_ENV")
_MAX_LISTED = 10


def check_deletable(
    prefix: Path, conda: CondaSettings, *, delete_other_files: bool, project: Path | None = None
) -> None:
    """Refuse unless it is an environment that is not in use, and holds nothing else.

    `project` is a file or folder that the command is reading.
    """
    refusal = _protected(prefix, conda)
    if not (refusal or delete_other_files):
        refusal = _other_files(prefix.resolve(), project)
    if refusal:
        reason, next_step = refusal
        raise EnvkitError(f"envkit will not delete {prefix}: {reason}.", next_step)


def require_writable(prefix: Path) -> None:
    if not os.access(prefix, os.W_OK):
        raise EnvkitError(
            f"You cannot write to {prefix}.",
            "Ask its owner to run the command, or build your own with `envkit create`.",
        )


def _other_files(prefix: Path, project: Path | None) -> tuple[str, str] | None:
    override = "`--delete-other-files` deletes everything in the folder."
    try:
        paths = Ownership(inspect(prefix)).foreign_paths()
    except EnvkitError as error:
        return (
            f"it cannot tell which files are the environment's, as {error.message[:-1]}",
            override,
        )
    # The environment's own pins may be read to rebuild it.
    is_inside = project and (project := project.resolve()).is_relative_to(prefix)
    if project and is_inside and not project.is_relative_to(prefix / SCRIPTS):
        return (
            f"it holds the project that is to be built, {project}",
            f"Choose another folder. {override}",
        )
    names = [f"{path.relative_to(prefix)}{os.sep if path.is_dir() else ''}" for path in paths]
    if not names:
        return None
    return (
        f"besides the environment, it holds {some_of(names, _MAX_LISTED)}",
        f"Move what you want to keep out of it first. {override}",
    )


def _protected(prefix: Path, conda: CondaSettings) -> tuple[str, str] | None:
    real = prefix.resolve()

    def holds(*paths: Path | str | None) -> bool:
        return any(Path(path).resolve().is_relative_to(real) for path in paths if path)

    another = "Choose another name or folder."
    if holds(conda.root, conda.mamba_root) or (real / "condabin").is_dir():
        return "it is or holds conda's base environment", another
    if not is_environment(real):
        return "it is not a conda or virtual environment", another
    if holds(sys.prefix, sys.base_prefix, __file__):
        return "envkit itself runs from it", another
    if holds(*(value for name, value in os.environ.items() if _ACTIVE.fullmatch(name))):
        return "it is active", "Deactivate it first."
    if holds(Path.home()):
        return "it holds your home folder", another
    if holds(Path.cwd()):
        return "it holds the working directory", "Change to another directory first."
    return None
