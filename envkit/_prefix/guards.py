"""What `remove` and `--force` must never delete."""

import os
import re
import sys
from pathlib import Path

from envkit._errors import EnvkitError
from envkit._prefix.paths import is_environment
from envkit._settings.conda import CondaSettings

_ACTIVE = re.compile(r"CONDA_PREFIX(_\d+)?|VIRTUAL_ENV")


def check_deletable(prefix: Path, conda: CondaSettings) -> None:
    if objection := _objection(prefix, conda):
        reason, next_step = objection
        raise EnvkitError(f"envkit will not delete {prefix}: {reason}.", next_step)


def _objection(prefix: Path, conda: CondaSettings) -> tuple[str, str] | None:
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
    # `pip install -e git+...` keeps its checkouts in src.
    for precious in (real / "envs", real / ".git", *real.glob("src/*/.git")):
        if os.path.lexists(precious):
            return f"it holds {precious.relative_to(real)}", "Move that out of it first."
    return None
