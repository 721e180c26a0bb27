"""Writing a root of links, and renewing one without touching what the user put there."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from envkit._disk import write_file
from envkit._errors import UsageError
from envkit._stored import stored_json

FORMAT = 1
_RECORD = ".envkit-toolkit.json"
_FOLDERS = ("bin", "include", "lib64", "nvvm")

# nvcc reads the profile beside the name that started it, even if that is a link. Each layout's
# own would lead back to that layout.
_PROFILE = """\
# Written by envkit, which leaves this file alone once it exists.
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(_HERE_):$(CICC_PATH):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""


def is_root(folder: Path) -> bool:
    return os.path.isfile(folder / _RECORD)


def write_root(root: Path, links: Mapping[str, Path], moves_with: Path | None = None) -> None:
    """Links into `moves_with` are relative, so that they survive a clone of that folder."""
    targets = {
        name: os.path.relpath(source, (root / name).parent)
        if moves_with and source.is_relative_to(moves_with)
        else str(source)
        for name, source in links.items()
    }
    ours = _own_links(root)
    for name in (*targets, "bin/nvcc.profile"):
        _check_free(root, name, ours, may_exist=name not in targets)

    # Recorded first, so that the run after a kill still knows every link for its own.
    _record(root, [*ours.items(), *targets.items()])
    for name, target in ours.items():
        if targets.get(name) != target:
            (root / name).unlink()
    for name in _FOLDERS:
        (root / name).mkdir(exist_ok=True)
    for name, target in targets.items():
        if ours.get(name) != target:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target)
    if not os.path.lexists(profile := root / "bin" / "nvcc.profile"):
        write_file(profile, _PROFILE)
    _record(root, [*targets.items()])


def _record(root: Path, links: list[tuple[str, str]]) -> None:
    write_file(root / _RECORD, json.dumps({"format": FORMAT, "links": sorted(links)}) + "\n")


def _own_links(root: Path) -> dict[str, str]:
    """Those that an earlier run made, and that nobody has changed since."""
    if not is_root(root):
        if os.path.lexists(root) and (not root.is_dir() or any(root.iterdir())):
            raise UsageError(
                f"{root} exists, and is not a root that envkit made.",
                "Give `-o` a new or empty folder.",
            )
        return {}
    with stored_json(
        root / _RECORD,
        newest_format=FORMAT,
        if_damaged="Give `-o` a new folder.",
        error_type=UsageError,
    ) as stored:
        return {name: target for name, target in stored["links"] if _is_link(root, name, target)}


def _is_link(root: Path, name: str, target: str) -> bool:
    path = root / name
    is_inside = path.parent.resolve().is_relative_to(root.resolve())
    return is_inside and path.is_symlink() and os.readlink(path) == target


def _check_free(root: Path, name: str, ours: Mapping[str, str], *, may_exist: bool) -> None:
    folders = [root / parent for parent in Path(name).parents if parent.name]
    taken = [folder for folder in folders if folder.is_symlink() or folder.is_file()]
    if not may_exist and name not in ours and os.path.lexists(root / name):
        taken.append(root / name)
    if taken:
        raise UsageError(
            f"{taken[0]} is not envkit's, and a link must go there.",
            "Move it away, or give `-o` a new folder. Nothing was changed.",
        )
