"""What the readers have found so far, and the limits on how much they read."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.text import decode, read_text
from envkit._base.versions import minor_of
from envkit._model.project import Entry, Location, ProjectSetting

MAX_BYTES = 1_000_000
# A lock has a hash for every wheel of every system, and a README may hold its own pictures.
MAX_LONG_BYTES = 20_000_000
MAX_FILES = 50
MAX_INCLUDE_DEPTH = 10
MAX_LINE = 2000
MAX_PACKAGES = 2000


@dataclass
class Draft:
    """A project while its files are being read."""

    name: str | None = None
    files: list[Path] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    settings: list[ProjectSetting] = field(default_factory=list)
    python: Version | None = None
    cuda: Version | None = None
    image_date: date | None = None
    # The files that a command is about to write, which are read in place of those on disk.
    pending: Mapping[Path, bytes] = field(default_factory=dict, compare=False)

    def suggest(self, *, python: Version | None = None, cuda: Version | None = None) -> None:
        """Note the Python or the CUDA that the authors used, unless one is known already."""
        self.python = self.python or (python and minor_of(python))
        self.cuda = self.cuda or (cuda and minor_of(cuda))

    def has(self, path: Path) -> bool:
        return path.is_file() or Path(os.path.abspath(path)) in self.pending

    def read(self, path: Path) -> str:
        """Return a file's text, and count the file towards the limit."""
        if len(self.files) == MAX_FILES:
            raise UsageError(
                f"With {path}, the project has more files than the limit of {MAX_FILES}.",
                "Merge some of them.",
            )
        self.files.append(path)
        if (content := self.pending.get(Path(os.path.abspath(path)))) is not None:
            return decode(content)
        is_long = path.suffix.lower() in (".lock", ".md", ".markdown", ".rst")
        return read_text(path, MAX_LONG_BYTES if is_long else MAX_BYTES)

    def add(self, entry: Entry) -> None:
        if len(self.entries) == MAX_PACKAGES:
            raise entry.place.error(
                f"there are more packages than the limit of {MAX_PACKAGES:,}",
                "List only those that the project uses.",
            )
        self.entries.append(replace(entry, written=_as_written(entry)))


def _as_written(entry: Entry) -> str:
    """Spell an entry the usual way, so that no report depends on a file's spacing or case."""
    if entry.source == "pip" or not (entry.conda_version or entry.build):
        return str(entry) if entry.source == "pip" else f"{entry.name}{entry.specifier}"
    version = re.sub(r"^(\w[\w.]*)\.\*$", r"=\1", entry.conda_version) or "=*"
    return f"{entry.name}{version}{entry.build and '='}{entry.build}"


def normalise_line(text: str, place: Location) -> str:
    """Collapse an entry's spaces. Refuse one that is not text, or too long to match quickly."""
    text = " ".join(text.split())
    if len(text) > MAX_LINE:
        raise place.error(f"the entry is longer than the limit of {MAX_LINE:,} characters")
    if not text.isprintable():
        raise place.error("this is not text", "Check that it is the right file, saved as UTF-8.")
    return text


def locate(path: Path, text: str, *needles: str) -> Location:
    """Return the line of the first of these in a text, for a parser that keeps no positions."""
    first = needles[0]
    for needle in (f'"{first}"', f"'{first}'", *needles):
        if (start := text.find(needle)) >= 0:
            return Location(path, text.count("\n", 0, start + 1) + 1)
    return Location(path, 1)
