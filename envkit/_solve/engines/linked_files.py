"""Files that an environment shares with a cache: their permissions, and their independence of it.

A file's mode belongs to all its hard links. So a mode is never changed on a shared file, which a
private environment may hold too: the file is replaced with a copy.
"""

import contextlib
import csv
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.prefix import CHANGE_JOURNAL, REPAIR_JOURNAL, python_folders
from envkit._base.settings.cache import Cache


def share_wheels(prefix: Path, cache: Cache) -> None:
    """Widen the permissions of wheels that uv unpacked under a stricter umask."""
    allowed = _allowed_to_others()
    for site_packages in python_folders(prefix).values():
        for metadata in site_packages.glob("*.dist-info/METADATA"):
            if not _missing_bits(metadata.stat().st_mode, allowed):
                continue
            pattern = f"archive-v*/*/{metadata.parent.name}/METADATA"
            archives = [found.parents[1] for found in cache.wheels.glob(pattern)]
            for name in _files_of(metadata):
                _share(site_packages / name, allowed, [archive / name for archive in archives])


def share_conda_packages(prefix: Path) -> None:
    """Widen the permissions of packages from conda's own cache, which is left as it is."""
    allowed = _allowed_to_others()
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        index = Path(record.get("extracted_package_dir", ""), "info", "index.json")
        if index.exists() and _missing_bits(index.stat().st_mode, allowed):
            for name in record["files"]:
                _share(prefix / name, allowed)


def share_conda_records(prefix: Path) -> None:
    """Widen the permissions of `conda-meta`, which py-rattler 0.26 always makes private."""
    allowed = _allowed_to_others()
    for path in prefix.glob("conda-meta/*.json"):
        _share(path, allowed)


def detach(prefix: Path, cache: Cache) -> None:
    """Replace the symbolic links into uv's cache that the first release let uv make."""
    folders = tuple(
        f"{spelling(folder)}{os.sep}"
        for folder in cache.wheel_folders
        for spelling in (os.path.abspath, os.path.realpath)
    )

    def is_linked(path: Path) -> bool:
        return path.is_symlink() and os.readlink(path).startswith(folders) and path.exists()

    def linked_files() -> Iterator[Path]:
        for site_packages in {*python_folders(prefix).values(), prefix / "Lib" / "site-packages"}:
            for metadata in filter(is_linked, site_packages.glob("*.dist-info/METADATA")):
                yield from (site_packages / name for name in _files_of(metadata))
        for journal in (REPAIR_JOURNAL, CHANGE_JOURNAL):  # a rollback would put these back
            yield from prefix.glob(f"{journal}/*/saved/*")

    try:
        for path in filter(is_linked, linked_files()):
            _replace(path, path.resolve(), link=True)
    except OSError as error:
        if prefix.exists():  # and was not removed meanwhile
            raise EnvkitError(
                f"{prefix} links to files in the cache, and cannot be given its own: "
                f"{error.strerror}.",
                "Make it writable or remove it, and run `envkit clean` again.",
            ) from error


def record_rows(record: Path) -> list[list[str]]:
    """Return the path, hash and size of each file in a distribution's RECORD."""
    return [*filter(None, csv.reader(record.read_text("utf-8", errors="replace").splitlines()))]


def _files_of(metadata: Path) -> list[str]:
    """Return a wheel's files with METADATA last, so that it shows whether the work was finished."""
    names = (row[0] for row in record_rows(metadata.with_name("RECORD")))
    return sorted(names, key=lambda name: name == f"{metadata.parent.name}/METADATA")


def _allowed_to_others() -> int:
    """Return the read and execute bits that the umask leaves to the group and to others."""
    umask = os.umask(0o077)
    os.umask(umask)
    return 0 if os.name == "nt" else 0o055 & ~umask


def _missing_bits(mode: int, allowed: int) -> int:
    owners = mode >> 6 & 0o5
    return (owners << 3 | owners) & allowed & ~mode


def _share(path: Path, allowed: int, cached: Iterable[Path] = ()) -> None:
    """Widen one file's permissions, and replace its `cached` link too, for the next build."""
    if not os.path.lexists(path):
        return
    status = path.lstat()
    if not (stat.S_ISREG(status.st_mode) and (missing := _missing_bits(status.st_mode, allowed))):
        return
    if status.st_nlink > 1:
        _replace(path, path, link=False)
    path.chmod(stat.S_IMODE(status.st_mode) | missing)
    for original in cached:
        with contextlib.suppress(OSError):  # it is not there, or the cache is another user's
            if os.path.samestat(original.lstat(), status):
                _replace(original, path, link=True)


def _replace(path: Path, source: Path, *, link: bool) -> None:
    """Put a file in place in one step, as a hard link if that is asked for and possible."""
    draft = path.with_name(f".{os.urandom(4).hex()}.envkit-draft")
    try:
        if link:
            with contextlib.suppress(OSError):  # another file system
                os.link(source, draft)
        if not draft.exists():
            shutil.copy2(source, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
