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
from envkit._base.prefix import REPAIR_JOURNAL, SCRIPTS
from envkit._base.progress import Progress, some_of
from envkit._formats.hooks import hook_script, hook_source
from envkit._formats.pinned import mend_pinned
from envkit._inspect.environment import InstalledEnvironment, inspect
from envkit._inspect.graph import installed_lock
from envkit._inspect.system import usable_cores
from envkit._install.access import reading, unchanged
from envkit._install.layout import build_layout
from envkit._operations.pack_credentials import CredentialFilter

SUFFIXES = (".tar.gz", ".tgz", ".tar.zst", ".tar")
RELOCATE = SCRIPTS / "relocate.py"
_ACTIVATE = PurePosixPath("bin/activate")
_CHUNK = 2**20


@dataclass(frozen=True, kw_only=True)
class PackResult:
    """An archive, and what of the environment it could not carry."""

    archive: Path
    size: int
    left_out: list[str]  # files and folders, by their paths in the environment
    cleaned: list[str]  # the files that are packed without their credentials
    warnings: list[str]


def pack(prefix: Path, archive: Path, progress: Progress, *, force: bool = False) -> PackResult:
    """Write an archive whose Python works wherever it is unpacked. It appears only when whole."""
    with reading(prefix):
        environment = inspect(prefix)
        _require_packable(environment)
        _check_target(archive, prefix, force=force)
        mend_pinned(prefix)
        build_layout(prefix)
        credentials = CredentialFilter(environment)
        with (
            progress.working(f"Packing {prefix}"),
            replacing(archive) as draft,
            unchanged(prefix),
            _opened(draft, archive.name) as tar,
        ):
            outside = _fill(tar, environment, credentials)
        warnings = [*credentials.warnings(), *_warnings(environment, outside)]
        records = [REPAIR_JOURNAL] if (prefix / REPAIR_JOURNAL).exists() else []
    if records:
        warnings.append("The undo records are left out, as they hold copies of earlier settings.")
    return PackResult(
        archive=archive,
        size=archive.stat().st_size,
        left_out=[*credentials.left_out, *records],
        cleaned=[*credentials.cleaned],
        warnings=warnings,
    )


def _fill(
    tar: tarfile.TarFile, environment: InstalledEnvironment, credentials: CredentialFilter
) -> list[str]:
    """Add the environment's files and the archive's own. Return the links' targets outside it."""
    prefix, relocate = environment.prefix, hook_script("relocate.py")
    made_for = relocate["made_for"](str(prefix)) or str(prefix)
    added = {
        RELOCATE: hook_source("relocate.py").encode(),
        _ACTIVATE: relocate["activating"](hook_source("activate.sh").encode(), made_for),
    }
    outside: list[str] = []
    for path in _contents(prefix, credentials):
        if PurePosixPath(path.relative_to(prefix)) not in added:
            outside += _add(tar, path, environment, credentials)
    for name, content in added.items():
        member = tarfile.TarInfo(str(name))
        member.size, member.mtime = len(content), int(time.time())
        tar.addfile(member, io.BytesIO(content))
    return outside


def _warnings(environment: InstalledEnvironment, outside: list[str]) -> list[str]:
    warnings = [
        f"{package.name} is installed as editable, so its code is not in the archive."
        for package in installed_lock(environment).pip
        if package.editable and not package.is_checkout
    ]
    if outside:
        warnings.append(
            f"The environment links to files outside it, which the other machine needs at the "
            f"same paths: {some_of(outside, 3)}."
        )
    return warnings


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


def _contents(prefix: Path, credentials: CredentialFilter) -> Iterator[Path]:
    """Yield each folder before what it holds."""

    def refuse(error: OSError) -> None:
        raise error

    def is_packed(path: Path) -> bool:
        return path != prefix / REPAIR_JOURNAL and not credentials.leaves_out(path)

    for parent, folders, files in os.walk(prefix, onerror=refuse):
        folders[:] = [name for name in sorted(folders) if is_packed(Path(parent, name))]
        yield from (Path(parent, name) for name in folders)
        yield from filter(is_packed, (Path(parent, name) for name in sorted(files)))


def _add(
    tar: tarfile.TarFile,
    path: Path,
    environment: InstalledEnvironment,
    credentials: CredentialFilter,
) -> list[str]:
    """Add one entry. Return where it leads, if it is a link to something outside."""
    member = tar.gettarinfo(path, str(path.relative_to(environment.prefix)))
    if member is None:  # a socket
        return []
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    if (member.isreg() or member.islnk()) and (content := credentials.content_of(path)) is not None:
        member.type, member.linkname, member.size = tarfile.REGTYPE, "", len(content)
        tar.addfile(member, io.BytesIO(content))
        return []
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
    return [str(target)] if is_outside and target.name != "libcuda.so.1" else []
