"""envkit's caches: where they are, who is using them, and freeing them."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from envkit._disk import can_write, delete_tree, typed_path
from envkit._errors import EnvkitError
from envkit._settings.conda import CondaSettings

# Backup tools skip folders with a cache directory tag, and `clean` deletes no other.
_TAG = "CACHEDIR.TAG"
_TAG_TEXT = "Signature: 8a477f597d28d172789f06886806bc55\n"


@dataclass(frozen=True)
class Cache:
    root: Path

    @property
    def conda_packages(self) -> Path:
        return self.root / "conda-packages"

    @property
    def conda_indexes(self) -> Path:
        return self.root / "conda-indexes"

    @property
    def wheels(self) -> Path:
        return self.root / "pip-packages"

    @property
    def _folders(self) -> tuple[Path, ...]:
        return self.conda_packages, self.conda_indexes, self.wheels

    @property
    def _users(self) -> Path:
        return self.root / ".envkit-users"

    def filled_folders(self) -> list[Path]:
        return [folder for folder in self._folders if (folder / _TAG).exists()]

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the cache against `clean`. Any number of builds can hold it together."""
        claim = FileLock(self._users / f"{uuid.uuid4().hex}.claim")
        try:
            with self._gate():
                claim.acquire()
                for folder in self._folders:
                    with contextlib.suppress(FileExistsError):
                        folder.mkdir()
                        (folder / _TAG).write_text(_TAG_TEXT)
            yield
        finally:
            claim.release()
            with contextlib.suppress(OSError):
                os.remove(claim.lock_file)

    def free(self) -> None:
        with self._gate():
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
            for folder in self.filled_folders():
                delete_tree(folder)

    def _gate(self) -> FileLock:
        try:
            self._users.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise EnvkitError(
                f"Cannot write to the cache in {self.root}: {error.strerror}.",
                "Set ENVKIT_CACHE_DIR to a folder with room for several GB.",
            ) from error
        return FileLock(self._users / "gate")


def find_cache(conda: CondaSettings) -> Cache:
    if chosen := os.getenv("ENVKIT_CACHE_DIR"):
        return Cache(typed_path(chosen))
    # Beside conda's cache, so hard links work. Never in it: rattler would replace conda's folders.
    for packages in conda.pkgs_dirs:
        if can_write(beside := packages.parent / "envkit-cache"):
            return Cache(beside)
    return Cache(platformdirs.user_cache_path("envkit", appauthor=False))
