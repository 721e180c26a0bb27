"""Finding the folder of the environment that `-n NAME` or `-p PREFIX` names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.files import can_write, expand_user
from envkit._base.prefix import is_environment, is_unfinished, require_built, was_interrupted
from envkit._base.settings.conda import CondaSettings

_NAME = re.compile(r"\w[\w.+@=,-]*")
# These split a search path, are expanded by conda's shell code, or end the strings in which conda
# packages (Python itself among them) keep their prefix.
_UNUSABLE = re.compile(r"[;$`%!^=\x00-\x1f]" if os.name == "nt" else r"""[:;$`'"\\\x00-\x1f]""")


def active_prefix() -> str | None:
    return os.getenv("VIRTUAL_ENV") or os.getenv("CONDA_PREFIX")


def existing_prefix(conda: CondaSettings, name: str | None, path: str | None) -> Path:
    """Return the environment that the flags name, by default the active one."""
    if name is None and path is None:
        path = active_prefix()
        if not path:
            raise UsageError("No environment is active.", "Name one with `-n NAME` or `-p PREFIX`.")
    prefix = locate(conda, name, path)
    require_built(prefix)
    if not is_environment(prefix):
        raise not_found(conda, name, prefix)
    return prefix


def named(conda: CondaSettings, paths: Iterable[Path]) -> dict[Path, str | None]:
    """Return each finished environment among some paths once, with its name if it has one."""
    found: dict[Path, tuple[Path, str | None]] = {}
    base = conda.root or conda.mamba_root
    for path in filter(None, (base, *paths)):
        if is_environment(path) and not is_unfinished(path):
            is_named = path.parent in conda.envs_dirs and _NAME.fullmatch(path.name)
            name = "base" if path == base else path.name if is_named else None
            # An earlier folder's environment of the same name hides this one from `-n`.
            name = name if name and _named(conda, name) == path else None
            if name or path.resolve() not in found:
                found[path.resolve()] = path, name
    return dict(found.values())


def not_found(conda: CondaSettings, name: str | None, prefix: Path) -> UsageError:
    """Return the error for an environment that does not exist."""
    if name is None:
        return UsageError(f"There is no environment at {prefix}.", "Check the path.")
    names = [path.name for folder in conda.envs_dirs for path in folder.glob("[!.]*")]
    import difflib  # slow to import

    nearest = difflib.get_close_matches(name, names)
    return UsageError(
        f"There is no environment named {name!r} in {', '.join(map(str, conda.envs_dirs))}.",
        f"Nearest: {', '.join(nearest)}." if nearest else "Give its folder with `-p PREFIX`.",
    )


def locate(conda: CondaSettings, name: str | None, path: str | None) -> Path:
    """Return where that environment is, or would be made."""
    if path == "":
        raise UsageError("The path after `-p` is empty.", "Give the environment's folder.")
    prefix = expand_user(path) if path else _named(conda, name or "")
    return prefix.resolve() if prefix.is_symlink() else prefix


def _named(conda: CondaSettings, name: str) -> Path:
    if name in ("base", "root"):
        if root := conda.root or conda.mamba_root:
            return root
        raise UsageError(f"The name {name!r} is reserved for conda itself.", "Choose another.")
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} is not a usable name for an environment.",
            "Use letters, digits, dots and dashes, or give a folder with `-p PREFIX`.",
        )
    places = [folder / name for folder in conda.envs_dirs]
    taken = (place for place in places if os.path.lexists(place) or was_interrupted(place))
    free = (place for place in places if can_write(place.parent))
    return next(taken, None) or next(free, places[0])


def check_usable(prefix: Path) -> None:
    """Refuse a place where a new environment could not be activated."""
    if match := _UNUSABLE.search(str(prefix)):
        raise UsageError(
            f"An environment cannot work under a path with {match[0]!r} in it: {prefix}",
            "Choose another folder with `-p PREFIX`.",
        )
    if not can_write(prefix.parent):
        raise UsageError(
            f"Cannot write to {prefix.parent}.",
            "Choose another folder with `-p PREFIX`, or set `envs_dirs` in .condarc.",
        )
