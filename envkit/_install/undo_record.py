"""The undo record: what one repair changed. docs/reference/formats.md describes the format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal

import msgspec

from envkit._base.text import stored_json

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class PackageChange:
    """A package that is added, removed, or moved to another version."""

    name: str
    source: Literal["conda", "pip"]
    before: str | None
    after: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """A file that a repair writes or deletes, by its path inside the prefix."""

    path: str
    existed: bool
    # For envkit's own text files, to notice a later edit: the result, and any text appended.
    sha256: str | None = None
    appended: str | None = None


@dataclass(frozen=True, kw_only=True)
class UndoRecord:
    """One repair. `receipts` are the new packages' metadata, and `folders` those it made."""

    finished: bool
    packages: tuple[PackageChange, ...]
    receipts: tuple[str, ...]
    files: tuple[FileChange, ...]
    folders: tuple[str, ...]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"


def record_paths(journal: Path) -> list[Path]:
    """Return the records in a journal's folder, the earliest first."""
    numbered = (path for path in journal.glob("*/record.json") if path.parent.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.parent.name))


def read_record(path: Path) -> UndoRecord:
    give_up = f"Delete {path.parent} to give up undoing that repair."
    with stored_json(path, newest_format=FORMAT, if_damaged=give_up) as stored:
        record = msgspec.convert(stored, UndoRecord)
        for name in (*record.folders, *(change.path for change in record.files)):
            if PureWindowsPath(name).anchor or ".." in PurePosixPath(name).parts:
                raise ValueError(f"{name} is outside the environment")
    return record
