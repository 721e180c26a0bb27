"""Putting an export's files into a folder without losing any of the user's."""

import os
from collections.abc import Mapping
from pathlib import Path

from envkit._disk import can_write, delete_drafts, write_files
from envkit._errors import EnvkitError, UsageError
from envkit._export import names
from envkit._export.hook_wheel import FILE_PATTERN
from envkit._platforms import PLATFORMS
from envkit._signals import uninterrupted


def check_folder(folder: Path, force: bool) -> None:
    """What can be known before solving."""
    if not can_write(folder):
        raise UsageError(f"Cannot write files in {folder}.", "Give `-o` another folder.")
    if not force and os.path.lexists(folder / names.MAIN_FILE):
        raise _taken(folder, [names.MAIN_FILE])


def write_export(folder: Path, files: Mapping[str, bytes], force: bool) -> list[str]:
    """Return the names of an earlier export's files that this one leaves out of date."""
    # A file that is already right is what a killed export leaves.
    differing = [
        name
        for name, content in files.items()
        if os.path.lexists(path := folder / name)
        and not (path.is_file() and path.read_bytes() == content)
    ]
    if differing and not force:
        raise _taken(folder, differing)
    with uninterrupted():
        delete_drafts(folder)
        in_order = sorted(files, key=lambda name: name == names.MAIN_FILE)
        write_files({folder / name: files[name] for name in in_order})
        return _clear_leftovers(folder, files) if force else []


def _clear_leftovers(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    stale = []
    for platform in PLATFORMS:
        lock = names.pip_lock(platform)
        if lock not in files and (folder / lock).exists():
            stale.append(lock)
        elif lock in files and names.pip_unhashed(platform) not in files:
            (folder / names.pip_unhashed(platform)).unlink(missing_ok=True)
    still_named = b"".join((folder / name).read_bytes() for name in stale)
    for wheel in folder.glob(FILE_PATTERN):
        if wheel.name not in files and wheel.name.encode() not in still_named:
            wheel.unlink()
    return stale


def _taken(folder: Path, taken: list[str]) -> EnvkitError:
    return EnvkitError(
        f"{folder} already has {', '.join(taken)}.",
        "Give `-o` another folder, or overwrite with `--force`.",
    )
