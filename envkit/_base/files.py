"""Paths, atomic writes, locks and disk use."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from envkit._base.errors import EnvkitError

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE.parent if (_PACKAGE.parent / "activate.d").is_dir() else _PACKAGE / "_data"

RECIPES = _ROOT / "recipes"
HOOK_SOURCES = _ROOT / "activate.d"

_TEMPORARY_SUFFIX = ".envkit-draft"


def expand_user(text: str) -> Path:
    """Expand `~` and make the path absolute, without following links."""
    return Path(os.path.abspath(os.path.expanduser(text)))


def local_path(url: str | None) -> Path | None:
    """Return the path of a `file:` URL, or None for any other."""
    if not (url and url.startswith(("file:", "git+file:"))):
        return None
    from urllib.request import url2pathname  # slow to import

    return Path(url2pathname(urlsplit(url).path))


def relative_path(path: Path | str, start: Path) -> str:
    """Return the way from a folder to a path, with forward slashes on every system."""
    return Path(os.path.relpath(path, start)).as_posix()


def nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder))


def can_write(path: Path) -> bool:
    """Return whether a folder is writable, or could be made."""
    nearest = nearest_existing(path)
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def write_file(path: Path, content: str | bytes) -> None:
    """Replace a file atomically, which leaves other hard links to it unchanged."""
    write_files({path: content})


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Replace several files, keeping their permissions, once all the contents are written."""
    temporaries = {
        path: path.with_name(f".{path.name}.{os.urandom(4).hex()}{_TEMPORARY_SUFFIX}")
        for path in contents
    }
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporaries[path].write_bytes(content.encode() if isinstance(content, str) else content)
            with contextlib.suppress(OSError):  # it is new, or the file system has no modes
                shutil.copymode(path, temporaries[path])
        for path, temporary in temporaries.items():
            temporary.replace(path)
    finally:
        for temporary in temporaries.values():
            temporary.unlink(missing_ok=True)


def differing(files: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """Return those of these files that are not there already, with the same contents."""
    return {
        path: text
        for path, text in files.items()
        if not (path.is_file() and path.read_bytes() == text)
    }


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file's path, and put that file in place once the block has filled it."""
    temporary = path.with_name(f".{path.name}{_TEMPORARY_SUFFIX}")  # a killed run's is written over
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def delete_temporary_files(folder: Path) -> None:
    """Delete what a killed `write_files` left in a folder."""
    for temporary in folder.glob(f".*{_TEMPORARY_SUFFIX}"):
        temporary.unlink()


def file_digest(path: Path, kind: str = "sha256") -> str:
    import hashlib  # slow to import, and `list` needs none

    digest = hashlib.new(kind, usedforsecurity=False)
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


def unpack_archive(archive: Path, folder: Path) -> None:
    """Unpack a tar or zip file as a new folder, without its own top folder if it has just one."""
    import tarfile  # these are slow to import
    import zipfile

    whole = folder.with_name(f"{folder.name}.whole")
    try:
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, whole, "zip")
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(whole, filter="data")
        entries = [*whole.iterdir()]
        (entries[0] if len(entries) == 1 and entries[0].is_dir() else whole).rename(folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise EnvkitError(
            f"{archive} cannot be unpacked: {str(error).splitlines()[0].rstrip(':')}.",
            "Check that its address is that of a source archive, and try again.",
        ) from error
    finally:
        delete_tree(whole)


def delete_tree(root: Path) -> None:
    """Delete a folder if it exists, read-only parts included. Links are not followed."""
    shutil.rmtree(root, ignore_errors=True)
    if not root.exists():
        return
    root.chmod(stat.S_IRWXU)
    for parent, folders, files in os.walk(root):
        # Only Windows refuses to delete read-only files, whose mode other hard links share.
        for name in folders + files if os.name == "nt" else folders:
            if not (path := Path(parent, name)).is_symlink():
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(root)


def delete_if_empty(root: Path) -> None:
    """Delete a folder if there is nothing in it but folders."""
    if all(path.is_dir() and not path.is_symlink() for path in chain([root], root.rglob("*"))):
        delete_tree(root)


def disk_use(root: Path) -> tuple[int, int]:
    """Return the bytes of a file or under a folder, and how many of them deleting it would free.

    Files that another process deletes meanwhile do not count.
    """
    is_folder = root.is_dir() and not root.is_symlink()
    inside = (os.path.join(parent, name) for parent, _, files in os.walk(root) for name in files)
    total = unshared = 0
    for path in inside if is_folder else [str(root)]:
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        total += status.st_size
        unshared += status.st_size if status.st_nlink == 1 else 0
    return total, unshared


def format_size(size: int) -> str:
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size / 10**6:.0f} MB" if size >= 10**6 else f"{size / 10**3:.0f} kB"
