"""Finding the installed wheels whose files were lost or edited in the cache.

Some wheels are published with a RECORD that is wrong. Only a fresh download tells them apart, so
the cache notes each one that has had it.
"""

import contextlib
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit._base.files import write_file
from envkit._base.settings.cache import Cache
from envkit._solve.engines.linked_files import record_rows


def damaged_wheels(site_packages: Path, cache: Cache) -> set[str]:
    """Return the distributions with a file that is missing, or of another size than recorded."""
    notes = _notes_on_differences(site_packages, cache)
    return {name for name, note in notes.items() if not note.exists()}


def accept_as_published(names: Collection[str], site_packages: Path, cache: Cache) -> None:
    """Note how these wheels differ from their RECORD, now that they have just been fetched."""
    for name, note in _notes_on_differences(site_packages, cache).items():
        if name in names:
            with contextlib.suppress(OSError):  # it only saves time
                write_file(note, name)


def _notes_on_differences(site_packages: Path, cache: Cache) -> dict[str, Path]:
    """Return, for each wheel that differs from its RECORD, where just that difference is noted."""
    rows = [
        (record.parent.name, row[0], int(row[2]))
        for record in site_packages.glob("*.dist-info/RECORD")
        for row in record_rows(record)
        if len(row) == 3 and row[2].isdecimal() and not row[0].startswith(".")
    ]
    owners = Counter(path for _, path, _ in rows)  # some wheels overwrite each other's files
    differences = defaultdict(list)
    for folder, path, recorded in rows:
        if owners[path] > 1 or (size := _file_size(f"{site_packages}/{path}")) == recorded:
            continue
        # PyTorch took the CUDA out of the version in its wheels' metadata, and left their RECORD.
        if not (size and path == f"{folder}/METADATA"):
            differences[folder].append((path, size))
    notes = {}
    for folder, found in differences.items():
        digest = hashlib.sha256(repr((folder, found)).encode()).hexdigest()[:32]
        notes[str(canonicalize_name(folder.split("-")[0]))] = cache.misrecorded / digest
    return notes


def _file_size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None
