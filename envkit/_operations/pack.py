"""`pack`: write an environment as one archive, for a machine with no network and no conda."""

import contextlib
import gzip
import io
import os
import tarfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import can_write, replacing
from envkit._base.prefix import CHANGE_JOURNAL, REPAIR_JOURNAL, SCRIPTS
from envkit._base.progress import Progress
from envkit._formats.hooks import hook_script, hook_source
from envkit._inspect.environment import InstalledEnvironment, inspect
from envkit._inspect.graph import installed_lock
from envkit._inspect.system import usable_cores
from envkit._install.apply import build_layout

SUFFIXES = (".tar.gz", ".tgz", ".tar.zst", ".tar")
RELOCATE = SCRIPTS / "relocate.py"
_ACTIVATE = PurePosixPath("bin/activate")
# The settings may hold passwords, and the layout script writes the one line that pip needs.
_LEFT_OUT = (REPAIR_JOURNAL, CHANGE_JOURNAL, "pip.conf", ".condarc", ".mambarc")
_CHUNK = 2**20


@dataclass(frozen=True, kw_only=True)
class PackResult:
    """An archive, and what of the environment it could not carry."""

    archive: Path
    size: int
    warnings: list[str]


def pack(prefix: Path, archive: Path, progress: Progress, *, force: bool = False) -> PackResult:
    """Write an archive whose Python works wherever it is unpacked. It appears only when whole."""
    environment = inspect(prefix)
    _require_packable(environment)
    _check_target(archive, prefix, force=force)
    build_layout(prefix)
    made_for = hook_script("relocate.py")["made_for"](str(prefix)) or str(prefix)
    added = {
        RELOCATE: hook_source("relocate.py"),
        _ACTIVATE: hook_source("activate.sh").replace("@PREFIX@", made_for),
    }
    outside: list[str] = []
    with (
        progress.working(f"Packing {prefix}"),
        replacing(archive) as draft,
        _opened(draft, archive.name) as tar,
    ):
        for path in _contents(prefix):
            if PurePosixPath(path.relative_to(prefix)) not in added:
                outside += _add(tar, path, environment)
        for name, text in added.items():
            member = tarfile.TarInfo(str(name))
            member.size, member.mtime = len(content := os.fsencode(text)), int(time.time())
            tar.addfile(member, io.BytesIO(content))
    warnings = [
        f"{package.name} is installed as editable, so its code is not in the archive."
        for package in installed_lock(environment).pip
        if package.editable
    ]
    if outside:
        more = f" and {len(outside) - 3} more" * (len(outside) > 3)
        warnings.append(
            f"The environment links to files outside it, which the other machine needs at the "
            f"same paths: {', '.join(outside[:3])}{more}."
        )
    return PackResult(archive=archive, size=archive.stat().st_size, warnings=warnings)


def _require_packable(environment: InstalledEnvironment) -> None:
    prefix = environment.prefix
    if environment.is_windows:
        raise UsageError("`pack` works only on Linux.", "Share it with `envkit export`.")
    if not environment.is_conda:
        raise UsageError(
            f"{prefix} is a virtual environment, whose Python is outside it.",
            "`envkit export` and then `envkit create -f` make a conda one, which can be packed.",
        )
    if (prefix / "condabin").is_dir():
        raise UsageError(f"{prefix} is conda's base environment.", "Name another.")
    if not (environment.manifest and (prefix / SCRIPTS / "layout.py").exists()):
        raise EnvkitError(
            f"{prefix} lacks the hooks by which its Python would find CUDA elsewhere.",
            "Add them with `envkit fix`, and pack it again.",
        )


def _check_target(archive: Path, prefix: Path, *, force: bool) -> None:
    if not archive.name.endswith(SUFFIXES):
        raise UsageError(
            f"The name {archive.name} does not say which kind of archive to write.",
            f"End it with one of {', '.join(SUFFIXES)}.",
        )
    if archive.resolve().is_relative_to(prefix.resolve()):
        raise UsageError(f"{archive} is inside the environment.", "Give `-o` a path outside it.")
    if archive.is_dir() or not can_write(archive.parent):
        raise UsageError(f"Cannot write {archive}.", "Give `-o` another path.")
    if os.path.lexists(archive) and not force:
        raise EnvkitError(
            f"{archive} already exists.", "Give `-o` another path, or overwrite it with `--force`."
        )


@contextlib.contextmanager
def _opened(path: Path, name: str) -> Iterator[tarfile.TarFile]:
    """The fastest levels are used, as CUDA's libraries gain little from the others."""
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb"))
        if name.endswith(".zst"):
            from zstandard import ZstdCompressor

            compressor = ZstdCompressor(threads=min(usable_cores(), 8), write_checksum=True)
            file = stack.enter_context(compressor.stream_writer(file))
        elif not name.endswith(".tar"):
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=file))
        tar = stack.enter_context(tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT))
        tar.copybufsize = _CHUNK  # type: ignore[attr-defined]
        yield tar


def _contents(prefix: Path) -> Iterator[Path]:
    """Yield each folder before what it holds."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(prefix, onerror=refuse):
        left_out = _LEFT_OUT if Path(parent) == prefix else ()
        folders[:] = sorted({*folders}.difference(left_out))
        yield from (
            Path(parent, name) for name in (*folders, *sorted(files)) if name not in left_out
        )


def _add(tar: tarfile.TarFile, path: Path, environment: InstalledEnvironment) -> list[str]:
    """Add one entry. Return where it leads, if it is a link to something outside."""
    member = tar.gettarinfo(path, str(path.relative_to(environment.prefix)))
    if member is None:  # a socket
        return []
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    if member.isreg():
        with path.open("rb") as file:
            tar.addfile(member, file)
        return []
    target = Path(os.path.normpath(path.parent / member.linkname))
    is_outside = member.issym() and not environment.holds(target)
    if member.issym() and not is_outside and os.path.isabs(member.linkname):
        root = (
            environment.prefix
            if target.is_relative_to(environment.prefix)
            else environment.real_prefix
        )
        member.linkname = os.path.relpath(target, root / PurePosixPath(member.name).parent)
    tar.addfile(member)
    return [str(target)] * (is_outside and target.name != "libcuda.so.1")
