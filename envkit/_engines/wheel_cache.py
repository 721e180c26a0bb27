"""Installing wheels from uv's cache, which uv trusts even when files have gone from it."""

import csv
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit._engines.uv import Uv
from envkit._lock.model import PipPackage
from envkit._prefix.paths import python_of, site_packages_of
from envkit._progress import Progress


def install_wheels(
    uv: Uv, packages: Sequence[PipPackage], prefix: Path, progress: Progress
) -> None:
    if not packages:
        return
    uv.install(packages, prefix, progress)
    damaged = _damaged(site_packages_of(prefix))
    if again := [package for package in packages if package.name in damaged]:
        names = [package.name for package in again]
        progress.say(f"The cache's copy of {', '.join(names)} was damaged.")
        uv.run(["pip", "uninstall", f"--python={python_of(prefix)}", *names])
        uv.run(["cache", "clean", *names])
        uv.install(again, prefix, progress)


def _damaged(site_packages: Path) -> set[str]:
    """The distributions with a file that is missing, or not the size that their RECORD gives."""
    rows = [
        (record.parent.name.split("-")[0], row[0], row[2])
        for record in site_packages.glob("*.dist-info/RECORD")
        for row in csv.reader(record.read_text("utf-8", errors="replace").splitlines())
        if len(row) == 3 and row[2].isdecimal() and not row[0].startswith(".")
    ]
    owners = Counter(path for _, path, _ in rows)  # some wheels overwrite each other's files
    return {
        canonicalize_name(name)
        for name, path, size in rows
        if owners[path] == 1 and _size(f"{site_packages}/{path}") != int(size)
    }


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None
