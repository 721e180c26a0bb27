"""envkit's caches: where they are, who is using them, and freeing them."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import can_write, delete_tree, expand_user
from envkit._base.settings.conda import CondaSettings
from envkit._base.text import read_text

# Backup tools skip folders with a cache directory tag. Its text shows who made the folder.
_TAG = "CACHEDIR.TAG"
_UVS_TAG = "Signature: 8a477f597d28d172789f06886806bc55"
_OUR_TAG = f"{_UVS_TAG}\n# envkit made this cache. `envkit clean` frees it.\n"
_TRASH = ".envkit-trash"

_CONDA_PACKAGES, _CONDA_INDEXES, _WHEELS = "conda-packages", "conda-indexes", "pip-packages"
_STEM = r"\w[\w.+-]*-\d[\w.+!]*-[\w.+]+"
# For each folder, the names that envkit, py-rattler and uv give to what they put in it.
_NAMES = {
    _CONDA_PACKAGES: rf"\.cache\.lock|\.{_STEM}(\.envkit-lock)?|{_STEM}\.lock",
    _CONDA_INDEXES: r"[\da-f]{8,}\.(json|info\.json|lock|shards-cache-v\d+)|shards-v\d+",
    _WHEELS: (
        r"\.lock|(archive|binaries|builds|built-wheels|environments|flat-index|git|interpreter"
        r"|osv|python|sdists|simple|wheels|extensions|sources|vendor|bytecode|locks|stubs"
        r"|metadata|misrecorded)-v\d+"
    ),
}


@dataclass(frozen=True)
class Contents:
    """What is in one folder of the cache."""

    folder: Path
    ours: list[Path]  # put there by envkit or its tools
    others: list[Path]


@dataclass(frozen=True)
class Cache:
    """The caches under one root, which may hold the user's own files too."""

    root: Path

    # Each is chosen once, so that it cannot change in the middle of a build.
    @cached_property
    def conda_packages(self) -> Path:
        return self._folder(_CONDA_PACKAGES)

    @cached_property
    def conda_indexes(self) -> Path:
        return self._folder(_CONDA_INDEXES)

    @cached_property
    def wheels(self) -> Path:
        return self._folder(_WHEELS)

    @property
    def vendor_pages(self) -> Path:
        return self.wheels / "vendor-v1"

    @property
    def sources(self) -> Path:
        """The archives and checkouts that envkit has fetched itself."""
        return self.wheels / "sources-v1"

    @property
    def source_metadata(self) -> Path:
        """What the index's sources require, as their setup scripts have told."""
        return self.wheels / "metadata-v1"

    @property
    def misrecorded(self) -> Path:
        """Notes of the wheels that were published with a wrong list of their files."""
        return self.wheels / "misrecorded-v1"

    @property
    def extensions(self) -> Path:
        """The wheels that were built against a framework."""
        return self.wheels / "extensions-v1"

    @property
    def bytecode(self) -> Path:
        return self.wheels / "bytecode-v1"

    @property
    def stubs(self) -> Path:
        """The wheels of metadata alone that stand for installed packages in a solve."""
        return self.wheels / "stubs-v1"

    @property
    def locks(self) -> Path:
        """The solves of recipes that were built lately."""
        return self.wheels / "locks-v1"

    @property
    def wheel_folders(self) -> tuple[Path, Path]:
        """Both places where uv's cache may be."""
        return self._places(_WHEELS)

    def contents(self, *, keep_linked: bool = False) -> list[Contents]:
        """Return the folders with files of envkit's. `keep_linked` spares targets of symlinks."""
        found = []
        for kind in _NAMES:
            for folder in self._places(kind):
                if not folder.is_dir() or self._predates_envkit(folder):
                    continue
                ours, others = _partition_entries(folder, kind)
                # The first release (2636586) let uv link environments to its unpacked wheels.
                if keep_linked and _text_of(folder / _TAG) != _OUR_TAG:
                    others += [path for path in ours if path.name.startswith("archive-v")]
                # The tag stays as long as anything does.
                ours = [
                    path for path in ours if not (path in others or (others and path.name == _TAG))
                ]
                if ours:
                    found.append(Contents(folder, ours, others))
        return found

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the cache against `clean`. Any number of builds can hold it together."""
        claim = FileLock(self._users / f"{uuid.uuid4().hex}.claim")
        try:
            with self._entry_lock():
                claim.acquire()
                for folder in (self.conda_packages, self.conda_indexes, self.wheels):
                    with contextlib.suppress(FileExistsError):
                        folder.mkdir()
                        (folder / _TAG).write_text(_OUR_TAG)
            yield
        finally:
            claim.release()
            with contextlib.suppress(OSError):
                os.remove(claim.lock_file)

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep builds out of the cache, or raise if one is using it."""
        with self._entry_lock():
            for claim in self._users.glob("*.claim"):
                try:
                    with FileLock(claim, timeout=0):
                        pass
                except Timeout:
                    raise EnvkitError(
                        f"Another envkit is using the cache in {self.root}.",
                        "Run `envkit clean` again when it has finished.",
                    ) from None
                claim.unlink(missing_ok=True)
            yield

    @property
    def _users(self) -> Path:
        return self.root / ".envkit-users"

    def _places(self, kind: str) -> tuple[Path, Path]:
        return self.root / kind, self.root / f"envkit-{kind}"

    def _folder(self, kind: str) -> Path:
        """Return the usual folder, or another where the user has one of that name."""
        usual, alternative = self._places(kind)
        if alternative.exists():
            return alternative
        if not os.path.lexists(usual) or _is_tagged(usual):
            return usual
        is_taken = not usual.is_dir() or self._predates_envkit(usual)
        return alternative if is_taken or _partition_entries(usual, kind)[1] else usual

    def _predates_envkit(self, folder: Path) -> bool:
        """Return whether a folder was filled before envkit came, as the user's uv cache may be."""
        if _is_tagged(folder):
            return False
        if self._users.exists():
            return (self._users / f"{folder.name}.foreign").exists()
        return folder.is_dir() and bool(_entries(folder))

    def _entry_lock(self) -> FileLock:
        try:
            if not self._users.exists():
                foreign = [kind for kind in _NAMES if self._predates_envkit(self.root / kind)]
                self._users.mkdir(parents=True, exist_ok=True)
                for kind in foreign:
                    (self._users / f"{kind}.foreign").touch()
        except OSError as error:
            raise EnvkitError(
                f"Cannot write to the cache in {self.root}: {error.strerror}.",
                "Set ENVKIT_CACHE_DIR to a folder with room for several GB.",
            ) from error
        return FileLock(self._users / "gate")


def free(contents: Contents) -> None:
    """Delete what is ours. After an interruption, each entry is either whole or in the trash."""
    folder, trash = contents.folder, contents.folder / _TRASH
    was_made_by_envkit = _is_tagged(folder) and not folder.is_symlink()
    delete_tree(trash)
    trash.mkdir()
    # Folders go before the lock files that vouch for them, and uv's indexes before their wheels.
    for path in sorted(contents.ours, key=lambda path: (path.is_file(), "archive" in path.name)):
        if path.name not in (_TAG, _TRASH):
            with contextlib.suppress(FileNotFoundError):  # a killed build's uv may live on
                path.rename(trash / path.name)
    delete_tree(trash)
    if not contents.others:
        (folder / _TAG).unlink(missing_ok=True)
        if was_made_by_envkit:
            with contextlib.suppress(OSError):  # a mount point, or something new is in it
                folder.rmdir()


def _partition_entries(folder: Path, kind: str) -> tuple[list[Path], list[Path]]:
    """Split a folder's entries into those that envkit or its tools put there, and the others."""
    names = re.compile(rf"{_NAMES[kind]}|\.tmp\w{{6}}|{re.escape(_TRASH)}")
    entries = _entries(folder)
    packages = [
        path
        for path in entries
        if kind == _CONDA_PACKAGES and re.fullmatch(_STEM, path.name) and path.is_dir()
    ]

    def is_ours(path: Path) -> bool:
        if path.name == _TAG:
            return _is_tagged(folder) or _text_of(path) in (_UVS_TAG, "")
        if path.name == ".gitignore":
            return kind == _WHEELS and _text_of(path) == "*"
        if path in packages:
            locks = (f"{path.name}.lock", f".{path.name}.envkit-lock")
            return any((folder / name).exists() for name in locks)
        return bool(names.fullmatch(path.name))

    others = [path for path in entries if not is_ours(path)]
    # The first release (2636586) deleted in no order, and could leave packages with no lock.
    if _is_tagged(folder) or set(others) <= set(packages):
        others = [path for path in others if not (path in packages and _is_package(path))]
    return [path for path in entries if path not in others], others


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except FileNotFoundError:  # another `clean` has just freed it
        return []


def _is_package(folder: Path) -> bool:
    return (folder / "info" / "index.json").exists()


def _is_tagged(folder: Path) -> bool:
    # The first release (2636586) wrote the signature alone, and a line break that uv does not.
    return _text_of(folder / _TAG) in (_OUR_TAG, f"{_UVS_TAG}\n")


def _text_of(path: Path) -> str | None:
    try:
        return read_text(path)
    except UsageError:
        return None


def find_cache(conda: CondaSettings) -> Cache:
    """Return the cache that the user chose, or the one nearest to their environments."""
    if chosen := os.getenv("ENVKIT_CACHE_DIR"):
        return Cache(expand_user(chosen))
    # Hard links work from beside conda's cache. Inside it, rattler would replace conda's folders.
    for packages in conda.pkgs_dirs:
        if can_write(beside := packages.parent / "envkit-cache"):
            return Cache(beside)
    return Cache(platformdirs.user_cache_path("envkit", appauthor=False))
