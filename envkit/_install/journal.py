"""Swapping an environment's files so that a failure, a kill or `--undo` can put all of them back.

    .envkit-undo/N/record.json   written before the first change, and marked finished after the last
    .envkit-undo/N/saved/I       the file that was at the record's Ith path
    .envkit-undo/N/written/I     what replaced it, for the lists that the user may edit too
    .envkit-undo/change-N        the whole journal of a finished change, for `envkit undo`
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
from envkit._base.files import delete_tree, file_digest, write_file
from envkit._base.locks import LOCK_FILE, being_changed, exclusive_lock
from envkit._base.prefix import CONSTRAINTS, KEPT_CHANGE, PINNED, REPAIR_JOURNAL
from envkit._install.later_changes import (
    LaterPackage,
    clashes,
    installed_since,
    superseded_files,
    unmet_needs,
)
from envkit._install.later_edits import with_edits, without_caps_setting, without_lines
from envkit._install.undo_record import (
    FileChange,
    PackageChange,
    UndoRecord,
    read_record,
    record_paths,
)

_KEPT_SUFFIX = ".before-undo"
_PIP_SETTINGS = ("pip.conf", "pip.ini")
_LISTS = (str(CONSTRAINTS), str(PINNED), "conda-meta/history")


class Journal:
    """The numbered changes to one environment, of which the last can be rolled back."""

    def __init__(self, prefix: Path, folder: str = REPAIR_JOURNAL) -> None:
        self._prefix = prefix
        self._root = prefix / folder

    @property
    def count(self) -> int:
        return max((int(path.parent.name) for path in record_paths(self._root)), default=0)

    def last(self) -> UndoRecord | None:
        return read_record(self._record_path) if self.count else None

    @property
    def records(self) -> list[UndoRecord]:
        return [*map(read_record, record_paths(self._root))]

    @property
    def time(self) -> float:
        """When its last step ended, or 0 if it has none."""
        return self._record_path.stat().st_mtime if self.count else 0

    @property
    def is_unfinished(self) -> bool:
        """Whether the last step is not marked as finished."""
        record = self.last()
        return bool(record and not record.finished)

    @property
    def is_half_done(self) -> bool:
        """Whether the last step, or its rollback, has begun and not ended."""
        record = self.last()
        return bool(record and not _is_whole(record, self._folder))

    @property
    def _folder(self) -> Path:
        return self._root / str(self.count)

    @property
    def _record_path(self) -> Path:
        return self._folder / "record.json"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the journal's lock file, and then delete the folders that no record needs."""
        self.require_inside([self._root / LOCK_FILE])
        with exclusive_lock(self._root, being_changed(self._prefix)):
            try:
                yield
            finally:
                for folder in filter(Path.is_dir, self._root.iterdir()):
                    is_kept = folder.name.startswith(KEPT_CHANGE)
                    if not (is_kept or (folder / "record.json").exists()):
                        shutil.rmtree(folder, ignore_errors=True)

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
        for index, (path, change) in enumerate(zip(paths, record.files, strict=True)):
            if change.path in _LISTS and (source := new.get(path)):
                write_file(folder / "written" / str(index), source.read_bytes())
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
        """Mark the last step to be rolled back, apart from what was edited or installed since.

        Return the copies that were made of files whose edits cannot be merged.
        """
        record, folder = self.last(), self._folder
        assert record
        since, later = self._record_path.stat().st_mtime, self._later_packages()
        # A finished step's own package goes with it, even if it was installed again.
        own = [new for new in later if record.finished and self._is_own(new, record)]
        reinstalled = {path for package in own for path in package.files}
        spared = {path for package in later for path in package.files}
        files, kept = list(record.files), []
        paths = [self._prefix / change.path for change in files]
        copies = [folder / "saved" / str(index) for index in range(len(files))]
        saved = {path: copy for path, copy in zip(paths, copies, strict=True) if _is_file(copy)}
        superseded = superseded_files(saved, [package for package in later if package not in own])

        # The caps come before pip's settings, which go on naming them if any are left.
        in_order = sorted(enumerate(files), key=lambda pair: pair[1].path in _PIP_SETTINGS)
        for index, change in in_order:
            path, copy = paths[index], copies[index]
            if path in reinstalled or (change.existed and path not in saved):
                continue
            if path in spared:  # with no saved file, a rollback neither deletes nor restores it
                copy.unlink(missing_ok=True)
                files[index] = replace(change, existed=True)
            elif path in superseded:
                files[index] = replace(change, existed=False)
            elif change.path in _PIP_SETTINGS and path.is_file() and self._keeps_caps(files):
                files[index] = _restored_as(path.read_bytes(), change, path, copy)
            elif _is_edited(path, change, since):
                merged = _merged(change, path, copy, folder / "written" / str(index))
                if merged is None:
                    kept.append(_keep_copy(path))
                else:
                    files[index] = _restored_as(merged, change, path, copy)
        if (reopened := replace(record, finished=False, files=tuple(files))) != record:
            write_file(self._record_path, reopened.to_json())
        return kept

    def _keeps_caps(self, files: Sequence[FileChange]) -> bool:
        """Return whether the file of caps will outlast the undo, being older or edited since."""
        is_there = (self._prefix / CONSTRAINTS).exists()
        return next(
            (change.existed for change in files if change.path == str(CONSTRAINTS)), is_there
        )

    def require_undoable(self) -> None:
        """Refuse if undoing the last step would harm what has been installed since."""
        if not (record := self.last()):
            return
        give_up = f"To keep things as they are and give up the undo, delete {self._folder}."
        if record.finished and (gone := self._missing_packages(record)):
            raise EnvkitError(
                "A package that the repair installed has since been changed, and undoing it would "
                f"mix two versions: {', '.join(gone)}.",
                f"Install that version again, and run the command again. {give_up}",
            )
        later, conflicts = self._later_packages(), list[str]()
        if record.finished:  # half a step cannot stay, so its rollback goes around such packages
            later = [package for package in later if not self._is_own(package, record)]
            conflicts += clashes(self._prefix, record, later)
        if conflicts := [*conflicts, *unmet_needs(record, later)]:
            step = "repair" if record.finished else "interrupted change"
            raise EnvkitError(
                f"Undoing the {step} would break what has been installed since:\n"
                + "\n".join(f"  {conflict}" for conflict in dict.fromkeys(conflicts)),
                f"Take back that installation first, and run the command again. {give_up}",
            )

    def obstacles(self) -> list[str]:
        """Say what has been done since that rests on the finished steps, or overrules them."""
        found: list[str] = []
        later = self._later_packages() if self.count else []
        for path in record_paths(self._root):
            if _is_whole(record := read_record(path), path.parent):
                found += [*clashes(self._prefix, record, later), *unmet_needs(record, later)]
                if not found and any(change.before and change.after for change in record.packages):
                    found += [f"{name} was removed" for name in self._missing_packages(record)]
        return [*dict.fromkeys(found)]

    def _later_packages(self) -> list[LaterPackage]:
        # Every file of the journal's own steps was staged before the last record was written.
        return installed_since(self._prefix, self._record_path.stat().st_mtime)

    def _is_own(self, package: LaterPackage, record: UndoRecord) -> bool:
        return self._name(package.receipt) in record.receipts

    def _missing_packages(self, record: UndoRecord) -> list[str]:
        return [Path(name).stem for name in record.receipts if not (self._prefix / name).exists()]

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
        for index, (path, change) in enumerate(zip(paths, record.files, strict=True)):
            if change.existed and os.path.lexists(saved := folder / "saved" / str(index)):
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


def _is_whole(record: UndoRecord, folder: Path) -> bool:
    """Return whether a step was finished, and none of its files has been put back."""
    replaced = (index for index, change in enumerate(record.files) if change.existed)
    return record.finished and all(_is_file(folder / "saved" / str(index)) for index in replaced)


def _is_edited(path: Path, change: FileChange, since: float) -> bool:
    if not path.is_file() or path.suffix == ".pyc":
        return False
    if change.sha256:
        return file_digest(path) != change.sha256
    return path.lstat().st_mtime > since


def _merged(change: FileChange, path: Path, saved: Path, written: Path) -> bytes | None:
    """Return what an edited file is to hold after a rollback, or None if that cannot be told."""
    text, original = path.read_bytes(), saved.read_bytes() if saved.is_file() else b""
    if text == original:
        return text
    if change.path in _PIP_SETTINGS:
        return without_caps_setting(text, original)
    if change.appended:
        return without_lines(text, change.appended.encode(), original)
    return with_edits(original, written.read_bytes(), text) if written.exists() else None


def _restored_as(text: bytes, change: FileChange, path: Path, saved: Path) -> FileChange:
    """Make the rollback put this text at the path."""
    if not (text.strip() or change.existed):
        return change
    if not (saved.is_file() and saved.read_bytes() == text):
        write_file(saved, text)
        shutil.copymode(path, saved)
    return replace(change, existed=True)


def _keep_copy(path: Path) -> Path:
    """Save an edited file beside itself, and never over a different copy from an earlier undo."""
    text = path.read_bytes()
    for number in itertools.count(1):
        suffix = _KEPT_SUFFIX if number == 1 else f"{_KEPT_SUFFIX}.{number}"
        copy = path.with_name(path.name + suffix)
        if not os.path.lexists(copy) or (copy.is_file() and copy.read_bytes() == text):
            break
    write_file(copy, text)
    shutil.copymode(path, copy)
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
