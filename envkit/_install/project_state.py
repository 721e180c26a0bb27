"""What envkit keeps in a project's folder and out of Git, by which a kill loses nothing.

    .envkit/local.json     this clone's machine, and a stamp of all that was last seen to agree
    .envkit/pending.json   the files of a change, written before its environment is touched
    .envkit/changes/N.json those of the finished changes, for `undo`

The environment's own transaction decides a change. Once its record has the new lock's digest the
files are written, by this command or by the next, and otherwise they never are.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import delete_temporary_files, write_file, write_files
from envkit._base.locks import LOCK_FILE, being_changed
from envkit._base.prefix import was_interrupted
from envkit._base.progress import Progress
from envkit._base.signals import uninterrupted
from envkit._base.text import stored_json
from envkit._install.access import settle
from envkit._install.project_clone import HOLDER, ProjectClone

FORMAT = 1
MOST_KEPT = 20


class FileChange(msgspec.Struct, frozen=True):
    """A file's contents on either side of a change. None means that there is no such file."""

    before: bytes | None
    after: bytes | None


class ProjectChange(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    command: str
    files: dict[str, FileChange]  # by their paths in the project
    digest: str | None = None  # which the environment must have, unless that is not involved
    undoes: int | None = None  # the number of the change that it takes back


class ProjectState(ProjectClone):
    """A clone, with the changes to its files."""

    @contextlib.contextmanager
    def changing(self, progress: Progress, *, only_recovers: bool = False) -> Iterator[None]:
        """Wait for any other command, and finish or drop what a killed one has left."""
        if only_recovers and not self._pending.exists():
            yield
            return
        # These are slow to import.
        from filelock import FileLock, Timeout

        from envkit._base.settings.network import environment

        if self.is_nested:
            raise being_changed(self.root)
        hide_from_git(self._folder)
        lock = FileLock(self._folder / LOCK_FILE)
        try:
            lock.acquire(timeout=0)
        except Timeout:  # as when the jobs of an array start together
            progress.say(f"Waiting for another envkit that is changing {self.root}...")
            lock.acquire()
        try:
            if self._pending.exists():
                outcome = "finished" if self._conclude() else "taken back"
                progress.say(f"An interrupted change to the project has been {outcome}.")
            with environment({HOLDER: str(self.root)}):
                yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def committing(self, change: ProjectChange) -> Iterator[None]:
        """Write a change's files after the block, if the environment then matches them."""
        if not change.files:
            yield
            return
        for path in map(self._inside, change.files):
            if not os.access(path if path.exists() else path.parent, os.W_OK):
                raise EnvkitError(f"You cannot write to {path}.", "Check its permissions.")
        write_file(self._pending, msgspec.json.encode(change))
        try:
            yield
        finally:
            with uninterrupted():
                self._conclude()

    def commit(self, change: ProjectChange) -> None:
        """Write the files of a change in which the environment has no part."""
        with self.committing(change):
            pass

    def last_change(self) -> tuple[int, float, ProjectChange] | None:
        """Return the number, the time and the contents of the last that can be undone."""
        if not (numbers := self._numbers):
            return None
        path = self._record(numbers[-1])
        return numbers[-1], path.stat().st_mtime, _read(path)

    def contents(self, name: str) -> bytes | None:
        path = self._inside(name)
        return path.read_bytes() if path.exists() else None

    def settle_environment(self) -> None:
        if was_interrupted(self.prefix):
            from envkit._install import transaction  # slow to import

            with transaction.locked(self.prefix):
                pass
        if self.has_environment:
            settle(self.prefix)
            hide_from_git(self.prefix)

    def _conclude(self) -> bool:
        from envkit._model.requested import read_requested  # slow to import

        change = _read(self._pending)
        self.settle_environment()
        record = read_requested(self.prefix) if self.has_environment else None
        if change.digest and change.digest != (record and record.lock):
            self._pending.unlink()
            return False
        # A file that has been edited since the kill stays, and the lock then shows as stale.
        waiting = {
            self._inside(name): file.after
            for name, file in change.files.items()
            if self.contents(name) == file.before
        }
        for path in waiting:
            delete_temporary_files(path.parent)
        write_files({path: text for path, text in waiting.items() if text is not None})
        for path in (path for path, text in waiting.items() if text is None):
            path.unlink()
        if change.undoes is not None:
            self._record(change.undoes).unlink(missing_ok=True)
            self._pending.unlink()
            return True
        numbers = self._numbers
        (path := self._record(max(numbers, default=0) + 1)).parent.mkdir(exist_ok=True)
        self._pending.touch()  # its time is compared with that of the environment's own changes
        self._pending.rename(path)
        for number in numbers[: 1 - MOST_KEPT]:
            self._record(number).unlink()
        return True

    def _inside(self, name: str) -> Path:
        """Return the real file, so that a link to it stays one."""
        path, root = (self.root / name).resolve(), self.root.resolve()
        if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
            raise UsageError(
                f"{path} is outside the project's own files, so envkit does not edit it.",
                "Change it by hand, and run `envkit sync`.",
            )
        return path

    @property
    def _numbers(self) -> list[int]:
        stems = (path.stem for path in self._folder.glob("changes/*.json"))
        return sorted(map(int, filter(str.isdecimal, stems)))

    def _record(self, number: int) -> Path:
        return self._folder / "changes" / f"{number}.json"


def hide_from_git(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        write_file(folder / ".gitignore", "*\n")


def _read(path: Path) -> ProjectChange:
    with stored_json(path, newest_format=FORMAT, if_damaged="Delete it.") as fields:
        return msgspec.convert(fields, ProjectChange)
