"""What the readers have found so far, and the limits on how much they read."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.findings import Finding, Severity
from envkit._base.text import decode, read_text
from envkit._base.versions import minor_of
from envkit._model.project import Entry, Location, NotebookCode, Origin, ProjectSetting, finding
from envkit._model.spec import Cutoff

MAX_BYTES = 1_000_000
# A lock has a hash for every wheel of every system, and a README may hold its own pictures.
MAX_LONG_BYTES = 20_000_000
MAX_FILES = 50
MAX_INCLUDE_DEPTH = 10
MAX_LINE = 2000
MAX_PACKAGES = 2000
MAX_LOCKED_PACKAGES = 10_000  # each is listed again for every platform
_LONG = re.compile(r"(?i).*\.(lock|md|markdown|rst|py|json)|pylock.*\.toml|.*conda-lock\.ya?ml")


@dataclass
class Draft:
    """A project while its files are being read."""

    name: str | None = None
    files: list[Path] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    settings: list[ProjectSetting] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    scripts: list[Path] = field(default_factory=list)  # that a file names as the ones to run
    notebook: NotebookCode | None = None
    suggested_time: Cutoff | None = None
    last_run: Cutoff | None = None
    # The files that a command is about to write, which are read in place of those on disk.
    pending: Mapping[Path, bytes] = field(default_factory=dict, compare=False)

    def suggest(
        self, place: Location, *, python: Version | None = None, cuda: Version | None = None
    ) -> None:
        """Note the Python or the CUDA that the authors used."""
        if python:
            self.settings.append(ProjectSetting("python", str(minor_of(python)), place))
        if cuda:
            self.settings.append(ProjectSetting("cuda", str(minor_of(cuda)), place))

    def note(self, message: str, fix: str = "", severity: Severity = "info") -> None:
        self.findings.append(finding("project-changed", severity, message, (), fix))

    def trust_as(self, origin: Origin) -> None:
        self.entries = [replace(entry, origin=origin) for entry in self.entries]

    def only_narrow(self) -> None:
        """Keep the versions, for packages that are installed anyway, and ask for no package."""
        pinned = (entry for entry in self.entries if entry.specifier and not entry.url)
        self.entries = [replace(entry, is_constraint=True) for entry in pinned]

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
        return read_text(path, MAX_LONG_BYTES if _LONG.fullmatch(path.name) else MAX_BYTES)

    def add(self, entry: Entry) -> None:
        limit = MAX_LOCKED_PACKAGES if entry.origin == "lock" else MAX_PACKAGES
        if len(self.entries) >= limit:
            raise entry.place.error(
                f"there are more packages than the limit of {limit:,}",
                "List only those that the project uses.",
            )
        self.entries.append(replace(entry, written=_as_written(entry)))

    def add_all(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(entry)


def _as_written(entry: Entry) -> str:
    """Spell an entry the usual way, so that no report depends on a file's spacing or case."""
    if entry.source == "pip":
        return str(entry)
    if not (entry.conda_version or entry.build):
        return f"{entry.name}{entry.specifier}"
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
            return place_at(path, text, start + 1)
    return Location(path, 1)


def place_at(path: Path, text: str, offset: int) -> Location:
    return Location(path, text.count("\n", 0, offset) + 1)
