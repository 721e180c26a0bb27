"""Swapping an environment's files so that a failure, a kill or `--undo` can put all of them back.

    .envkit-undo/N/record.json   written before the first change, and marked finished after the last
    .envkit-undo/N/saved/I       the file that was at the record's Ith path
    .envkit-undo/stage-*         new files on their way in

Each change is one rename, and rolling back can be repeated from any point.
"""

import contextlib
import functools
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.files import delete_tree, exclusive_lock, file_digest, write_file
from envkit._base.prefix import CONSTRAINTS, REPAIR_JOURNAL
from envkit._install.later_changes import require_undoable, without_caps_setting, without_lines
from envkit._install.undo_record import FileChange, PackageChange, UndoRecord, read_record

_KEPT_SUFFIX = ".before-undo"
_PIP_SETTINGS = ("pip.conf", "pip.ini")


class Busy(EnvkitError):
    """Another process holds the journal's lock."""


class Journal:
    """The numbered changes to one environment, of which the last can be rolled back."""

    def __init__(self, prefix: Path, folder: str = REPAIR_JOURNAL) -> None:
        self._prefix = prefix
        self._root = prefix / folder

    @property
    def count(self) -> int:
        names = (path.parent.name for path in self._root.glob("*/record.json"))
        return max((int(name) for name in names if name.isdecimal()), default=0)

    def last(self) -> UndoRecord | None:
        return read_record(self._record_path) if self.count else None

    @property
    def _folder(self) -> Path:
        return self._root / str(self.count)

    @property
    def _record_path(self) -> Path:
        return self._folder / "record.json"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.require_inside([self._root / "lock"])
        busy = Busy(f"Another envkit is changing {self._prefix}.", "Wait for it to finish.")
        with exclusive_lock(self._root, busy):
            try:
                yield
            finally:
                for folder in filter(Path.is_dir, self._root.iterdir()):
                    if not (folder / "record.json").exists():
                        shutil.rmtree(folder, ignore_errors=True)

    def sweep(self) -> None:
        """Delete what a run left that was killed just before its end."""
        if (self._root / "lock").exists():
            with self.locked():
                pass

    def new_stage(self) -> Path:
        """Make a folder with a new name, as a killed run's installer may still use the old one."""
        return Path(tempfile.mkdtemp(prefix="stage-", dir=self._root))

    def require_inside(self, paths: Iterable[Path]) -> None:
        for folder in {path.parent for path in paths}:
            if not self._is_inside(folder):
                raise EnvkitError(
                    f"{folder} leads out of the environment, to {folder.resolve()}, and envkit "
                    "writes only inside it.",
                    "Replace the link with a real folder, or build a new environment.",
                )

    def _is_inside(self, folder: Path) -> bool:
        return folder.resolve().is_relative_to(self._prefix.resolve())

    def apply(
        self,
        new: Mapping[Path, Path | None],
        old: Iterable[Path],
        packages: Sequence[PackageChange],
        receipts: Sequence[Path],
    ) -> None:
        """Delete `old` and move `new` in. A path given no new file is only noted as absent."""
        is_inside = functools.cache(self._is_inside)
        to_delete = {path for path in old if is_inside(path.parent) and _is_file(path)}
        to_delete |= {*_bytecode_of(to_delete)}
        paths = sorted({*new, *to_delete})
        self.require_inside(paths)
        folders = {path.parent for path in new}
        parents = {parent for folder in folders for parent in (folder, *folder.parents)}
        record = UndoRecord(
            finished=False,
            packages=tuple(packages),
            receipts=tuple(map(self._name, receipts)),
            files=tuple(
                FileChange(path=self._name(path), existed=_is_file(path)) for path in paths
            ),
            folders=tuple(sorted(self._name(parent) for parent in parents if not parent.is_dir())),
        )
        folder = self._root / str(self.count + 1)
        delete_tree(folder)
        (folder / "saved").mkdir(parents=True)
        write_file(folder / "record.json", record.to_json())

        for index, (path, change) in enumerate(zip(paths, record.files, strict=True)):
            if change.existed:
                _save(path, folder / "saved" / str(index), keep=path in new)
        self._prune(path.parent for path in to_delete)
        for path, source in new.items():
            if source:
                path.parent.mkdir(parents=True, exist_ok=True)
                source.replace(path)

    def finish(self, texts: Iterable[Path], appended: Mapping[Path, str]) -> None:
        """Mark the last repair finished, with what an undo needs to notice later edits."""
        record = self.last()
        assert record
        watched = {self._name(path): path for path in texts}
        files = tuple(
            replace(change, sha256=_digest(path), appended=appended.get(path))
            if (path := watched.get(change.path))
            else change
            for change in record.files
        )
        write_file(self._record_path, replace(record, finished=True, files=files).to_json())

    def reopen(self) -> list[Path]:
        """Mark the last repair to be rolled back. Return copies kept of files edited since."""
        record = self.last()
        assert record
        files, kept = list(record.files), []
        # The caps come before pip's settings, which go on naming them if any are left.
        in_order = sorted(enumerate(files), key=lambda pair: pair[1].path in _PIP_SETTINGS)
        for index, change in in_order if record.finished else ():
            path, saved = self._prefix / change.path, self._folder / "saved" / str(index)
            is_watched = change.sha256 or change.appended is not None
            if not (is_watched and path.is_file()):
                continue
            text, original = path.read_bytes(), saved.read_bytes() if saved.is_file() else b""
            is_edited = _digest(path) != change.sha256
            if change.path in _PIP_SETTINGS and self._keeps_caps(files):
                merged = text
            elif not is_edited:
                continue
            elif change.path in _PIP_SETTINGS:
                merged = without_caps_setting(text, original)
            elif change.appended:
                merged = without_lines(text, change.appended.encode(), original)
            else:
                kept.append(_keep_copy(path, text))
                continue
            if merged != original and (merged.strip() or change.existed):
                write_file(saved, merged)
                shutil.copymode(path, saved)
                files[index] = replace(change, existed=True)
        reopened = replace(record, finished=False, files=tuple(files))
        write_file(self._record_path, reopened.to_json())
        return kept

    def _keeps_caps(self, files: Sequence[FileChange]) -> bool:
        """Return whether the file of caps will outlast the undo, being older or edited since."""
        is_there = (self._prefix / CONSTRAINTS).exists()
        return next(
            (change.existed for change in files if change.path == str(CONSTRAINTS)), is_there
        )

    def require_undoable(self) -> None:
        """Refuse if undoing the last repair would harm what has been installed since."""
        if record := self.last():
            require_undoable(self._prefix, record, self._record_path)

    def roll_back(self) -> None:
        """Put the files back. The record stays until `forget`."""
        record, folder = self.last(), self._folder
        assert record
        paths = [self._prefix / change.path for change in record.files]
        self.require_inside(paths)
        added = [self._prefix / change.path for change in record.files if not change.existed]
        bytecode = [*_bytecode_of(paths)]
        for path in filter(_is_file, (*added, *bytecode)):
            path.unlink()
        caches = {path.parent for path in bytecode}
        for created in (*caches, *(self._prefix / name for name in reversed(record.folders))):
            with contextlib.suppress(OSError):  # something else has moved in
                created.rmdir()
        for index, path in enumerate(paths):
            if os.path.lexists(saved := folder / "saved" / str(index)):
                path.parent.mkdir(parents=True, exist_ok=True)
                saved.replace(path)

    def forget(self) -> None:
        self._record_path.unlink()

    def _name(self, path: Path) -> str:
        return path.relative_to(self._prefix).as_posix()

    def _prune(self, folders: Iterable[Path]) -> None:
        """Delete the folders that are now empty, which Python would import as packages."""
        for folder in sorted(set(folders), reverse=True):
            with contextlib.suppress(OSError):
                while folder.name != "site-packages" and self._prefix in folder.parent.parents:
                    folder.rmdir()
                    folder = folder.parent


def _keep_copy(path: Path, text: bytes) -> Path:
    """Save an edited file beside itself, and never over a different copy from an earlier undo."""
    for number in itertools.count(1):
        copy = path.with_name(path.name + _KEPT_SUFFIX + f".{number}" * (number > 1))
        if not os.path.lexists(copy) or (copy.is_file() and copy.read_bytes() == text):
            break
    write_file(copy, text)
    return copy


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _save(path: Path, saved: Path, *, keep: bool) -> None:
    """Save a file for an undo. With `keep` it also stays in place, if hard links work."""
    if keep and not path.is_symlink():
        with contextlib.suppress(OSError):
            return os.link(path, saved)
    path.rename(saved)
    return None


def _bytecode_of(paths: Iterable[Path]) -> Iterator[Path]:
    stems: dict[Path, set[str]] = {}
    for path in paths:
        if path.suffix == ".py":
            stems.setdefault(path.parent, set()).add(path.stem)
    for folder, names in stems.items():
        cached = folder.glob("__pycache__/*.pyc")
        yield from (file for file in cached if file.name.partition(".")[0] in names)


def _digest(path: Path) -> str | None:
    return file_digest(path) if path.is_file() else None
