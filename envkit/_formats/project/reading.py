"""The files of one project as they are read, each into a draft of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.findings import Finding, Severity
from envkit._formats.project import discover
from envkit._formats.project.draft import Draft
from envkit._formats.project.kinds import read_file
from envkit._formats.project.lock_entries import is_lock
from envkit._formats.project.optionals import read_optionals
from envkit._model.package_names import framework_of, framework_required_by
from envkit._model.project import Entry, Optionals, finding


@dataclass
class Reading:
    root: Path
    is_declared: bool = False
    pending: Mapping[Path, bytes] = field(default_factory=dict)
    drafts: list[Draft] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    members: list[Path] = field(default_factory=list)  # the subfolders that hold its packages

    @property
    def entries(self) -> list[Entry]:
        return [entry for draft in self.drafts for entry in draft.entries]

    @property
    def files(self) -> list[Path]:
        return [*dict.fromkeys(file for draft in self.drafts for file in draft.files)]

    @property
    def lists_packages(self) -> bool:
        return any(entry.key != "python" for entry in self.entries)

    @property
    def has_list(self) -> bool:
        """Whether more than hints name its packages."""
        return any(entry.is_listed_package for entry in self.entries)

    @property
    def has_framework(self) -> bool:
        return any(framework_of(entry) or framework_required_by(entry) for entry in self.entries)

    def find_files(self, folder: Path) -> discover.ProjectFiles:
        """With a project file, neither hints nor other tools' locks have a say."""
        found = discover.find_files(folder)
        if (new := folder / "requirements.txt") in self.pending and new not in found.listings:
            found = replace(found, listings=[new, *found.listings])
        if not self.is_declared:
            return found
        listings = [file for file in found.listings if not is_lock(file.name)]
        return discover.ProjectFiles(listings, [], [])

    def inner(self, folder: Path) -> "Reading":
        """Read the lists of a subfolder."""
        found = self.find_files(folder)
        project = Reading(folder, self.is_declared, self.pending, unread=found.others)
        project.read(found.listings)
        return project

    def read(self, paths: Sequence[Path]) -> None:
        """Read each file. A faulty one stops the reading only if the project needs it."""
        for path in paths:
            try:
                if path not in self.files:
                    read_file(path, draft := Draft(pending=self.pending))
                    if draft != Draft(files=draft.files):
                        self.drafts.append(draft)
            except UsageError as error:
                if self.is_declared or not any(map(framework_of, self.entries)):
                    raise
                self.pass_over(path, error)

    def add_optionals(self, asked: Optionals) -> None:
        draft = Draft(pending=self.pending)
        try:
            notes = read_optionals(self.root, asked, draft, default_gives_way=not self.is_declared)
        except UsageError as error:
            if self.is_declared or asked != Optionals():
                raise
            self.note(f"The dependency groups are not used. {error.message}", error.next_step)
            return
        self.findings += notes
        self.drafts += [draft] if draft.entries else []

    def pass_over(self, path: Path, error: UsageError, severity: Severity = "warning") -> None:
        self.note(f"{path.name} is not used. {error.message}", error.next_step, severity)

    def note(self, message: str, fix: str, severity: Severity = "warning") -> None:
        self.findings.append(finding("project-changed", severity, message, (), fix))
